// A request's life: states, callbacks, timeouts, what completion means, and bad arguments.
#include "conformance/suite.h"

#include <algorithm>

static const Spec barrier{UCC_COLL_TYPE_BARRIER}, allreduce{UCC_COLL_TYPE_ALLREDUCE, small_count};

// Posts on all ranks but one, and gives them time to get as far as they can.
static void post_except(const Team &team, const Collective &collective, int late)
{
    for (const auto &request : collective.requests())
        if (request->rank() != late)
            require(request->post(), "post");
    for (int round = 0; round < 10; round++) {
        team.progress(4);
        collective.finished();
    }
}

TEST(Buffers, AreTouchedOnlyBetweenPostAndCompletion)
{
    NEEDS_ONE_PROCESS();
    Team team(job(), some_ranks(4));
    for (ucc_coll_type_t kind : all_kinds()) {
        for (size_t count : {small_count, medium_count, large_count}) {
            for (int late : {0, 3}) {
                Collective collective(team, {kind, count});
                post_except(team, collective.init(), late);
                ASSERT_OK(collective.at(late)->post());
                ASSERT_RIGHT(collective.finish());
            }
        }
    }
}

TEST(Completion, BarrierFaninAndFanoutWaitForWhomTheyMust)
{
    NEEDS_ONE_PROCESS();
    Team team(job(), job().size());
    for (ucc_coll_type_t kind : {UCC_COLL_TYPE_BARRIER, UCC_COLL_TYPE_FANIN, UCC_COLL_TYPE_FANOUT}) {
        for (int late = 0; late < team.size(); late++) {
            Spec spec{kind};
            spec.root = kind == UCC_COLL_TYPE_FANOUT ? late : (late + 4) % team.size();
            Collective collective(team, spec);
            post_except(team, collective.init(), late);
            for (int rank : team.local()) {
                bool waits = rank != late && (kind != UCC_COLL_TYPE_FANIN || rank == spec.root);
                EXPECT_TRUE(!waits || collective.at(rank)->test() == UCC_INPROGRESS) << describe(spec) << " " << rank;
            }
            ASSERT_OK(collective.at(late)->post());
            ASSERT_RIGHT(collective.finish());
        }
    }
}

TEST(Completion, AReaderFetchesALongMessageFromASenderThatOverlaps)
{
    NEEDS_ONE_PROCESS();
    if ((config().name != "shm" && config().name != "shm_roomy") || usual_memory != &host_memory)
        GTEST_SKIP();
    Team team(job(), 2);
    Collective collective(team, {UCC_COLL_TYPE_BCAST, 10 * large_count});
    collective.at(0)->args().mask |= UCC_COLL_ARGS_FIELD_FLAGS;
    collective.at(0)->args().flags = UCC_COLL_ARGS_HINT_OPTIMIZE_OVERLAP_CPU;
    collective.init();
    ASSERT_OK(collective.at(0)->post());
    ASSERT_OK(collective.at(1)->post());
    for (int poll = 0; poll < 10; poll++)
        ucc_context_progress(team.context(1));
    EXPECT_EQ(collective.at(1)->test(), UCC_OK);
    ASSERT_RIGHT(collective.finish());
}

TEST(Completion, PeersNeedNothingMoreOfARankThatHasCompleted)
{
    NEEDS_ONE_PROCESS();
    Team team(job(), some_ranks(5));
    NoYield alone;
    for (ucc_coll_type_t kind : all_kinds()) {
        for (size_t count : {small_count, medium_count, large_count}) {
            Collective collective(team, {kind, count});
            collective.init().post();
            for (double start = now(); !collective.finished();) {
                for (const auto &request : collective.requests())
                    if (request->test() == UCC_INPROGRESS)
                        ucc_context_progress(team.context(request->rank()));
                if (now() - start > 5) {
                    ADD_FAILURE() << kind_name(kind) << " of " << count << " waits for a rank that has completed";
                    break;
                }
            }
            ASSERT_RIGHT(collective.finish());
        }
    }
}

