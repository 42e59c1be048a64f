// The simulator itself: its times against the model's formulas, its counts, and its ways for a rank to end.
#include "simulator/simulator.h"

#include "simulator/arguments.h"

#include <gtest/gtest.h>

using namespace simulator;

namespace
{

// Every rank of the first half sends this much to its partner in the second. Returns when the last has it.
double time_of_pairs(Options options, size_t bytes)
{
    options.held_bytes = 1024;
    double longest = 0;
    simulate(options, [&](Rank &self) {
        ucc_coll_args_t args = arguments(UCC_COLL_TYPE_BCAST, unheld_buffer(0), bytes / 4);
        args.mask = UCC_COLL_ARGS_FIELD_ACTIVE_SET;
        args.root = self.rank % (self.size / 2);
        args.active_set = {args.root, self.size / 2, 2};
        self.meet();
        double start = self.now();
        EXPECT_EQ(self.run(args), UCC_OK);
        longest = std::max(longest, self.now() - start);
    });
    return longest;
}

double time_of_sum(const Options &options, size_t count)
{
    double end = 0;
    Result result = simulate(options, [&](Rank &self) {
        std::vector<uint32_t> mine(count, self.rank), sums(count);
        EXPECT_EQ(self.run(arguments(UCC_COLL_TYPE_ALLREDUCE, mine.data(), count, sums.data(), count)), UCC_OK);
        EXPECT_TRUE(sums == std::vector<uint32_t>(count, self.size * (self.size - 1) / 2));
        end = std::max(end, self.now());
    });
    EXPECT_EQ(result.unfinished.size(), 0U);
    EXPECT_EQ(result.log, "");
    return end;
}

} // namespace

TEST(Simulator, AMessageTakesTheLatencyAndTheTimeOfItsBytes)
{
    EXPECT_NEAR(time_of_pairs({2, 1}, 4000), 1.5e-6 + 4000 / 25e9, 1e-10);
    EXPECT_NEAR(time_of_pairs({2, 2}, 4000), 0.2e-6 + 4000 / 50e9, 1e-10);
    Options rendezvous{2, 1};
    rendezvous.eager_bytes = 100;
    EXPECT_NEAR(time_of_pairs(rendezvous, 4000), 3 * 1.5e-6 + 4000 / 25e9, 1e-10);
}

TEST(Simulator, TheRanksOfAHostShareItsPort)
{
    EXPECT_NEAR(time_of_pairs({16, 8}, 4000), 1.5e-6 + 8 * 4000 / 25e9, 1e-10);
    EXPECT_NEAR(time_of_pairs({16, 8}, 1 << 30), 8.0 * (1 << 30) / 25e9, 1e-3);
}

TEST(Simulator, TheSeedDecidesTheDelays)
{
    Options options{37, 5};
    options.jitter = 1e-4;
    options.eager_bytes = 1000;
    double first = time_of_sum(options, 30000);
    EXPECT_EQ(time_of_sum(options, 30000), first);
    options.seed++;
    EXPECT_NE(time_of_sum(options, 30000), first);
}

TEST(Simulator, CountsWhatARankSends)
{
    Result result = simulate({2, 1}, [](Rank &self) {
        uint32_t words[3] = {};
        EXPECT_EQ(self.run(arguments(UCC_COLL_TYPE_BCAST, words, 3)), UCC_OK);
        EXPECT_GT(self.counts().memory, 0);
        ucc_team_destroy(self.world);
        ucc_context_destroy(self.context);
        EXPECT_EQ(self.counts().memory, 0);
        self.die();
    });
    EXPECT_EQ(result.counts[0].messages, 1U);
    EXPECT_EQ(result.counts[0].network_bytes, 12U);
    EXPECT_EQ(result.counts[1].messages, 0U);
    EXPECT_EQ(result.counts[1].connections, 1U);
}

TEST(Simulator, ARankThatComputesHoldsUpTheOthers)
{
    Options options{8, 4};
    options.time_limit = 3;
    auto program = [](Rank &self) {
        self.compute(self.rank == 5 ? 2 : 0);
        EXPECT_EQ(self.run(arguments(UCC_COLL_TYPE_BARRIER)), UCC_OK);
        EXPECT_NEAR(self.now(), 2, 1e-3);
    };
    EXPECT_EQ(simulate(options, program).unfinished.size(), 0U);
    options.time_limit = 1;
    EXPECT_EQ(simulate(options, program).unfinished.size(), 8U);
}

TEST(Simulator, SurvivorsFindAKilledRankAndShrink)
{
    unsigned survivors = 0;
    Result result = simulate({24, 4}, [&](Rank &self) {
        if (self.rank == 9) {
            self.die_after(0.5);
            self.compute(1);
        }
        EXPECT_EQ(self.run(arguments(UCC_COLL_TYPE_BARRIER)), UCC_ERR_IO_ERROR);
        ucc_team_h team = self.shrink(self.world);
        ASSERT_TRUE(team);
        uint32_t one = 1, sum = 0;
        EXPECT_EQ(self.run(arguments(UCC_COLL_TYPE_ALLREDUCE, &one, 1, &sum, 1), team), UCC_OK);
        survivors += sum == 23;
    });
    EXPECT_EQ(survivors, 23U);
    EXPECT_NE(result.log.find("rank 9 on host host2 has died"), std::string::npos) << result.log;
}
