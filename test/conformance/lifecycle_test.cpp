// Libraries, contexts and teams, as the known clients make and use them.
#include "conformance/suite.h"

#include <algorithm>
#include <cstring>

static const Spec allreduce{UCC_COLL_TYPE_ALLREDUCE, small_count};

// An allgather shows the order of ranks, and the others take the paths for large data.
static std::string exercise(const Team &team)
{
    return run(team, {UCC_COLL_TYPE_ALLGATHER, small_count}) + run(team, {UCC_COLL_TYPE_ALLREDUCE, large_count}) +
           run(team, {UCC_COLL_TYPE_ALLTOALL, medium_count});
}

// Cylon's team, which has only an OOB, or PyTorch's, which has an endpoint too.
static Team::Adjust by_oob(Board &board, bool with_ep = false)
{
    return [&board, with_ep](ucc_team_params_t &params, int rank) {
        memset(&params.ep_map, 0xa5, sizeof params.ep_map);
        params.mask =
            UCC_TEAM_PARAM_FIELD_OOB | (with_ep ? UCC_TEAM_PARAM_FIELD_EP | UCC_TEAM_PARAM_FIELD_EP_RANGE : 0);
        params.ep = with_ep ? rank : 0xa5a5;
        params.oob = board.oob(rank);
    };
}

static Team::Adjust with_id(uint64_t id)
{
    return [id](ucc_team_params_t &params, int) { params.id = id; };
}

TEST(Library, ReportsItsVersionAndAttributes)
{
    unsigned major = 0, minor = 0, release = 0;
    ucc_get_version(&major, &minor, &release);
    EXPECT_EQ(UCC_VERSION(major, minor), UCC_VERSION(1, 8));
    EXPECT_EQ(std::string(ucc_get_version_string()).substr(0, 4), "1.8.");
    for (ucc_thread_mode_t mode : {UCC_THREAD_SINGLE, UCC_THREAD_FUNNELED, UCC_THREAD_MULTIPLE}) {
        ucc_lib_params_t params;
        memset(&params, 0xa5, sizeof params);
        params.mask = UCC_LIB_PARAM_FIELD_THREAD_MODE;
        params.thread_mode = mode;
        ucc_lib_h lib = nullptr;
        ASSERT_OK(ucc_init(&params, nullptr, &lib));
        ucc_lib_attr_t attr{UCC_LIB_ATTR_FIELD_THREAD_MODE | UCC_LIB_ATTR_FIELD_COLL_TYPES |
                            UCC_LIB_ATTR_FIELD_REDUCTION_TYPES | UCC_LIB_ATTR_FIELD_SYNC_TYPE};
        ASSERT_OK(ucc_lib_get_attr(lib, &attr));
        EXPECT_EQ(attr.thread_mode, mode);
        EXPECT_EQ(attr.coll_types, 0x7ffff);
        EXPECT_EQ(attr.reduction_types, UCC_MASK(UCC_OP_LAST) & ~UCC_BIT(UCC_OP_MAXLOC) & ~UCC_BIT(UCC_OP_MINLOC));
        ASSERT_OK(ucc_finalize(lib));
    }
}

TEST(Library, AnotherApiVersionOnlyWarns)
{
    ucc_lib_params_t params{};
    ucc_lib_h lib = nullptr;
    EXPECT_EQ(capture_log([&] { ASSERT_OK(ucc_init_version(1, 9, &params, nullptr, &lib)); }), "");
    ASSERT_OK(ucc_finalize(lib));
    std::string log = capture_log([&] { ASSERT_OK(ucc_init_version(1, 10, &params, nullptr, &lib)); });
    EXPECT_EQ(occurrences(log, "1.10"), 1);
    ASSERT_OK(ucc_finalize(lib));
}

