// The executor on real data, over a mock link.
#include "cluster.h"
#include "mock_link.h"
#include "operations.h"

#include <gtest/gtest.h>
#include <memory>
#include <set>

namespace
{

using Bytes = std::vector<uint8_t>;

struct Counters {
    size_t allocations = 0, accesses = 0;
    unsigned largest_class = 0;
    size_t failing_allocation = SIZE_MAX, failing_access = SIZE_MAX;
    bool counts_malloc = false;
    ucc_status_t failure = UCC_OK;
} counters;

const failure_hooks hooks = {[](task *, ucc_status_t status, const char *) { counters.failure = status; }, nullptr,
                             [](task *, rank_t, size_t, size_t) { counters.failure = UCC_ERR_INVALID_PARAM; }};
list finished_tasks = {&finished_tasks, &finished_tasks};

void deliver_finished()
{
    while (!list_empty(&finished_tasks)) {
        task *finished = container_of(list_pop(&finished_tasks), task, finished);
        finished->done(finished);
    }
}

// One rank. Through its accessor the bytes of its memory lie in reverse.
struct Rank : task, accessor {
    Rank(const Scenario &scenario, rank_t rank, bool reversed) : task(), part(scenario, rank), is_reversed(reversed)
    {
        struct group model = {};
        model.pool = &pool;
        model.status = &counters.failure;
        model.finished = &finished_tasks;
        model.hooks = &hooks;
        group = scenario.cluster->create_group(model, rank);
        done = [](task *self) { EXPECT_TRUE(std::exchange(static_cast<Rank *>(self)->running, false)); };
        choice = scenario.chosen();
        read = [](accessor *self, size_t offset, void *to, size_t bytes) {
            std::copy_n(static_cast<Rank *>(self)->memory.rbegin() + offset, bytes, static_cast<uint8_t *>(to));
            return counters.accesses++ == counters.failing_access ? UCC_ERR_NO_RESOURCE : UCC_OK;
        };
        write = [](accessor *self, size_t offset, const void *from, size_t bytes) {
            std::copy_n(static_cast<const uint8_t *>(from), bytes, static_cast<Rank *>(self)->memory.rbegin() + offset);
            return counters.accesses++ == counters.failing_access ? UCC_ERR_NO_RESOURCE : UCC_OK;
        };
    }

    ~Rank()
    {
        group_destroy(group);
    }

    Bytes as_stored(const Bytes &packed) const
    {
        return is_reversed ? Bytes(packed.rbegin(), packed.rend()) : packed;
    }

    void start()
    {
        memory = as_stored(before);
        coll = part.coll;
        for (buffer *side : {&coll.src, &coll.dst})
            *side = is_reversed ? buffer{side->start, this} : buffer_plain(memory.data() + side->start);
        running = true;
        starts++;
        if (task_start(this) == UCC_OK)
            running = false;
    }

    Part part;
    bool is_reversed, running = false;
    int starts = 0;
    Bytes before, after, memory;
    Pool pool;
};

class Team
{
public:
    Team(Scenario wanted, const Operation &operation, bool accessors) : scenario(wanted), random(wanted.seed)
    {
        counters = {};
        if (!scenario.cluster)
            scenario.cluster = std::make_shared<Cluster>(std::vector<uint32_t>(scenario.size));
        scenario.operation = operation.kernels;
        size_t element = scenario.element_size();
        for (rank_t r = 0; r < scenario.size; r++) {
            Rank &rank = *ranks.emplace_back(new Rank(scenario, r, accessors && random() % 3));
            rank.before.resize(rank.part.memory_bytes);
            for (size_t at = 0; at < rank.before.size(); at += element)
                scenario.reduces() ? operation.draw(&rank.before[at], random())
                                   : store<uint8_t>(&rank.before[at], random());
        }
        for (auto &rank : ranks) {
            rank->after = rank->before;
            for (const Piece &piece : rank->part.expected)
                for (size_t at = 0; at < piece.bytes; at += element)
                    expect(operation, &rank->after[piece.address + at], piece.from, piece.offset + at);
        }
    }

    bool step()
    {
        bool moved = link.step();
        deliver_finished();
        return moved;
    }

    // Each rank runs it so many times, starting whenever it likes. Stops at a failure.
    void run(int times)
    {
        for (auto &rank : ranks)
            rank->starts = 0;
        for (bool moved = true; moved && counters.failure == UCC_OK;) {
            moved = step();
            for (auto &rank : ranks) {
                if (rank->running || rank->starts > times || (moved && random() % 4))
                    continue;
                ASSERT_TRUE(!rank->starts || rank->memory == rank->as_stored(rank->after)) << scenario.describe();
                rank->starts < times ? rank->start() : void(rank->starts++);
                moved = true;
            }
        }
    }

    bool finished() const
    {
        return std::none_of(ranks.begin(), ranks.end(), [](const auto &rank) { return rank->running || rank->state; });
    }

    void cancel()
    {
        for (auto &rank : ranks)
            if (rank->running && task_cancel(rank.get()) == UCC_OK)
                rank->running = false;
        while (step())
            continue;
    }

