// Puts the conformance suite's buffers on the GPU, and tests what only a GPU has.
#include "conformance/suite.h"

#include <cuda_runtime_api.h>
#include <ucc/api/tutti.h>

#include <atomic>
#include <map>
#include <numeric>
#include <thread>

static void check(cudaError_t error)
{
    if (error != cudaSuccess)
        throw std::runtime_error(cudaGetErrorString(error));
}

static void copy(void *to, const void *from, size_t bytes)
{
    check(cudaMemcpy(to, from, bytes, cudaMemcpyDefault));
    check(cudaStreamSynchronize(nullptr));
}

static void *allocate(size_t bytes)
{
    void *address;
    return cudaMalloc(&address, bytes) == cudaSuccess ? address : nullptr;
}

static void *allocate_managed(size_t bytes)
{
    void *address;
    return cudaMallocManaged(&address, bytes) == cudaSuccess ? address : nullptr;
}

static void *allocate_pinned(size_t bytes)
{
    void *address;
    return cudaMallocHost(&address, bytes) == cudaSuccess ? address : nullptr;
}

static void release(void *address)
{
    cudaFree(address);
}

static const Memory device_memory{UCC_MEMORY_TYPE_CUDA, allocate, release, copy};
static const Memory managed_memory{UCC_MEMORY_TYPE_CUDA_MANAGED, allocate_managed, release, copy};
static const Memory pinned_memory{UCC_MEMORY_TYPE_HOST, allocate_pinned, [](void *at) { cudaFreeHost(at); }, copy};

static const bool on_device = []() noexcept {
    int devices = 0;
    if (cudaGetDeviceCount(&devices) != cudaSuccess || !devices) {
        puts("skipped: no GPU");
        exit(77);
    }
    usual_memory = &device_memory;
    return true;
}();

class Ints
{
public:
    explicit Ints(const std::vector<int> &values)
        : count_(values.size()), data_(allocate(count_ * sizeof(int)), release)
    {
        copy(data(), values.data(), count_ * sizeof(int));
    }
    int *data() const
    {
        return static_cast<int *>(data_.get());
    }
    std::vector<int> values() const
    {
        std::vector<int> values(count_);
        copy(values.data(), data(), count_ * sizeof(int));
        return values;
    }
    ucc_coll_args_t sum(ucc_datatype_t type = UCC_DT_INT32, size_t count = 0) const
    {
        ucc_coll_args_t args = vector_args(UCC_COLL_TYPE_ALLREDUCE, nullptr, data(), count ? count : count_, type);
        args.mask = UCC_COLL_ARGS_FIELD_FLAGS;
        args.flags = UCC_COLL_ARGS_FLAG_IN_PLACE;
        args.dst.info.mem_type = UCC_MEMORY_TYPE_UNKNOWN;
        return args;
    }

private:
    size_t count_;
    std::shared_ptr<void> data_;
};

TEST(Cuda, LongCollectivesRunDirectly)
{
    auto traced = new_job(3, config().options.with({{"UCC_COLL_TRACE", "info"}, {"UCC_LOG_LEVEL", "debug"}}));
    Team team(*traced, traced->size());
    for (ucc_coll_type_t kind : {UCC_COLL_TYPE_ALLREDUCE, UCC_COLL_TYPE_ALLGATHER, UCC_COLL_TYPE_BCAST}) {
        std::string log = capture_log([&] { EXPECT_EQ(run(team, {kind, large_count}), ""); });
        EXPECT_EQ(occurrences(log, "tl/cuda/direct"), team.handle(0) && team.size() > 1);
        EXPECT_EQ(occurrences(log, "through the host"), 0);
    }
}

// A rank may have nothing to do, and then only its confirmation shows that its data still counted.
TEST(Cuda, ARankThatGivesUpDirectWorkLeavesNoWrongResult)
{
    NEEDS_ONE_PROCESS();
    for (int rounds = 0; rounds < 8; rounds++) {
        Team team(job(), 2);
        Collective collective(team, {UCC_COLL_TYPE_ALLREDUCE, large_count});
        collective.init().post();
        team.progress(rounds);
        tutti_team_abort(team.handle(1));
        ucc_context_progress(team.context(1));
        collective.at(1)->test();
        ASSERT_TRUE(team.progress_until([&] { return collective.finished(); }));
        for (const auto &request : collective.requests())
            ASSERT_RIGHT(request->check_untouched());
    }
}