TEST(Library, TakesTheSettingsThatClientsModify)
{
    ucc_lib_config_h lib_config = nullptr;
    ASSERT_OK(ucc_lib_config_read("OMPI", nullptr, &lib_config));
    EXPECT_EQ(ucc_lib_config_modify(lib_config, "CLS", "basic"), UCC_OK);
    EXPECT_TRUE(
        refused([&] { return ucc_lib_config_modify(lib_config, "CLS", "fancy"); }, UCC_ERR_INVALID_PARAM, "CLS"));
    ucc_lib_params_t params{};
    ucc_lib_h lib = nullptr;
    ASSERT_OK(ucc_init(&params, lib_config, &lib));
    ucc_lib_config_release(lib_config);

    ucc_context_config_h context_config = nullptr;
    ASSERT_OK(ucc_context_config_read(lib, nullptr, &context_config));
    for (const char *name : {"ESTIMATED_NUM_EPS", "ESTIMATED_NUM_PPN", "NODE_LOCAL_ID"})
        EXPECT_EQ(ucc_context_config_modify(context_config, nullptr, name, "12"), UCC_OK);
    EXPECT_TRUE(refused([&] { return ucc_context_config_modify(context_config, nullptr, "ESTIMATED_NUM_EP", "1"); },
                        UCC_ERR_NO_MESSAGE, "ESTIMATED_NUM_EPS"));
    ucc_context_config_release(context_config);
    ASSERT_OK(ucc_finalize(lib));
}

TEST(Contexts, KeepTheRulesOfTheOobAndAreDestroyedWithoutIt)
{
    NEEDS_ONE_PROCESS();
    Job own(3, config().options);
    uint64_t exchanges = own.board()->exchanges(0);
    EXPECT_GT(exchanges, 0);
    ASSERT_RIGHT(exercise(Team(own, 3)));
    double start = now();
    for (int rank : own.local())
        ASSERT_OK(own.destroy_context(rank));
    EXPECT_LT(now() - start, 10);
    EXPECT_EQ(own.board()->exchanges(0), exchanges);
    EXPECT_EQ(own.board()->misuses(), 0);
}

TEST(Contexts, OfOneRankUseNoOob)
{
    NEEDS_ONE_PROCESS();
    Job own(1, config().options);
    Board board(1, false);
    ASSERT_RIGHT(exercise(Team(own, {0}, by_oob(board, true))));
    EXPECT_EQ(own.board()->exchanges(0) + board.exchanges(0), 0);
}

TEST(Contexts, WithoutAnOobServeTeamsThatBringTheirOwn)
{
    NEEDS_ONE_PROCESS();
    Options options = config().options;
    options.context_oob = false;
    Job own(4, options);
    Board part_board(2, false), whole_board(4, false), later_board(3, false);
    Team part(own, {3, 1}, by_oob(part_board)), whole(own, {0, 1, 2, 3}, by_oob(whole_board));
    Team later(own, {2, 0, 3}, by_oob(later_board, true));
    ASSERT_RIGHT(exercise(part) + exercise(whole) + exercise(later));
    EXPECT_EQ(part_board.misuses() + whole_board.misuses() + later_board.misuses(), 0);
}

TEST(Contexts, ReportTheirAttributes)
{
    ucc_context_attr_t attr{UCC_CONTEXT_ATTR_FIELD_TYPE | UCC_CONTEXT_ATTR_FIELD_SYNC_TYPE |
                            UCC_CONTEXT_ATTR_FIELD_CTX_ADDR | UCC_CONTEXT_ATTR_FIELD_CTX_ADDR_LEN |
                            UCC_CONTEXT_ATTR_FIELD_WORK_BUFFER_SIZE};
    ASSERT_OK(ucc_context_get_attr(job().context(job().local()[0]), &attr));
    EXPECT_EQ(attr.global_work_buffer_size, 5);
    EXPECT_NE(attr.ctx_addr, nullptr);
    EXPECT_GT(attr.ctx_addr_len, 0);
}

TEST(Teams, ByOobWhoseTestsCallProgress)
{
    NEEDS_ONE_PROCESS();
    Options options = config().options;
    options.thread_mode = UCC_THREAD_MULTIPLE;
    Job own(4, options);
    Team busy(own, 4);
    for (bool with_ep : {false, true}) {
        std::vector<int> ranks{2, 0, 3};
        Board board(3, false);
        board.on_test = [&](int rank, uint64_t) { ucc_context_progress(own.context(ranks[rank])); };
        Collective meanwhile(busy, {UCC_COLL_TYPE_ALLREDUCE, large_count});
        meanwhile.init().post();
        Team team(own, ranks, by_oob(board, with_ep));
        uint64_t exchanges = board.exchanges(0);
        ASSERT_RIGHT(exercise(team) + meanwhile.finish());
        EXPECT_EQ(board.exchanges(0), exchanges);
        EXPECT_EQ(board.misuses(), 0);
    }
}

