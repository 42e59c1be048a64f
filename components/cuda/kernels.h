/* Launches in the current context. */
#ifndef TUTTI_CUDA_KERNELS_H
#define TUTTI_CUDA_KERNELS_H

#include "cuda/module.h"

#include <cuda.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A batch as its kernel reads it. */
struct batch_args {
    struct device_batch batch;
    size_t head, vectors;
};

/* CUDA would load each kernel at its first launch, and that may wait for a stream that we hold. */
CUresult kernels_load(void);

bool kernels_can_fold(ucc_datatype_t datatype, ucc_reduction_op_t op);
CUresult kernels_fold(CUstream stream, const struct device_fold *fold);
CUresult kernels_copy(CUstream stream, const struct device_copy *copy);

/* The kernel reads the arguments only when it runs, by way of `fetched` on the device. */
CUresult kernels_batch(CUstream stream, const struct device_semaphore *semaphore, const struct batch_args *pinned,
                       CUdeviceptr fetched);
void kernels_prepare(struct batch_args *args, const struct device_batch *batch);

#ifdef __cplusplus
}
#endif
#endif
