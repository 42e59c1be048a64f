#include "cuda/kernels.h"

#include "cuda/exchange.cuh"

#include <algorithm>
#include <tuple>
#include <type_traits>

namespace
{

constexpr unsigned block_threads = 256, argument_words = sizeof(batch_args) / sizeof(uint64_t);
constexpr size_t most_blocks = 1 << 20;

// `head` single elements, then `vectors` aligned vectors, then the remaining elements.
template <typename T> __device__ void fold_all(const device_fold &fold, size_t head, size_t vectors)
{
    constexpr unsigned n = vector_bytes / sizeof(T);
    size_t first = size_t(blockIdx.x) * block_threads + threadIdx.x, step = size_t(gridDim.x) * block_threads;
#pragma unroll 1
    for (size_t i = first; i < vectors; i += step)
        fold_at<T, n, vector_bytes>(fold, head + i * n);
#pragma unroll 1
    for (size_t i = first; i < fold.count - vectors * n; i += step)
        fold_at<T, 1, 1>(fold, i < head ? i : i + vectors * n);
}

template <typename T>
__global__ void __launch_bounds__(block_threads)
    fold_kernel(const __grid_constant__ device_fold fold, size_t head, size_t vectors)
{
    fold_all<T>(fold, head, vectors);
}

template <typename Unit> __device__ void move(char *to, const char *from)
{
    *reinterpret_cast<Unit *>(to) = *reinterpret_cast<const Unit *>(from);
}

// `unit` divides every address, stride and length.
__global__ void __launch_bounds__(block_threads) copy_kernel(const __grid_constant__ device_copy copy, unsigned unit)
{
    const device_view &view = copy.view;
    size_t first = size_t(blockIdx.x) * block_threads + threadIdx.x, step = size_t(gridDim.x) * block_threads;
#pragma unroll 1
    for (size_t i = first * unit; i < copy.bytes; i += step * unit) {
        size_t at = copy.offset + i, rest = view.dimensions ? at / view.run : 0;
        char *place = view.address + (at - rest * view.run);
#pragma unroll 1
        for (unsigned axis = 0; axis < view.dimensions; rest /= view.extents[axis++])
            place += ptrdiff_t(rest % view.extents[axis]) * view.strides[axis];
        char *to = copy.unpacks ? place : copy.packed + i, *from = copy.unpacks ? copy.packed + i : place;
        switch (unit) {
        case 16: move<uint4>(to, from); break;
        case 8: move<uint64_t>(to, from); break;
        case 4: move<uint32_t>(to, from); break;
        case 2: move<uint16_t>(to, from); break;
        default: *to = *from;
        }
    }
}

__device__ __noinline__ void copy_plain(char *to, const char *from, size_t bytes)
{
    size_t first = size_t(blockIdx.x) * block_threads + threadIdx.x, step = size_t(gridDim.x) * block_threads;
    size_t head = min(bytes, (uintptr_t(to) - uintptr_t(from)) % vector_bytes ? bytes : -uintptr_t(to) % vector_bytes);
    size_t body = (bytes - head) / vector_bytes * vector_bytes;
#pragma unroll 1
    for (size_t i = first * vector_bytes; i < body; i += step * vector_bytes)
        move<uint4>(to + head + i, from + head + i);
#pragma unroll 1
    for (size_t i = first; i < bytes - body; i += step)
        to[i < head ? i : i + body] = from[i < head ? i : i + body];
}

// Reads of one place in host memory take turns, at microseconds each, so one block fetches the arguments for all.
__global__ void fetch_kernel(uint64_t *to, const volatile uint64_t *pinned)
{
    to[threadIdx.x] = pinned[threadIdx.x];
}

template <typename T>
__global__ void __launch_bounds__(block_threads) batch_kernel(const batch_args *__restrict__ fetched)
{
    __shared__ batch_args own;
    static_assert(argument_words <= block_threads);
    if (threadIdx.x < argument_words)
        reinterpret_cast<uint64_t *>(&own)[threadIdx.x] = reinterpret_cast<const uint64_t *>(fetched)[threadIdx.x];
    __syncthreads();
    if (own.batch.fold.count)
        fold_all<T>(own.batch.fold, own.head, own.vectors);
    for (unsigned i = 0; i < own.batch.copies; i++)
        copy_plain(own.batch.parts[i].to, own.batch.parts[i].from, own.batch.parts[i].bytes);
}

struct Folder {
    ucc_datatype_t datatype;
    void (*kernel)(device_fold, size_t, size_t);
    void (*batch)(const batch_args *);
    void (*exchange)(exchange_args);
    size_t element_size;
    bool integral;
};

template <typename T> constexpr Folder folder(ucc_datatype_t datatype)
{
    return {datatype, fold_kernel<T>, batch_kernel<T>, exchange_kernel<T>, sizeof(T), std::is_integral_v<T>};
}

const Folder folders[] = {
    folder<int8_t>(UCC_DT_INT8),     folder<uint8_t>(UCC_DT_UINT8),   folder<int16_t>(UCC_DT_INT16),
    folder<uint16_t>(UCC_DT_UINT16), folder<int32_t>(UCC_DT_INT32),   folder<uint32_t>(UCC_DT_UINT32),
    folder<int64_t>(UCC_DT_INT64),   folder<uint64_t>(UCC_DT_UINT64), folder<float>(UCC_DT_FLOAT32),
    folder<double>(UCC_DT_FLOAT64),  folder<__half>(UCC_DT_FLOAT16),  folder<__nv_bfloat16>(UCC_DT_BFLOAT16),
};

const Folder *folder_for(ucc_datatype_t datatype)
{
    for (const Folder &each : folders) {
        if (each.datatype == datatype)
            return &each;
    }
    return nullptr;
}

unsigned blocks_for(size_t items)
{
    return unsigned(std::clamp<size_t>((items + block_threads - 1) / block_threads, 1, most_blocks));
}

std::pair<size_t, size_t> split(const device_fold &fold)
{
    size_t skew = uintptr_t(fold.in[0]) % vector_bytes, size = folder_for(fold.datatype)->element_size;
    auto skewed_alike = [&](const char *address) { return uintptr_t(address) % vector_bytes == skew; };
    bool vectorised = skew % size == 0 && std::all_of(fold.in, fold.in + fold.inputs, skewed_alike) &&
                      std::all_of(fold.out, fold.out + fold.outputs, skewed_alike);
    size_t head = vectorised ? std::min(fold.count, (vector_bytes - skew) % vector_bytes / size) : fold.count;
    return {head, (fold.count - head) * size / vector_bytes};
}

// The runtime numbers its errors as the driver does.
CUresult outcome()
{
    return CUresult(cudaGetLastError());
}

} // namespace

