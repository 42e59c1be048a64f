// The kernel of an enqueued collective. Each rank writes into the others' mailboxes and signals, and then copies or
// folds out of its own. So nobody reads the memory of a rank that has finished.
#pragma once

#include "cuda/fold.cuh"
#include "cuda/kernels.h"

static_assert(sizeof(mailbox_header) <= MAILBOX_HEADER_BYTES);

// A look at the host's word takes about as long as this many looks at a flag.
constexpr unsigned spins_per_look = 64;

struct Step {
    const exchange_args &args;
    uint32_t number;
    size_t offset, bytes; // within each part

    __device__ mailbox_header *header(unsigned rank) const
    {
        return reinterpret_cast<mailbox_header *>(args.mailboxes[rank]);
    }

    __device__ volatile uint64_t &flag(unsigned reader, unsigned writer) const
    {
        return header(reader)->flags[blockIdx.x][number % 2][writer];
    }

    __device__ char *place(unsigned reader, unsigned writer) const
    {
        size_t index = (blockIdx.x * 2 + number % 2) * args.size + writer;
        return args.mailboxes[reader] + MAILBOX_HEADER_BYTES + index * args.place_bytes;
    }

    __device__ size_t of_part(size_t part_bytes) const
    {
        return part_bytes > offset ? min(part_bytes - offset, bytes) : 0;
    }

    __device__ void fence() const
    {
        args.is_one_gpu ? __threadfence() : __threadfence_system();
    }

    __device__ void fail(uint32_t error) const
    {
        if (!atomicExch(&header(args.rank)->has_failed, 1))
            *static_cast<volatile uint32_t *>(&args.watch->error) = error;
    }
};

template <typename Unit> __device__ size_t copy_units(char *to, const char *from, size_t bytes)
{
#pragma unroll 4
    for (size_t i = threadIdx.x; i < bytes / sizeof(Unit); i += EXCHANGE_THREADS)
        reinterpret_cast<Unit *>(to)[i] = reinterpret_cast<const Unit *>(from)[i];
    return bytes / sizeof(Unit) * sizeof(Unit);
}

static __device__ __noinline__ void copy_by_block(char *to, const char *from, size_t bytes)
{
    uintptr_t both = uintptr_t(to) | uintptr_t(from);
    size_t done = both % vector_bytes == 0       ? copy_units<uint4>(to, from, bytes)
                  : both % sizeof(uint32_t) == 0 ? copy_units<uint32_t>(to, from, bytes)
                                                 : 0;
    copy_units<char>(to + done, from + done, bytes - done);
}

static __device__ void write_to_all(const Step &step)
{
    const exchange_args &args = step.args;
    for (unsigned reader = 0; reader < args.size; reader++)
        copy_by_block(step.place(reader, args.rank), args.exchange.from[reader] + step.offset,
                      step.of_part(args.exchange.sent[reader]));
    __syncthreads();
    if (threadIdx.x < args.size) {
        step.fence();
        step.flag(threadIdx.x, args.rank) = uint64_t(step.number) << 32 | args.exchange.signature;
    }
}

// A kernel that only reads comes after the stream's own wait, so a flag that is missing then means an abort.
static __device__ bool has_written(const Step &step, unsigned writer)
{
    volatile device_watch *watch = step.args.watch;
    const volatile uint32_t &has_failed = step.header(step.args.rank)->has_failed;
    uint64_t flag = 0;
    unsigned spins = 0;
    while ((flag = step.flag(step.args.rank, writer)) >> 32 != step.number) {
        if (step.args.writes && ++spins % spins_per_look)
            continue;
        if (!step.args.writes || has_failed || watch->is_aborted) {
            step.fail(DEVICE_FINE);
            return false;
        }
        if (!watch->is_waiting)
            watch->is_waiting = 1;
    }
    if (spins >= spins_per_look)
        watch->is_waiting = 0;
    step.fence();
    if (uint32_t(flag) != step.args.exchange.signature)
        step.fail(DEVICE_RANKS_DISAGREE | writer << 8);
    return uint32_t(flag) == step.args.exchange.signature;
}

template <typename T> __device__ void fold_own(const Step &step)
{
    constexpr unsigned n = vector_bytes / sizeof(T);
    __shared__ device_fold fold;
    const device_exchange &exchange = step.args.exchange;
    if (threadIdx.x == 0) {
        memcpy(&fold, &exchange.fold, offsetof(device_fold, count));
        fold.out[0] = exchange.to[0] + step.offset;
    }
    if (threadIdx.x < step.args.size)
        fold.in[threadIdx.x] = step.place(step.args.rank, threadIdx.x);
    __syncthreads();
    size_t count = step.of_part(exchange.received[0]) / sizeof(T);
    size_t vectors = uintptr_t(fold.out[0]) % vector_bytes ? 0 : count / n;
#pragma unroll 1
    for (size_t i = threadIdx.x; i < vectors; i += EXCHANGE_THREADS)
        fold_at<T, n, vector_bytes>(fold, i * n);
#pragma unroll 1
    for (size_t i = vectors * n + threadIdx.x; i < count; i += EXCHANGE_THREADS)
        fold_at<T, 1, 1>(fold, i);
}

template <typename T> __device__ bool take_step(const Step &step)
{
    const exchange_args &args = step.args;
    if (args.writes)
        write_to_all(step);
    if (!args.reads)
        return true;
    if (!__syncthreads_and(threadIdx.x >= args.size || has_written(step, threadIdx.x)))
        return false;
    if (args.exchange.fold.inputs)
        fold_own<T>(step);
    for (unsigned writer = 0; !args.exchange.fold.inputs && writer < args.size; writer++)
        copy_by_block(args.exchange.to[writer] + step.offset, step.place(args.rank, writer),
                      step.of_part(args.exchange.received[writer]));
    __syncthreads();
    return true;
}

template <typename T>
__global__ void __launch_bounds__(EXCHANGE_THREADS) exchange_kernel(const __grid_constant__ exchange_args args)
{
    auto *header = reinterpret_cast<mailbox_header *>(args.mailboxes[args.rank]);
    Step step{args, header->steps[blockIdx.x]};
    bool is_first = !blockIdx.x && !threadIdx.x;
    // Two graphs of one team, replayed at once, would take each other's steps.
    if (is_first && args.writes && atomicExch(&header->is_busy, 1))
        step.fail(DEVICE_OUT_OF_ORDER);
    bool goes_on = !__syncthreads_or(!threadIdx.x && *static_cast<volatile uint32_t *>(&header->has_failed));
    for (size_t at = args.first; goes_on && at < args.end; at += args.place_bytes) {
        step.number++;
        step.offset = blockIdx.x * args.span + at;
        step.bytes = min(args.place_bytes, args.span - at);
        goes_on = take_step<T>(step);
    }
    if (threadIdx.x || !args.reads)
        return;
    header->steps[blockIdx.x] = step.number;
    if (is_first)
        header->is_busy = 0;
    if (args.counts) {
        __threadfence();
        atomicAdd(&header->blocks_finished, 1);
    }
}