    Scenario scenario;
    std::mt19937_64 random;
    MockLink link{random(), random() % 2 == 0};
    std::vector<std::unique_ptr<Rank>> ranks;

private:
    void expect(const Operation &operation, uint8_t *result, Range from, size_t offset) const
    {
        auto source = [offset](const Rank &rank) { return &rank.before[rank.part.coll.src.start + offset]; };
        if (!scenario.reduces()) {
            *result = *source(*ranks[from.first]);
            return;
        }
        std::vector<const uint8_t *> operands;
        for (rank_t r = from.first; r < from.end; r++)
            operands.push_back(source(*ranks[r]));
        operation.reference(result, operands);
    }
};

const Operation int32_sum = all_operations()[0];

TEST(Executor, RunsEveryAlgorithmInAnyOrderOfDelivery)
{
    std::mt19937_64 random(1);
    for (const candidate *algorithm : all_candidates()) {
        for (int i = 0; i < 50 && !HasFailure(); i++) {
            rank_t size = i < 49 ? 2 + i / 5 : PEER_WINDOW + 3;
            Scenario scenario = {algorithm, size, static_cast<rank_t>(random() % size), 1 + random() % 200};
            scenario.radix = 2 + random() % 4;
            scenario.segment_elements = 1 + scenario.count / (1 + random() % (size < 6 ? 12 : 3));
            scenario.seed = random();
            Team team(scenario, all_operations()[i % (algorithm->flags & IN_RANK_ORDER ? 5 : 4)], random() % 2);
            team.run(2);
            EXPECT_TRUE(team.finished() && team.link.idle() && counters.failure == UCC_OK) << team.scenario.describe();
        }
    }
}

// A label that two transfers shared would be refused by the link, or would cross their data.
TEST(Executor, RunsNestedSubtasksAndCallsInAnyOrderOfDelivery)
{
    std::mt19937_64 random(2);
    for (const candidate &algorithm : placed_candidates()) {
        size_t nested = 0;
        for (int i = 0; i < 30 && !HasFailure(); i++) {
            const Operation &operation = all_operations()[i % all_operations().size()];
            Scenario scenario = draw_placed(algorithm, i < 29 ? 3 + i / 3 : 20, operation.kernels, random);
            ASSERT_TRUE(scenario.offered.algorithm) << scenario.describe();
            Team team(scenario, operation, random() % 2);
            team.run(2);
            EXPECT_TRUE(team.finished() && team.link.idle() && counters.failure == UCC_OK) << scenario.describe();
            nested += team.link.in_nested_windows;
        }
        if (!strcmp(algorithm.algorithm.component, "cl/hier") && algorithm.algorithm.count_segments &&
            meaning_of(algorithm.kind).reduces) {
            EXPECT_GT(nested, 0U) << coll_name(algorithm.kind);
        }
    }
}

TEST(Executor, StagesOperandsThatAreLongerThanItsRoom)
{
    for (bool accessors : {false, true}) {
        Scenario scenario = {catalogue_at(COLL_ALLREDUCE, 0), 3, 0, 70001};
        scenario.seed = 5;
        Team team(scenario, bfloat16_sum(), accessors);
        team.run(1);
        EXPECT_TRUE(team.finished());
    }
}

// Makes the first allocation or access fail, then the second, and so on until the collective has no more.
void fail_each_in_turn(size_t Counters::*failing, ucc_status_t expected)
{
    std::vector<Scenario> scenarios;
    for (const candidate *algorithm : all_candidates())
        scenarios.push_back({algorithm, 3, 1, 12, nullptr, 2, 2, 11});
    std::mt19937_64 random(4);
    for (const candidate &algorithm : placed_candidates())
        scenarios.push_back(draw_placed(algorithm, 5, bfloat16_sum().kernels, random));
    for (const Scenario &scenario : scenarios) {
        for (size_t turn = 0;; turn += 1 + turn / 8) {
            Team team(scenario, bfloat16_sum(), true);
            counters.*failing = turn;
            counters.counts_malloc = true;
            team.run(1);
            counters.counts_malloc = false;
            if (counters.failure == UCC_OK) {
                ASSERT_TRUE(team.finished());
                ASSERT_LE(expected == UCC_ERR_NO_MEMORY ? counters.allocations : counters.accesses, turn);
                break;
            }
            ASSERT_EQ(counters.failure, expected);
            while (team.step())
                continue;
            ASSERT_FALSE(team.finished()) << scenario.describe();
            team.cancel();
            ASSERT_TRUE(team.finished() && !team.link.holds_transfers()) << scenario.describe();
        }
    }
}

TEST(Executor, FailsAndLetsGoWhenMemoryIsShort)
{
    fail_each_in_turn(&Counters::failing_allocation, UCC_ERR_NO_MEMORY);
}

TEST(Executor, FailsAndLetsGoWhenAnAccessorFails)
{
    fail_each_in_turn(&Counters::failing_access, UCC_ERR_NO_RESOURCE);
}

// Whatever each level is doing when the team fails, all of it is let go.
TEST(Executor, CancelsNestedSubtasksAtAnyMoment)
{
    std::mt19937_64 random(3);
    for (const candidate &algorithm : placed_candidates()) {
        Scenario scenario = draw_placed(algorithm, 6, int32_sum.kernels, random);
        bool moved = true;
        for (size_t moment = 0; moved; moment += 1 + moment / 2) {
            Team team(scenario, int32_sum, false);
            for (auto &rank : team.ranks)
                rank->start();
            // The last step leaves its finished sub-tasks undelivered.
            for (size_t left = moment; left && moved; left--)
                moved = left > 1 ? team.step() : team.link.step();
            counters.failure = UCC_ERR_TIMED_OUT;
            team.cancel();
            ASSERT_TRUE(team.finished() && list_empty(&finished_tasks)) << scenario.describe();
            ASSERT_FALSE(team.link.holds_transfers()) << scenario.describe();
        }
    }
}

TEST(Executor, NoticesVCountsThatDifferEvenByWholeSegments)
{
    for (unsigned index = 0; const candidate *algorithm = catalogue_at(COLL_ALLTOALLV, index); index++) {
        for (size_t claimed : {0, 100, 200}) {
            Scenario scenario = {algorithm, 4, 0, 300};
            scenario.segment_elements = 100;
            Team team(scenario, int32_sum, false);
            team.ranks[2]->part.src_blocks[1].bytes = claimed;
            team.run(1);
            EXPECT_EQ(counters.failure, UCC_ERR_INVALID_PARAM) << scenario.describe();
            team.cancel();
        }
    }
}

TEST(Executor, NoticesVCountsThatDifferAmongGatheredBlocks)
{
    auto is_gathered = [](const candidate &each) { return has_calls(each) && !each.algorithm.is_onesided; };
    Scenario scenario = {&*std::find_if(placed_candidates().begin(), placed_candidates().end(), is_gathered), 4, 0, 30};
    scenario.cluster = std::make_shared<Cluster>(std::vector<uint32_t>{0, 1, 1, 0});
    ASSERT_TRUE(take_offer(scenario));
    Team team(scenario, int32_sum, false);
    team.ranks[2]->part.src_blocks[3].bytes = 29;
    team.run(1);
    EXPECT_EQ(counters.failure, UCC_ERR_INVALID_PARAM);
    team.cancel();
}

TEST(Executor, NamesThePeersOfUnfinishedTransfers)
{
    Team team({catalogue_at(COLL_GATHERV, 0), 5}, int32_sum, false);
    for (rank_t present : {0, 1, 3})
        team.ranks[present]->start();
    while (team.step())
        continue;
    std::set<rank_t> awaited;
    executor_visit_awaited(
        team.ranks[0].get(), [](rank_t peer, void *set) { static_cast<std::set<rank_t> *>(set)->insert(peer); },
        &awaited);
    EXPECT_EQ(awaited, (std::set<rank_t>{102, 104}));
    team.cancel();
}

TEST(Executor, HoldsOneSmallBlockForAWaitingSmallAllreduce)
{
    Team team({catalogue_at(COLL_ALLREDUCE, 0), 4, 0, 2}, int32_sum, false);
    Rank &first = *team.ranks[0];
    first.start();
    task second = first;
    MockLink other(1, false);
    counters = {};
    ASSERT_EQ(task_start(&second), UCC_INPROGRESS);
    EXPECT_EQ(counters.allocations, 1U);
    EXPECT_LE(counters.largest_class, pool_class_of(640));

    second.done = [](task *) {};
    executor_cancel(&second);
    while (other.step())
        deliver_finished();
    EXPECT_EQ(second.state, nullptr);
    MockLink::current = &team.link;
    team.cancel();
}

#ifndef __SANITIZE_ADDRESS__ // under which the pool keeps nothing
TEST(Executor, AllocatesNothingForARepeatedCall)
{
    for (const candidate *algorithm : all_candidates()) {
        Scenario scenario = {algorithm, 5, 2, 100};
        scenario.segment_elements = 1000;
        Team team(scenario, bfloat16_sum(), true);
        team.run(1);
        counters = {};
        team.run(3);
        EXPECT_EQ(counters.allocations, 0U) << scenario.describe();
    }
}
#endif

} // namespace

extern "C" {
void *__real_tutti_component_pool_allocate(unsigned class_index);
void *__real_malloc(size_t bytes);
void *__real_calloc(size_t count, size_t bytes);

void *__wrap_tutti_component_pool_allocate(unsigned class_index)
{
    counters.largest_class = std::max(counters.largest_class, class_index);
    bool counts_malloc = std::exchange(counters.counts_malloc, false);
    void *block = counters.allocations++ == counters.failing_allocation
                      ? nullptr
                      : __real_tutti_component_pool_allocate(class_index);
    counters.counts_malloc = counts_malloc;
    return block;
}

void *__wrap_malloc(size_t bytes)
{
    bool fails = counters.counts_malloc && counters.allocations++ == counters.failing_allocation;
    return fails ? nullptr : __real_malloc(bytes);
}

void *__wrap_calloc(size_t count, size_t bytes)
{
    bool fails = counters.counts_malloc && counters.allocations++ == counters.failing_allocation;
    return fails ? nullptr : __real_calloc(count, bytes);
}
}