TEST(Cuda, DirectReductionsOfEveryTypeAndOperation)
{
    Team team(job(), some_ranks(3));
    for (ucc_datatype_t type = UCC_DT_INT8; type <= UCC_DT_BFLOAT16; type += 8) {
        bool integer = type < UCC_DT_FLOAT16;
        for (int op = 0; op < UCC_OP_LAST; op++) {
            if (op != UCC_OP_AVG && op > (integer ? UCC_OP_BXOR : UCC_OP_MIN))
                continue;
            Spec spec{UCC_COLL_TYPE_ALLREDUCE, 20011, type, static_cast<ucc_reduction_op_t>(op)};
            spec.seed = type + op;
            ASSERT_RIGHT(run(team, spec));
        }
    }
}

TEST(Cuda, RanksMayDifferInTheirMemory)
{
    Team team(job(), some_ranks(4));
    for (const Memory *other : {&host_memory, &managed_memory, &pinned_memory}) {
        for (ucc_coll_type_t kind : all_kinds()) {
            std::vector<std::unique_ptr<Request>> requests;
            for (int rank : team.local()) {
                Spec spec{kind, large_count};
                spec.memory = rank % 2 ? other : &device_memory;
                requests.push_back(std::make_unique<Request>(team, rank, spec));
                ASSERT_OK(requests.back()->init_and_post());
            }
            for (const auto &request : requests) {
                ASSERT_TRUE(team.progress_until([&] { return request->test() != UCC_INPROGRESS; }));
                ASSERT_OK(request->test());
                ASSERT_RIGHT(request->problem());
            }
        }
    }
}

TEST(Cuda, AFreedAddressMayComeBackWithOtherContents)
{
    Team team(job(), some_ranks(2));
    constexpr size_t count = 1 << 20;
    for (int round = 1; round <= 5; round++) {
        std::map<int, Ints> buffers;
        for (int rank : team.local())
            buffers.emplace(rank, std::vector<int>(count, round));
        ASSERT_OK(run_args(team, [&](int rank) { return buffers.at(rank).sum(); }));
        for (const auto &[rank, buffer] : buffers)
            ASSERT_TRUE(buffer.values() == std::vector<int>(count, round * team.size()));
    }
}

TEST(Cuda, AStridedViewLeavesItsGapsAlone)
{
    Team team(job(), some_ranks(3));
    constexpr size_t rows = 700, columns = 300, pitch = 2 * columns + 5;
    const size_t extents[] = {rows, columns};
    const ptrdiff_t strides[] = {pitch * sizeof(int), 2 * sizeof(int)};
    ucc_datatype_t view;
    ASSERT_OK(tutti_dt_create_view(UCC_DT_INT32, 2, extents, strides, &view));
    std::vector<int> values(rows * pitch);
    std::iota(values.begin(), values.end(), 0);
    std::map<int, Ints> buffers;
    for (int rank : team.local())
        buffers.emplace(rank, values);
    ASSERT_OK(run_args(team, [&](int rank) { return buffers.at(rank).sum(view, rows * columns); }));
    for (size_t i = 0; i < rows * columns; i++)
        values[i / columns * pitch + i % columns * 2] *= team.size();
    for (const auto &[rank, buffer] : buffers)
        EXPECT_TRUE(buffer.values() == values);
    ucc_dt_destroy(view);
}

TEST(Cuda, HostMemoryThatClaimsToBeOnTheDeviceIsRefused)
{
    Team team(job(), job().size());
    int value = 0;
    ucc_coll_args_t args = vector_args(UCC_COLL_TYPE_ALLREDUCE, &value, &value, 1, UCC_DT_INT32);
    args.dst.info.mem_type = UCC_MEMORY_TYPE_CUDA;
    ucc_coll_req_h request;
    EXPECT_TRUE(refused([&] { return ucc_collective_init(&args, &request, team.handle(team.local()[0])); },
                        UCC_ERR_INVALID_PARAM, "but is not"));
}

