// Results: every collective, datatype and operation against the serial reference.
#include "conformance/suite.h"

#include "harness/faults.h"
#include <ucc/api/tutti/memory.h>

#include <cmath>
#include <cstring>
#include <malloc.h>
#include <sys/mman.h>

static const ucc_coll_type_t reduction_kinds[] = {UCC_COLL_TYPE_ALLREDUCE,      UCC_COLL_TYPE_REDUCE,
                                                  UCC_COLL_TYPE_REDUCE_SCATTER, UCC_COLL_TYPE_REDUCE_SCATTERV,
                                                  TUTTI_COLL_TYPE_SCAN,         TUTTI_COLL_TYPE_EXSCAN};

// The kinds whose algorithm this configuration forces, or else all.
static std::vector<ucc_coll_type_t> kinds()
{
    std::vector<ucc_coll_type_t> forced;
    for (const auto &[kind, algorithm] : config().algorithms)
        forced.push_back(kind);
    return forced.empty() ? all_kinds() : forced;
}

// A spec whose other choices change from call to call.
static Spec varied(ucc_coll_type_t kind, size_t count, const Team &team, uint64_t seed)
{
    Spec spec{kind, count};
    spec.seed = mix(seed, kind, count * 16 + team.size()) % 1000000;
    spec.root = static_cast<int>(mix(spec.seed) % team.size());
    spec.placement = static_cast<Placement>(mix(spec.seed, 1) % 3);
    return spec;
}

TEST(Collectives, RunOnTheIntendedTransportAndAlgorithm)
{
    if (config().component.empty())
        GTEST_SKIP();
    auto traced = new_job(9, config().options.with({{"UCC_COLL_TRACE", "info"}}));
    Team team(*traced, traced->size()), alone(*traced, 1);
    auto expect_trace = [](const Team &on, const Spec &spec, const std::string &text) {
        std::string log = capture_log([&] { EXPECT_EQ(run(on, spec), ""); });
        EXPECT_EQ(occurrences(log, text), on.handle(0) ? 1 : 0) << text << " for " << describe(spec);
    };
    for (size_t count : {small_count, large_count}) {
        expect_trace(alone, {UCC_COLL_TYPE_ALLREDUCE, count}, "tl/self/");
        expect_trace(team, {UCC_COLL_TYPE_ALLREDUCE, count}, config().component + "/");
        for (const auto &[kind, algorithm] : config().algorithms)
            expect_trace(team, {kind, count}, "tl/ucp/" + algorithm);
        bool scans_have_shortcut = count == small_count && team.size() <= 8;
        for (ucc_coll_type_t kind : kinds())
            if (config().component != "cl/hier")
                expect_trace(team, {kind, count},
                             is_scan(kind) && !scans_have_shortcut ? "tl/ucp/" : config().component + "/");
    }
}

TEST(Collectives, EveryKindOnEveryTeamSize)
{
    for (int size = 1; size <= job().size(); size++) {
        Team team(job(), some_ranks(size));
        for (ucc_coll_type_t kind : kinds()) {
            for (size_t count : {0, 1, 7, 100, 1031, 5003}) {
                for (Placement placement : {Placement::separate, Placement::in_place}) {
                    Spec spec = varied(kind, count, team, static_cast<uint64_t>(placement));
                    spec.placement = placement;
                    ASSERT_RIGHT(run(team, spec));
                }
                if (!has_data(kind))
                    break;
            }
        }
    }
}

TEST(Collectives, EveryRoot)
{
    for (int size : {2, 3, 6, 9}) {
        Team team(job(), std::min(size, job().size()));
        for (ucc_coll_type_t kind : kinds()) {
            for (int root = 0; is_rooted(kind) && root < team.size(); root++) {
                for (size_t count : {small_count, 3 * medium_count}) {
                    Spec spec = varied(kind, count, team, root);
                    spec.root = root;
                    ASSERT_RIGHT(run(team, spec));
                }
            }
        }
    }
}

TEST(Collectives, SizesAroundEveryPowerOfTwo)
{
    for (int size : {2, 3}) {
        Team team(job(), some_ranks(size, 1));
        for (ucc_coll_type_t kind : kinds()) {
            for (size_t power = 8; has_data(kind) && power <= 1 << 16; power *= 2) {
                for (size_t bytes : {power - 1, power, power + 1}) {
                    Spec spec = varied(kind, bytes, team, 2);
                    spec.type = UCC_DT_UINT8;
                    ASSERT_RIGHT(run(team, spec));
                }
            }
        }
    }
}

