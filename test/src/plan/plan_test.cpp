// Every algorithm's plans, with no network.
#include "checker.h"
#include "operations.h"

#include <gtest/gtest.h>
#include <random>
#include <set>

namespace
{

bool shares_a_vector(coll_kind kind)
{
    const Meaning &meaning = meaning_of(kind);
    return meaning.src == Holds::SHARES || (meaning.src == Holds::ONE && meaning.dst == Holds::ONE);
}

// Root 0 and equal blocks, for which the formulas are exact. Trees that alternate get one segment each.
Scenario even(const candidate *algorithm, rank_t size)
{
    Scenario scenario = {algorithm, size};
    size_t each = shares_a_vector(algorithm->kind) ? size : 3;
    scenario.radix = 2 + size % 3;
    each *= algorithm->flags & HAS_BLOCKS ? scenario.radix : 1;
    scenario.count = algorithm->algorithm.alternates ? 2 * each : each;
    scenario.segment_elements = algorithm->algorithm.alternates ? each : 0;
    return scenario;
}

Scenario awkward(const candidate *algorithm, rank_t size, size_t most_segments, std::mt19937_64 &random)
{
    Scenario scenario = {algorithm, size, static_cast<rank_t>(random() % size)};
    size_t most_count = shares_a_vector(algorithm->kind) ? 3 * size : algorithm->kind == COLL_ALLTOALLV ? 250 : 20;
    scenario.count = 1 + random() % most_count;
    scenario.radix = 2 + random() % (random() % 2 ? 3 : MAX_RADIX - 1);
    size_t extent = algorithm->kind == COLL_REDUCE_SCATTER ? divide_up(scenario.count, size) : scenario.count;
    scenario.segment_elements = extent / (1 + random() % most_segments) + 1;
    scenario.seed = random();
    scenario.operation = all_operations()[random() % (all_operations().size() - 1)].kernels;
    return scenario;
}

Measures checked(const Scenario &scenario, Measures (*check)(const Scenario &) = check_plans)
{
    try {
        return check(scenario);
    } catch (const std::runtime_error &error) {
        ADD_FAILURE() << error.what() << " in " << scenario.describe();
        return {};
    }
}

void expect_formula(const Scenario &scenario, const Measures &measures)
{
    coll_kind kind = scenario.algorithm->kind;
    double segments = scenario.algorithm->algorithm.alternates ? 2 : 1;
    double bytes = static_cast<double>(scenario.count * scenario.element_size()) / segments;
    if (kind == COLL_REDUCE_SCATTER)
        bytes /= scenario.size;
    if (kind == COLL_BARRIER || kind == COLL_FANIN || kind == COLL_FANOUT)
        bytes = 0;
    workload one = {scenario.size, scenario.algorithm->flags & (HAS_RADIX | HAS_BLOCKS) ? scenario.radix : 2, bytes,
                    bytes, kind};
    cost formula = scenario.algorithm->cost(&one);
    // Theirs is a bound, since much depends on the bits of the team's size.
    if (scenario.algorithm->flags & FOR_REPRODUCIBLE) {
        EXPECT_LE(measures.rounds, formula.rounds) << scenario.describe();
        EXPECT_LE(measures.bytes, formula.bytes) << scenario.describe();
        return;
    }
    EXPECT_EQ(measures.rounds, formula.rounds) << scenario.describe();
    EXPECT_EQ(measures.bytes, formula.bytes * segments) << scenario.describe();
}

// Whether all ranks' plans together take time in proportion to the square of their number.
bool is_quadratic(const candidate *algorithm)
{
    std::string name = algorithm->algorithm.name;
    coll_kind kind = algorithm->kind;
    if (kind == COLL_GATHER || kind == COLL_GATHERV || kind == COLL_SCATTER || kind == COLL_SCATTERV)
        return false;
    return name == "ring" || name == "linear" || name == "direct" || kind == COLL_ALLTOALL || coll_has_counts(kind);
}

TEST(Plans, AreRightAndCostTheirFormulaForEveryTeamSizeTo130)
{
    std::mt19937_64 random(1);
    for (const candidate *algorithm : all_candidates()) {
        for (rank_t size = 2; size <= 130 && !HasFailure(); size++) {
            Scenario scenario = even(algorithm, size);
            expect_formula(scenario, checked(scenario));
            int repeats = size <= 10 ? 30 : size <= 33 || !is_quadratic(algorithm) || size == 129;
            for (int i = 0; i < repeats; i++)
                checked(awkward(algorithm, size, size <= 33 ? 5 : 2, random));
        }
    }
}

std::vector<const candidate *> for_any_size()
{
    std::vector<const candidate *> all = all_candidates();
    all.erase(std::remove_if(all.begin(), all.end(), [](const candidate *each) { return each->most_ranks; }),
              all.end());
    return all;
}

TEST(Plans, AreRightAndCostTheirFormulaFor1000Ranks)
{
    std::set<void (*)(builder *)> builders;
    for (const candidate *algorithm : for_any_size()) {
        Scenario scenario = even(algorithm, 1000);
        // With equal blocks, a v collective that shares its builder with the plain one has the same plans.
        bool repeats = is_quadratic(algorithm) && !builders.insert(algorithm->algorithm.build).second;
        expect_formula(scenario, checked(scenario, repeats ? sample_plans : check_plans));
    }
}

TEST(Plans, CostTheirFormulaForThousandsOfRanks)
{
    for (const candidate *algorithm : for_any_size()) {
        for (rank_t size : {4097, 16384}) {
            Scenario scenario = even(algorithm, size);
            Measures measures = checked(scenario, is_quadratic(algorithm) ? sample_plans : check_plans);
            expect_formula(scenario, measures);
            if (is_quadratic(algorithm) || !strcmp(algorithm->algorithm.name, "linear"))
                continue;
            EXPECT_LE(measures.peers, 3 * ceil_log(size, 2)) << scenario.describe();
            EXPECT_LE(measures.steps, 16 * ceil_log(size, 2)) << scenario.describe();
        }
    }
}

// Of a few ranks, each against its peers': the plans of all would take many gigabytes.
TEST(Plans, MeetTheirPartnersForHundredsOfThousandsOfRanks)
{
    constexpr rank_t size = 131072;
    for (const candidate *algorithm : for_any_size()) {
        Scenario scenario = even(algorithm, size);
        Measures measures = checked(scenario, sample_plans);
        EXPECT_GT(measures.rounds, 0U) << scenario.describe();
        if (is_quadratic(algorithm) || !strcmp(algorithm->algorithm.name, "linear"))
            continue;
        EXPECT_LE(measures.peers, 3 * ceil_log(size, 2)) << scenario.describe();
        EXPECT_LE(measures.steps, 16 * ceil_log(size, 2)) << scenario.describe();
    }
}

TEST(Plans, OfTheScheduleAreRightInASweepOfThousandsOfRanks)
{
    std::mt19937_64 random(2);
    for (const candidate *algorithm : all_candidates()) {
        for (rank_t size = 131; algorithm->flags & HAS_BLOCKS && size < 20000 && !HasFailure();
             size += 1 + size / 300) {
            Scenario scenario = {algorithm, size, static_cast<rank_t>(random() % size), 100};
            scenario.radix = size < 300 ? 2 + random() % (MOST_BLOCKS - 1) : 2 + random() % 30;
            EXPECT_EQ(checked(scenario).rounds, scenario.radix - 1 + ceil_log(size, 2)) << scenario.describe();
            size += size > 1100 ? size / 10 : 0;
        }
    }
}

TEST(Plans, TakeCountsPast32Bits)
{
    for (const candidate *algorithm : all_candidates()) {
        Scenario scenario = {algorithm, 5, 3, (size_t{5} << 32) + 3};
        scenario.segment_elements = (size_t{1} << 30) / scenario.element_size();
        scenario.seed = 7;
        checked(scenario);
    }
}

TEST(Plans, NeedBoundedScratchHoweverLargeTheMessage)
{
    const model figures = {6e-6, 8e-6, 2000000000, 8000000000, uint64_t{256} * KIB, SETTING_AUTO};
    for (const candidate *algorithm : all_candidates()) {
        for (rank_t size : {2U, 7U, algorithm->most_ranks ? algorithm->most_ranks : 1000U}) {
            Scenario scenario = {algorithm, size, 0, size_t{1} << 40};
            scenario.operation = exec_reductions[UCC_DT_BFLOAT16 >> 3][UCC_OP_SUM];
            scenario.seed = 3;
            for (rank_t rank : {0U, 1U, size / 2, size - 1}) {
                Part part(scenario, rank);
                shape large = {algorithm->kind, part.coll.bytes, part.coll.reduction, {size, size, 1, 1}};
                Pool pool;
                LoneTask task(scenario, part, rank, &pool);
                candidate_time(algorithm, &large, &figures, &task.choice);
                plan *built = plan_build({&task, 0, 2});
                EXPECT_LE(built->scratch_bytes, 56 * figures.segment_size) << scenario.describe();
                plan_release(built, &pool);
            }
        }
    }
}

// The checker itself must notice a fault.
TEST(Plans, ThatAreWrongAreCaught)
{
    static candidate faulty = *catalogue_at(COLL_ALLREDUCE, 0);
    faulty.algorithm.build = [](builder *b) {
        plan_send(b, 1 - b->rank, {SPACE_SRC}, b->bytes);
        plan_wait(b);
        plan_receive(b, 1 - b->rank, {SPACE_DST}, b->bytes);
    };
    EXPECT_THROW(check_plans({&faulty, 2}), std::runtime_error) << "relies on a buffered send";

    faulty.flags = 0;
    faulty.algorithm.build = [](builder *b) {
        plan_send(b, 1 - b->rank, {SPACE_SRC}, b->bytes);
        plan_receive(b, 1 - b->rank, {SPACE_DST}, b->bytes);
        plan_wait(b);
        plan_combine(b, {SPACE_DST}, {SPACE_SRC}, {SPACE_DST}, b->bytes);
    };
    EXPECT_THROW(check_plans({&faulty, 2}), std::runtime_error) << "puts its own operand first";
}

} // namespace
