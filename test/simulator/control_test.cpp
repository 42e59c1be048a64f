// Notices, stall reports, splits, shrinks and strict mode in teams too large for all to tell all.
#include "simulator/arguments.h"
#include "simulator/simulator.h"

#include <cmath>
#include <gtest/gtest.h>
#include <random>
#include <set>

using namespace simulator;

namespace
{

using Members = std::vector<uint32_t>;

// By an allgather, so the team must work too. Empty if that fails.
Members members_of(const Rank &self, ucc_team_h team)
{
    ucc_team_attr_t attributes{UCC_TEAM_ATTR_FIELD_SIZE};
    if (!team || ucc_team_get_attr(team, &attributes) != UCC_OK)
        return {};
    Members members(attributes.size);
    uint32_t own = self.rank;
    bool works = self.run(arguments(UCC_COLL_TYPE_ALLGATHER, &own, 1, members.data(), members.size()), team) == UCC_OK;
    return works ? members : Members();
}

Members ranks_where(uint32_t size, const std::function<bool(uint32_t)> &holds)
{
    Members ranks;
    for (uint32_t rank = 0; rank < size; rank++) {
        if (holds(rank))
            ranks.push_back(rank);
    }
    return ranks;
}

// The graphs of the parent and the child, and those of the data.
void expect_few_connections(const Result &result)
{
    EXPECT_EQ(result.unfinished.size(), 0U);
    uint64_t most = 0;
    for (const Counts &counts : result.counts)
        most = std::max(most, counts.connections);
    EXPECT_LE(most, 7 * std::log2(result.counts.size()));
}

size_t occurrences(const std::string &text, const std::string &part)
{
    size_t count = 0;
    for (size_t at = 0; (at = text.find(part, at)) != std::string::npos; at++)
        count++;
    return count;
}

const std::function<bool(uint32_t)> patterns[] = {
    [](uint32_t rank) { return rank % 2; },   [](uint32_t rank) { return rank < 150; },
    [](uint32_t rank) { return rank > 290; }, [](uint32_t rank) { return rank == 7 || rank == 200; },
    [](uint32_t) { return false; },           [](uint32_t) { return true; }};

} // namespace

TEST(Splits, TakeFewConnectionsWhileThoseLeftOutMakeProgress)
{
    for (const auto &is_in : patterns) {
        Options options{301, 1};
        options.jitter = 1e-3;
        expect_few_connections(simulate(options, [&](Rank &self) {
            self.compute(self.rank == 100 ? 3 : 0);
            ucc_team_h team = self.split(self.world, is_in(self.rank));
            if (is_in(self.rank))
                EXPECT_EQ(members_of(self, team), ranks_where(self.size, is_in));
            EXPECT_EQ(self.run(arguments(UCC_COLL_TYPE_BARRIER)), UCC_OK);
            self.until([&] { return self.now() > 4; });
        }));
    }
}

TEST(Splits, WaitForNobodyWhoIsLeftOutAndComputesOrExits)
{
    for (double computing : {0.0, 100.0}) {
        for (const auto &is_in : patterns) {
            Result result = simulate({301, 4}, [&](Rank &self) {
                ucc_team_h team = self.split(self.world, is_in(self.rank));
                if (!is_in(self.rank))
                    return self.compute(computing);
                EXPECT_LT(self.now(), 3);
                EXPECT_EQ(members_of(self, team), ranks_where(self.size, is_in));
            });
            EXPECT_EQ(result.unfinished.size(), 0U);
            EXPECT_EQ(result.log, "");
        }
    }
}

TEST(Splits, NameEachMemberByItsOwnSerialNumber)
{
    Result result = simulate({70, 4}, [](Rank &self) {
        for (uint32_t round = 0; round < 40; round++) {
            auto is_in = [round](uint32_t rank) { return (rank * 7 + round) % 41 < rank % 41; };
            ucc_team_h team = self.split(self.world, is_in(self.rank));
            if (is_in(self.rank))
                ASSERT_EQ(members_of(self, team), ranks_where(self.size, is_in));
        }
    });
    EXPECT_EQ(result.unfinished.size(), 0U);
}

TEST(Splits, FailOnAllMembersIfARankDiesBeforeItVotes)
{
    Result result = simulate({100, 4}, [](Rank &self) {
        if (self.rank == 33)
            self.die();
        EXPECT_FALSE(self.split(self.world, true));
        EXPECT_LT(self.now(), 2);
    });
    expect_few_connections(result);
}

TEST(Shrinks, SurvivorsAgreeWhoeverDiesMeanwhile)
{
    for (uint64_t seed = 0; seed < 200; seed++) {
        std::mt19937_64 random(seed);
        Options options{static_cast<uint32_t>(2 + random() % 70), 4};
        options.seed = seed;
        options.jitter = 1e-3;
        std::map<uint32_t, double> deaths;
        for (uint64_t left = random() % 6; left; left--)
            deaths[random() % options.ranks] = random() % 2 ? random() % 200 * 1e-4 : random() % 300 * 1e-3;
        std::set<Members> outcomes;
        Result result = simulate(options, [&](Rank &self) {
            if (deaths.count(self.rank))
                self.die_after(deaths[self.rank]);
            ucc_team_h team = self.shrink(self.world);
            ASSERT_TRUE(team) << "seed " << seed;
            Members lost(self.size);
            uint32_t count = 0;
            tutti_team_failed_ranks(self.world, lost.data(), self.size, &count);
            lost.resize(count);
            if (!deaths.count(self.rank))
                outcomes.insert(lost);
            // Those that have finished owe nothing.
            if (seed % 2)
                ucc_team_destroy(std::exchange(self.teams.front(), team)), self.teams.pop_back();
            self.compute(100);
            EXPECT_LT(self.now(), 105) << "seed " << seed;
        });
        EXPECT_EQ(result.unfinished.size(), 0U) << "seed " << seed;
        ASSERT_LE(outcomes.size(), 1U) << "seed " << seed;
        for (uint32_t rank : outcomes.empty() ? Members() : *outcomes.begin())
            EXPECT_TRUE(deaths.count(rank)) << "seed " << seed;
    }
}