TEST(Collectives, MessagesOfManySegments)
{
    for (int size : {2, 5, 8}) {
        Team team(job(), some_ranks(size, 2));
        for (ucc_coll_type_t kind : kinds()) {
            bool is_vector = kind & (UCC_COLL_TYPE_ALLREDUCE | UCC_COLL_TYPE_REDUCE | UCC_COLL_TYPE_BCAST);
            ASSERT_RIGHT(run(team, varied(kind, is_vector || size == 2 ? 333337 : 333337 / size, team, 3)));
        }
    }
}

TEST(Collectives, ASourceMayBeItsOwnBlockOfTheDestination)
{
    Team team(job(), some_ranks(4));
    for (ucc_coll_type_t kind : {UCC_COLL_TYPE_ALLGATHER, UCC_COLL_TYPE_ALLGATHERV, UCC_COLL_TYPE_GATHER})
        for (size_t count : {small_count, medium_count, large_count})
            ASSERT_RIGHT(run(team, {kind, count, UCC_DT_INT32, UCC_OP_SUM, 1, Placement::aliased}));
}

// Blocks of 0 or 1 elements, so that ranks often have nothing to move, and every width and layout comes up.
TEST(Collectives, RanksWithNothingToMoveKeepTheirPlaceInTheOrder)
{
    for (int size : {1, 2, 3}) {
        Team team(job(), some_ranks(size, 3));
        for (ucc_coll_type_t kind : kinds())
            for (uint64_t seed = 0; is_v(kind) && seed < 30; seed++)
                ASSERT_RIGHT(run(team, varied(kind, 1, team, seed)));
    }
}

TEST(Collectives, VCountsThatRepeatAndChangeWhileEarlierRequestsLive)
{
    for (int size : {2, 4}) {
        Team team(job(), some_ranks(size, 4));
        for (ucc_coll_type_t kind : kinds()) {
            for (uint64_t seed = 0; is_v(kind) && seed < 12; seed++) {
                Spec spec = varied(kind, 20, team, seed);
                std::vector<std::unique_ptr<Collective>> live;
                for (size_t count : {20, 20, 20, 30, 30, 20}) {
                    spec.count = count;
                    live.emplace_back(std::make_unique<Collective>(team, spec))->init();
                }
                for (const auto &collective : live)
                    ASSERT_RIGHT(collective->post().finish());
            }
        }
    }
}

TEST(Collectives, VArraysAreReadAgainAtEachInit)
{
    Team team(job(), some_ranks(2));
    if (team.size() != 2)
        GTEST_SKIP();
    // Each rank sends its first element to rank 0, and its second to rank 1.
    const uint32_t counts[] = {1, 1}, sent_from[] = {0, 1};
    for (auto [first, second, shares_base] : {std::tuple{2U, 3U, false},
                                              {2U, 3U, false},
                                              {3U, 2U, false},
                                              {3U, 2U, true},
                                              {3U, 2U, true},
                                              {3U, 2U, false}}) {
        uint32_t places[] = {first, second};
        int32_t sources[2][4] = {{1, 2}, {3, 4}}, apart[2][4] = {};
        auto *results = shares_base ? sources : apart;
        ASSERT_OK(run_args(team, [&](int rank) {
            ucc_coll_args_t args = vector_args(UCC_COLL_TYPE_ALLTOALLV, nullptr, nullptr, 0, UCC_DT_INT32);
            args.src.info_v = {sources[rank], (ucc_count_t *)counts, (ucc_aint_t *)sent_from, UCC_DT_INT32};
            args.dst.info_v = {results[rank], (ucc_count_t *)counts, (ucc_aint_t *)places, UCC_DT_INT32};
            return args;
        }));
        for (int rank : team.local()) {
            EXPECT_EQ(results[rank][first], 1 + rank);
            EXPECT_EQ(results[rank][second], 3 + rank);
        }
    }
}

TEST(Collectives, PersistentRequestsReadTheirBuffersAtEachPost)
{
    Team team(job(), some_ranks(5));
    for (ucc_coll_type_t kind : kinds())
        for (size_t count : {size_t{0}, small_count, 8 * medium_count})
            ASSERT_RIGHT(run(team, persistent(varied(kind, count, team, 4))));
}

