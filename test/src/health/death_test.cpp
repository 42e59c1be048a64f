// Ranks that die, and ranks that only seem to.
#include "ranks.h"

#include <ucc/api/tutti.h>

#include <csignal>
#include <sys/wait.h>

constexpr double promised_seconds = 2;
enum { ready = Processes::first_free, done };

static const Spec allreduce{UCC_COLL_TYPE_ALLREDUCE, small_count};

// Right data, or an error within the promised time.
static ucc_status_t outcome_in_time(const Processes &ranks, const Team &team, const Spec &spec)
{
    Collective collective(team, spec);
    Request &request = *collective.init().post().requests()[0];
    double posted = now();
    wait_gently(team, [&] { return collective.finished(); });
    if (request.test() != UCC_OK) {
        EXPECT_LT(now() - std::max(posted, ranks.when(Processes::death)), promised_seconds);
    }
    EXPECT_EQ(request.problem(), "");
    return request.test();
}

static void expect_failure(const Processes &ranks, const Team &team)
{
    EXPECT_LT(outcome_in_time(ranks, team, allreduce), UCC_OK);
}

static std::vector<int> failed_ranks(ucc_team_h team)
{
    uint32_t ranks[16], count = 0;
    require(tutti_team_failed_ranks(team, ranks, 16, &count), "tutti_team_failed_ranks");
    return {ranks, ranks + count};
}

// Whether this rank's part cannot finish without the victim's, when the root is rank 0.
static bool depends_on_every_rank(ucc_coll_type_t kind, int rank)
{
    return !is_v(kind) && !is_scan(kind) &&
           (!is_rooted(kind) ||
            (rank == 0 && kind & (UCC_COLL_TYPE_FANIN | UCC_COLL_TYPE_GATHER | UCC_COLL_TYPE_REDUCE)));
}

TEST(Death, EverySurvivorOfEveryCollectiveLearnsOfItInTime)
{
    constexpr int victim = 4;
    Processes ranks(6);
    start_job(ranks, [&](int rank, Job &job, const Team &world) {
        // A team for each, since a failure ends the whole team.
        std::vector<std::unique_ptr<Team>> teams;
        std::vector<std::unique_ptr<Collective>> collectives;
        for (ucc_coll_type_t kind : all_kinds()) {
            for (size_t count : {small_count, 2 * large_count}) {
                teams.push_back(std::make_unique<Team>(job, job.size()));
                collectives.push_back(std::make_unique<Collective>(*teams.back(), Spec{kind, count}));
                if (rank != victim)
                    collectives.back()->init().post();
            }
        }
        ranks.meet();
        if (rank == victim)
            ranks.die();
        std::string log = capture_log([&] {
            for (const auto &collective : collectives)
                wait_gently(world, [&] { return collective->finished(); });
        });
        EXPECT_LT(now() - ranks.when(Processes::death), promised_seconds);
        for (const auto &collective : collectives) {
            Request &request = *collective->at(rank);
            EXPECT_EQ(request.problem(), "");
            EXPECT_TRUE(request.test() < UCC_OK || !depends_on_every_rank(request.spec().kind, rank))
                << describe(request.spec());
        }
        char host[64] = "host";
        if (config().options.hosts == Hosts::real)
            gethostname(host, sizeof host - 1);
        EXPECT_TRUE(occurrences(log, "rank 4") && occurrences(log, host)) << "rank " << rank << " logged: " << log;
    });
    ASSERT_RIGHT(ranks.join());
}

TEST(Death, OfARankWhoseDataIsOnItsWay)
{
    Processes ranks(4);
    start_job(ranks, [&](int rank, Job &, const Team &team) {
        ASSERT_RIGHT(run(team, {UCC_COLL_TYPE_ALLTOALL, large_count}));
        Spec spec{UCC_COLL_TYPE_ALLREDUCE, 2000000};
        if (rank == 3) {
            Collective collective(team, spec);
            collective.init().post();
            team.progress(2);
            ranks.die();
        }
        // If the others were ready and it kept the core, it may have done all its part.
        if (outcome_in_time(ranks, team, spec) == UCC_OK)
            expect_failure(ranks, team);
    });
    ASSERT_RIGHT(ranks.join());
}