TEST(Requests, GoThroughTheirStates)
{
    NEEDS_ONE_PROCESS();
    Team team(job(), 2);
    for (bool is_persistent : {false, true}) {
        Collective collective(team, is_persistent ? persistent(allreduce) : allreduce);
        Request &first = *collective.init().at(0);
        auto post_again = [&] { return ucc_collective_post(first.handle()); };
        EXPECT_EQ(first.test(), UCC_OPERATION_INITIALIZED);
        post_except(team, collective, 1);
        EXPECT_EQ(first.test(), UCC_INPROGRESS);
        EXPECT_TRUE(refused(post_again, UCC_ERR_INVALID_PARAM, "progress"));
        EXPECT_TRUE(refused([&] { return first.finalize(); }, UCC_ERR_INVALID_PARAM, "progress"));
        ASSERT_OK(collective.at(1)->post());
        ASSERT_RIGHT(collective.wait());
        if (is_persistent)
            collective.post();
        else
            EXPECT_TRUE(refused(post_again, UCC_ERR_INVALID_PARAM, "persistent"));
        ASSERT_RIGHT(collective.finish());
    }
}

TEST(Requests, MayBeFinalizedWithoutAPost)
{
    Team team(job(), some_ranks(3));
    for (ucc_coll_type_t kind : all_kinds()) {
        Collective(team, {kind, medium_count}).init();
        ASSERT_RIGHT(run(team, {kind, small_count}));
    }
}

TEST(Requests, InitAndPostMatchesInitThenPost)
{
    Team team(job(), some_ranks(3));
    for (ucc_coll_type_t kind : all_kinds()) {
        Collective collective(team, {kind, medium_count});
        for (const auto &request : collective.requests())
            ASSERT_OK(request->rank() % 2 ? request->init_and_post() : request->init() ?: request->post());
        ASSERT_RIGHT(collective.finish());
    }
}

struct Callback {
    ucc_coll_req_h request = nullptr;
    int calls = 0;
    ucc_status_t given = UCC_ERR_LAST, published = UCC_ERR_LAST;
    std::function<void()> then;

    void attach(ucc_coll_args_t &args)
    {
        args.mask |= UCC_COLL_ARGS_FIELD_CB;
        args.cb.data = this;
        args.cb.cb = [](void *data, ucc_status_t status) {
            auto &self = *static_cast<Callback *>(data);
            self.calls++;
            self.given = status;
            self.published = ucc_collective_test(self.request);
            if (self.then)
                self.then();
        };
    }
    void init(Request &target)
    {
        attach(target.args());
        require(target.init(), "init");
        request = target.handle();
    }
};

TEST(Callbacks, RunOnceAfterTheStatusAndMayFinalize)
{
    for (int size : {1, 3}) {
        Team team(job(), some_ranks(size));
        for (ucc_coll_type_t kind : all_kinds()) {
            for (size_t count : {size_t{0}, small_count, large_count}) {
                Collective collective(team, {kind, count});
                std::vector<Callback> callbacks(team.size());
                for (int rank : team.local()) {
                    Request *request = collective.at(rank);
                    callbacks[rank].then = [request] { EXPECT_EQ(request->finalize(), UCC_OK); };
                    callbacks[rank].init(*request);
                    ASSERT_OK(request->post());
                }
                for (int rank : team.local()) {
                    ASSERT_TRUE(team.progress_until([&] { return callbacks[rank].calls > 0; }));
                    team.progress();
                    ASSERT_EQ(callbacks[rank].calls, 1);
                    ASSERT_OK(callbacks[rank].given);
                    ASSERT_OK(callbacks[rank].published);
                    ASSERT_RIGHT(collective.at(rank)->problem());
                }
            }
        }
    }
}

