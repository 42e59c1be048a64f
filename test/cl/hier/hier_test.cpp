// What the conformance suite does not reach in cl/hier: many segments, many placements, and its own ways to fail.
#include "harness/collective.h"
#include "harness/configurations.h"

#include <gtest/gtest.h>
#include <ucc/api/tutti.h>

#include <algorithm>

using namespace harness;

namespace
{

// One letter for each rank names its host.
Options placed(const std::string &hosts, const std::vector<Setting> &settings = {})
{
    Options options = configuration("shm").options.with(settings);
    for (int rank = 0; rank < static_cast<int>(hosts.size()); rank++)
        options.settings.push_back({"UCC_HOST_NAME", hosts.substr(rank, 1), rank});
    return options;
}

struct Cluster {
    Job job;
    Team team;

    explicit Cluster(const std::string &hosts, const std::vector<Setting> &settings = {})
        : job(static_cast<int>(hosts.size()), placed(hosts, settings)), team(job, job.size())
    {
    }
};

const Setting tiny_segments = {"UCC_CL_HIER_SEGMENT_SIZE", "256"};
using Statuses = std::vector<ucc_status_t>;

// A collective on the test's own buffers.
class Call
{
public:
    Call(const Team &team, ucc_coll_type_t kind, const std::function<void(ucc_coll_args_t &, int)> &describe)
        : team_(team), requests_(team.size())
    {
        for (int rank : team.local()) {
            ucc_coll_args_t args{};
            args.coll_type = kind;
            describe(args, rank);
            require(ucc_collective_init(&args, &requests_[rank], team.handle(rank)), "init");
        }
    }