CUresult kernels_load()
{
    cudaFuncAttributes unused;
    cudaFuncGetAttributes(&unused, copy_kernel);
    cudaFuncGetAttributes(&unused, fetch_kernel);
    for (const Folder &each : folders) {
        cudaFuncGetAttributes(&unused, each.kernel);
        cudaFuncGetAttributes(&unused, each.batch);
        cudaFuncGetAttributes(&unused, each.exchange);
    }
    return outcome();
}

bool kernels_can_fold(ucc_datatype_t datatype, ucc_reduction_op_t op)
{
    const Folder *found = folder_for(datatype);
    return found && !(found->integral && op == UCC_OP_AVG);
}

CUresult kernels_fold(CUstream stream, const device_fold *fold)
{
    auto [head, vectors] = split(*fold);
    folder_for(fold->datatype)
        ->kernel<<<blocks_for(std::max(head, vectors)), block_threads, 0, stream>>>(*fold, head, vectors);
    return outcome();
}

// It may find nothing to do, so it has no more blocks than a large GPU runs at once.
CUresult kernels_batch(CUstream stream, const device_semaphore *semaphore, const batch_args *pinned,
                       CUdeviceptr fetched)
{
    fetch_kernel<<<1, argument_words, 0, stream>>>(reinterpret_cast<uint64_t *>(fetched),
                                                   reinterpret_cast<const uint64_t *>(pinned));
    unsigned blocks = std::min(blocks_for(semaphore->bytes / vector_bytes), 2048U);
    folder_for(semaphore->datatype)
        ->batch<<<blocks, block_threads, 0, stream>>>(reinterpret_cast<const batch_args *>(fetched));
    return outcome();
}

CUresult kernels_exchange(CUstream stream, const exchange_args *args, unsigned blocks)
{
    ucc_datatype_t datatype = args->exchange.fold.inputs ? args->exchange.fold.datatype : UCC_DT_UINT8;
    folder_for(datatype)->exchange<<<blocks, EXCHANGE_THREADS, 0, stream>>>(*args);
    return outcome();
}

void kernels_prepare(batch_args *pinned, const device_batch *batch)
{
    pinned->batch = *batch;
    if (batch->fold.count)
        std::tie(pinned->head, pinned->vectors) = split(batch->fold);
}

// Plain memory whose ends are skewed alike goes as a head, aligned vectors and a tail.
CUresult kernels_copy(CUstream stream, const device_copy *copy)
{
    const device_view &view = copy->view;
    size_t head = std::min(copy->bytes, -uintptr_t(copy->packed) % vector_bytes);
    bool splits = !view.dimensions && (uintptr_t(view.address) + copy->offset + head) % vector_bytes == 0;
    size_t tail = (copy->bytes - head) % vector_bytes;
    device_copy part = *copy;
    for (size_t bytes : {splits ? head : copy->bytes, splits ? copy->bytes - head - tail : 0, splits ? tail : 0}) {
        size_t all = vector_bytes | uintptr_t(part.packed) | bytes | (uintptr_t(view.address) + part.offset);
        for (unsigned axis = 0; axis < view.dimensions; axis++)
            all |= size_t(view.strides[axis]) | view.run | part.offset;
        unsigned unit = unsigned(all & -all);
        part.bytes = bytes;
        if (bytes)
            copy_kernel<<<blocks_for(bytes / unit), block_threads, 0, stream>>>(part, unit);
        part.offset += bytes;
        part.packed += bytes;
    }
    return outcome();
}
