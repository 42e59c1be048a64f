// The executor on real data, over a mock link.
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
    ucc_status_t failure = UCC_OK;
} counters;

const failure_hooks hooks = {[](task *, ucc_status_t status, const char *) { counters.failure = status; }, nullptr,
                             [](task *, rank_t, size_t, size_t) { counters.failure = UCC_ERR_INVALID_PARAM; }};
const std::vector<site> sites(200, {0, 0, {}, &MockLink::calls});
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
        struct group model = {nullptr, nullptr,           sites.data(),    1,     0, &pool,
                              nullptr, &counters.failure, &finished_tasks, &hooks};
        group = group_create(
            &model, scenario.size, rank,
            [](rank_t i, const void *) {
                return member{i, 100 + i};
            },
            nullptr);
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
            if (rank->running && executor_cancel(rank.get()) == UCC_OK)
                rank->running = false;
        while (step())
            continue;
    }

    Scenario scenario;
    std::mt19937_64 random;
    MockLink link{random(), random() % 2 == 0};
    std::vector<std::unique_ptr<Rank>> ranks;

private:
    void expect(const Operation &operation, uint8_t *result, rank_t from, size_t offset) const
    {
        auto source = [offset](const Rank &rank) { return &rank.before[rank.part.coll.src.start + offset]; };
        if (from != NO_RANK) {
            *result = *source(*ranks[from]);
            return;
        }
        std::vector<const uint8_t *> operands;
        for (const auto &rank : ranks)
            operands.push_back(source(*rank));
        operation.reference(result, operands);
    }
};

const Operation int32_sum = summing<int32_t, int64_t, false>(UCC_DT_INT32);

TEST(Executor, RunsEveryAlgorithmInAnyOrderOfDelivery)
{
    const Operation operations[] = {int32_sum, summing<int8_t, int64_t, true>(UCC_DT_INT8),
                                    summing<double, double, true>(UCC_DT_FLOAT64), bfloat16_sum(), composition()};
    std::mt19937_64 random(1);
    for (const candidate *algorithm : all_candidates()) {
        for (int i = 0; i < 50 && !HasFailure(); i++) {
            rank_t size = i < 49 ? 2 + i / 5 : PEER_WINDOW + 3;
            Scenario scenario = {algorithm, size, static_cast<rank_t>(random() % size), 1 + random() % 200};
            scenario.radix = 2 + random() % 4;
            scenario.segment_elements = 1 + scenario.count / (1 + random() % (size < 6 ? 12 : 3));
            scenario.seed = random();
            Team team(scenario, operations[i % (algorithm->flags & IN_RANK_ORDER ? 5 : 4)], random() % 2);
            team.run(2);
            EXPECT_TRUE(team.finished() && team.link.idle() && counters.failure == UCC_OK) << team.scenario.describe();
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
    for (const candidate *algorithm : all_candidates()) {
        Scenario scenario = {algorithm, 3, 1, 12};
        scenario.segment_elements = 2;
        scenario.seed = 11;
        for (size_t turn = 0;; turn += 1 + turn / 8) {
            Team team(scenario, bfloat16_sum(), true);
            counters.*failing = turn;
            team.run(1);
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
            ASSERT_TRUE(team.finished()) << scenario.describe();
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
void *__real_pool_allocate(unsigned class_index);

void *__wrap_pool_allocate(unsigned class_index)
{
    counters.largest_class = std::max(counters.largest_class, class_index);
    return counters.allocations++ == counters.failing_allocation ? nullptr : __real_pool_allocate(class_index);
}
}
