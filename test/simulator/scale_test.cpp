// One job's life at a large size, with seeded delays and kills. Each test prints a row of docs/performance.md.
#include "simulator/arguments.h"
#include "simulator/simulator.h"

#include <algorithm>
#include <cmath>
#include <gtest/gtest.h>
#include <random>

using namespace simulator;

namespace
{

// The team's sum of its members' ranks in the world, or 0.
uint32_t sum_of_ranks(const Rank &self, ucc_team_h team)
{
    uint32_t own = self.rank, sum = 0;
    return team && self.run(arguments(UCC_COLL_TYPE_ALLREDUCE, &own, 1, &sum, 1), team) == UCC_OK ? sum : 0;
}

template <typename Number> Number most(const std::vector<Counts> &all, Number Counts::*field)
{
    Number found = 0;
    for (const Counts &counts : all)
        found = std::max(found, counts.*field);
    return found;
}

void live(uint32_t size)
{
    Options options{size};
    options.jitter = 20e-6;
    options.settings["STALL_REPORT_DELAY"] = "1s";
    std::mt19937 random(size);
    const uint32_t late = random() % size, victim = random() % size, all = size * (size - 1) / 2;
    const uint32_t evens = size / 2 * (size / 2 - 1);
    uint32_t right_sums = 0;
    std::vector<Counts> healthy(size);
    Result result = simulate(options, [&](Rank &self) {
        right_sums += sum_of_ranks(self, self.world) == all;
        self.compute(self.rank == late ? 6 : 0);
        EXPECT_EQ(self.run(arguments(UCC_COLL_TYPE_BARRIER)), UCC_OK);
        if (ucc_team_h half = self.split(self.world, self.rank % 2 == 0))
            right_sums += sum_of_ranks(self, half) == evens;
        EXPECT_EQ(self.run(arguments(UCC_COLL_TYPE_BARRIER)), UCC_OK);
        healthy[self.rank] = self.counts();
        self.meet();
        if (self.rank == victim)
            self.die();
        EXPECT_EQ(self.run(arguments(UCC_COLL_TYPE_BARRIER)), UCC_ERR_IO_ERROR);
        right_sums += sum_of_ranks(self, self.shrink(self.world)) == all - victim;
    });
    EXPECT_EQ(result.unfinished.size(), 0U);
    EXPECT_EQ(right_sums, size + size / 2 + size - 1);
    EXPECT_NE(result.log.find("have not arrived: rank " + std::to_string(late) + " on "), std::string::npos);
    EXPECT_LE(most(result.counts, &Counts::connections), 7 * std::log2(size));
    printf("| %u | %lu | %lu | %lu | %lu | %ld | %ld | %ld |\n", size, most(healthy, &Counts::connections),
           most(result.counts, &Counts::connections), most(result.counts, &Counts::messages),
           most(result.counts, &Counts::notices), most(healthy, &Counts::memory) >> 10,
           most(result.counts, &Counts::memory) >> 10, most(result.counts, &Counts::peak_memory) >> 10);
}

TEST(Scale, Of1024Ranks)
{
    live(1024);
}

TEST(Scale, Of4096Ranks)
{
    live(4096);
}

TEST(Scale, Of16384Ranks)
{
    live(16384);
}

} // namespace