TEST(Teams, ByOobWhileOthersHoldAnyId)
{
    NEEDS_ONE_PROCESS();
    Team zero(job(), {0, 1}, with_id(0)), one(job(), {1, 2}, with_id(1));
    Board first_board(3, false), second_board(3, false);
    Team first(job(), {0, 1, 2}, by_oob(first_board)), second(job(), {0, 1, 2}, by_oob(second_board));
    Team two(job(), {0, 2}, with_id(2));
    std::vector<std::unique_ptr<Collective>> running;
    for (const Team *team : {&zero, &one, &two, &first, &second}) {
        Spec spec = allreduce;
        spec.seed = running.size();
        running.push_back(std::make_unique<Collective>(*team, spec));
        running.back()->init().post();
    }
    for (const auto &collective : running)
        ASSERT_RIGHT(collective->finish());
}

TEST(Teams, ByEveryKindOfMap)
{
    int last = job().size() - 1;
    std::vector<int> all = first_ranks(last + 1), downwards, some = some_ranks(4, 5);
    for (int rank = last; rank >= 0; rank -= 2)
        downwards.push_back(rank);
    std::vector<uint64_t> wide(some.begin(), some.end());
    auto by_map = [](const ucc_ep_map_t &map) {
        return [map](ucc_team_params_t &params, int) { params.ep_map = map; };
    };

    ucc_ep_map_t map{UCC_EP_MAP_FULL, all.size(), {}};
    ASSERT_RIGHT(exercise(Team(job(), all, by_map(map))));
    map = {UCC_EP_MAP_STRIDED, downwards.size(), {{static_cast<uint64_t>(last), -2}}};
    ASSERT_RIGHT(exercise(Team(job(), downwards, by_map(map))));
    map = {UCC_EP_MAP_ARRAY, wide.size(), {}};
    map.array = {wide.data(), sizeof(uint64_t)};
    ASSERT_RIGHT(exercise(Team(job(), some, by_map(map))));
    map.type = UCC_EP_MAP_CB;
    map.cb = {[](uint64_t ep, void *array) { return static_cast<uint64_t *>(array)[ep]; }, wide.data()};
    ASSERT_RIGHT(exercise(Team(job(), some, by_map(map))));
}

TEST(Teams, ByMapWithoutAnId)
{
    auto no_id = [](ucc_team_params_t &params, int) { params.mask &= ~UCC_TEAM_PARAM_FIELD_ID; };
    Team pair(job(), {1, 0}, no_id), first(job(), some_ranks(9), no_id), second(job(), some_ranks(9), no_id);
    Collective earlier(first, {UCC_COLL_TYPE_BCAST, small_count});
    earlier.init();
    ASSERT_RIGHT(exercise(second) + exercise(pair));
    ASSERT_RIGHT(earlier.post().finish());
}

// Each rank has a Team of its own, so that it can make and destroy it whenever it likes.
static std::unique_ptr<Team> team_on_one_rank(const std::vector<int> &ranks, int rank, uint64_t id)
{
    std::vector<ucc_team_h> handles(ranks.size());
    ucc_context_h context = job().context(ranks[rank]);
    ucc_team_params_t params = mapped_team_params(ranks, rank, id);
    require(ucc_team_create_post(&context, 1, &params, &handles[rank]), "ucc_team_create_post");
    return std::make_unique<Team>(job(), ranks, handles);
}

TEST(Teams, KeepMessagesThatArriveBeforeTheyExist)
{
    NEEDS_ONE_PROCESS();
    Team everyone(job(), job().size());
    // The id is reused with other members while the slow rank still holds the earlier team.
    std::unique_ptr<Team> held;
    for (const std::vector<int> &ranks : {std::vector<int>{0, 5}, {0, 5}, {1, 5}, {0, 5}}) {
        for (size_t count : {small_count, large_count}) {
            Spec spec{UCC_COLL_TYPE_ALLGATHER, count};
            spec.seed = job().fresh_team_id();
            auto fast = team_on_one_rank(ranks, 0, 77);
            Collective early(*fast, spec);
            early.init().post();
            everyone.progress(20);
            held.reset();
            held = team_on_one_rank(ranks, 1, 77);
            Collective late(*held, spec);
            late.init().post();
            ASSERT_TRUE(everyone.progress_until([&] { return early.finished() && late.finished(); }));
            ASSERT_RIGHT(early.finish() + late.finish());
        }
    }
}

