// Reproducible reductions over the real transports, with ranks on hosts at random; and how a team gets its value.
#include "harness/job.h"
#include "harness/support.h"
#include "trial.h"

#include <cfenv>
#include <gtest/gtest.h>
#include <optional>

using namespace harness;
using namespace reproducible;

namespace
{

std::vector<ucc_status_t> run(const Team &team, const std::function<ucc_coll_args_t(int)> &args_of)
{
    std::vector<ucc_coll_req_h> requests(team.size());
    for (int rank : team.local()) {
        ucc_coll_args_t args = args_of(rank);
        require(ucc_collective_init(&args, &requests[rank], team.handle(rank)), "init");
    }
    for (ucc_coll_req_h request : requests)
        ucc_collective_post(request);
    std::vector<ucc_status_t> statuses;
    for (ucc_coll_req_h request : requests) {
        if (!team.progress_until([&] { return ucc_collective_test(request) != UCC_INPROGRESS; }))
            fatal("a reduction hangs");
        statuses.push_back(ucc_collective_test(request));
        ucc_collective_finalize(request);
    }
    return statuses;
}

Team::Adjust with_flags(uint64_t flags)
{
    return [=](ucc_team_params_t &params, int /* rank */) {
        params.mask |= UCC_TEAM_PARAM_FIELD_FLAGS;
        params.flags = flags;
    };
}

template <typename T> ucc_coll_args_t sum_in_place(std::vector<T> &values, ucc_datatype_t datatype)
{
    ucc_coll_args_t args{UCC_COLL_ARGS_FIELD_FLAGS, UCC_COLL_TYPE_ALLREDUCE};
    args.flags = UCC_COLL_ARGS_FLAG_IN_PLACE;
    args.dst.info = {values.data(), values.size(), datatype};
    return args;
}

void run_trials(const Options &options, int ranks, bool may_shuffle, std::mt19937_64 &random)
{
    Job job(ranks, options);
    for (uint64_t flag : {TUTTI_TEAM_FLAG_ORDERED, TUTTI_TEAM_FLAG_ORDERED, TUTTI_TEAM_FLAG_EXACT}) {
        int size = ranks - static_cast<int>(random() % 4);
        Team team(job, may_shuffle && random() % 2 ? shuffled(size, random()) : first_ranks(size), with_flags(flag));
        for (int turn = 0; turn < 12; turn++) {
            Trial trial(size, flag == TUTTI_TEAM_FLAG_EXACT ? TUTTI_REPRODUCIBLE_EXACT : TUTTI_REPRODUCIBLE_ORDERED,
                        1 << 20, random);
            std::optional<OddFloatMode> mode;
            if (turn % 3 == 0)
                mode.emplace(FE_UPWARD);
            ASSERT_EQ(run(team, [&](int rank) { return trial.args(rank); }), std::vector(size, UCC_OK));
            mode.reset();
            ASSERT_EQ(trial.fault(), "") << size << " ranks, flag " << flag;
        }
    }
}

// Neither associative nor commutative.
uint32_t mixed(uint32_t left, uint32_t right)
{
    return static_cast<uint32_t>(mix(left, right));
}

ucc_status_t reduce_by_mixing(const ucc_reduce_cb_params_t *params)
{
    for (size_t i = 0; i < params->count; i++)
        static_cast<uint32_t *>(params->dst)[i] =
            mixed(static_cast<uint32_t *>(params->src1)[i], static_cast<uint32_t *>(params->src2)[i]);
    return UCC_OK;
}

} // namespace

TEST(Reproducible, HoldsThroughSharedMemory)
{
    std::mt19937_64 random(testing::UnitTest::GetInstance()->random_seed());
    run_trials({}, 5, false, random);
    run_trials({{{"UCC_SYNTHETIC_TOPOLOGY", "package:2 l3:2 core:3 pu:1"}}}, 11, true, random);
    run_trials({{{"UCC_TL_SHM_FLAT_RANKS", "3"}}}, 9, false, random);
}