TEST(Reductions, EveryTypeWithEveryMeaningfulOperation)
{
    for (int size : {1, 2, 7}) {
        Team team(job(), some_ranks(size));
        for (const Datatype &type : datatypes()) {
            for (int op = 0; op < UCC_OP_LAST; op++) {
                if (!has_meaning(type.id, static_cast<ucc_reduction_op_t>(op)))
                    continue;
                // Averages and half precision have paths of their own in every algorithm.
                bool special = op == UCC_OP_AVG || (type.family == Family::real && type.size == 2);
                for (size_t turn = 0; turn < (special ? 2 * std::size(reduction_kinds) : 2); turn++) {
                    size_t count = turn % 2 ? 20000 / type.size : 5;
                    Spec spec = varied(reduction_kinds[(turn / 2 + op) % std::size(reduction_kinds)], count, team,
                                       type.id + op);
                    spec.type = type.id;
                    spec.op = static_cast<ucc_reduction_op_t>(op);
                    ASSERT_RIGHT(run(team, spec));
                }
            }
        }
    }
}

using Value = std::function<double(int rank, size_t index)>;

// Reduces vectors of `count` reals for each block, and returns each local rank's result.
static std::vector<std::vector<char>> reduce_values(const Team &team, ucc_coll_type_t kind, ucc_datatype_t type,
                                                    size_t count, const Value &value, uint64_t seed)
{
    size_t element = datatype(type).size, total = kind == UCC_COLL_TYPE_REDUCE_SCATTER ? count * team.size() : count;
    std::vector<std::vector<char>> inputs(team.size()), results(team.size());
    auto args_of = [&](int rank) {
        inputs[rank].resize(total * element);
        results[rank].resize(kind == UCC_COLL_TYPE_REDUCE && rank ? 0 : count * element);
        for (size_t i = 0; i < total; i++) {
            if (i < 101)
                store_real(type, value(rank, i), &inputs[rank][i * element]);
            else
                memcpy(&inputs[rank][i * element], &inputs[rank][i % 101 * element], element);
        }
        ucc_coll_args_t args = vector_args(kind, inputs[rank].data(), results[rank].data(), count, type);
        args.src.info.count = total;
        return args;
    };
    EXPECT_EQ(run_args(team, args_of, seed), UCC_OK);
    return results;
}

TEST(Reductions, GiveTheSameBitsOnEveryRankAndInEveryRun)
{
    Value inexact = [](int rank, size_t i) {
        return ldexp(static_cast<double>(mix(rank, i) % 2000001) / 1e6 - 1, static_cast<int>(mix(i, rank) % 12));
    };
    for (int size : {3, 4, 6, 9}) {
        Team team(job(), some_ranks(size));
        for (ucc_datatype_t type : {UCC_DT_FLOAT32, UCC_DT_BFLOAT16}) {
            for (size_t count : {size_t{8}, size_t{101}, large_count / 2}) {
                auto first = reduce_values(team, UCC_COLL_TYPE_ALLREDUCE, type, count, inexact, 1);
                ASSERT_TRUE(first == reduce_values(team, UCC_COLL_TYPE_ALLREDUCE, type, count, inexact, 2));
                auto of_root = first;
                ASSERT_OK(run_args(team, [&](int rank) {
                    return vector_args(UCC_COLL_TYPE_BCAST, of_root[rank].data(), nullptr, count, type);
                }));
                ASSERT_TRUE(first == of_root) << size << " ranks, " << count << " " << datatype(type).name;
                for (ucc_coll_type_t kind : {UCC_COLL_TYPE_REDUCE, UCC_COLL_TYPE_REDUCE_SCATTER})
                    ASSERT_TRUE(reduce_values(team, kind, type, count / 4, inexact, 3) ==
                                reduce_values(team, kind, type, count / 4, inexact, 4));
            }
        }
    }
}

TEST(Reductions, HalfPrecisionAccumulatesInFloat32)
{
    Team team(job(), job().size());
    bool flat = config().component.rfind("tl/", 0) == 0;
    for (ucc_datatype_t type : {UCC_DT_FLOAT16, UCC_DT_BFLOAT16}) {
        // Operands use every bit of the type, so that nearly any partial sum would be rounded.
        uint64_t least = type == UCC_DT_FLOAT16 ? 1024 : 128;
        Value value = [&](int rank, size_t i) { return static_cast<double>(least + mix(rank, i) % least); };
        for (ucc_coll_type_t kind : {UCC_COLL_TYPE_ALLREDUCE, UCC_COLL_TYPE_REDUCE, UCC_COLL_TYPE_REDUCE_SCATTER}) {
            for (size_t count : {size_t{12}, medium_count, large_count}) {
                auto results = reduce_values(team, kind, type, count, value, 0);
                for (int rank : team.local()) {
                    for (size_t i = 0; i < results[rank].size() / 2; i += 1 + count / 200) {
                        size_t index = (kind == UCC_COLL_TYPE_REDUCE_SCATTER ? rank * count : 0) + i;
                        double sum = 0;
                        for (int member = 0; member < team.size(); member++)
                            sum += value(member, index % 101);
                        uint16_t rounded = 0, actual = 0;
                        store_real(type, sum, &rounded);
                        memcpy(&actual, &results[rank][2 * i], sizeof actual);
                        ASSERT_LE(abs(actual - rounded), flat ? 0 : 1)
                            << kind_name(kind) << " of " << count << " " << datatype(type).name << ", element " << i;
                    }
                }
            }
        }
    }
}

