// What UCX is told, and what is made of its transports. The Verbs tests run under tools/dev/rdma-guest.
#include "harness/collective.h"
#include "harness/configurations.h"
#include "harness/processes.h"

#include <gtest/gtest.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <sys/wait.h>

using namespace harness;

namespace
{

const Options ucp = configuration("ucp").options, verbs{{{"UCC_TLS", "ucp,self"}}};

// Returns what the ranks printed.
std::string in_processes(int size, const std::function<void(Processes &, int)> &body)
{
    Processes all(size);
    all.start([&](int rank) {
        body(all, rank);
        fflush(stdout);
        _exit(testing::Test::HasFailure());
    });
    EXPECT_EQ(all.join(100), "");
    return all.log();
}

std::string log_of_job(int size, const Options &options)
{
    return in_processes(size, [&](Processes &all, int rank) {
        Job job(all.board().oob(rank), options);
        Team team(job, size);
        EXPECT_EQ(run(team, {UCC_COLL_TYPE_ALLTOALL, 100000}), "");
    });
}

TEST(Network, AContextWithNoTransportBetweenItsRanksFails)
{
    for (auto transports : {std::pair{"self", "self"}, {"tcp", "sysv"}}) {
        std::string log = in_processes(2, [&](Processes &all, int rank) {
            setenv("UCX_TLS", rank ? transports.second : transports.first, 1);
            EXPECT_THROW(Job(all.board().oob(rank), ucp), std::exception);
        });
        EXPECT_EQ(occurrences(log, "UCX has no transport that joins all ranks"), 2U) << log;
        EXPECT_EQ(occurrences(log, "\n"), 2U) << log;
    }
}

// Tutti by itself would choose UCX's shared memory here.
TEST(Network, ASitesFileWins)
{
    std::filesystem::path folder = testing::TempDir() + format("tutti-site-%d", getpid());
    std::filesystem::create_directory(folder);
    std::ofstream(folder / "ucx.conf") << "UCX_TLS = self\n";
    std::string log = in_processes(2, [&](Processes &all, int rank) {
        setenv("UCX_CONFIG_DIR", folder.c_str(), 1);
        EXPECT_THROW(Job(all.board().oob(rank), ucp), std::exception);
    });
    std::filesystem::remove_all(folder);
    EXPECT_EQ(occurrences(log, "has none"), 2U) << log;
}

TEST(Network, AGuessOfUcxsIsNotTakenForAnEstimate)
{
    std::string log = log_of_job(2, configuration("tcp").options.with({{"UCC_LOG_LEVEL", "info"}}));
    EXPECT_EQ(occurrences(log, "TCP on loopback; UCX does not know its speed"), 1U) << log;
}

// A first rank that is held up for long costs its host another, so the best of a few jobs counts.
TEST(Network, AContextTakesTwoAllgathers)
{
    for (const char *name : {"shm", "tcp", "hier_blocked"}) {
        uint64_t fewest = UINT64_MAX;
        for (int attempt = 0; attempt < 5 && fewest > 2; attempt++) {
            Job job(6, configuration(name).options);
            fewest = std::min(fewest, job.board()->exchanges(0));
            Team team(job, 6);
            EXPECT_EQ(run(team, {UCC_COLL_TYPE_ALLTOALL, 100000}), "");
        }
        EXPECT_EQ(fewest, 2U) << name;
    }
}

TEST(Network, ASegmentThatComesLateTakesOneMore)
{
    in_processes(3, [](Processes &all, int rank) {
        static const ucc_oob_coll_t real = all.board().oob(rank);
        ucc_oob_coll_t slow = real;
        slow.req_free = [](void *request) {
            sleep_for(real.oob_ep ? 0 : 0.6);
            return real.req_free(request);
        };
        Job job(slow, {{{"UCC_TLS", "shm,self"}}});
        Team team(job, 3);
        EXPECT_EQ(run(team, {UCC_COLL_TYPE_ALLTOALL, 100000}), "");
        EXPECT_EQ(all.board().exchanges(rank), 3U);
    });
}

TEST(Verbs, CostsAreUcxsEstimatesAndTheSameInEachRun)
{
    auto estimate = [] {
        std::string log = log_of_job(2, verbs.with({{"UCC_LOG_LEVEL", "info"}}));
        size_t start = log.find("RDMA; by UCX's estimate");
        return start == std::string::npos ? "" : log.substr(start, log.find('\n', start) - start);
    };
    std::string first = estimate();
    EXPECT_NE(first, "");
    EXPECT_EQ(estimate(), first);
}

// RC is told to bear two endpoints, so UCX leaves it only if it knows that the job is larger.
TEST(Verbs, UcxKnowsTheSizeOfTheJob)
{
    Options options = verbs.with({{"UCX_RC_VERBS_MAX_NUM_EPS", "2"}, {"UCX_LOG_LEVEL", "info"}});
    std::string small = log_of_job(2, options), large = log_of_job(3, options);
    EXPECT_GT(occurrences(small, "tag(rc_verbs/"), 0U) << small;
    EXPECT_EQ(occurrences(large, "tag(rc_verbs/"), 0U) << large;
    EXPECT_GT(occurrences(large, "tag(ud_verbs/"), 0U) << large;
}

// As on another machine, where /proc does not tell. The first process of a namespace can neither stop nor kill itself.
void hide_from_peers()
{
    if (unshare(CLONE_NEWPID) != 0)
        fatal("cannot make a PID namespace");
    for (int generation = 0; generation < 2; generation++) {
        if (pid_t inner = fork()) {
            int status = 0;
            waitpid(inner, &status, 0);
            _exit(WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status) != SIGKILL);
        }
    }
}

ucc_status_t bcast_at_leisure(Team &team, int rank)
{
    Collective collective(team, {UCC_COLL_TYPE_BCAST, 1 << 20, UCC_DT_INT8});
    collective.init().post();
    while (!collective.finished()) {
        team.progress(50);
        sleep_for(0.02);
    }
    ucc_status_t status = collective.at(rank)->test();
    EXPECT_EQ(collective.finish(status), "");
    return status;
}

// UCX by itself gives a peer 30 s.
TEST(Verbs, AStoppedRankIsNotDeadAndAKilledOneIs)
{
    in_processes(2, [](Processes &all, int rank) {
        hide_from_peers();
        Job job(all.board().oob(rank), verbs.with({{"UCC_TL_UCP_HOST_TIMEOUT", "6s"}}));
        Team team(job, 2);
        if (pid_t self = getpid(); rank == 1) {
            if (!fork()) {
                sleep_for(36);
                _exit(kill(self, SIGCONT));
            }
            raise(SIGSTOP);
        }
        ASSERT_EQ(bcast_at_leisure(team, rank), UCC_OK);
        if (rank == 1)
            all.die();
        all.await(Processes::death);
        EXPECT_LT(bcast_at_leisure(team, rank), 0);
        EXPECT_LT(now() - all.when(Processes::death), 15);
        fflush(stdout);
        _exit(testing::Test::HasFailure());
    });
}

} // namespace