TEST(Teams, ReuseAnIdAtOnceWithOtherMembers)
{
    for (uint64_t id : {uint64_t{0}, uint64_t{1} << 19, UINT64_MAX}) {
        for (uint64_t seed = 0; seed < 25; seed++) {
            Team team(job(), some_ranks(2 + static_cast<int>(seed % 5), seed), with_id(id));
            ASSERT_RIGHT(run(team, random_spec(seed, team.size(), 20000)));
        }
    }
}

TEST(Teams, WithIdsThatDifferOnlyInHighBitsOrWithOtherMembersNeverMeet)
{
    NEEDS_ONE_PROCESS();
    std::vector<std::unique_ptr<Team>> teams;
    for (uint64_t high : {uint64_t{0}, uint64_t{1} << 15, uint64_t{1} << 16, uint64_t{1} << 32, uint64_t{1} << 63})
        for (const std::vector<int> &ranks : {std::vector<int>{0, 4}, {1, 5}})
            teams.push_back(std::make_unique<Team>(job(), ranks, with_id(high + 3)));
    std::vector<std::unique_ptr<Collective>> running;
    for (const auto &team : teams) {
        Spec spec = allreduce;
        spec.seed = running.size();
        running.push_back(std::make_unique<Collective>(*team, spec));
        ASSERT_OK(running.back()->init().at(0)->post());
    }
    for (auto each = running.rbegin(); each != running.rend(); ++each) {
        ASSERT_OK((*each)->at(1)->post());
        ASSERT_RIGHT((*each)->finish());
    }
}

TEST(Teams, FromAParentKeepItsOrder)
{
    std::vector<int> ranks = some_ranks(7);
    Team parent(job(), ranks);
    for (unsigned chosen : {0x55U, 0x02U, 0x7fU, 0x00U, 0x66U}) {
        std::vector<int> members;
        std::vector<ucc_team_h> handles;
        for (int rank = 0; rank < parent.size(); rank++) {
            bool included = chosen >> rank & 1;
            ucc_team_h handle = parent.handle(rank);
            if (handle)
                require(ucc_team_create_from_parent(members.size(), included, parent.handle(rank), &handle), "split");
            EXPECT_TRUE(included || !handle);
            if (included) {
                members.push_back(ranks[rank]);
                handles.push_back(handle);
            }
        }
        // Those that are left out only go on progressing.
        auto is_settled = [](ucc_team_h handle) { return !handle || ucc_team_create_test(handle) != UCC_INPROGRESS; };
        ASSERT_TRUE(parent.progress_until([&] {
            return static_cast<size_t>(std::count_if(handles.begin(), handles.end(), is_settled)) == handles.size();
        }));
        ASSERT_RIGHT(run(parent, allreduce));
        ASSERT_RIGHT(members.empty() ? "" : exercise(Team(job(), members, handles)));
    }
}

TEST(Teams, ReportTheirAttributes)
{
    std::vector<int> ranks = some_ranks(3);
    Team team(job(), ranks, [](ucc_team_params_t &params, int) {
        params.mask |=
            UCC_TEAM_PARAM_FIELD_ORDERING | UCC_TEAM_PARAM_FIELD_OUTSTANDING_COLLS | UCC_TEAM_PARAM_FIELD_SYNC_TYPE;
        params.ordering = UCC_COLLECTIVE_POST_UNORDERED;
        params.outstanding_colls = 12;
        params.sync_type = UCC_SYNC_COLLECTIVES;
    });
    Team plain(job(), ranks);
    for (int rank : team.local()) {
        ucc_team_attr_t attr{};
        attr.mask = UCC_MASK(8);
        ASSERT_OK(ucc_team_get_attr(team.handle(rank), &attr));
        EXPECT_EQ(attr.ordering, UCC_COLLECTIVE_POST_UNORDERED);
        EXPECT_EQ(attr.outstanding_colls, 12);
        EXPECT_EQ(attr.sync_type, UCC_SYNC_COLLECTIVES);
        EXPECT_EQ(attr.ep, rank);
        EXPECT_EQ(attr.ep_range, UCC_COLLECTIVE_EP_RANGE_CONTIG);
        EXPECT_EQ(attr.mem_params.n_segments, 0);
        ASSERT_EQ(attr.size, team.size());
        EXPECT_EQ(std::vector<int>(attr.eps, attr.eps + attr.size), first_ranks(team.size()));
        attr = {UCC_TEAM_ATTR_FIELD_POST_ORDERING};
        ASSERT_OK(ucc_team_get_attr(plain.handle(rank), &attr));
        EXPECT_EQ(attr.ordering, UCC_COLLECTIVE_INIT_ORDERED);
        EXPECT_EQ(attr.size, 0) << "a field whose bit is clear was written";
    }
}

