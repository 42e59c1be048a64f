// Puts the conformance suite's buffers on the GPU, and tests what only a GPU has.
#include "conformance/suite.h"
#include "gpu.h"

#include <ucc/api/tutti.h>

#include <map>
#include <numeric>
#include <thread>

template <gpu_memory kind> static constexpr Memory memory_of(ucc_memory_type_t type)
{
    return {type, [](size_t bytes) { return gpu_allocate(kind, bytes); }, [](void *at) { gpu_release(kind, at); },
            gpu_copy};
}

static constexpr Memory device_memory = memory_of<GPU_PLAIN>(UCC_MEMORY_TYPE_CUDA);
static constexpr Memory managed_memory = memory_of<GPU_MANAGED>(UCC_MEMORY_TYPE_CUDA_MANAGED);
static constexpr Memory virtual_memory = memory_of<GPU_VIRTUAL>(UCC_MEMORY_TYPE_CUDA);
static constexpr Memory pooled_memory = memory_of<GPU_POOLED>(UCC_MEMORY_TYPE_CUDA);
static constexpr Memory pinned_memory = memory_of<GPU_PINNED>(UCC_MEMORY_TYPE_HOST);

static const bool on_device = []() noexcept {
    if (!gpu_present()) {
        puts("skipped: no GPU");
        exit(77);
    }
    usual_memory = &device_memory;
    return true;
}();