TEST(Callbacks, MayPostTheNextRun)
{
    constexpr int runs = 50;
    Team team(job(), some_ranks(3));
    Collective collective(team, persistent(allreduce));
    std::vector<Callback> callbacks(team.size());
    for (int rank : team.local()) {
        callbacks[rank].then = [&, rank] {
            EXPECT_EQ(collective.at(rank)->test(), UCC_OK);
            EXPECT_EQ(callbacks[rank].calls < runs ? collective.at(rank)->post() : UCC_OK, UCC_OK);
        };
        callbacks[rank].init(*collective.at(rank));
    }
    ASSERT_RIGHT(collective.post().finish());
    for (int rank : team.local())
        EXPECT_EQ(callbacks[rank].calls, runs);
}

TEST(Requests, EmptyOnesFinishInPostWithoutTheirPeers)
{
    NEEDS_ONE_PROCESS();
    Team team(job(), 3);
    for (ucc_coll_type_t kind : all_kinds()) {
        if (!has_data(kind) || is_v(kind))
            continue;
        Collective collective(team, {kind, 0});
        for (const auto &request : collective.requests()) {
            Callback callback;
            callback.init(*request);
            ASSERT_OK(request->post());
            ASSERT_OK(request->test());
            ASSERT_EQ(callback.calls, 1) << kind_name(kind);
        }
    }
    ASSERT_RIGHT(run(team, allreduce));
}

TEST(Requests, TimeOutFromTheirPost)
{
    NEEDS_ONE_PROCESS();
    Team team(job(), 2);
    Spec spec = persistent(allreduce);
    spec.timeout = 0.05;
    Request request(team, 0, spec);
    Callback callback;
    callback.init(request);
    sleep_for(0.06);
    ASSERT_OK(ucc_context_progress(team.context(0)));
    double start = now();
    ASSERT_OK(request.post());
    ucc_status_t progress = UCC_OK;
    while (request.test() == UCC_INPROGRESS && progress == UCC_OK && now() - start < Team::patience)
        progress = ucc_context_progress(team.context(0));
    EXPECT_GE(now() - start, 0.045);
    EXPECT_EQ(progress, UCC_ERR_TIMED_OUT);
    ASSERT_EQ(request.test(), UCC_ERR_TIMED_OUT);
    EXPECT_EQ(callback.calls, 1);
    EXPECT_EQ(callback.given, UCC_ERR_TIMED_OUT);
    EXPECT_EQ(ucc_context_progress(team.context(0)), UCC_OK);
    EXPECT_EQ(ucc_collective_post(request.handle()), UCC_ERR_INVALID_PARAM);
    ASSERT_OK(request.finalize());
}

TEST(Requests, AGenerousTimeoutChangesNothing)
{
    Team team(job(), some_ranks(4));
    for (ucc_coll_type_t kind : all_kinds()) {
        for (size_t count : {small_count, large_count}) {
            Spec spec{kind, count};
            spec.timeout = 1800;
            ASSERT_RIGHT(run(team, spec));
        }
    }
}

// Every rank must refuse at init, and the team must go on.
static void expect_refusal(const Team &team, const Spec &spec, const std::function<void(ucc_coll_args_t &)> &spoil,
                           ucc_status_t status, const char *cause)
{
    Collective collective(team, spec);
    for (const auto &request : collective.requests()) {
        spoil(request->args());
        EXPECT_TRUE(refused([&] { return request->init(); }, status, cause)) << describe(spec);
    }
    ASSERT_RIGHT(run(team, allreduce));
}

TEST(Refusals, OperationsThatMeanNothingForAType)
{
    for (int size : {1, 2}) {
        Team team(job(), size);
        for (const Datatype &type : datatypes()) {
            for (int index = 0; index < UCC_OP_LAST; index++) {
                auto op = static_cast<ucc_reduction_op_t>(index);
                if (!has_meaning(type.id, op))
                    expect_refusal(
                        team, {index % 2 ? UCC_COLL_TYPE_REDUCE : UCC_COLL_TYPE_ALLREDUCE, 4, type.id, op},
                        [](ucc_coll_args_t &) {}, UCC_ERR_NOT_SUPPORTED, op_name(op));
            }
        }
    }
}

