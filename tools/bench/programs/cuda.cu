// The fold kernel beside a device copy, and two ranks as threads beside plain fills and copies. Medians, on one GPU.
#include "../harness/timing.h"
#include "cuda/module.h"

#include <ucc/api/tutti.h>

#include <atomic>
#include <thread>
#include <tuple>

extern "C" {
#include "../harness/job.h"
}

extern "C" const struct device_module *device_module(void);
extern "C" bool device_wait(struct device *device, uint64_t fence);

constexpr int ranks = 2, rounds = 300;

static void check(bool good, const char *what)
{
    if (!good)
        errx(1, "%s failed", what);
}

__global__ void fill_kernel(float4 *data, size_t count, float value)
{
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < count)
        data[i] = {value, value + 1, value + 2, float(i % 1024)};
}

static void fill(char *data, size_t bytes, float value, cudaStream_t stream)
{
    fill_kernel<<<unsigned(bytes / 16 / 256 + 1), 256, 0, stream>>>(reinterpret_cast<float4 *>(data), bytes / 16,
                                                                    value);
}

static char *allocate(size_t bytes)
{
    char *data;
    check(cudaMalloc(&data, bytes) == cudaSuccess, "cudaMalloc");
    fill(data, bytes, 1, nullptr);
    check(cudaDeviceSynchronize() == cudaSuccess, "a fill");
    return data;
}

template <typename Call> static double median_microseconds(Call call)
{
    double times[rounds];
    for (int round = 0; round < rounds; round++) {
        double start = now();
        call(round);
        times[round] = now() - start;
    }
    return median(times, rounds);
}

static void time_kernels()
{
    constexpr size_t bytes = 512 << 20;
    char *a = allocate(bytes), *b = allocate(bytes), *out = allocate(bytes);
    const struct device_module *cuda = device_module();
    device *gpu = cuda->device_at(a);
    check(gpu, "opening the device");
    uint64_t fence;
    auto await = [&](bool queued) { check(queued && device_wait(gpu, fence), "work on the device"); };
    device_copy plain{{a}, 0, bytes, out};
    double copy = 2 * bytes / median_microseconds([&](int) { await(cuda->enqueue_copy(gpu, &plain, &fence)); });
    printf("device copy        %5.0f GB/s\n", copy / 1e3);
    const std::tuple<const char *, ucc_datatype_t, size_t> types[] = {
        {"float32", UCC_DT_FLOAT32, 4},   {"float64", UCC_DT_FLOAT64, 8}, {"float16", UCC_DT_FLOAT16, 2},
        {"bfloat16", UCC_DT_BFLOAT16, 2}, {"int32", UCC_DT_INT32, 4},     {"int8", UCC_DT_INT8, 1}};
    for (auto [name, type, size] : types) {
        device_fold fold{type, UCC_OP_SUM, 2, 1, 1, false, bytes / size, {a, b}, {out}};
        double rate = 3 * bytes / median_microseconds([&](int) { await(cuda->enqueue_fold(gpu, &fold, &fence)); });
        printf("sum of %-11s %5.0f GB/s, %.0f%% of the copy\n", name, rate / 1e3, 100 * rate / copy);
    }
}

static void meet()
{
    static std::atomic<unsigned> arrivals;
    for (unsigned goal = (arrivals++ / ranks + 1) * ranks; arrivals < goal;)
        ;
}

static void time_size(int rank, ucc_context_h context, ucc_team_h team, cudaStream_t stream, size_t bytes)
{
    char *data = allocate(bytes), *other = allocate(bytes);
    ucc_coll_args_t args{UCC_COLL_ARGS_FIELD_FLAGS, UCC_COLL_TYPE_ALLREDUCE};
    args.flags = UCC_COLL_ARGS_FLAG_IN_PLACE;
    args.dst.info = {data, bytes / 4, UCC_DT_FLOAT32, UCC_MEMORY_TYPE_CUDA};
    meet();
    double ours = median_microseconds([&](int round) {
        fill(data, bytes, float(round + rank), stream);
        cudaStreamSynchronize(stream);
        check(tutti_collective_run(context, team, &args) == UCC_OK, "the allreduce");
    });
    float first = 0;
    cudaMemcpy(&first, data + bytes - 16, sizeof first, cudaMemcpyDefault);
    check(first == 2 * rounds - 1, "the check of the result");
    double plain = median_microseconds([&](int round) {
        meet();
        fill(data, bytes, float(round), stream);
        cudaMemcpyAsync(other, data, bytes, cudaMemcpyDefault, stream);
        cudaStreamSynchronize(stream);
    });
    if (rank == 0)
        printf("threads, %8zu bytes: %7.1f us; fills and copies %7.1f us; ratio %.2f\n", bytes, ours, plain,
               ours / plain);
}

// With each stream kept full, as floor figures are taken.
static void time_enqueued(int rank, ucc_team_h team, cudaStream_t stream, size_t bytes)
{
    constexpr int in_graph = 100, queued = 2000;
    ucc_coll_args_t args{0, UCC_COLL_TYPE_ALLREDUCE};
    args.src.info = {allocate(bytes), bytes / 4, UCC_DT_FLOAT32, UCC_MEMORY_TYPE_CUDA};
    args.dst.info = {allocate(bytes), bytes / 4, UCC_DT_FLOAT32, UCC_MEMORY_TYPE_CUDA};
    auto enqueue = [&] { check(tutti_collective_enqueue(&args, team, stream) == UCC_OK, "enqueuing"); };
    auto each = [&](int calls, auto call) {
        double times[5];
        for (double &time : times) {
            meet();
            double start = now();
            for (int i = 0; i < calls; i++)
                call();
            check(cudaStreamSynchronize(stream) == cudaSuccess, "the stream");
            time = (now() - start) / queued;
        }
        return median(times, 5);
    };
    double eager = each(queued, enqueue);
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    meet();
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal);
    for (int i = 0; i < in_graph; i++)
        enqueue();
    check(!cudaStreamEndCapture(stream, &graph) && !cudaGraphInstantiate(&executable, graph) &&
              !cudaGraphUpload(executable, stream),
          "the capture");
    double replayed = each(queued / in_graph, [&] { cudaGraphLaunch(executable, stream); });
    float first = 0;
    meet();
    cudaMemcpy(&first, args.dst.info.buffer, sizeof first, cudaMemcpyDefault);
    check(first == ranks && !tutti_team_failure(team), "the check of the result");
    if (rank == 0)
        printf("enqueued, %8zu bytes: %7.1f us queued, %7.1f us in a graph\n", bytes, eager, replayed);
}

static void run_rank(const job_rank *self)
{
    cudaStream_t stream;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess, "making a stream");
    for (size_t bytes : {4 << 10, 1 << 20, 64 << 20})
        time_size(self->rank, self->context, self->team, stream, bytes);
    for (size_t bytes : {4 << 10, 1 << 20})
        time_enqueued(self->rank, self->team, stream, bytes);
}

int main()
{
    time_kernels();
    static job both;
    job_start(&both, ranks, "");
    std::thread other(run_rank, &both.members[1]);
    run_rank(&both.members[0]);
    other.join();
}