    Statuses run(const std::function<void()> &meanwhile = [] {})
    {
        for (ucc_coll_req_h request : requests_)
            require(ucc_collective_post(request), "post");
        Statuses statuses(requests_.size());
        auto finished = [&] {
            meanwhile();
            std::transform(requests_.begin(), requests_.end(), statuses.begin(), ucc_collective_test);
            return !std::count(statuses.begin(), statuses.end(), UCC_INPROGRESS);
        };
        if (!team_.progress_until(finished))
            fatal("a collective hangs");
        for (ucc_coll_req_h request : requests_)
            require(ucc_collective_finalize(request), "finalize");
        return statuses;
    }

private:
    const Team &team_;
    std::vector<ucc_coll_req_h> requests_;
};

template <typename T> ucc_coll_buffer_info_t whole(std::vector<T> &data, ucc_datatype_t type)
{
    return {data.data(), data.size(), type, UCC_MEMORY_TYPE_HOST};
}

ucc_coll_buffer_info_v_t in_blocks(std::vector<char> &data, std::vector<uint32_t> &counts, std::vector<uint32_t> &at)
{
    return {data.data(), reinterpret_cast<ucc_count_t *>(counts.data()), reinterpret_cast<ucc_aint_t *>(at.data()),
            UCC_DT_UINT8, UCC_MEMORY_TYPE_HOST};
}

void allreduce_in_place(ucc_coll_args_t &args, ucc_coll_buffer_info_t vector, ucc_reduction_op_t op)
{
    args.mask = UCC_COLL_ARGS_FIELD_FLAGS;
    args.flags = UCC_COLL_ARGS_FLAG_IN_PLACE;
    args.dst.info = vector;
    args.op = op;
}

std::string trace_of(const std::string &hosts, const Spec &spec, std::vector<Setting> settings = {})
{
    settings.push_back({"UCC_COLL_TRACE", "info"});
    return capture_log([&] { EXPECT_EQ(run(Cluster(hosts, settings).team, spec), ""); });
}

bool is_layered(const std::string &hosts, const Spec &spec, const std::vector<Setting> &settings = {})
{
    return occurrences(trace_of(hosts, spec, settings), "cl/hier") > 0;
}

TEST(Hier, IsChosenWhereHostsHoldSeveralRanks)
{
    EXPECT_TRUE(is_layered("aab", {}));
    EXPECT_FALSE(is_layered("aaa", {}));
    EXPECT_FALSE(is_layered("abc", {}));
    EXPECT_TRUE(is_layered("aba", {UCC_COLL_TYPE_ALLTOALL, 128}));
    EXPECT_FALSE(is_layered("aba", {UCC_COLL_TYPE_ALLTOALL, 129}));
}

TEST(Hier, ObeysTheUsersChoice)
{
    EXPECT_FALSE(is_layered("aab", {}, {{"UCC_TL_UCP_TUNE", "allreduce:inf"}}));
    EXPECT_FALSE(is_layered("aab", {}, {{"UCC_CLS", "basic"}}));
    EXPECT_TRUE(is_layered("aab", {}, {{"UCC_CLS", "hier"}}));
    EXPECT_TRUE(is_layered("aab", {}, {{"UCC_TLS", "ucp"}}));
    // The lanes of an allgather run allgatherv.
    EXPECT_FALSE(is_layered("aab", {UCC_COLL_TYPE_ALLGATHER}, {{"UCC_TL_UCP_TUNE", "allgatherv:0"}}));
    EXPECT_TRUE(is_layered("aab", {TUTTI_COLL_TYPE_SCAN}, {}));
    EXPECT_FALSE(is_layered("aba", {TUTTI_COLL_TYPE_EXSCAN}, {}));
}

// Each team is a random choice of the ranks, in random order.
void check_placements(const std::vector<Setting> &settings, uint64_t seed, size_t most_bytes)
{
    Job job(11, placed("aaaaabbbccd", settings));
    for (uint64_t round = seed * 100; round < seed * 100 + 12; round++) {
        std::vector<int> ranks = shuffled(job.size(), round);
        ranks.resize(3 + mix(round) % (ranks.size() - 2));
        Team team(job, ranks);
        for (ucc_coll_type_t kind : all_kinds()) {
            Spec spec = random_spec(mix(round, kind), team.size(), most_bytes);
            spec.kind = kind;
            spec.persistent = spec.seed % 8 == 0;
            ASSERT_EQ(run(team, spec), "") << "on ranks " << testing::PrintToString(ranks);
        }
    }
}

TEST(Hier, AnyPlacementInManySegments)
{
    check_placements({tiny_segments}, 1, 4000);
}

TEST(Hier, AnyPlacementInOneLane)
{
    check_placements({{"UCC_CL_HIER_SEGMENT_SIZE", "1000"}, {"UCC_CL_HIER_LANES", "1"}}, 2, 20000);
}

TEST(Hier, AnyPlacementWithoutSharedMemory)
{
    check_placements({{"UCC_CL_HIER_SEGMENT_SIZE", "4k"}, {"UCC_TLS", "ucp,self"}}, 3, 20000);
}

TEST(Hier, EveryRootAndEveryAverage)
{
    Cluster cluster("abacaba", {tiny_segments});
    for (int root = 0; root < cluster.team.size(); root++) {
        for (auto kind : {UCC_COLL_TYPE_BCAST, UCC_COLL_TYPE_REDUCE, UCC_COLL_TYPE_FANIN, UCC_COLL_TYPE_FANOUT})
            ASSERT_EQ(run(cluster.team, {kind, 333, UCC_DT_INT8, UCC_OP_AVG, root}), "");
    }
    for (const Datatype &type : datatypes()) {
        for (auto kind : {UCC_COLL_TYPE_ALLREDUCE, UCC_COLL_TYPE_REDUCE_SCATTER, UCC_COLL_TYPE_REDUCE_SCATTERV})
            ASSERT_EQ(run(cluster.team, {kind, 67, type.id, UCC_OP_AVG, 0, Placement::in_place}), "");
    }
}

TEST(Hier, TaggedPipelinesInAnyOrder)
{
    constexpr int collectives = 48;
    Cluster cluster("abaabca", {tiny_segments});
    std::vector<std::unique_ptr<Collective>> all;
    for (int i = 0; i < collectives; i++) {
        ActiveSet set = i % 3 ? ActiveSet{0, 1, 7} : ActiveSet{5, -1, 5};
        Spec spec = random_spec(i, set.size, 2000);
        spec.set = set;
        spec.tag = mix(i);
        all.push_back(std::make_unique<Collective>(cluster.team, spec));
        all.back()->init();
    }
    for (int turn = 0; turn < collectives; turn++) {
        for (int rank : cluster.team.local()) {
            if (Request *request = all[shuffled(collectives, rank)[turn]]->at(rank)) {
                ASSERT_EQ(request->post(), UCC_OK);
            }
        }
        cluster.team.progress();
    }
    for (const auto &collective : all)
        EXPECT_EQ(collective->finish(), "");
}

// bfloat16 has 8 bits, so 256 + 1 rounds to 256.
double sum_in_bfloat16(const Team &team, const std::vector<double> &terms, size_t count)
{
    std::vector<std::vector<uint16_t>> data(team.size());
    Call call(team, UCC_COLL_TYPE_ALLREDUCE, [&](ucc_coll_args_t &args, int rank) {
        uint16_t term;
        store_real(UCC_DT_BFLOAT16, terms[rank], &term);
        data[rank].assign(count, term);
        allreduce_in_place(args, whole(data[rank], UCC_DT_BFLOAT16), UCC_OP_SUM);
    });
    EXPECT_EQ(call.run(), Statuses(team.size(), UCC_OK));
    for (const auto &result : data)
        EXPECT_TRUE(result == std::vector<uint16_t>(count, data[0][0]));
    return static_cast<double>(load_real(UCC_DT_BFLOAT16, data[0].data()));
}

TEST(Hier, HalfPrecisionRoundsOnceOrOncePerLevel)
{
    Cluster cluster("aaabc");
    EXPECT_EQ(sum_in_bfloat16(cluster.team, {256, 1, 0, 1, 0}, 8192), 258);
    EXPECT_EQ(sum_in_bfloat16(cluster.team, {256, 1, 1, 0, 0}, 100000), 258);
    EXPECT_EQ(sum_in_bfloat16(cluster.team, {256, 0, 0, 1, 1}, 100000), 258);
}

// Rank r keeps its elements r + 1 apart.
TEST(Hier, AveragesViewsThatDifferByRank)
{
    constexpr size_t count = 3000;
    Cluster cluster("abab", {{"UCC_CL_HIER_SEGMENT_SIZE", "64k"}});
    std::vector<std::vector<int32_t>> data(4);
    std::vector<ucc_datatype_t> views(4);
    Call call(cluster.team, UCC_COLL_TYPE_ALLREDUCE, [&](ucc_coll_args_t &args, int rank) {
        ptrdiff_t stride = (rank + 1) * static_cast<ptrdiff_t>(sizeof(int32_t));
        require(tutti_dt_create_view(UCC_DT_INT32, 1, &count, &stride, &views[rank]), "making a view");
        data[rank].assign(count * (rank + 1), -1);
        for (size_t i = 0; i < count; i++)
            data[rank][i * (rank + 1)] = static_cast<int32_t>(INT32_MAX - i) - 2 * rank;
        allreduce_in_place(args, {data[rank].data(), count, views[rank], UCC_MEMORY_TYPE_HOST}, UCC_OP_AVG);
    });
    EXPECT_EQ(call.run(), Statuses(4, UCC_OK));
    for (size_t rank = 0; rank < 4; rank++) {
        ucc_dt_destroy(views[rank]);
        for (size_t i = 0; i < data[rank].size(); i++)
            ASSERT_EQ(data[rank][i], i % (rank + 1) ? -1 : static_cast<int32_t>(INT32_MAX - i / (rank + 1) - 3));
    }
}

// Joins decimal numbers, so the result spells the order of the operands.
ucc_status_t append_digits(const ucc_reduce_cb_params_t *params)
{
    for (size_t i = 0; i < params->count; i++) {
        std::string digits = std::to_string(static_cast<const uint64_t *>(params->src1)[i]);
        for (size_t vector = 0; vector < params->n_vectors; vector++)
            digits += std::to_string(static_cast<const uint64_t *>(params->src2)[vector * params->stride / 8 + i]);
        static_cast<uint64_t *>(params->dst)[i] = std::stoull(digits);
    }
    return UCC_OK;
}

TEST(Hier, ACallbackGetsItsOperandsInRankOrder)
{
    ucc_generic_dt_ops_t ops{UCC_GENERIC_DT_OPS_FIELD_FLAGS,
                             UCC_GENERIC_DT_OPS_FLAG_CONTIG | UCC_GENERIC_DT_OPS_FLAG_REDUCE, sizeof(uint64_t)};
    ops.reduce.cb = append_digits;
    ucc_datatype_t type;
    ASSERT_EQ(ucc_dt_create_generic(&ops, nullptr, &type), UCC_OK);
    const std::pair<ucc_coll_type_t, std::vector<uint64_t>> results[] = {
        {UCC_COLL_TYPE_ALLREDUCE, std::vector<uint64_t>(6, 123456)},
        {TUTTI_COLL_TYPE_SCAN, {1, 12, 123, 1234, 12345, 123456}},
        {TUTTI_COLL_TYPE_EXSCAN, {1, 1, 12, 123, 1234, 12345}}};
    for (const char *hosts : {"aaabcc", "abcaba", "aabbcc"}) {
        Cluster cluster(hosts, {tiny_segments});
        std::vector<std::vector<uint64_t>> data(6);
        for (const auto &[kind, expected] : results) {
            Call call(cluster.team, kind, [&](ucc_coll_args_t &args, int rank) {
                data[rank].assign(500, rank + 1);
                allreduce_in_place(args, whole(data[rank], type), UCC_OP_SUM);
            });
            EXPECT_EQ(call.run(), Statuses(6, UCC_OK));
            for (size_t rank = 0; rank < data.size(); rank++)
                EXPECT_EQ(data[rank], std::vector(500, expected[rank])) << kind_name(kind) << " on " << hosts;
        }
    }
    ucc_dt_destroy(type);
}

TEST(Hier, ScratchDoesNotGrowWithTheMessage)
{
    Cluster cluster("aab");
    std::vector<std::vector<int8_t>> data(3);
    auto average = [&](size_t count) {
        for (auto &vector : data)
            vector.assign(count, 100);
        size_t before = heap_in_use(), most = 0;
        Call call(cluster.team, UCC_COLL_TYPE_ALLREDUCE, [&](ucc_coll_args_t &args, int rank) {
            allreduce_in_place(args, whole(data[rank], UCC_DT_INT8), UCC_OP_AVG);
        });
        EXPECT_EQ(call.run([&] { most = std::max(most, heap_in_use()); }), Statuses(3, UCC_OK));
        EXPECT_EQ(std::count(data[2].begin(), data[2].end(), 100), count);
        return most - std::min(before, most);
    };
    average(1 << 20);
    EXPECT_LT(average(8 << 20), 4 << 20);
}

// Ranks 0 and 1 share a host, so their blocks for rank 2 travel together, and the sum of their lengths is right.
TEST(Hier, SwappedCountsAreAnError)
{
    for (auto kind : {UCC_COLL_TYPE_ALLTOALLV, UCC_COLL_TYPE_ALLGATHERV}) {
        Cluster cluster("aab");
        std::vector<std::vector<char>> src(3, std::vector<char>(24)), dst = src;
        std::vector<uint32_t> places = {0, 8, 16}, sent, expected;
        Call call(cluster.team, kind, [&](ucc_coll_args_t &args, int rank) {
            expected = rank == 2 ? std::vector<uint32_t>{5, 3, 4} : std::vector<uint32_t>{3, 5, 4};
            sent.assign(3, expected[rank]);
            args.dst.info_v = in_blocks(dst[rank], expected, places);
            if (kind == UCC_COLL_TYPE_ALLTOALLV)
                args.src.info_v = in_blocks(src[rank], sent, places);
            else
                args.src.info = {src[rank].data(), sent[0], UCC_DT_UINT8, UCC_MEMORY_TYPE_HOST};
        });
        EXPECT_LT(call.run()[2], UCC_OK) << kind_name(kind);
    }
}

TEST(OneHost, SumsEverySegmentOfALongVectorInRankOrder)
{
    Cluster cluster("aaaaaa", {{"UCC_TL_SHM_SLICE_BYTES", "8k"}});
    std::vector<std::vector<float>> data(6, std::vector<float>(6 * 2048 + 500));
    std::vector<float> sum(data[0].size());
    for (size_t rank = 0; rank < data.size(); rank++) {
        for (size_t i = 0; i < sum.size(); i++)
            sum[i] += data[rank][i] = 1 / static_cast<float>(1 + rank + i % 97);
    }
    Call call(cluster.team, UCC_COLL_TYPE_ALLREDUCE, [&](ucc_coll_args_t &args, int rank) {
        allreduce_in_place(args, whole(data[rank], UCC_DT_FLOAT32), UCC_OP_SUM);
    });
    EXPECT_EQ(call.run(), Statuses(6, UCC_OK));
    EXPECT_EQ(std::count(data.begin(), data.end(), sum), 6);
}

TEST(Hier, TimeoutCancelsEveryStrand)
{
    Job job(5, placed("aabba", {{"UCC_CL_HIER_SEGMENT_SIZE", "32k"}}));
    for (auto kind :
         {UCC_COLL_TYPE_ALLREDUCE, UCC_COLL_TYPE_ALLGATHERV, UCC_COLL_TYPE_REDUCE_SCATTER, UCC_COLL_TYPE_ALLTOALLV}) {
        Team team(job, 5);
        Spec spec{kind, 100000};
        spec.timeout = 0.05;
        Collective collective(team, spec);
        collective.init();
        for (int rank : {0, 1, 2, 4})
            ASSERT_EQ(collective.at(rank)->post(), UCC_OK);
        for (int rank : {0, 1, 2, 4}) {
            ASSERT_TRUE(team.progress_until([&] { return collective.at(rank)->test() != UCC_INPROGRESS; }));
            EXPECT_LT(collective.at(rank)->test(), UCC_OK);
            EXPECT_EQ(collective.at(rank)->problem(), "");
        }
    }
    EXPECT_EQ(run(Team(job, 5), {UCC_COLL_TYPE_ALLREDUCE, 100000}), "");
}

} // namespace