TEST(Death, IsNotHiddenByAZombieOrByAChildThatLivesOn)
{
    Processes ranks(4);
    start_job(ranks, [&](int rank, Job &, const Team &team) {
        ASSERT_RIGHT(run(team, {UCC_COLL_TYPE_ALLTOALL, small_count}));
        ranks.meet();
        if (rank == 3 && fork() == 0) {
            ranks.await(done, 3);
            _exit(0);
        }
        if (rank == 3)
            ranks.die();
        expect_failure(ranks, team);
        ranks.mark(done);
    });
    ranks.await(done, 3);
    ASSERT_RIGHT(ranks.join());
}

TEST(Death, LeavesTeamsWithoutTheRankRunning)
{
    Processes ranks(5);
    start_job(ranks, [&](int rank, Job &job, const Team &world) {
        Team others(job, {4, 0, 3, 2});
        ranks.meet();
        if (rank == 1)
            ranks.die();
        Collective meanwhile(others, {UCC_COLL_TYPE_ALLTOALL, large_count});
        meanwhile.init();
        if (rank % 2)
            meanwhile.post();
        expect_failure(ranks, world);
        EXPECT_EQ(failed_ranks(world.handle(rank)), std::vector<int>{1});
        EXPECT_NE(tutti_team_failure(world.handle(rank)), nullptr);
        ASSERT_RIGHT((rank % 2 ? meanwhile : meanwhile.post()).finish());
        EXPECT_EQ(tutti_team_failure(others.handle(others.local()[0])), nullptr);
        ASSERT_RIGHT(run(Team(job, {0, 2, 3, 4}), {UCC_COLL_TYPE_ALLREDUCE, large_count}));
        expect_failure(ranks, Team(job, job.size()));
    });
    ASSERT_RIGHT(ranks.join());
}

TEST(Death, DuringContextCreation)
{
    for (uint64_t exchange = 1, reached = 1; reached; exchange++) {
        Processes ranks(4);
        ranks.board().on_test = [&](int rank, uint64_t begun) {
            if (rank == 3 && begun == exchange)
                ranks.die();
        };
        start(ranks, [&](int rank) {
            std::unique_ptr<Job> job;
            try {
                job = std::make_unique<Job>(ranks.board().oob(rank), config().options);
            } catch (const std::runtime_error &) {
                EXPECT_EQ(ranks.marks(Processes::death), 1);
                return;
            }
            if (rank == 3)
                ranks.die();
            expect_failure(ranks, Team(*job, job->size()));
        });
        ASSERT_RIGHT(ranks.join());
        reached = ranks.board().exchanges(3) == exchange;
    }
}

TEST(Death, DuringTheSplitOfATeam)
{
    Processes ranks(4);
    start_job(ranks, [&](int rank, Job &, const Team &parent) {
        ranks.meet();
        if (rank == 3)
            ranks.die();
        ucc_team_h child = nullptr;
        ASSERT_OK(ucc_team_create_from_parent(rank, 1, parent.handle(rank), &child));
        ucc_status_t status = UCC_INPROGRESS;
        wait_gently(parent, [&] { return (status = ucc_team_create_test(child)) != UCC_INPROGRESS; });
        EXPECT_LT(status, UCC_OK);
        EXPECT_LT(now() - ranks.when(Processes::death), promised_seconds);
        ASSERT_OK(ucc_team_destroy(child));
    });
    ASSERT_RIGHT(ranks.join());
}

TEST(NoDeath, AStoppedRank)
{
    Processes ranks(4);
    start_job(
        ranks,
        [&](int rank, Job &, const Team &team) {
            Collective small(team, allreduce), large(team, {UCC_COLL_TYPE_ALLTOALL, 4 * large_count});
            small.init();
            large.init().post();
            ranks.mark(ready);
            if (rank == 3)
                raise(SIGSTOP);
            small.post();
            wait_gently(team, [&] { return small.finished(); });
            ASSERT_RIGHT(small.finish() + large.finish());
        },
        config().options.with({{"UCC_TL_UCP_HOST_TIMEOUT", "1s"}}));
    ranks.await(ready, 4);
    waitpid(ranks.pid(3), nullptr, WUNTRACED);
    sleep_for(promised_seconds + 0.3);
    kill(ranks.pid(3), SIGCONT);
    ASSERT_RIGHT(ranks.join());
}

