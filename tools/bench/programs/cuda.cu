// The fold kernel beside a device copy, and two ranks as threads beside plain fills and copies. Medians, on one GPU.
#include "cuda/module.h"

#include <ucc/api/tutti.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstring>
#include <err.h>
#include <thread>
#include <vector>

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
    std::vector<double> times;
    for (int round = 0; round < rounds; round++) {
        auto start = std::chrono::steady_clock::now();
        call(round);
        times.push_back(std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count());
    }
    std::sort(times.begin(), times.end());
    return times[rounds / 2];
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
        device_fold fold{type, UCC_OP_SUM, 2, 1, 1, bytes / size, {a, b}, {out}};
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

static ucc_status_t allgather(void *mine, void *all, size_t bytes, void *rank, void **request)
{
    static void *parts[ranks];
    parts[*static_cast<int *>(*request = rank)] = mine;
    meet();
    for (int i = 0; i < ranks; i++)
        memcpy(static_cast<char *>(all) + i * bytes, parts[i], bytes);
    meet();
    return UCC_OK;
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

static void run_rank(int rank)
{
    auto done = [](void *) { return UCC_OK; };
    ucc_oob_coll_t oob{allgather, done, done, &rank, ranks, uint32_t(rank)};
    ucc_lib_params_t lib_params{};
    ucc_context_params_t context_params{UCC_CONTEXT_PARAM_FIELD_OOB};
    ucc_team_params_t team_params{UCC_TEAM_PARAM_FIELD_OOB};
    context_params.oob = team_params.oob = oob;
    ucc_lib_config_h lib_config;
    ucc_context_config_h config;
    ucc_lib_h lib;
    ucc_context_h context;
    ucc_team_h team;
    check(!ucc_lib_config_read(nullptr, nullptr, &lib_config) && !ucc_init(&lib_params, lib_config, &lib) &&
              !ucc_context_config_read(lib, nullptr, &config) &&
              !ucc_context_create(lib, &context_params, config, &context) &&
              !ucc_team_create_post(&context, 1, &team_params, &team),
          "the start");
    while (ucc_team_create_test(team) == UCC_INPROGRESS)
        ucc_context_progress(context);
    cudaStream_t stream;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess, "making a stream");
    for (size_t bytes : {4 << 10, 1 << 20, 64 << 20})
        time_size(rank, context, team, stream, bytes);
}

int main()
{
    time_kernels();
    std::thread other(run_rank, 1);
    run_rank(0);
    other.join();
}
