// Scratch between hosts stays near its limit, and no order of posts waits for ever for that.
#include "harness/collective.h"
#include "harness/configurations.h"

#include <algorithm>
#include <gtest/gtest.h>
#include <ucc/api/tutti.h>

using namespace harness;

namespace
{

constexpr size_t mib = 1 << 20;

Options limited(const char *name, const char *limit)
{
    return configuration(name).options.with({{"UCC_SCRATCH_LIMIT", limit}});
}

using Collectives = std::vector<std::unique_ptr<Collective>>;

Collectives make(const Team &team, ucc_coll_type_t kind, size_t bytes, uint64_t count, uint64_t first_tag = 0)
{
    Collectives all;
    for (uint64_t tag = first_tag; tag < first_tag + count; tag++) {
        Spec spec{kind, bytes / sizeof(int32_t)};
        spec.tag = spec.seed = tag;
        spec.root = static_cast<int>(tag) % team.size();
        all.push_back(std::make_unique<Collective>(team, spec));
        all.back()->init();
    }
    return all;
}

void post(const Collectives &all, int rank, bool backwards = false)
{
    for (size_t i = 0; i < all.size(); i++)
        ASSERT_EQ(all[backwards ? all.size() - 1 - i : i]->at(rank)->post(), UCC_OK);
}

void finish(const Collectives &all)
{
    for (const auto &each : all)
        ASSERT_EQ(each->finish(), "");
}

// The most that 60 allreduces of 1 MiB add to the heap for each rank, of which the last is late.
size_t peak(const char *name, int size, const char *limit, bool opposed)
{
    Job job(size, limited(name, limit));
    Team team(job, size);
    EXPECT_EQ(run(team, {UCC_COLL_TYPE_ALLREDUCE, mib}), ""); // UCX makes its own buffers
    Collectives all = make(team, UCC_COLL_TYPE_ALLREDUCE, mib, 60);
    size_t before = heap_in_use(), most = before;
    for (int rank = 0; rank < size; rank++) {
        if (rank == size - 1)
            team.progress_until([] { return false; }, 0.3);
        post(all, rank, opposed && rank % 2);
    }
    team.progress_until([&] {
        most = std::max(most, heap_in_use());
        return std::all_of(all.begin(), all.end(), [](const auto &each) { return each->finished(); });
    });
    finish(all);
    return (most - before) / size;
}

TEST(Admission, ScratchStaysNearTheLimit)
{
    if (!heap_in_use())
        GTEST_SKIP() << "a sanitizer hides the heap";
    EXPECT_GT(peak("ucp", 2, "inf", false), 30 * mib);
    EXPECT_LT(peak("ucp", 2, "4m", false), 10 * mib);
    EXPECT_LT(peak("ucp", 2, "4m", true), 16 * mib);
    EXPECT_LT(peak("hier_blocked", 4, "4m", false), 16 * mib);
}

class Held : public testing::TestWithParam<ucc_coll_type_t>
{
protected:
    Job job{3, limited("ucp", "0")};
    Team team{job, 3};
    Collectives make_some(uint64_t count, uint64_t first_tag = 0) const
    {
        return make(team, GetParam(), 40000, count, first_tag);
    }
};

TEST_P(Held, StartsWhenAPeerWaitsForItAlone)
{
    Collectives all = make_some(9);
    post(all, 0);
    post(all, 2);
    for (size_t i = all.size(); i--;) {
        ASSERT_EQ(all[i]->at(1)->post(), UCC_OK);
        ASSERT_EQ(all[i]->finish(), "");
    }
}

TEST_P(Held, StartsWhenAllHoldItBehindOthersThatNobodyJoins)
{
    Collectives lonely = make(team, UCC_COLL_TYPE_ALLREDUCE, 40000, 3, 100), common = make_some(3);
    for (int rank = 0; rank < 3; rank++) {
        ASSERT_EQ(lonely[rank]->at(rank)->post(), UCC_OK);
        post(common, rank);
    }
    finish(common);
    for (int turn = 0; turn < 6; turn++)
        ASSERT_EQ(lonely[turn / 2]->at((turn / 2 + 1 + turn % 2) % 3)->post(), UCC_OK);
    finish(lonely);
}

TEST(Admission, AHeldCollectiveFailsWithItsTeam)
{
    Job job(3, limited("ucp", "0"));
    Team team(job, 3);
    Collectives all = make(team, UCC_COLL_TYPE_ALLREDUCE, 40000, 4);
    post(all, 0);
    ASSERT_EQ(tutti_team_abort(team.handle(1)), UCC_OK);
    post(all, 1);
    post(all, 2);
    for (const auto &each : all)
        EXPECT_EQ(each->finish(UCC_ERR_NO_RESOURCE), "");
}

TEST(Admission, AGroupOfOneIsNeverHeld)
{
    Job job(2, limited("ucp", "0"));
    Team team(job, 2);
    Collectives waiting = make(team, UCC_COLL_TYPE_ALLREDUCE, 40000, 2);
    post(waiting, 0);
    Spec alone{UCC_COLL_TYPE_ALLREDUCE, 40000};
    alone.set = {0, 1, 1};
    alone.tag = 9;
    Request request(team, 0, alone);
    ASSERT_EQ(request.init_and_post(), UCC_OK);
    EXPECT_EQ(request.test(), UCC_OK);
    post(waiting, 1);
    finish(waiting);
}

INSTANTIATE_TEST_SUITE_P(Kinds, Held,
                         testing::Values(UCC_COLL_TYPE_ALLREDUCE, UCC_COLL_TYPE_REDUCE, UCC_COLL_TYPE_SCATTER));

} // namespace