TEST(Refusals, UnknownDatatypes)
{
    Team team(job(), some_ranks(3));
    for (ucc_datatype_t type : {~ucc_datatype_t{0}, UCC_PREDEFINED_DT(UCC_DT_PREDEFINED_LAST)})
        for (ucc_coll_type_t kind : {UCC_COLL_TYPE_ALLREDUCE, UCC_COLL_TYPE_BCAST, UCC_COLL_TYPE_ALLGATHER})
            expect_refusal(
                team, {kind, 4}, [&](ucc_coll_args_t &args) { args.src.info.datatype = args.dst.info.datatype = type; },
                UCC_ERR_INVALID_PARAM, "datatype");
}

TEST(Refusals, RootsOutOfRange)
{
    Team team(job(), some_ranks(3));
    for (ucc_coll_type_t kind : all_kinds())
        for (uint64_t root : {static_cast<uint64_t>(team.size()), uint64_t{1} << 32, UINT64_MAX})
            if (is_rooted(kind))
                expect_refusal(
                    team, {kind, 4}, [&](ucc_coll_args_t &args) { args.root = root; }, UCC_ERR_INVALID_PARAM, "root");
}

TEST(Refusals, ActiveSetsThatLeaveTheTeamOrTheCallerOut)
{
    NEEDS_ONE_PROCESS();
    Team team(job(), 4);
    for (ActiveSet set : {ActiveSet{0, 1, 5}, {0, -1, 2}, {0, 0, 2}, {0, 1, 0}, {1, 1, 3}, {0, 4, 2}}) {
        Request request(team, 0, barrier);
        request.args().mask |= UCC_COLL_ARGS_FIELD_ACTIVE_SET;
        request.args().active_set = {static_cast<uint64_t>(set.start), set.stride, static_cast<uint64_t>(set.size)};
        EXPECT_TRUE(refused([&] { return request.init(); }, UCC_ERR_INVALID_PARAM, "active set"));
    }
    Spec spec{UCC_COLL_TYPE_BCAST};
    spec.set = {0, 2, 2};
    expect_refusal(
        team, spec, [](ucc_coll_args_t &args) { args.root = 1; }, UCC_ERR_INVALID_PARAM, "root");
}

TEST(BadInput, MalformedArguments)
{
    using Spoil = std::function<void(ucc_coll_args_t &)>;
    const std::tuple<ucc_coll_type_t, Spoil, const char *> cases[] = {
        {UCC_COLL_TYPE_BARRIER, [](auto &args) { args.coll_type = static_cast<ucc_coll_type_t>(0); }, "coll"},
        {UCC_COLL_TYPE_BARRIER, [](auto &args) { args.coll_type = static_cast<ucc_coll_type_t>(3); }, "coll"},
        {UCC_COLL_TYPE_ALLREDUCE, [](auto &args) { args.op = UCC_OP_LAST; }, "op"},
        {UCC_COLL_TYPE_ALLREDUCE, [](auto &args) { args.src.info.buffer = nullptr; }, "NULL"},
        {UCC_COLL_TYPE_ALLREDUCE, [](auto &args) { args.dst.info.buffer = nullptr; }, "NULL"},
        {UCC_COLL_TYPE_ALLREDUCE, [](auto &args) { args.src.info.datatype = UCC_DT_FLOAT32; }, "datatype"},
        {UCC_COLL_TYPE_ALLREDUCE, [](auto &args) { args.src.info.count = args.dst.info.count = UINT64_MAX / 2; },
         "count"},
        {UCC_COLL_TYPE_ALLREDUCE, [](auto &args) { args.dst.info.mem_type = static_cast<ucc_memory_type_t>(7); },
         "mem"},
        {UCC_COLL_TYPE_ALLGATHER, [](auto &args) { args.dst.info.count /= 2; }, "dst"},
        {UCC_COLL_TYPE_ALLTOALL, [](auto &args) { args.dst.info.count /= 2; }, "dst"},
        {UCC_COLL_TYPE_ALLTOALLV, [](auto &args) { args.src.info_v.counts = nullptr; }, "NULL"},
        {UCC_COLL_TYPE_ALLGATHERV, [](auto &args) { args.dst.info_v.displacements = nullptr; }, "NULL"},
    };
    for (const auto &[kind, spoil, cause] : cases) {
        Team team(job(), 2);
        if (!team.handle(0))
            continue;
        Request request(team, 0, {kind, 4});
        spoil(request.args());
        ucc_status_t status = UCC_OK;
        std::string log = capture_log([&] { status = request.init(); });
        EXPECT_TRUE(status == UCC_ERR_INVALID_PARAM || status == UCC_ERR_NOT_SUPPORTED) << kind_name(kind) << cause;
        EXPECT_TRUE(occurrences(log, "\n") == 1 && occurrences(log, cause)) << cause << " in: " << log;
    }
}

