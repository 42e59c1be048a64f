// The plans that depend on where the ranks are, with no network: those of cl/hier, and those for one host.
#include "checker.h"
#include "cluster.h"
#include "operations.h"

#include <functional>
#include <gtest/gtest.h>

namespace
{

const reduction *const int8_average = exec_reductions[UCC_DT_INT8 >> 3][UCC_OP_AVG];
const reduction *const float_average = exec_reductions[UCC_DT_FLOAT32 >> 3][UCC_OP_AVG];

Measures checked(const Scenario &scenario)
{
    try {
        return check_plans(scenario);
    } catch (const std::runtime_error &error) {
        ADD_FAILURE() << error.what() << " in " << scenario.describe();
        return {};
    }
}

bool is_named(const candidate &algorithm, const char *name)
{
    return !strcmp(algorithm.algorithm.name, name);
}

void check_drawn(rank_t least, rank_t most, int repeats)
{
    std::mt19937_64 random(least);
    for (const candidate &algorithm : placed_candidates()) {
        for (rank_t size = least; size <= most && !has_calls(algorithm) && !testing::Test::HasFailure(); size++) {
            for (int i = 0; i < repeats; i++) {
                const reduction *operation = all_operations()[(size + i) % all_operations().size()].kernels;
                Scenario scenario = draw_placed(algorithm, size, operation, random);
                ASSERT_TRUE(scenario.offered.algorithm) << scenario.describe();
                checked(scenario);
            }
        }
    }
}

TEST(Levels, AreRightOnUnevenHosts)
{
    check_drawn(3, 12, 15);
    check_drawn(36, 40, 1);
}

TEST(Levels, AreRightInASweepTo130Ranks)
{
    check_drawn(3, 20, 200);
    check_drawn(21, 40, 20);
    check_drawn(41, 130, 2);
}

TEST(Levels, AreRightAndShortInASweepOfThousandsOfRanks)
{
    std::mt19937_64 random(1);
    for (const candidate &algorithm : placed_candidates()) {
        const Meaning &meaning = meaning_of(algorithm.kind);
        bool is_logarithmic = !meaning.has_blocks(SIDE_SRC) && !meaning.has_blocks(SIDE_DST) &&
                              !is_named(algorithm, "slices") && !is_named(algorithm, "ordered_short");
        for (rank_t size : {is_logarithmic ? 1000 : 300, is_logarithmic ? 4097 : 0}) {
            if (!size || has_calls(algorithm))
                continue;
            Scenario scenario = draw_placed(algorithm, size, int8_average, random);
            ASSERT_TRUE(scenario.offered.algorithm) << scenario.describe();
            Measures measures = checked(scenario);
            // In an ordered scan the leader of a span also answers each of its pieces.
            size_t per_round = is_ordered(algorithm) && coll_is_prefix(algorithm.kind) ? 24 : 16;
            EXPECT_TRUE(!is_logarithmic || measures.steps <= per_round * ceil_log(size, 2))
                << measures.steps << " steps in " << scenario.describe();
        }
    }
}

Scenario on_hosts(const candidate &algorithm, const std::vector<uint32_t> &hosts, size_t count,
                  const reduction *operation, const Settings &settings = {})
{
    Scenario scenario = {&algorithm, static_cast<rank_t>(hosts.size()), 1, count, operation};
    scenario.cluster = std::make_shared<Cluster>(hosts, settings);
    return scenario;
}

// With the default settings, under which long sums of half-precision numbers travel narrow.
TEST(Levels, NeedBoundedScratchForLongMessages)
{
    for (const candidate &algorithm : placed_candidates()) {
        for (const reduction *operation : {int8_average, bfloat16_sum().kernels}) {
            const std::vector<uint32_t> uneven = {0, 0, 0, 1, 2, 2, 2}, one(uneven.size());
            bool is_pipeline = is_named(algorithm, "pipeline");
            Scenario scenario = on_hosts(algorithm, is_pipeline || is_named(algorithm, "slices") ? one : uneven,
                                         3000001, operation, {{"TL_SHM_FLAT_RANKS", is_pipeline ? "1" : "16"}});
            scenario.seed = 3;
            if (!has_calls(algorithm) && take_offer(scenario)) {
                EXPECT_LE(checked(scenario).scratch, (is_ordered(algorithm) ? 6 : 2) * size_t{256} * KIB)
                    << scenario.describe();
            } else {
                bool is_for_small_blocks =
                    algorithm.kind == COLL_ALLTOALL || algorithm.kind == COLL_GATHER || algorithm.kind == COLL_SCATTER;
                EXPECT_TRUE(is_named(algorithm, "tree") || is_named(algorithm, "ordered_short") ||
                            is_for_small_blocks || has_calls(algorithm))
                    << scenario.describe();
            }
        }
    }
}

// A fault is a change to a right plan, once it is built.
struct Fault {
    const char *caught_as;
    coll_kind kind;
    const reduction *operation;
    void (*spoil)(builder *b);
};

step &find_step(builder *b, step_kind kind, int skipped = 0)
{
    static subtask spare_subtask;
    static step spare[2];
    for (step *s = b->plan->steps; s < b->plan->steps + b->steps; s++)
        if (s->kind == kind && !skipped--)
            return *s;
    spare[0].subtask = &spare_subtask;
    return spare[0];
}

subtask &nth(builder *b, int index)
{
    return const_cast<subtask &>(*find_step(b, STEP_SUBTASK, index).subtask);
}

// With one lane, ranks 0, 3 and 4 lead, and have the lane's sub-task between the two of their host.
const std::vector<uint32_t> three_hosts = {0, 0, 0, 1, 2, 2};

bool leads(const builder *b)
{
    return b->rank == 0 || b->rank == 3 || b->rank == 4;
}

std::string verdict(const Fault &fault, const std::vector<uint32_t> &hosts)
{
    static algorithm faulty;
    static std::function<void(builder *)> build;
    auto is_wanted = [&](const candidate &each) { return each.kind == fault.kind && !each.algorithm.is_onesided; };
    const candidate &right = *std::find_if(placed_candidates().begin(), placed_candidates().end(), is_wanted);
    Scenario scenario = on_hosts(right, three_hosts, 12, fault.operation, {{"CL_HIER_LANES", "1"}});
    EXPECT_TRUE(take_offer(scenario));
    checked(scenario);

    build = [&](builder *b) { right.algorithm.build(b), fault.spoil(b); };
    faulty = right.algorithm;
    faulty.build = [](builder *b) { build(b); };
    scenario.offered.algorithm = &faulty;
    scenario.cluster = on_hosts(right, hosts, 0, nullptr, {{"CL_HIER_LANES", "1"}}).cluster;
    try {
        check_plans(scenario);
    } catch (const std::runtime_error &error) {
        return error.what();
    }
    return "right";
}

TEST(Levels, ThatAreWrongAreCaught)
{
    const Fault faults[] = {
        {"members disagree on the root", COLL_ALLREDUCE, float_average,
         [](builder *b) { nth(b, 0).root = b->rank == 1; }},
        {"members disagree on the bytes", COLL_BCAST, nullptr, [](builder *b) { nth(b, 0).bytes -= b->rank == 2; }},
        {"members disagree on the kind", COLL_BARRIER, nullptr,
         [](builder *b) { nth(b, 0).kind = b->rank == 2 ? COLL_FANOUT : COLL_FANIN; }},
        {"members disagree on counts", COLL_ALLGATHER, nullptr,
         [](builder *b) { nth(b, 0).own_bytes -= b->rank == 2; }},
        {"members may choose different algorithms", COLL_ALLREDUCE, float_average,
         [](builder *b) { nth(b, 1).whole_bytes += b->rank == 3; }},
        {"deadlock", COLL_BARRIER, nullptr, [](builder *b) { nth(b, 0).group = b->rank ? nth(b, 0).group : b->group; }},
        {"deadlock", COLL_BARRIER, nullptr,
         [](builder *b) { // a send that is received only after the sub-task that follows it
             if (b->rank == 0)
                 plan_send(b, 5, SRC, 0);
             plan_subtask(b, b->group, {COLL_FANOUT});
             if (b->rank == 5)
                 plan_receive(b, 0, DST, 0);
         }},
        {"a rank leaves too early", COLL_BARRIER, nullptr, [](builder *b) { nth(b, 0).kind = COLL_FANOUT; }},
        {"access past the scratch", COLL_ALLGATHER, nullptr, [](builder *b) { b->plan->scratch_bytes--; }},
        {"a sub-task's buffers overlap, and not as in place", COLL_ALLGATHER, nullptr,
         [](builder *b) { nth(b, 1).src.offset += b->rank == 0; }},
        {"a write outside the destination", COLL_ALLREDUCE, float_average, [](builder *b) { nth(b, 0).dst = SRC; }},
        {"a partial result is divided", COLL_ALLREDUCE, float_average,
         [](builder *b) { nth(b, 0).dst.space = SPACE_SCRATCH; }},
        {"a wrong divisor", COLL_ALLREDUCE, float_average, [](builder *b) { plan_conclude(b, DST, DST, b->bytes); }},
        {"a wrong divisor", COLL_REDUCE, float_average,
         [](builder *b) { nth(b, 1).dst.space = leads(b) ? SPACE_PARTIAL : nth(b, 1).dst.space; }},
        {"elements are read as the wrong type", COLL_ALLREDUCE, int8_average,
         [](builder *b) { nth(b, 0).is_wide = false; }},
        {"a partial result is rounded", COLL_ALLREDUCE, bfloat16_sum().kernels,
         [](builder *b) { // a host's sum goes into the destination
             subtask host = nth(b, 0), lane = nth(b, 1);
             b->steps = 0;
             plan_subtask(b, host.group, {COLL_REDUCE, 0, b->bytes, SRC, DST});
             if (leads(b))
                 plan_subtask(b, lane.group, {COLL_ALLREDUCE, 0, b->bytes, DST, DST});
         }},
        {"ranks may differ in bits", COLL_ALLREDUCE, float_average,
         [](builder *b) { // one rank takes its result from a second reduction, which groups the operands otherwise
             plan_subtask(b, b->group, {COLL_REDUCE, 5, b->bytes, SRC, DST});
         }},
        {"a wrong result", COLL_ALLGATHER, nullptr,
         [](builder *b) { (&find_step(b, STEP_COPY))[1].offset += b->rank == 5; }},
    };
    for (const Fault &fault : faults)
        EXPECT_EQ(verdict(fault, three_hosts), fault.caught_as) << "fault " << &fault - faults;

    // What the offer guards against.
    EXPECT_EQ(verdict({"", COLL_ALLREDUCE, composition().kernels, [](builder *) {}}, {0, 1, 0, 1, 2, 2}),
              "operands out of rank order");

    // A fault within a sub-task that names its plan.
    auto misplace = [](builder *b) {
        static algorithm inner, right;
        inner = right = *nth(b, 0).choice.algorithm;
        inner.build = [](builder *below) { right.build(below), (&find_step(below, STEP_GATHER))[1].length = 0; };
        nth(b, 0).choice.algorithm = &inner;
    };
    EXPECT_EQ(verdict({"", COLL_ALLTOALL, nullptr, misplace}, three_hosts), "a wrong result");
}

} // namespace
