// Neighbours, a datatype for each block, pairs and computed views. The MPI's tests compare them with an MPI's, too.
#include "suite.h"

#include <atomic>
#include <cmath>
#include <cstring>
#include <thread>

namespace
{

constexpr uint64_t wide = UCC_COLL_ARGS_FLAG_COUNT_64BIT | UCC_COLL_ARGS_FLAG_DISPLACEMENTS_64BIT;

// The blocks of one side, with a word of -1 after each.
struct Side {
    std::vector<int32_t> words;
    std::vector<uint64_t> counts, starts;

    void add(size_t count, int32_t first)
    {
        counts.push_back(count);
        starts.push_back(words.size());
        for (size_t i = 0; i < count; i++)
            words.push_back(first + static_cast<int32_t>(i));
        words.push_back(-1);
    }
    void blank()
    {
        for (size_t block = 0; block < counts.size(); block++)
            std::fill_n(words.data() + starts[block], counts[block], 0);
    }
    ucc_coll_buffer_info_v_t info(ucc_datatype_t type = UCC_DT_INT32)
    {
        return {words.data(), counts.data(), starts.data(), type, UCC_MEMORY_TYPE_HOST};
    }
};

ucc_coll_args_t exchange_args(ucc_coll_type_t kind, Side &src, Side &dst)
{
    ucc_coll_args_t args{};
    args.mask = UCC_COLL_ARGS_FIELD_FLAGS;
    args.flags = wide;
    args.coll_type = kind;
    args.src.info_v = src.info();
    args.dst.info_v = dst.info();
    return args;
}

// Random edges, among them loops and parallel ones. Some ranks have none.
struct Graph {
    std::vector<Side> src, dst, expected;