TEST(BadInput, NullHandles)
{
    NEEDS_ONE_PROCESS();
    Team team(job(), 1);
    ucc_coll_args_t args = vector_args(UCC_COLL_TYPE_BARRIER, nullptr, nullptr, 0, UCC_DT_INT8);
    ucc_coll_req_h request;
    ucc_lib_params_t lib_params{};
    ucc_lib_attr_t lib_attr{};
    ucc_context_h context = nullptr, good_context = team.context(0);
    ucc_context_config_h context_config;
    ucc_context_params_t context_params{};
    ucc_context_attr_t context_attr{};
    ucc_team_h made;
    std::vector<int> ranks{0};
    ucc_team_params_t team_params = mapped_team_params(ranks, 0, 1);
    ucc_team_attr_t team_attr{};
    const std::function<ucc_status_t()> calls[] = {
        [&] { return ucc_lib_config_read(nullptr, nullptr, nullptr); },
        [&] { return ucc_lib_config_modify(nullptr, "CLS", "basic"); },
        [&] { return ucc_init(&lib_params, nullptr, nullptr); },
        [&] { return ucc_finalize(nullptr); },
        [&] { return ucc_lib_get_attr(nullptr, &lib_attr); },
        [&] { return ucc_lib_get_attr(job().lib(0), nullptr); },
        [&] { return ucc_context_config_read(nullptr, nullptr, &context_config); },
        [&] { return ucc_context_config_modify(nullptr, nullptr, "TLS", "all"); },
        [&] { return ucc_context_create(nullptr, &context_params, nullptr, &context); },
        [&] { return ucc_context_create(job().lib(0), &context_params, nullptr, nullptr); },
        [&] { return ucc_context_progress(nullptr); },
        [&] { return ucc_context_get_attr(nullptr, &context_attr); },
        [&] { return ucc_context_destroy(nullptr); },
        [&] { return ucc_team_create_post(nullptr, 1, &team_params, &made); },
        [&] { return ucc_team_create_post(&context, 1, &team_params, &made); },
        [&] { return ucc_team_create_post(&good_context, 1, nullptr, &made); },
        [&] { return ucc_team_create_post(&good_context, 1, &team_params, nullptr); },
        [&] { return ucc_team_create_test(nullptr); },
        [&] { return ucc_team_create_from_parent(0, 1, nullptr, &made); },
        [&] { return ucc_team_get_attr(nullptr, &team_attr); },
        [&] { return ucc_team_destroy(nullptr); },
        [&] { return ucc_collective_init(nullptr, &request, team.handle(0)); },
        [&] { return ucc_collective_init(&args, nullptr, team.handle(0)); },
        [&] { return ucc_collective_init(&args, &request, nullptr); },
        [&] { return ucc_collective_init_and_post(&args, &request, nullptr); },
        [&] { return ucc_collective_post(nullptr); },
        [&] { return ucc_collective_finalize(nullptr); },
    };
    for (const auto &call : calls)
        EXPECT_TRUE(refused(call, UCC_ERR_INVALID_PARAM, "NULL")) << "call " << &call - calls;
}