TEST(BadInput, TeamParameters)
{
    NEEDS_ONE_PROCESS();
    Board board(3, false);
    ucc_context_h contexts[] = {job().context(0), job().context(1)};
    std::vector<int> pair{0, 1}, outside{0, 9}, twice{0, 0}, without_me{1, 2};
    Team live(job(), pair, with_id(6));
    using Params = ucc_team_params_t;
    const std::pair<std::function<void(Params &)>, const char *> cases[] = {
        {[](Params &p) { p.mask = 0; }, "size"},
        {[](Params &p) { p.mask |= UCC_TEAM_PARAM_FIELD_TEAM_SIZE, p.team_size = 3; }, "size"},
        {[&](Params &p) { p.mask |= UCC_TEAM_PARAM_FIELD_OOB, p.oob = board.oob(0); }, "n_oob_eps"},
        {[](Params &p) { p.ep = 2; }, "ep 2"},
        {[](Params &p) { p.ep_map.type = static_cast<ucc_ep_map_type_t>(7); }, "map"},
        {[](Params &p) { p.ep_map.array.map = nullptr; }, "map"},
        {[&](Params &p) { p.ep_map.array.map = outside.data(); }, "map"},
        {[&](Params &p) { p.ep_map.array.map = twice.data(); }, "map"},
        {[&](Params &p) { p.ep_map.array.map = without_me.data(); }, "map"},
    };
    ucc_team_h team = nullptr;
    for (const auto &[spoil, cause] : cases) {
        Params params = mapped_team_params(pair, 0, 5);
        spoil(params);
        EXPECT_TRUE(
            refused([&] { return ucc_team_create_post(contexts, 1, &params, &team); }, UCC_ERR_INVALID_PARAM, cause));
    }
    Params params = mapped_team_params(pair, 0, 5);
    EXPECT_TRUE(
        refused([&] { return ucc_team_create_post(contexts, 2, &params, &team); }, UCC_ERR_NOT_SUPPORTED, "context"));
    ASSERT_RIGHT(exercise(live) + exercise(Team(job(), pair, with_id(5))));
}

TEST(BadInput, DestroyingInTheWrongOrder)
{
    NEEDS_ONE_PROCESS();
    Job own(2, config().options);
    Team team(own, 2);
    Collective collective(team, allreduce);
    ASSERT_OK(collective.init().at(0)->post());
    EXPECT_TRUE(refused([&] { return ucc_team_destroy(team.handle(0)); }, UCC_ERR_INVALID_PARAM, "request"));
    EXPECT_TRUE(refused([&] { return own.destroy_context(0); }, UCC_ERR_INVALID_PARAM, "team"));
    EXPECT_TRUE(refused([&] { return ucc_finalize(own.lib(0)); }, UCC_ERR_INVALID_PARAM, "context"));
    ASSERT_OK(collective.at(1)->post());
    ASSERT_RIGHT(collective.finish());
}

// Three int32 that add up field by field, by a callback that counts its calls in its context.
static ucc_status_t add_triples(const ucc_reduce_cb_params_t *params)
{
    ++*static_cast<int *>(params->cb_ctx);
    for (size_t i = 0; i < 3 * params->count; i++) {
        uint32_t sum = static_cast<uint32_t *>(params->src1)[i];
        for (size_t vector = 0; vector < params->n_vectors; vector++)
            sum += static_cast<uint32_t *>(params->src2)[vector * params->stride / sizeof(uint32_t) + i];
        static_cast<uint32_t *>(params->dst)[i] = sum;
    }
    return UCC_OK;
}