static void expect_no_allocation(size_t count)
{
    NEEDS_ONE_PROCESS(); // a rank that runs ever further ahead needs ever more room at its peer
#ifdef __SANITIZE_ADDRESS__
    GTEST_SKIP() << "the library keeps no pools under AddressSanitizer";
#endif
    Team team(job(), some_ranks(4));
    for (ucc_coll_type_t kind : all_kinds()) {
        Spec spec{kind, count};
        std::vector<std::unique_ptr<Layout>> layouts(team.size());
        for (int rank : team.local())
            layouts[rank] = std::make_unique<Layout>(spec, team.size(), rank);
        // The pools grow to the most that is in flight, and the order of arrival decides in which call that is.
        int quiet_calls = 0;
        for (int call = 0; call < 48 && (call < 16 || quiet_calls < 8); call++) {
            faults_arm(FAULTS_ALLOCATIONS, 0);
            ucc_status_t status = run_args(team, [&](int rank) { return layouts[rank]->args; });
            quiet_calls = faults_disarm().calls ? 0 : quiet_calls + 1;
            ASSERT_OK(status);
        }
        ASSERT_GE(quiet_calls, 8) << describe(spec);
    }
}

TEST(Memory, ARepeatedCallAllocatesNothing)
{
    expect_no_allocation(small_count);
}

TEST(Memory, NorDoesALongOne)
{
    expect_no_allocation(large_count / 4);
}

TEST(Large, ScratchMemoryDoesNotGrowWithTheMessage)
{
    constexpr size_t vector_bytes = 24 << 20;
    Team team(job(), some_ranks(4));
    for (ucc_coll_type_t kind : {UCC_COLL_TYPE_ALLREDUCE, UCC_COLL_TYPE_REDUCE, UCC_COLL_TYPE_REDUCE_SCATTER,
                                 UCC_COLL_TYPE_ALLTOALL, UCC_COLL_TYPE_GATHER}) {
        size_t blocks = kind & (UCC_COLL_TYPE_ALLREDUCE | UCC_COLL_TYPE_REDUCE) ? 1 : team.size();
        Spec spec{kind, vector_bytes / 2 / blocks / 8, UCC_DT_BFLOAT16, UCC_OP_SUM, 1, Placement::in_place};
        ASSERT_RIGHT(run(team, spec));
        spec.count *= 8;
        Collective collective(team, spec);
        malloc_trim(0);
        reset_peak();
        Footprint before = footprint();
        ASSERT_RIGHT(collective.init().post().finish());
        Footprint after = footprint();
        // Shared pages are no scratch: they are the peers' buffers, read where they lie, or a transport's queues.
        long growth = after.peak_kib - before.resident_kib - (after.shared_kib - before.shared_kib);
        EXPECT_LT(growth, 4096 * team.local().size()) << describe(spec);
    }
}

// 4 GiB and a little of address space that costs a few MiB: all but both ends is one window, over and over.
class Mirrored
{
public:
    static constexpr size_t window = 2 << 20, bytes = (size_t{1} << 32) + window;

    Mirrored(char fill, char last)
        : data(static_cast<char *>(
              mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)))
    {
        int file = memfd_create("window", 0);
        if (data == MAP_FAILED || ftruncate(file, window) != 0)
            fatal("cannot map 4 GiB");
        for (size_t at = window; at < bytes - window; at += window) {
            if (mmap(data + at, window, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | MAP_POPULATE, file, 0) ==
                MAP_FAILED)
                fatal("cannot map a window");
            if (at == window)
                memset(data, fill, 2 * window);
        }
        close(file);
        memset(data + bytes - window, last, window);
    }
    ~Mirrored()
    {
        munmap(data, bytes);
    }

    char *const data;
};

TEST(Large, CountsPastTwoToThe32)
{
    Team team(job(), 2);
    constexpr size_t count = Mirrored::bytes - 5;
    Mirrored ones(1, 10), result(0, 0);
    ASSERT_OK(run_args(
        team, [&](int) { return vector_args(UCC_COLL_TYPE_REDUCE, ones.data, result.data, count, UCC_DT_UINT8); }));
    for (size_t at : {size_t{0}, Mirrored::window + 7, size_t{1} << 32, count - 1, count})
        EXPECT_EQ(result.data[at], at == count || !team.handle(0) ? 0 : 2 * ones.data[at]) << at;
}

