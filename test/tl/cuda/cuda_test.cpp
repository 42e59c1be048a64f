// Puts the conformance suite's buffers on the GPU, and tests what only a GPU has.
#include "buffers.h"

#include <map>
#include <numeric>

static const bool on_device = []() noexcept {
    if (!gpu_present()) {
        puts("skipped: no GPU");
        exit(77);
    }
    usual_memory = &device_memory;
    setenv("UCC_TL_CUDA_LEAST_BYTES", "1k", 0); // so that the suite's lengths reach the direct path
    return true;
}();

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
    auto own = new_job(3, config().options);
    Team team(*own, own->size());
    auto expect_direct = [&](const std::function<void()> &call) {
        tutti_device_counts_t before = tutti_device_get_counts();
        call();
        EXPECT_EQ(tutti_device_get_counts().direct - before.direct, team.size() > 1 ? team.local().size() : 0);
        EXPECT_EQ(tutti_device_get_counts().fallbacks, before.fallbacks);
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

TEST(Paths, LongCollectivesGoInChunksAndStayOnTheDevice)
{
    auto own = new_job(3, config().options.with({{"UCC_TL_CUDA_CHUNK_BYTES", "32k"}}));
    Team team(*own, own->size());
    for (const Memory *other : {&device_memory, &virtual_memory, &host_memory}) {
        for (ucc_coll_type_t kind : all_kinds()) {
            Spec spec{kind, large_count + 1};
            spec.placement =
                mix(other->type, kind, other == &virtual_memory) % 2 ? Placement::in_place : Placement::separate;
            tutti_device_counts_t before = tutti_device_get_counts();
            run_mixed(team, spec, other);
            if (other != &host_memory && has_data(kind) && !is_v(kind) && team.size() > 1) {
                EXPECT_EQ(tutti_device_get_counts().direct - before.direct, team.local().size()) << kind_name(kind);
            }
        }
    }
}

TEST(Paths, ShortOnesAreStagedAndOnlyALongOneThatIsCountsAsAFallback)
{
    NEEDS_ONE_PROCESS();
    auto own = new_job(2, config().options.with({{"UCC_TL_CUDA_LEAST_BYTES", "256k"}}));
    Team team(*own, 2);
    tutti_device_counts_t before = tutti_device_get_counts();
    ASSERT_RIGHT(run(team, {UCC_COLL_TYPE_ALLREDUCE, large_count}));
    EXPECT_EQ(tutti_device_get_counts().staged - before.staged, 2U);
    EXPECT_EQ(tutti_device_get_counts().fallbacks, before.fallbacks);
    run_mixed(team, {UCC_COLL_TYPE_ALLREDUCE, 2 * large_count}, &host_memory);
    EXPECT_EQ(tutti_device_get_counts().fallbacks - before.fallbacks, 1U);
    EXPECT_EQ(tutti_device_get_counts().direct, before.direct);
}

// It would wait for its reader if the two first had to tell each other where their buffers are.
TEST(Paths, ASenderOfHostMemoryStillFinishesEarly)
{
    NEEDS_ONE_PROCESS();
    auto own = new_job(2, config().options.with({{"UCC_TL_CUDA_LEAST_BYTES", "256k"}}));
    Team team(*own, 2);
    Spec spec{UCC_COLL_TYPE_BCAST, 500};
    spec.memory = &host_memory;
    Collective bcast(team, spec);
    ASSERT_OK(bcast.init().at(0)->post());
    EXPECT_TRUE(team.progress_until([&] { return bcast.at(0)->test() == UCC_OK; }, 5));
    ASSERT_OK(bcast.at(1)->post());
    ASSERT_RIGHT(bcast.finish());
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