TEST(Extras, AGenericDatatypeReducesByItsCallback)
{
    NEEDS_ONE_PROCESS();
    int calls = 0;
    ucc_generic_dt_ops_t ops{UCC_GENERIC_DT_OPS_FIELD_FLAGS,
                             UCC_GENERIC_DT_OPS_FLAG_CONTIG | UCC_GENERIC_DT_OPS_FLAG_REDUCE, 3 * sizeof(int32_t)};
    ops.reduce = {add_triples, &calls};
    ucc_datatype_t triple = 0;
    ASSERT_OK(ucc_dt_create_generic(&ops, nullptr, &triple));
    Team team(job(), some_ranks(5));
    for (size_t count : {small_count, large_count}) {
        Collective collective(team, {UCC_COLL_TYPE_ALLREDUCE, 3 * count});
        for (const auto &request : collective.requests()) {
            for (ucc_coll_buffer_info_t *info : {&request->args().src.info, &request->args().dst.info})
                *info = {info->buffer, count, triple, info->mem_type};
            request->args().op = UCC_OP_MAXLOC;
        }
        ASSERT_RIGHT(collective.init().post().finish());
    }
    EXPECT_GT(calls, 0);
    ucc_dt_destroy(triple);
}

TEST(Extras, MappedMemoryAndAWorkBufferChangeNoResult)
{
    NEEDS_ONE_PROCESS();
    Team team(job(), 2);
    long work[2][5] = {};
    ucc_mem_map_t segment{work, sizeof work};
    ucc_mem_map_params_t params{&segment, 1};
    ucc_mem_map_mem_h exported = nullptr;
    size_t bytes = 0;
    ASSERT_OK(ucc_mem_map(team.context(0), UCC_MEM_MAP_MODE_EXPORT, &params, &bytes, &exported));
    ASSERT_GT(bytes, 0);
    ucc_mem_map_mem_h imported = memcpy(malloc(bytes), exported, bytes);
    ASSERT_OK(ucc_mem_map(team.context(1), UCC_MEM_MAP_MODE_IMPORT, &params, &bytes, &imported));

    Collective collective(team, persistent({UCC_COLL_TYPE_ALLTOALL, medium_count}));
    for (const auto &request : collective.requests()) {
        request->args().mask |= UCC_COLL_ARGS_FIELD_GLOBAL_WORK_BUFFER;
        request->args().flags |= UCC_COLL_ARGS_FLAG_MEM_MAPPED_BUFFERS;
        request->args().global_work_buffer = work[request->rank()];
    }
    ASSERT_RIGHT(collective.init().post().finish());
    for (ucc_mem_map_mem_h *handle : {&exported, &imported}) {
        ASSERT_OK(ucc_mem_unmap(handle));
        EXPECT_EQ(*handle, nullptr);
    }
}

TEST(Extras, ACpuEngineStartsItsCollectiveAtTheEvent)
{
    NEEDS_ONE_PROCESS();
    ucc_ee_h engine = nullptr;
    {
        Team team(job(), 1);
        ucc_ee_params_t params{UCC_EE_CPU_THREAD};
        ASSERT_OK(ucc_ee_create(team.handle(0), &params, &engine));
        int32_t input = 0, result = 0;
        ucc_coll_args_t args = vector_args(UCC_COLL_TYPE_ALLREDUCE, &input, &result, 1, UCC_DT_INT32);
        ucc_ev_t event{UCC_EVENT_OVERFLOW}, *made = nullptr, waited{};
        ASSERT_OK(ucc_collective_init(&args, &event.req, team.handle(0)));
        EXPECT_EQ(ucc_ee_get_event(engine, &made), UCC_ERR_NOT_FOUND);
        EXPECT_EQ(ucc_collective_triggered_post(engine, &event), UCC_ERR_INVALID_PARAM);
        event.ev_type = UCC_EVENT_COMPUTE_COMPLETE;
        ASSERT_OK(ucc_collective_triggered_post(engine, &event));
        team.progress(10);
        EXPECT_GT(ucc_collective_test(event.req), UCC_OK);
        input = 42;
        ASSERT_OK(ucc_ee_set_event(engine, &event));
        ASSERT_TRUE(team.progress_until([&] { return ucc_collective_test(event.req) == UCC_OK; }));
        EXPECT_EQ(result, 42);
        ASSERT_OK(ucc_ee_wait(engine, &waited));
        EXPECT_EQ(waited.req, event.req);
        ASSERT_OK(ucc_collective_finalize(event.req));
    }
    ASSERT_OK(ucc_ee_destroy(engine));
}