// A rank's stream: a pause, a fill, two triggered sums, and a copy of the result.
class StreamedSums
{
public:
    StreamedSums(ucc_team_h team, size_t count) : data_(std::vector<int>(count)), result_(data_.values()), count_(count)
    {
        check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking));
        ucc_ee_params_t params{UCC_EE_CUDA_STREAM, stream_, sizeof(cudaStream_t)};
        require(ucc_ee_create(team, &params, &engine_), "ucc_ee_create");
        for (ucc_coll_req_h &request : requests_) {
            ucc_coll_args_t args = data_.sum();
            require(ucc_collective_init(&args, &request, team), "ucc_collective_init");
        }
        // CUDA loads its own kernels at their first use too, which may wait for a held stream.
        fill(0);
        copy_result();
        check(cudaStreamSynchronize(stream_));
    }

    void enqueue(std::atomic<bool> &go)
    {
        auto pause = [](void *flag) {
            while (!*static_cast<std::atomic<bool> *>(flag))
                std::this_thread::yield();
        };
        check(cudaLaunchHostFunc(stream_, pause, &go));
        fill(1);
        for (ucc_coll_req_h request : requests_) {
            ucc_ev_t event{UCC_EVENT_COMPUTE_COMPLETE, nullptr, 0, request}, *posted;
            ASSERT_OK(ucc_collective_triggered_post(engine_, &event));
            ASSERT_OK(ucc_ee_get_event(engine_, &posted));
            EXPECT_EQ(posted->ev_type, UCC_EVENT_COLLECTIVE_POST);
            ASSERT_OK(ucc_ee_ack_event(engine_, posted));
            EXPECT_EQ(ucc_collective_test(request), UCC_INPROGRESS);
        }
        copy_result();
    }

    // Never calls progress.
    std::vector<int> finish(bool succeeds)
    {
        check(cudaStreamSynchronize(stream_));
        for (ucc_coll_req_h request : requests_) {
            while (ucc_collective_test(request) == UCC_INPROGRESS)
                std::this_thread::yield();
            EXPECT_EQ(ucc_collective_test(request) == UCC_OK, succeeds);
            ucc_collective_finalize(request);
        }
        require(ucc_ee_destroy(engine_), "ucc_ee_destroy");
        check(cudaStreamDestroy(stream_));
        return result_.values();
    }

private:
    void fill(int byte)
    {
        check(cudaMemsetAsync(data_.data(), byte, count_ * sizeof(int), stream_));
    }
    void copy_result()
    {
        check(cudaMemcpyAsync(result_.data(), data_.data(), count_ * sizeof(int), cudaMemcpyDefault, stream_));
    }

    Ints data_, result_;
    size_t count_;
    cudaStream_t stream_;
    ucc_ee_h engine_;
    ucc_coll_req_h requests_[2];
};

TEST(Streams, ACollectiveRunsBetweenTheEarlierAndTheLaterWorkOrFailsAndLetsThatGoOn)
{
    auto own = new_job(2, config().options);
    for (size_t count : {small_count, size_t{1} << 22, large_count}) {
        bool aborts = count == large_count;
        Team team(*own, own->size());
        std::atomic<bool> go{false};
        std::vector<std::unique_ptr<StreamedSums>> ranks;
        for (int rank : team.local())
            ranks.push_back(std::make_unique<StreamedSums>(team.handle(rank), count));
        for (const auto &rank : ranks)
            rank->enqueue(go);
        if (aborts)
            tutti_team_abort(team.handle(team.local()[0]));
        std::this_thread::sleep_for(std::chrono::milliseconds(50));
        go = true;
        for (const auto &rank : ranks) {
            std::vector<int> result = rank->finish(!aborts);
            EXPECT_TRUE(aborts || result == std::vector<int>(count, 0x01010101 * team.size() * team.size()));
        }
    }
}