TEST(NoDeath, ARankThatFinishedAndLeft)
{
    for (bool cleans_up : {true, false}) {
        Processes ranks(4);
        start_job(ranks, [&](int rank, Job &, const Team &team) {
            // Rank 3 may leave while the others still wait for rank 1.
            Spec bcast{UCC_COLL_TYPE_BCAST, small_count, UCC_DT_INT32, UCC_OP_SUM, 3};
            Collective first(team, bcast), second(team, {UCC_COLL_TYPE_GATHER, small_count});
            ASSERT_RIGHT(run(team, {UCC_COLL_TYPE_ALLTOALL, small_count}));
            first.init();
            second.init();
            double start = now();
            if (rank == 1)
                wait_gently(team, [&] { return now() - start > 0.6; });
            first.post();
            second.post();
            wait_gently(team, [&] { return first.finished() && second.finished(); });
            ASSERT_RIGHT(first.finish() + second.finish());
            if (!cleans_up)
                _exit(0);
        });
        ASSERT_RIGHT(ranks.join());
        EXPECT_EQ(occurrences(ranks.log(), "tutti ERROR"), 0) << ranks.log();
    }
}

TEST(NoDeath, AForkedChildThatExits)
{
    Processes ranks(4);
    start_job(ranks, [&](int rank, Job &, const Team &team) {
        Spec spec{UCC_COLL_TYPE_ALLTOALL, large_count};
        ASSERT_RIGHT(run(team, spec));
        if (rank == 3) {
            pid_t child = fork();
            // As its exit handlers might.
            if (child == 0)
                exit(ucc_team_destroy(team.handle(rank)) != UCC_OK ||
                     ucc_context_destroy(team.context(rank)) != UCC_OK);
            waitpid(child, nullptr, 0);
            sleep_for(0.4);
        }
        Collective collective(team, spec);
        collective.init().post();
        wait_gently(team, [&] { return collective.finished(); });
        ASSERT_RIGHT(collective.finish());
    });
    ASSERT_RIGHT(ranks.join());
}

// The job ranks of a team's members, or none if the team has failed.
static std::vector<int> members_of(const Team &team, int job_rank)
{
    std::vector<int> members(team.size());
    ucc_coll_args_t args = vector_args(UCC_COLL_TYPE_ALLGATHER, &job_rank, members.data(), 1, UCC_DT_INT32);
    args.dst.info.count = members.size();
    return run_args(team, [&](int) { return args; }) == UCC_OK ? members : std::vector<int>{};
}

TEST(Recovery, SurvivorsShrinkToATeamThatWorks)
{
    Processes ranks(6);
    start_job(ranks, [&](int rank, Job &job, const Team &world) {
        ranks.meet();
        if (rank == 0 || rank == 4)
            ranks.die();
        expect_failure(ranks, world);
        auto survivors = shrink(job, world);
        EXPECT_EQ(members_of(*survivors, rank), (std::vector<int>{1, 2, 3, 5}));
        for (ucc_coll_type_t kind : all_kinds())
            ASSERT_RIGHT(run(*survivors, {kind, medium_count}));
    });
    ASSERT_RIGHT(ranks.join());
}

TEST(Recovery, SurvivorsAgreeThoughAnotherDiesMeanwhile)
{
    // The second victim, who may be the one that the others look to, dies ever later into the agreement.
    for (int steps : {0, 1, 3, 30}) {
        enum { first_size = Processes::first_free };
        Processes ranks(5);
        start_job(ranks, [&](int rank, Job &job, const Team &world) {
            ranks.meet();
            if (rank == 2)
                ranks.die();
            expect_failure(ranks, world);
            ucc_team_h unfinished = nullptr;
            if (rank == 0 && tutti_team_shrink(world.handle(0), &unfinished) == UCC_OK) {
                for (int step = 0; step < steps && ucc_team_create_test(unfinished) == UCC_INPROGRESS; step++)
                    sleep_for(2e-3);
                ranks.die();
            }
            auto survivors = shrink(job, world);
            ranks.mark(first_size + survivors->size());
            if (members_of(*survivors, rank).empty())
                survivors = shrink(job, *survivors);
            EXPECT_EQ(members_of(*survivors, rank), (std::vector<int>{1, 3, 4}));
        });
        ASSERT_RIGHT(ranks.join());
        EXPECT_TRUE(ranks.marks(first_size + 3) == 3 || ranks.marks(first_size + 4) == 3);
    }
}