class Ints
{
public:
    explicit Ints(const std::vector<int> &values, const Memory &memory = device_memory)
        : count_(values.size()), data_(memory.allocate(count_ * sizeof(int)), memory.release)
    {
        gpu_copy(data(), values.data(), count_ * sizeof(int));
    }
    int *data() const
    {
        return static_cast<int *>(data_.get());
    }
    std::vector<int> values() const
    {
        std::vector<int> values(count_);
        gpu_copy(values.data(), data(), count_ * sizeof(int));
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

// Odd ranks have the other memory.
static void run_mixed(const Team &team, Spec spec, const Memory *other)
{
    std::vector<std::unique_ptr<Request>> requests;
    for (int rank : team.local()) {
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

static void sum_views(const Team &team, size_t step, size_t pitch)
{
    constexpr size_t rows = 700, columns = 300;
    const size_t extents[] = {rows, columns};
    const ptrdiff_t strides[] = {ptrdiff_t(pitch * sizeof(int)), ptrdiff_t(step * sizeof(int))};
    ucc_datatype_t view;
    ASSERT_OK(tutti_dt_create_view(UCC_DT_INT32, 2, extents, strides, &view));
    std::vector<int> values(rows * pitch);
    std::iota(values.begin(), values.end(), 0);
    std::map<int, Ints> buffers;
    for (int rank : team.local())
        buffers.emplace(rank, values);
    ASSERT_OK(run_args(team, [&](int rank) { return buffers.at(rank).sum(view, rows * columns); }));
    for (size_t i = 0; i < rows * columns; i++)
        values[i / columns * pitch + i % columns * step] *= team.size();
    for (const auto &[rank, buffer] : buffers)
        EXPECT_TRUE(buffer.values() == values);
    ucc_dt_destroy(view);
}

TEST(Direct, LongCollectivesStayOnTheDeviceInAnyOfItsMemory)
{
    auto traced = new_job(3, config().options.with({{"UCC_COLL_TRACE", "info"}, {"UCC_LOG_LEVEL", "debug"}}));
    Team team(*traced, traced->size());
    auto expect_direct = [&](const std::function<void()> &call) {
        std::string log = capture_log(call);
        EXPECT_EQ(occurrences(log, "tl/cuda/direct"), team.handle(0) && team.size() > 1);
        EXPECT_EQ(occurrences(log, "through the host"), 0);
    };
    for (const Memory *other : {&device_memory, &managed_memory, &virtual_memory, &pooled_memory}) {
        for (ucc_coll_type_t kind : {UCC_COLL_TYPE_ALLREDUCE, UCC_COLL_TYPE_ALLGATHER, UCC_COLL_TYPE_ALLTOALL,
                                     UCC_COLL_TYPE_BCAST, UCC_COLL_TYPE_REDUCE_SCATTER}) {
            Spec spec{kind, large_count};
            spec.placement = kind == UCC_COLL_TYPE_ALLTOALL ? Placement::in_place : Placement::separate;
            expect_direct([&] { run_mixed(team, spec, other); });
        }
    }
    expect_direct([&] { sum_views(team, 2, 605); });
}

// A rank may have nothing to do, and then only its confirmation shows that its data still counted.
TEST(Direct, ARankThatGivesUpItsWorkLeavesNoWrongResult)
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

TEST(Direct, ReductionsOfEveryTypeAndOperation)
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
    for (const Memory *other : {&host_memory, &managed_memory, &virtual_memory, &pinned_memory}) {
        for (ucc_coll_type_t kind : all_kinds()) {
            Spec spec{kind, large_count};
            spec.placement = mix(other->type, kind) % 2 ? Placement::in_place : Placement::separate;
            run_mixed(team, spec, other);
        }
    }
}

TEST(Cuda, ARepeatedCallFindsOutAgainWhereItsMemoryIs)
{
    Team team(job(), some_ranks(2));
    for (const Memory *memory : {&host_memory, &host_memory, &device_memory, &host_memory}) {
        std::map<int, Ints> buffers;
        for (int rank : team.local())
            buffers.emplace(rank, Ints(std::vector<int>(small_count, 7), *memory));
        ASSERT_OK(run_args(team, [&](int rank) { return buffers.at(rank).sum(); }));
        for (const auto &[rank, buffer] : buffers)
            ASSERT_EQ(buffer.values(), std::vector<int>(small_count, 7 * team.size()));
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
    sum_views(team, 2, 605);
    sum_views(team, 1, 302);
    sum_views(team, 1, 304);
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

// A rank with host memory keeps the others from the direct path. There are more pages than are kept at a time.
TEST(Staging, LongMessagesTakeFewCopies)
{
    Team team(job(), some_ranks(2));
    constexpr size_t mebibytes = 12;
    for (ucc_coll_type_t kind : {UCC_COLL_TYPE_ALLREDUCE, UCC_COLL_TYPE_ALLTOALL}) {
        size_t before = gpu_simulation ? gpu_simulation->pinned_copies : 0;
        Spec spec{kind, (mebibytes << 20) / sizeof(int) / (kind == UCC_COLL_TYPE_ALLTOALL ? team.size() : 1) + 1};
        spec.placement = Placement::in_place;
        run_mixed(team, spec, &host_memory);
        if (gpu_simulation && !ucx_has_cuda) {
            EXPECT_LE(gpu_simulation->pinned_copies - before, 3 * mebibytes);
        }
    }
}

TEST(Ucx, TakesDeviceMemoryIfItCan)
{
    ucx_ranks_differ = false;
    auto own = new_job(3, config().options);
    ucx_ranks_differ = true;
    Team team(*own, own->size());
    if (!ucx_has_cuda)
        GTEST_SKIP() << "this UCX has no CUDA support";
    size_t folds = gpu_simulation ? gpu_simulation->folds : 0;
    for (ucc_coll_type_t kind : all_kinds()) {
        size_t before = ucx_device_sends;
        ASSERT_RIGHT(run(team, {kind, kind == UCC_COLL_TYPE_GATHER ? 1200000U : 200000U}));
        if (!launched() || !is_rooted(kind)) {
            EXPECT_EQ(ucx_device_sends > before, has_data(kind)) << kind_name(kind);
        }
    }
    EXPECT_TRUE(!gpu_simulation || gpu_simulation->folds > folds);
}

// One stream of one rank, with two sums of a buffer that it fills, and then a copy of the result.
class StreamedSums
{
public:
    StreamedSums(ucc_team_h team, size_t count, uint64_t tag = 0)
        : data_(std::vector<int>(count)), result_(data_.values()), bytes_(count * sizeof(int))
    {
        ucc_ee_params_t params{UCC_EE_CUDA_STREAM, stream, sizeof stream};
        require(ucc_ee_create(team, &params, &engine_), "ucc_ee_create");
        for (ucc_coll_req_h &request : requests_) {
            ucc_coll_args_t args = data_.sum();
            args.mask |= UCC_COLL_ARGS_FIELD_TAG;
            args.tag = tag;
            require(ucc_collective_init(&args, &request, team), "ucc_collective_init");
        }
        // The first use of one of CUDA's own kernels may wait for a held stream, and this thread plays all ranks.
        gpu_stream_fill(stream, data_.data(), 0, bytes_);
        gpu_stream_copy(stream, result_.data(), data_.data(), bytes_);
        gpu_stream_synchronize(stream);
    }

    void trigger(int byte)
    {
        gpu_stream_fill(stream, data_.data(), byte, bytes_);
        for (ucc_coll_req_h request : requests_) {
            ucc_ev_t event{UCC_EVENT_COMPUTE_COMPLETE, nullptr, 0, request}, *posted;
            ASSERT_OK(ucc_collective_triggered_post(engine_, &event));
            ASSERT_OK(ucc_ee_get_event(engine_, &posted));
            EXPECT_EQ(posted->ev_type, UCC_EVENT_COLLECTIVE_POST);
            ASSERT_OK(ucc_ee_ack_event(engine_, posted));
        }
        gpu_stream_copy(stream, result_.data(), data_.data(), bytes_);
    }

    // The fill is on another stream. The requests have one tag, so the second waits for the first.
    void post_after(void *other, int byte)
    {
        gpu_stream_fill(other, data_.data(), byte, bytes_);
        for (ucc_coll_req_h request : requests_)
            ASSERT_OK(tutti_collective_post_after(request, other));
        ASSERT_OK(tutti_stream_wait(stream, requests_[1]));
        gpu_stream_copy(stream, result_.data(), data_.data(), bytes_);
    }

    // Never calls progress. Without a byte the sums must have failed.
    void finish(std::optional<int> byte, int ranks)
    {
        gpu_stream_synchronize(stream);
        for (ucc_coll_req_h request : requests_) {
            while (ucc_collective_test(request) == UCC_INPROGRESS)
                std::this_thread::yield();
            EXPECT_EQ(ucc_collective_test(request) == UCC_OK, byte.has_value());
            ucc_collective_finalize(request);
        }
        require(ucc_ee_destroy(engine_), "ucc_ee_destroy");
        gpu_stream_destroy(stream);
        EXPECT_TRUE(!byte ||
                    result_.values() == std::vector<int>(bytes_ / sizeof(int), *byte * 0x01010101 * ranks * ranks));
    }

    void *const stream = gpu_stream_create();

private:
    Ints data_, result_;
    size_t bytes_;
    ucc_ee_h engine_;
    ucc_coll_req_h requests_[2];
};

// Their contexts get progress threads, so they are not the shared ones.
class Streams : public testing::Test
{
protected:
    std::vector<std::unique_ptr<StreamedSums>> sums_of(const Team &team, size_t count, uint64_t tag = 0)
    {
        std::vector<std::unique_ptr<StreamedSums>> ranks;
        for (int rank : team.local())
            ranks.push_back(std::make_unique<StreamedSums>(team.handle(rank), count, tag));
        return ranks;
    }

    void pause(void *stream)
    {
        __atomic_store_n(&go_, false, __ATOMIC_RELEASE);
        gpu_stream_pause(stream, &go_);
    }

    // A collective that starts too soon has had its chance by then.
    void go_soon()
    {
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
        __atomic_store_n(&go_, true, __ATOMIC_RELEASE);
    }

    std::unique_ptr<Job> own = new_job(2, config().options);

private:
    bool go_ = false;
};

TEST_F(Streams, ACollectiveRunsBetweenTheEarlierAndTheLaterWorkOrFailsAndLetsThatGoOn)
{
    for (size_t count : {small_count, size_t{1} << 20, large_count}) {
        bool aborts = count == large_count;
        Team team(*own, own->size());
        auto ranks = sums_of(team, count);
        for (const auto &rank : ranks) {
            pause(rank->stream);
            rank->trigger(1);
        }
        if (aborts)
            tutti_team_abort(team.handle(team.local()[0]));
        go_soon();
        for (const auto &rank : ranks)
            rank->finish(aborts ? std::nullopt : std::optional(1), team.size());
    }
}

TEST_F(Streams, OfOneRankMayTakeTheirCollectivesInAnyOrder)
{
    constexpr int streams = 3;
    Team team(*own, own->size());
    std::vector<std::vector<std::unique_ptr<StreamedSums>>> by_tag;
    for (int tag = 0; tag < streams; tag++)
        by_tag.push_back(sums_of(team, tag ? large_count : small_count, tag));
    for (size_t i = 0; i < team.local().size(); i++) {
        for (int turn = 0; turn < streams; turn++) {
            int tag = team.local()[i] % 2 ? streams - 1 - turn : turn;
            by_tag[tag][i]->trigger(tag + 1);
        }
    }
    for (int tag = 0; tag < streams; tag++) {
        for (const auto &rank : by_tag[tag])
            rank->finish(tag + 1, team.size());
    }
}

TEST_F(Streams, OneMayStartACollectiveAndAnotherWaitForIt)
{
    Team team(*own, own->size());
    auto ranks = sums_of(team, large_count);
    void *other = gpu_stream_create();
    pause(other);
    for (const auto &rank : ranks)
        rank->post_after(other, 3);
    go_soon();
    for (const auto &rank : ranks)
        rank->finish(3, team.size());
    gpu_stream_synchronize(other);
    gpu_stream_destroy(other);
}

static void run_while_held(const Team &team, const Spec &spec)
{
    Collective collective(team, spec);
    bool go = false;
    std::vector<void *> streams;
    for (const auto &request : collective.init().requests()) {
        void *stream = streams.emplace_back(gpu_stream_create());
        gpu_stream_pause(stream, &go);
        ASSERT_OK(request->post_by([&](ucc_coll_req_h handle) { return tutti_collective_post_after(handle, stream); }));
    }
    for (size_t i = 0; i < streams.size(); i++)
        ASSERT_OK(tutti_stream_wait(streams[i], collective.requests()[i]->handle()));
    __atomic_store_n(&go, true, __ATOMIC_RELEASE);
    for (void *stream : streams) {
        gpu_stream_synchronize(stream);
        gpu_stream_destroy(stream);
    }
    ASSERT_RIGHT(collective.finish());
}

TEST_F(Streams, WaitForEveryKindAndTypeInAnyMemory)
{
    Team team(*own, own->size());
    for (const Memory *memory : {&device_memory, &managed_memory, &virtual_memory, &host_memory}) {
        for (ucc_coll_type_t kind : all_kinds()) {
            Spec spec{kind, memory == &managed_memory ? medium_count : large_count};
            spec.memory = memory;
            spec.seed = kind + memory->type;
            spec.placement = mix(spec.seed, 0) % 2 ? Placement::in_place : Placement::separate;
            run_while_held(team, spec);
        }
    }
    for (ucc_datatype_t type = UCC_DT_INT8; type <= UCC_DT_BFLOAT16; type += 8) {
        Spec spec{UCC_COLL_TYPE_ALLREDUCE, 20011, type};
        spec.seed = type;
        run_while_held(team, spec);
    }
}

TEST_F(Streams, AreReleasedWhileTheirThreadWaitsInsideCuda)
{
    Team team(*own, own->size());
    for (int obstacle = 0; obstacle < GPU_OBSTACLES; obstacle++) {
        for (size_t count : {small_count, large_count}) {
            auto ranks = sums_of(team, count);
            for (const auto &rank : ranks) {
                pause(rank->stream);
                rank->trigger(2);
            }
            std::thread later([&] { go_soon(); });
            gpu_stream_obstruct(ranks[0]->stream, static_cast<gpu_obstacle>(obstacle));
            later.join();
            for (const auto &rank : ranks)
                rank->finish(2, team.size());
        }
    }
}
