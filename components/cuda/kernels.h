/* Launches in the current context. */
#ifndef TUTTI_CUDA_KERNELS_H
#define TUTTI_CUDA_KERNELS_H

#include "cuda/module.h"

#include <cuda.h>

#ifdef __cplusplus
extern "C" {
#endif

/* An errand as its kernel reads it. */
struct order {
    struct device_errand errand;
    size_t head, vectors;
};

/* CUDA would load each kernel at its first launch, and that may wait for a stream that we hold. */
CUresult kernels_load(void);

bool kernels_can_fold(ucc_datatype_t datatype, ucc_reduction_op_t op);
CUresult kernels_fold(CUstream stream, const struct device_fold *fold);
CUresult kernels_copy(CUstream stream, const struct device_copy *copy);

/* The kernel reads the order only when it runs, by way of `fetched` on the device. */
CUresult kernels_errand(CUstream stream, const struct device_gate *gate, const struct order *pinned,
                        CUdeviceptr fetched);
void kernels_prepare(struct order *order, const struct device_errand *errand);

#ifdef __cplusplus
}
#endif
#endif
