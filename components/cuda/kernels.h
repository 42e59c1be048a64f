/* Launches in the current context. */
#ifndef TUTTI_CUDA_KERNELS_H
#define TUTTI_CUDA_KERNELS_H

#include "cuda/module.h"

#include <cuda.h>

#ifdef __cplusplus
extern "C" {
#endif

/* CUDA would load each kernel at its first launch, and that may wait for a stream that we hold. */
CUresult kernels_load(void);

bool kernels_can_fold(ucc_datatype_t datatype, ucc_reduction_op_t op);
CUresult kernels_fold(CUstream stream, const struct device_fold *fold);
CUresult kernels_pack(CUstream stream, const struct device_view *view, size_t offset, char *packed, size_t bytes,
                      bool unpack);

#ifdef __cplusplus
}
#endif
#endif