    Graph(const Team &team, uint64_t seed) : src(team.size()), expected(team.size())
    {
        std::vector<std::vector<uint32_t>> sources(team.size()), destinations(team.size());
        const size_t counts[] = {0, small_count, medium_count, large_count};
        for (uint64_t edge = 0; edge < seed * team.size(); edge++) {
            uint64_t bits = mix(seed, edge);
            uint32_t from = bits % team.size(), to = (bits >> 16) % team.size();
            destinations[from].push_back(to);
            sources[to].push_back(from);
            for (Side *side : {&src[from], &expected[to]})
                side->add(counts[bits >> 32 & 3], static_cast<int32_t>(edge << 16));
        }
        dst = expected;
        for (int rank : team.local())
            EXPECT_EQ(tutti_team_set_neighbors(team.handle(rank), sources[rank].size(), sources[rank].data(),
                                               destinations[rank].size(), destinations[rank].data()),
                      UCC_OK);
    }
    ucc_coll_args_t args(int rank)
    {
        return exchange_args(TUTTI_COLL_TYPE_NEIGHBOR_ALLTOALLV, src[rank], dst[rank]);
    }
};

// Element i is word 2i of the buffer.
void copy_even_words(const void *, void *buffer, size_t offset, void *packed, size_t bytes, int packs)
{
    for (size_t i = 0; i < bytes; i++) {
        char *spread = static_cast<char *>(buffer) + (offset + i) / 4 * 8 + (offset + i) % 4;
        char *dense = static_cast<char *>(packed) + i;
        *(packs ? dense : spread) = *(packs ? spread : dense);
    }
}

ucc_status_t add_words(const ucc_reduce_cb_params_t *params)
{
    *static_cast<std::atomic<std::thread::id> *>(params->cb_ctx) = std::this_thread::get_id();
    for (size_t i = 0; i < params->count; i++)
        static_cast<int32_t *>(params->dst)[i] =
            static_cast<int32_t *>(params->src1)[i] + static_cast<int32_t *>(params->src2)[i];
    return UCC_OK;
}

template <typename Value, typename Index> void check_pairs(const Team &team, ucc_datatype_t value, ucc_datatype_t index)
{
    struct Pair {
        Value value;
        Index index;
    };
    auto operand = [](int rank, size_t i) {
        return Pair{static_cast<Value>(mix(rank, i) % 3), static_cast<Index>(mix(i + 1, rank) % 100)};
    };
    ucc_datatype_t type = 0;
    ASSERT_OK(tutti_dt_create_pair(value, index, &type));
    for (auto [op, count] :
         {std::pair{UCC_OP_MAXLOC, small_count}, {UCC_OP_MINLOC, small_count}, {UCC_OP_MAXLOC, medium_count}}) {
        std::vector<std::vector<Pair>> data(team.size());
        for (int rank : team.local())
            for (size_t i = 0; i < 2 * count; i++)
                data[rank].push_back(operand(rank, i));
        ASSERT_OK(run_args(team, [&, op = op, count = count](int rank) {
            return vector_args(UCC_COLL_TYPE_ALLREDUCE, data[rank].data(), &data[rank][count], count, type, op);
        }));
        for (size_t i = 0; i < count; i++) {
            std::vector<std::pair<Value, Index>> ranked;
            for (int rank = 0; rank < team.size(); rank++)
                ranked.emplace_back(operand(rank, i).value * (op == UCC_OP_MAXLOC ? -1 : 1), operand(rank, i).index);
            auto best = *std::min_element(ranked.begin(), ranked.end());
            for (int rank : team.local())
                ASSERT_TRUE(data[rank][count + i].value == std::abs(best.first) &&
                            data[rank][count + i].index == best.second);
        }
    }
    ucc_dt_destroy(type);
}

TEST(Exchanges, AlongEdgesPlainTaggedAndPersistent)
{
    for (uint64_t seed : {1, 3}) {
        Team team(job(), some_ranks(6, seed));
        Graph graph(team, seed);
        std::vector<ucc_coll_req_h> requests(team.size());
        for (int rank : team.local()) {
            ucc_coll_args_t args = graph.args(rank);
            args.mask |= UCC_COLL_ARGS_FIELD_TAG;
            args.tag = 7;
            args.flags |= UCC_COLL_ARGS_FLAG_PERSISTENT;
            ASSERT_OK(ucc_collective_init(&args, &requests[rank], team.handle(rank)));
        }
        for (int round = 0; round < 4; round++) {
            for (int rank : team.local()) {
                graph.dst[rank].blank();
                ASSERT_OK(round % 2 ? ucc_collective_post(requests[rank]) : UCC_OK);
            }
            ASSERT_OK(round % 2 ? UCC_OK
                                : run_args(
                                      team, [&](int rank) { return graph.args(rank); }, round));
            for (int rank : team.local()) {
                ASSERT_TRUE(round % 2 == 0 ||
                            team.progress_until([&] { return ucc_collective_test(requests[rank]) == UCC_OK; }));
                ASSERT_EQ(graph.dst[rank].words, graph.expected[rank].words);
            }
        }
        for (int rank : team.local())
            ASSERT_OK(ucc_collective_finalize(requests[rank]));
    }
}

TEST(Exchanges, RefuseBadEdgesAndPairs)
{
    NEEDS_ONE_PROCESS();
    Team team(job(), 2);
    Side none;
    ucc_coll_req_h request = nullptr;
    ucc_coll_args_t args = exchange_args(TUTTI_COLL_TYPE_NEIGHBOR_ALLTOALLV, none, none);
    ucc_datatype_t type = 0;
    uint32_t outside = 2;
    auto set = [&](uint32_t count) { return tutti_team_set_neighbors(team.handle(0), count, &outside, 0, nullptr); };
    EXPECT_TRUE(refused([&] { return ucc_collective_init(&args, &request, team.handle(1)); }, UCC_ERR_INVALID_PARAM,
                        "neighbo"));
    EXPECT_TRUE(refused([&] { return set(1); }, UCC_ERR_INVALID_PARAM, "2"));
    ASSERT_OK(set(0));
    EXPECT_TRUE(refused([&] { return set(0); }, UCC_ERR_INVALID_PARAM, "already"));
    EXPECT_TRUE(
        refused([&] { return tutti_dt_create_pair(UCC_DT_INT8, UCC_DT_INT8, &type); }, UCC_ERR_NOT_SUPPORTED, "pair"));
}

TEST(Exchanges, WithADatatypeForEachBlock)
{
    Team team(job(), some_ranks(4));
    ucc_datatype_t even = 0;
    ASSERT_OK(tutti_dt_create_computed_view(UCC_DT_INT32, copy_even_words, nullptr, &even));
    for (size_t count : {small_count, large_count}) {
        std::vector<Side> src(team.size()), dst(team.size());
        std::vector<ucc_datatype_t> sent, received(team.size(), UCC_DT_UINT8);
        for (int peer = 0; peer < team.size(); peer++) {
            sent.push_back(peer % 2 ? even : UCC_DT_INT32);
            for (int rank : team.local()) {
                src[rank].add(2 * count, rank << 24 | peer << 20);
                dst[rank].add(count, 0);
                src[rank].counts[peer] = count;
                for (uint64_t *in_bytes : {&src[rank].starts[peer], &dst[rank].starts[peer], &dst[rank].counts[peer]})
                    *in_bytes *= sizeof(int32_t);
            }
        }
        ASSERT_OK(run_args(team, [&](int rank) {
            ucc_coll_args_t args = exchange_args(UCC_COLL_TYPE_ALLTOALLV, src[rank], dst[rank]);
            args.flags |= TUTTI_COLL_ARGS_FLAG_DATATYPE_PER_BLOCK;
            args.src.info_v.datatype = reinterpret_cast<uintptr_t>(sent.data());
            args.dst.info_v.datatype = reinterpret_cast<uintptr_t>(received.data());
            return args;
        }));
        for (int rank : team.local()) {
            std::vector<int32_t> expected;
            for (int peer = 0; peer < team.size(); peer++)
                for (int i = 0, last = static_cast<int>(count); i <= last; i++)
                    expected.push_back(i == last ? -1 : (peer << 24 | rank << 20) + i * (1 + rank % 2));
            ASSERT_EQ(dst[rank].words, expected);
        }
    }
    ucc_dt_destroy(even);
}

// Each type takes the address of the one before, and must not be taken for it.
TEST(Pairs, HaveTheLowestIndexOfTheBestValue)
{
    Team team(job(), some_ranks(5));
    check_pairs<int16_t, int32_t>(team, UCC_DT_INT16, UCC_DT_INT32);
    check_pairs<float, int32_t>(team, UCC_DT_FLOAT32, UCC_DT_INT32);
    check_pairs<double, int64_t>(team, UCC_DT_FLOAT64, UCC_DT_INT64);
    check_pairs<double, double>(team, UCC_DT_FLOAT64, UCC_DT_FLOAT64);
    check_pairs<long double, int32_t>(team, UCC_DT_FLOAT128, UCC_DT_INT32);
}

TEST(Pairs, ANewTypeIsNotTakenForOneThatWasDestroyed)
{
    Team team(job(), some_ranks(2));
    // As integers the bits of -2 are the greater, and as numbers those of -1.
    for (ucc_datatype_t value : {UCC_DT_FLOAT32, UCC_DT_INT32, UCC_DT_FLOAT32}) {
        float data[2][4] = {{-1}, {-2}};
        ucc_datatype_t type = 0;
        ASSERT_OK(tutti_dt_create_pair(value, UCC_DT_INT32, &type));
        ASSERT_OK(run_args(team, [&](int rank) {
            return vector_args(UCC_COLL_TYPE_ALLREDUCE, data[rank], &data[rank][2], 1, type, UCC_OP_MAXLOC);
        }));
        for (int rank : team.local())
            EXPECT_EQ(data[rank][2], value == UCC_DT_INT32 && team.size() > 1 ? -2 : -1);
        ucc_dt_destroy(type);
    }
}

TEST(Threads, AHeldProgressThreadRunsNoCallback)
{
    NEEDS_ONE_PROCESS();
    auto own = new_job(2, config().options);
    Team team(*own, 2);
    std::atomic<std::thread::id> reducer;
    ucc_generic_dt_ops_t ops{};
    ops.mask = UCC_GENERIC_DT_OPS_FIELD_FLAGS;
    ops.flags = UCC_GENERIC_DT_OPS_FLAG_CONTIG | UCC_GENERIC_DT_OPS_FLAG_REDUCE;
    ops.contig_size = sizeof(int32_t);
    ops.reduce = {add_words, &reducer};
    ucc_datatype_t type = 0;
    ASSERT_OK(ucc_dt_create_generic(&ops, nullptr, &type));
    ASSERT_OK(tutti_context_start_progress_thread(team.context(0)));
    ASSERT_OK(tutti_context_hold_progress_thread(team.context(0), true));
    int32_t data[2][2] = {{1}, {2}};
    ucc_coll_req_h requests[2];
    for (int rank : {0, 1}) {
        ucc_coll_args_t args = vector_args(UCC_COLL_TYPE_REDUCE, data[rank], &data[rank][1], 1, type);
        ASSERT_OK(ucc_collective_init(&args, &requests[rank], team.handle(rank)));
        ASSERT_OK(ucc_collective_post(requests[rank]));
    }
    auto root_has_ended = [&](int naps) {
        for (; naps && ucc_collective_test(requests[0]) == UCC_INPROGRESS; naps--) {
            ucc_context_progress(team.context(1));
            std::this_thread::sleep_for(std::chrono::milliseconds(1));
        }
        return naps > 0;
    };
    EXPECT_FALSE(root_has_ended(50));
    ASSERT_OK(tutti_context_hold_progress_thread(team.context(0), false));
    ASSERT_TRUE(root_has_ended(30000));
    EXPECT_TRUE(data[0][1] == 3 && reducer != std::this_thread::get_id());
    for (ucc_coll_req_h request : requests) {
        ASSERT_TRUE(team.progress_until([&] { return ucc_collective_test(request) == UCC_OK; }));
        ASSERT_OK(ucc_collective_finalize(request));
    }
    ucc_dt_destroy(type);
}

} // namespace
