// Reproducible reductions in the simulator: every algorithm, on many sizes of teams and hosts.
#include "simulator/bounds.h"
#include "trial.h"

#include <gtest/gtest.h>
#include <regex>

using namespace reproducible;
using namespace simulator;

static void run_trials(Options options, size_t how_many, std::mt19937_64 &random)
{
    tutti_reproducible_t level = random() % 3 ? TUTTI_REPRODUCIBLE_ORDERED : TUTTI_REPRODUCIBLE_EXACT;
    options.settings["REPRODUCIBLE"] = level == TUTTI_REPRODUCIBLE_EXACT ? "exact" : "ordered";
    options.settings["TL_UCP_SEGMENT_SIZE"] = options.settings["CL_HIER_SEGMENT_SIZE"] = random() % 2 ? "256k" : "2k";
    options.eager_bytes = random() % 2 ? 0 : 1024;
    SCOPED_TRACE(testing::PrintToString(std::tuple(options.ranks, options.ranks_per_host, options.settings)));
    std::vector<Trial> trials;
    while (trials.size() < how_many)
        trials.emplace_back(options.ranks, level, 32 << 10, random);
    Result result = simulate(options, [&](Rank &self) {
        for (Trial &trial : trials)
            ASSERT_EQ(self.run(trial.args(self.rank)), UCC_OK);
    });
    ASSERT_EQ(result.unfinished.size(), 0U) << result.log;
    for (const Trial &trial : trials)
        ASSERT_EQ(trial.fault(), "");
}

TEST(Reproducible, HoldsWhicheverAlgorithmAndRadixAreAskedFor)
{
    std::mt19937_64 random(testing::UnitTest::GetInstance()->random_seed());
    for (const char *name : {"knomial", "halving", "direct", "butterfly", "chain", "ring", "circulant", "srg", "dbt"}) {
        for (uint32_t ranks : {2U, 3U, 5U, 8U, 12U, static_cast<uint32_t>(9 + random() % 30)}) {
            Options options{ranks, ranks == 12 ? 4U : 1U};
            options.settings = {{"TL_UCP_TUNE", std::string("@") + name},
                                {"TL_UCP_RADIX", std::to_string(2 + random() % 15)}};
            ASSERT_NO_FATAL_FAILURE(run_trials(options, 10, random));
        }
    }
}

TEST(Reproducible, HoldsOnHostsOfAnyWidth)
{
    std::mt19937_64 random(testing::UnitTest::GetInstance()->random_seed());
    for (auto [hosts, width] : {std::pair{2U, 8U}, {7U, 4U}, {13U, 2U}})
        ASSERT_NO_FATAL_FAILURE(run_trials({hosts * width, width}, 30, random));
    for (uint32_t width = 2; width <= 24; width++)
        ASSERT_NO_FATAL_FAILURE(run_trials({static_cast<uint32_t>(width + random() % 40), width}, 10, random));
}

TEST(Reproducible, AShortReductionTakesLogarithmicTime)
{
    for (const char *level : {"ordered", "exact"}) {
        for (const Pattern &pattern : {patterns[1], patterns[3], Pattern{"scan", TUTTI_COLL_TYPE_SCAN}}) {
            for (uint32_t width : {1, 7})
                EXPECT_LT(time_over_bound(pattern, 300 / width, width, false, {{"REPRODUCIBLE", level}}), 3)
                    << level << " " << pattern.name << " " << width;
        }
    }
}

static double time_over_default(const Pattern &pattern, uint32_t hosts, uint32_t width, size_t count)
{
    return simulated_time(pattern, hosts, width, count, {{"REPRODUCIBLE", "ordered"}}) /
           simulated_time(pattern, hosts, width, count, {});
}

TEST(Reproducible, HostsThatAreNoSubtreesAddNoRoundToAShortReduction)
{
    for (const Pattern &pattern : {patterns[1], patterns[3], patterns[6]}) {
        for (auto [hosts, width] : {std::pair{4U, 24U}, {5U, 7U}})
            EXPECT_LT(time_over_default(pattern, hosts, width, 2), 1.15) << pattern.name << " " << width;
    }
}

TEST(Reproducible, AScanSendsSubtreesBetweenHostsAndNotEachRanksOperand)
{
    EXPECT_LT(time_over_default({"scan", TUTTI_COLL_TYPE_SCAN}, 4, 24, 1 << 20), 2);
}

TEST(Reproducible, GathersThePiecesOnlyWhileThatPays)
{
    auto algorithm_of = [](Options options, size_t count) {
        options.settings.insert({{"REPRODUCIBLE", "ordered"}, {"COLL_TRACE", "info"}});
        std::string log = simulate(options, [&](Rank &self) {
                              std::vector<float> mine(count, 1), sum(count);
                              ucc_coll_args_t args =
                                  arguments(UCC_COLL_TYPE_ALLREDUCE, mine.data(), count, sum.data(), count);
                              args.src.info.datatype = args.dst.info.datatype = UCC_DT_FLOAT32;
                              EXPECT_EQ(self.run(args), UCC_OK);
                              EXPECT_EQ(sum, std::vector(count, static_cast<float>(self.size)));
                          }).log;
        std::smatch name;
        return std::regex_search(log, name, std::regex("ordered\\w*")) ? name.str() : log;
    };
    Options uneven{18, 6}, slow = uneven, tuned = uneven;
    slow.network.bandwidth = 1e8;
    tuned.settings["TL_UCP_TUNE"] = "allgather:0";
    EXPECT_EQ(algorithm_of(uneven, 256), "ordered_short");
    EXPECT_EQ(algorithm_of(uneven, 16 << 10), "ordered");
    EXPECT_EQ(algorithm_of(slow, 256), "ordered");
    EXPECT_EQ(algorithm_of(tuned, 256), "ordered");
    EXPECT_EQ(algorithm_of({24, 8}, 256), "ordered");
    EXPECT_EQ(algorithm_of({60, 3}, 2), "ordered");
}

TEST(Reproducible, HostsWhoseCountsChooseOtherAlgorithmsGetAnError)
{
    Options options{18, 6};
    options.settings["REPRODUCIBLE"] = "ordered";
    Result result = simulate(options, [&](Rank &self) {
        size_t count = self.rank / 6 == 1 ? 16 << 10 : 256;
        std::vector<float> mine(count), sum(count);
        ucc_coll_args_t args = arguments(UCC_COLL_TYPE_ALLREDUCE, mine.data(), count, sum.data(), count);
        args.src.info.datatype = args.dst.info.datatype = UCC_DT_FLOAT32;
        EXPECT_LT(self.run(args), 0);
    });
    EXPECT_EQ(result.unfinished.size(), 0U);
    EXPECT_NE(result.log.find("disagree"), std::string::npos) << result.log;
}
