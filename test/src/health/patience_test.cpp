// Healthy jobs that are far out of step, and sick ones with a long backlog.
#include "ranks.h"

#include <ucc/api/tutti.h>

TEST(Patience, WithARankThatPostedOtherTagsOfEqualSum)
{
    Processes ranks(2);
    start_job(ranks, [&](int rank, Job &, const Team &team) {
        std::vector<std::unique_ptr<Collective>> collectives;
        auto post = [&](bool outer) {
            for (uint64_t tag : {outer ? 16 : 32, outer ? 64 : 48}) {
                collectives.push_back(std::make_unique<Collective>(team, tagged({UCC_COLL_TYPE_ALLREDUCE, 1}, tag)));
                collectives.back()->init().post();
            }
        };
        post(rank == 0);
        double start = now();
        wait_gently(team, [&] { return now() - start > 2.5; }); // two rounds of probes
        post(rank != 0);
        for (const auto &collective : collectives)
            ASSERT_RIGHT(collective->finish());
    });
    ASSERT_RIGHT(ranks.join());
}

// The vector ends just past the first grant, so the sender's last chunk begins within that.
TEST(Patience, WithASenderThatIsOneRunAhead)
{
    Processes process(1);
    start(process, [&](int) {
        Job job(2, config().options.with({{"UCC_TL_SHM_SINGLE_COPY", "never"}}));
        Team team(job, 2);
        Collective reduce(team, persistent({UCC_COLL_TYPE_REDUCE, (1024 + 4) * 1024 / sizeof(int32_t)}));
        Request &root = *reduce.init().at(0), &sender = *reduce.at(1);
        ASSERT_OK(root.post());
        ASSERT_OK(sender.post());
        while (sender.test() == UCC_INPROGRESS) {
            ucc_context_progress(team.context(0));
            for (int poll = 0; poll < 10000; poll++) // long enough to take the whole pool
                ucc_context_progress(team.context(1));
        }
        ASSERT_OK(sender.post());
        team.progress(2000);
        ASSERT_OK(root.test());
        ASSERT_OK(root.post());
        ASSERT_RIGHT(reduce.finish());
    });
    ASSERT_RIGHT(process.join(20));
}

// Only the two ranks' own words show it, and it lies in the middle of what waits for a third.
TEST(Patience, FindsOneDisagreementAmongThousandsOfWaits)
{
    Processes ranks(3);
    start_job(ranks, [&](int rank, Job &, const Team &team) {
        int32_t number = 0;
        std::vector<ucc_coll_req_h> requests(rank == 2 ? 0 : 10000);
        for (ucc_coll_req_h &request : requests) {
            ucc_coll_args_t args = vector_args(UCC_COLL_TYPE_BCAST, &number, nullptr, 1, UCC_DT_INT32);
            args.root = &request == &requests[5000] ? 1 - rank : 2;
            ASSERT_OK(ucc_collective_init_and_post(&args, &request, team.handle(rank)));
        }
        ranks.meet();
        double posted = now();
        wait_gently(team, [&] { return tutti_team_failure(team.handle(rank)) != nullptr; });
        EXPECT_LT(now() - posted, 5);
        EXPECT_EQ(occurrences(tutti_team_failure(team.handle(rank)), "disagree on the root"), 1);
        for (ucc_coll_req_h request : requests) {
            wait_gently(team, [&] { return ucc_collective_test(request) != UCC_INPROGRESS; });
            ASSERT_OK(ucc_collective_finalize(request));
        }
    });
    ASSERT_RIGHT(ranks.join());
}

TEST(Patience, EndsInTimeHoweverManyRequestsWait)
{
    Processes ranks(2);
    start_job(ranks, [&](int rank, Job &, const Team &team) {
        ranks.meet();
        if (rank == 1)
            ranks.die();
        ucc_coll_args_t args = {};
        args.coll_type = UCC_COLL_TYPE_BARRIER;
        std::vector<ucc_coll_req_h> requests(10000);
        for (ucc_coll_req_h &request : requests)
            ASSERT_OK(ucc_collective_init_and_post(&args, &request, team.handle(0)));
        double posted = now();
        wait_gently(team, [&] { return ucc_collective_test(requests[0]) != UCC_INPROGRESS; });
        EXPECT_LT(now() - std::max(posted, ranks.when(Processes::death)), 2);
        for (ucc_coll_req_h request : requests) {
            ASSERT_LT(ucc_collective_test(request), UCC_OK);
            ASSERT_OK(ucc_collective_finalize(request));
        }
    });
    ASSERT_RIGHT(ranks.join());
}

// The receives from rank 0 outlast their timeout, the stall report's delay and rank 0 itself.
TEST(Patience, WithAReceiveThatStandsByAndIsWithdrawn)
{
    Processes ranks(3);
    auto body = [&](int rank, Job &, const Team &team) {
        if (rank == 0)
            return;
        int32_t number = 0;
        ucc_coll_args_t args = vector_args(UCC_COLL_TYPE_BCAST, &number, nullptr, 1, UCC_DT_INT32);
        args.mask |= UCC_COLL_ARGS_FIELD_ACTIVE_SET | UCC_COLL_ARGS_FIELD_TAG | UCC_COLL_ARGS_FIELD_FLAGS;
        args.flags = UCC_COLL_ARGS_FLAG_TIMEOUT;
        args.timeout = 0.1;
        args.active_set = {0, rank, 2};
        ucc_coll_req_h request = nullptr;
        ASSERT_OK(ucc_collective_init(&args, &request, team.handle(rank)));
        ASSERT_OK(tutti_collective_stand_by(request, 0));
        ASSERT_OK(ucc_collective_post(request));
        double start = now();
        EXPECT_EQ(capture_log([&] { wait_gently(team, [&] { return now() - start > 1.0 * rank; }); }), "");
        EXPECT_EQ(request->status, UCC_INPROGRESS);
        ASSERT_OK(rank == 1 ? tutti_team_withdraw(team.handle(rank)) : tutti_collective_await(request));
        wait_gently(team, [&] { return request->status != UCC_INPROGRESS; });
        // Rank 2 has not heard of the withdrawal, and fails for a reason of its own.
        EXPECT_EQ(request->status == UCC_ERR_NO_RESOURCE, rank == 1);
        EXPECT_EQ(occurrences(tutti_team_failure(team.handle(rank)), "receive tag 0x0 from rank 0 to rank 2"),
                  rank - 1);
        ASSERT_OK(ucc_collective_finalize(request));
    };
    start_job(ranks, body, config().options.with({{"UCC_STALL_REPORT_DELAY", "0.1"}}));
    ASSERT_RIGHT(ranks.join());
}
