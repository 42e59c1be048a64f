#include "perftest.h"

#ifdef WITH_CUDA
#include <cuda_runtime_api.h>
#include <err.h>
#include <stdlib.h>

static void check(cudaError_t error)
{
    if (error != cudaSuccess)
        errx(EXIT_FAILURE, "CUDA: %s", cudaGetErrorString(error));
}

static void cuda_load(void)
{
    int devices;
    check(cudaGetDeviceCount(&devices));
}

static void cuda_open(const tutti_world_t *world, ucc_ee_params_t *engine)
{
    int devices;
    cudaStream_t stream;
    check(cudaGetDeviceCount(&devices));
    check(cudaSetDevice((int)world->rank % devices));
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    *engine = (ucc_ee_params_t){UCC_EE_CUDA_STREAM, stream, sizeof(cudaStream_t)};
}

static void *cuda_allocate(size_t bytes)
{
    void *buffer;
    check(cudaMalloc(&buffer, bytes));
    return buffer;
}

static void cuda_release(void *buffer)
{
    check(cudaFree(buffer));
}

/* A copy from pageable memory may return before it has arrived. */
static void cuda_copy(void *to, const void *from, size_t bytes)
{
    check(cudaMemcpy(to, from, bytes, cudaMemcpyDefault));
    check(cudaStreamSynchronize(NULL));
}

/* The stream itself triggers its collectives, so there is no `trigger`. */
const struct memory cuda_memory = {"cuda",        UCC_MEMORY_TYPE_CUDA, cuda_load, cuda_open,
                                   cuda_allocate, cuda_release,         cuda_copy, cuda_copy};
#endif