TEST(Shrinks, GoRoundADeadHostAndRanksThatHaveDestroyedTheTeam)
{
    auto is_dead = [](uint32_t rank) { return rank / 16 == 3; };
    auto stays = [&](uint32_t rank) { return !is_dead(rank) && rank != 0 && rank != 130 && rank != 131; };
    Result result = simulate({300, 16}, [&](Rank &self) {
        if (is_dead(self.rank))
            self.die();
        if (!stays(self.rank)) {
            ucc_team_destroy(self.world);
            self.teams.clear();
            return self.compute(100);
        }
        EXPECT_EQ(members_of(self, self.shrink(self.world)), ranks_where(self.size, stays));
        EXPECT_LT(self.now(), 2);
    });
    EXPECT_EQ(result.unfinished.size(), 0U);
}

TEST(Notices, OfAFailureReachARankWhoseNeighboursCompute)
{
    Result result = simulate({100, 1}, [](Rank &self) {
        uint32_t word = 0;
        ucc_coll_args_t args = arguments(UCC_COLL_TYPE_BCAST, &word, 1);
        args.mask = UCC_COLL_ARGS_FIELD_ACTIVE_SET | UCC_COLL_ARGS_FIELD_FLAGS;
        args.flags = self.rank == 0 ? UCC_COLL_ARGS_FLAG_TIMEOUT : 0;
        args.timeout = 0.01;
        args.root = self.rank == 0 ? 1 : 0;
        args.active_set = {0, self.rank == 0 ? 1 : 37, 2};
        self.compute(self.rank == 37 ? 1 : 0);
        if (self.rank == 0 || self.rank == 37) {
            EXPECT_LT(self.run(args), 0);
            EXPECT_LT(self.now(), 3);
        }
        self.compute(100);
    });
    expect_few_connections(result);
}

TEST(Notices, OfARefusalReachAllThoughTheRankComputes)
{
    for (bool is_tagged : {false, true}) {
        Result result = simulate({200, 1}, [&](Rank &self) {
            uint32_t word = 0, sum = 0;
            ucc_coll_args_t args = arguments(UCC_COLL_TYPE_ALLREDUCE, self.rank == 77 ? nullptr : &word, 1, &sum, 1);
            args.mask = is_tagged ? UCC_COLL_ARGS_FIELD_TAG : 0;
            EXPECT_EQ(self.run(args), UCC_ERR_INVALID_PARAM);
            EXPECT_LT(self.now(), 2);
            self.compute(100);
        });
        expect_few_connections(result);
        EXPECT_EQ(occurrences(result.log, "rank 77 refused"), 199U);
    }
}

// Those that are through the bcast wait in the barrier for some that only wait in the bcast.
TEST(Stalls, OneReportNamesOnlyTheRankThatIsReallyMissing)
{
    for (uint32_t size : {8, 300}) {
        Options options{size, 1};
        options.settings = {{"STALL_REPORT_DELAY", "5s"}};
        Result result = simulate(options, [](Rank &self) {
            uint32_t word = 0;
            self.compute(self.rank == 4 ? 20 : 0);
            EXPECT_EQ(self.run(arguments(UCC_COLL_TYPE_BCAST, &word, 1)), UCC_OK);
            EXPECT_EQ(self.run(arguments(UCC_COLL_TYPE_BARRIER)), UCC_OK);
        });
        expect_few_connections(result);
        EXPECT_EQ(occurrences(result.log, "\n"), 1U) << result.log;
        EXPECT_EQ(occurrences(result.log, " ranks have not arrived: rank 4 on host4\n"), 1U) << result.log;
    }
}

TEST(Stalls, ADeadlockIsCalledThat)
{
    Options options{40, 1};
    options.settings = {{"STALL_REPORT_DELAY", "5s"}};
    options.time_limit = 20;
    Result result = simulate(options, [](Rank &self) {
        ucc_coll_args_t args = arguments(UCC_COLL_TYPE_BARRIER);
        args.mask = UCC_COLL_ARGS_FIELD_TAG;
        args.tag = self.rank == 9;
        self.run(args);
    });
    EXPECT_EQ(occurrences(result.log, "\n"), 1U) << result.log;
    EXPECT_EQ(occurrences(result.log, "are themselves waiting in other collectives"), 1U) << result.log;
}

TEST(Strict, TakesFewMessagesAndNamesADifference)
{
    Options options{300, 1};
    options.settings = {{"STRICT", "y"}};
    Result result = simulate(options, [](Rank &self) {
        uint32_t words[2] = {};
        EXPECT_EQ(self.run(arguments(UCC_COLL_TYPE_BCAST, words, 1)), UCC_OK);
        EXPECT_LT(self.counts().bytes, 1000U);
        self.meet();
        EXPECT_EQ(self.run(arguments(UCC_COLL_TYPE_BCAST, words, self.rank == 123 ? 2 : 1)), UCC_ERR_INVALID_PARAM);
    });
    EXPECT_EQ(result.unfinished.size(), 0U);
    EXPECT_EQ(occurrences(result.log, "rank 123 "), 300U + occurrences(result.log, "on rank 123 "));
}