TEST(Large, DisplacementsPastTwoToThe32)
{
    Team team(job(), 2);
    constexpr size_t span = size_t{5} << 32;
    void *space = mmap(nullptr, span, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    ASSERT_NE(space, MAP_FAILED);
    auto *all = static_cast<int32_t *>(space);
    int32_t mine[] = {7, 8};
    uint64_t counts[] = {1, 1}, displacements[] = {(size_t{1} << 32) + 1, size_t{1} << 31};
    ASSERT_OK(run_args(team, [&](int rank) {
        ucc_coll_args_t args = vector_args(UCC_COLL_TYPE_GATHERV, &mine[rank], nullptr, 1, UCC_DT_INT32);
        args.dst.info_v = {all, counts, displacements, UCC_DT_INT32, UCC_MEMORY_TYPE_HOST};
        args.mask = UCC_COLL_ARGS_FIELD_FLAGS;
        args.flags = UCC_COLL_ARGS_FLAG_COUNT_64BIT | UCC_COLL_ARGS_FLAG_DISPLACEMENTS_64BIT;
        return args;
    }));
    for (int rank : {0, 1})
        EXPECT_EQ(all[displacements[rank]], team.handle(0) ? mine[rank] : 0);
    munmap(space, span);
}

// Rank r sends (r + 2p) % 3 elements to p, which stores the blocks in falling order. UCC reads no dst counts.
TEST(Collectives, OneSidedAlltoallvTakesThePeersDisplacements)
{
    auto tuned = new_job(5, config().options.with({{"UCC_TL_UCP_TUNE", "alltoallv:0-inf:@onesided"}}));
    Team team(*tuned, tuned->size());
    const int size = team.size();
    for (int unit : {1, 9000}) {
        struct Rank {
            std::vector<uint32_t> counts, from, at_peer, zeros;
            std::vector<int32_t> src, dst, expected;
        };
        std::vector<Rank> ranks(size);
        for (Rank &rank : ranks)
            rank.dst = rank.expected = std::vector<int32_t>(2 * unit * size + size, -1);
        for (int r = 0; r < size; r++) {
            for (int p = 0; p < size; p++) {
                uint32_t count = (r + 2 * p) % 3 * unit, place = (size - 1 - r) * 2 * unit + p;
                ranks[r].counts.push_back(count);
                ranks[r].from.push_back(ranks[r].src.size());
                ranks[r].at_peer.push_back(place);
                ranks[r].zeros.push_back(0);
                for (uint32_t i = 0; i < count; i++)
                    ranks[r].src.push_back(ranks[p].expected[place + i] = static_cast<int32_t>(mix(r, p, i)));
            }
        }
        uint64_t work[5] = {};
        ASSERT_OK(run_args(team, [&](int r) {
            Rank &rank = ranks[r];
            auto wide = [](std::vector<uint32_t> &array) { return reinterpret_cast<uint64_t *>(array.data()); };
            ucc_coll_args_t args{};
            args.mask = UCC_COLL_ARGS_FIELD_FLAGS | UCC_COLL_ARGS_FIELD_GLOBAL_WORK_BUFFER;
            args.flags = UCC_COLL_ARGS_FLAG_MEM_MAPPED_BUFFERS;
            args.coll_type = UCC_COLL_TYPE_ALLTOALLV;
            args.global_work_buffer = work;
            args.src.info_v = {rank.src.data(), wide(rank.counts), wide(rank.from), UCC_DT_INT32, UCC_MEMORY_TYPE_HOST};
            args.dst.info_v = {rank.dst.data(), wide(rank.zeros), wide(rank.at_peer), UCC_DT_INT32,
                               UCC_MEMORY_TYPE_HOST};
            return args;
        }));
        for (int r : team.local())
            EXPECT_EQ(ranks[r].dst, ranks[r].expected) << "rank " << r;
    }
}

TEST(Buffers, AreReadWhereTheyLieOnlyIfTheyAreInTheHeap)
{
    NEEDS_ONE_PROCESS();
    tutti_memory_counts_t before = tutti_memory_get_counts();
    ASSERT_RIGHT(run(Team(job(), job().size()), {UCC_COLL_TYPE_ALLTOALL, large_count}));
    EXPECT_EQ(tutti_memory_get_counts().mapped_bytes > before.mapped_bytes, config().memory != nullptr);
    EXPECT_EQ(tutti_memory_get_counts().staged_bytes, before.staged_bytes);
}