TEST(Reproducible, HoldsWithRanksOnHostsAtRandom)
{
    std::mt19937_64 random(testing::UnitTest::GetInstance()->random_seed());
    for (int turn = 0; turn < 4; turn++) {
        Options options;
        for (int rank = 0, host = 0; rank < 11; rank++, host += random() % 3 == 0)
            options.settings.push_back({"UCC_HOST_NAME", "host" + std::to_string(host), rank});
        ASSERT_NO_FATAL_FAILURE(run_trials(options, 11, true, random)) << turn;
    }
}

TEST(Reproducible, OrdersAUsersOperationToo)
{
    ucc_generic_dt_ops_t ops{UCC_GENERIC_DT_OPS_FIELD_FLAGS,
                             UCC_GENERIC_DT_OPS_FLAG_CONTIG | UCC_GENERIC_DT_OPS_FLAG_REDUCE, sizeof(uint32_t)};
    ops.reduce.cb = reduce_by_mixing;
    ucc_datatype_t datatype;
    require(ucc_dt_create_generic(&ops, nullptr, &datatype), "ucc_dt_create_generic");
    uint32_t wanted = mixed(mixed(mixed(0, 1), mixed(2, 3)), mixed(mixed(4, 5), 6));
    for (Hosts hosts : {Hosts::real, Hosts::blocked, Hosts::round_robin}) {
        Job job(7, {{{"UCC_REPRODUCIBLE", "exact"}}, hosts});
        Team team(job, 7);
        for (size_t count : {1, 100000}) {
            std::vector<std::vector<uint32_t>> values(7);
            run(team,
                [&](int rank) { return sum_in_place(values[rank] = std::vector<uint32_t>(count, rank), datatype); });
            EXPECT_TRUE(values == std::vector(7, std::vector(count, wanted))) << count;
        }
    }
    ucc_dt_destroy(datatype);
}

TEST(Reproducible, ComesFromTheSettingAFlagOrACallAndPassesToChildren)
{
    Job job(3, {{{"UCC_REPRODUCIBLE", "Ordered"}}});
    Team team(job, 3);
    auto sum = [](const Team &on) {
        std::vector<std::vector<float>> values = {{1e8F}, {1}, {-1e8F}};
        run(on, [&](int rank) { return sum_in_place(values[rank], UCC_DT_FLOAT32); });
        return values[0][0];
    };
    EXPECT_EQ(tutti_team_reproducible(team.handle(0)), TUTTI_REPRODUCIBLE_ORDERED);
    EXPECT_EQ(sum(team), 0);
    EXPECT_EQ(sum(Team(job, first_ranks(3), with_flags(TUTTI_TEAM_FLAG_EXACT))), 1);
    std::vector<ucc_team_h> children(3);
    for (int rank : team.local()) {
        require(tutti_team_set_reproducible(team.handle(rank), TUTTI_REPRODUCIBLE_EXACT), "set");
        require(ucc_team_create_from_parent(rank, true, team.handle(rank), &children[rank]), "split");
    }
    EXPECT_EQ(sum(Team(job, first_ranks(3), children)), 1);
    EXPECT_EQ(sum(team), 1);
    // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange)
    EXPECT_EQ(tutti_team_set_reproducible(team.handle(0), tutti_reproducible_t(3)), UCC_ERR_INVALID_PARAM);
    EXPECT_ANY_THROW(Team(job, first_ranks(3), with_flags(TUTTI_TEAM_FLAG_EXACT | TUTTI_TEAM_FLAG_ORDERED)));
}

TEST(Reproducible, RanksThatDisagreeGetAnError)
{
    for (Hosts hosts : {Hosts::real, Hosts::blocked, Hosts::one_each}) {
        Job job(5, {{}, hosts});
        for (size_t count : {1, 100000}) {
            Team team(job, 5);
            tutti_team_set_reproducible(team.handle(3),
                                        count == 1 ? TUTTI_REPRODUCIBLE_ORDERED : TUTTI_REPRODUCIBLE_EXACT);
            std::vector values(5, std::vector<double>(count));
            std::string log = capture_log([&] {
                for (ucc_status_t status :
                     run(team, [&](int rank) { return sum_in_place(values[rank], UCC_DT_FLOAT64); }))
                    EXPECT_LT(status, 0);
            });
            EXPECT_GT(occurrences(log, "the value of REPRODUCIBLE"), 0);
        }
    }
}
