// tl/ucp on real UCX, between processes that die, stop, fork and leave. The Hosts tests run under fake_hosts.
#include "harness/collective.h"
#include "harness/configurations.h"
#include "harness/processes.h"

#include <gtest/gtest.h>

#include <csignal>
#include <fstream>
#include <grp.h>
#include <netinet/in.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/wait.h>

using namespace harness;

namespace
{

constexpr size_t mib = 1 << 20;

enum { first_event = Processes::first_free, second_event };

struct Rank {
    int rank;
    Job &job;
    Team &team;
    Processes &all;
};

// Without destroying anything.
[[noreturn]] void leave_at_once()
{
    fflush(stdout);
    _exit(testing::Test::HasFailure());
}

// Nobody is reaped before all have ended, so the dead are zombies. Returns what the ranks printed.
std::string run_ranks(int size, const Options &options, const std::function<void(Rank)> &body,
                      const std::function<void(int)> &prepare = {})
{
    Processes all(size);
    all.start([&](int rank) {
        alarm(40);
        if (prepare)
            prepare(rank);
        {
            Job job(all.board().oob(rank), options);
            Team team(job, size);
            body({rank, job, team, all});
        }
        leave_at_once();
    });
    siginfo_t end;
    for (int rank = 0; rank < size; rank++)
        waitid(P_PID, all.pid(rank), &end, WEXITED | WNOWAIT);
    EXPECT_EQ(all.join(), "");
    return all.log();
}

Spec bcast(size_t bytes)
{
    return {UCC_COLL_TYPE_BCAST, bytes, UCC_DT_INT8};
}

ucc_status_t outcome(const Rank &me, const Spec &spec, double seconds = 10)
{
    Collective collective(me.team, spec);
    collective.init().post();
    if (!me.team.progress_until([&] { return collective.finished(); }, seconds))
        fatal("a collective hangs");
    ucc_status_t status = collective.at(me.rank)->test();
    EXPECT_EQ(collective.finish(status), "");
    return status;
}

void expect_failure_soon(const Rank &me, const Spec &spec, double least, double most)
{
    EXPECT_LT(outcome(me, spec), 0);
    EXPECT_GT(now() - me.all.when(Processes::death), least);
    EXPECT_LT(now() - me.all.when(Processes::death), most);
}

int tcp_connections()
{
    int count = 0;
    for (int fd = 0; fd < 1024; fd++) {
        sockaddr_in6 peer{};
        socklen_t length = sizeof peer;
        count += getpeername(fd, reinterpret_cast<sockaddr *>(&peer), &length) == 0 && peer.sin6_family != AF_UNIX;
    }
    return count;
}

class Peers : public testing::TestWithParam<const char *>
{
protected:
    const Options &options = configuration(GetParam()).options;
};

INSTANTIATE_TEST_SUITE_P(, Peers, testing::Values("ucp", "tcp"), [](const auto &info) { return info.param; });

TEST_P(Peers, ConnectOnFirstUseAndLeaveWithoutAWord)
{
    bool over_tcp = GetParam() == std::string("tcp");
    std::string output = run_ranks(3, options, [&](Rank me) {
        int before = tcp_connections();
        me.all.meet();
        EXPECT_EQ(run(me.team, {}), "");
        int connected = tcp_connections();
        for (size_t count : {5000, 300000})
            EXPECT_EQ(run(me.team, {UCC_COLL_TYPE_ALLREDUCE, count}), "");
        EXPECT_EQ(before, 0);
        EXPECT_TRUE(!over_tcp || connected > 0);
    });
    EXPECT_EQ(output, "");
}

TEST_P(Peers, AKilledRankIsFoundThoughItIsAZombie)
{
    for (bool connected : {false, true}) {
        run_ranks(2, options, [&](Rank me) {
            if (connected) {
                EXPECT_EQ(run(me.team, {}), "");
            }
            if (me.rank == 0)
                me.all.die();
            expect_failure_soon(me, bcast(8), 0, 2);
        });
    }
}

TEST_P(Peers, ARankThatClosedAndLivesOnIsFound)
{
    run_ranks(2, options, [](Rank me) {
        EXPECT_EQ(run(me.team, {UCC_COLL_TYPE_FANIN}), "");
        if (me.rank == 1) {
            expect_failure_soon(me, bcast(8), 0, 2);
            return me.all.mark(first_event);
        }
        me.all.mark(Processes::death);
        require(ucc_team_destroy(me.team.handle(0)), "ucc_team_destroy");
        require(me.job.destroy_context(0), "ucc_context_destroy");
        me.all.await(first_event);
        leave_at_once();
    });
}

TEST_P(Peers, ARootMayExitTheMomentThatItsBcastsHaveFinished)
{
    for (auto [bytes, repeats] : {std::pair<size_t, int>{8, 3000}, {60000, 1}, {30000, 20}, {3 * mib, 1}}) {
        run_ranks(2, options, [&, bytes = bytes, repeats = repeats](Rank me) {
            EXPECT_EQ(run(me.team, {}), "");
            if (me.rank == 1)
                sleep_for(0.1);
            for (int i = 0; i < repeats; i++)
                ASSERT_EQ(run(me.team, bcast(bytes)), "") << bytes << " bytes, number " << i;
            if (me.rank == 0)
                leave_at_once();
        });
    }
}

TEST_P(Peers, ASenderThatFinishedAndLeftCausesNoMessage)
{
    std::string output = run_ranks(2, options, [](Rank me) {
        if (me.rank == 1)
            sleep_for(0.2);
        for (int i = 0; i < 5; i++)
            EXPECT_EQ(run(me.team, bcast(2000)), "");
        if (me.rank == 0)
            leave_at_once();
        sleep_for(0.1);
        me.team.progress(1000);
    });
    EXPECT_EQ(output, "");
}

// Each side is stopped in turn, in the middle of a transfer.
TEST_P(Peers, ATimeoutFreesTheBuffersWhileThePeerIsStoppedAndOtherTeamsGoOn)
{
    constexpr size_t bytes = 1024 * mib;
    auto *stopped_pid = static_cast<pid_t *>(mmap(nullptr, 1, PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
    for (int stopped : {0, 1}) {
        run_ranks(2, options, [&](Rank me) {
            if (me.rank == stopped)
                *stopped_pid = getpid();
            Team other(me.job, 2);
            EXPECT_EQ(run(other, {}), "");
            auto *data =
                static_cast<char *>(mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
            ucc_coll_args_t args{};
            args.mask = UCC_COLL_ARGS_FIELD_FLAGS;
            args.flags = me.rank == stopped ? 0 : UCC_COLL_ARGS_FLAG_TIMEOUT;
            args.timeout = 0.8;
            args.coll_type = UCC_COLL_TYPE_BCAST;
            args.src.info = {data, bytes, UCC_DT_INT8, UCC_MEMORY_TYPE_HOST};
            if (me.rank == 0)
                memset(data, 1, 2 * mib);
            ucc_coll_req_h request = nullptr;
            require(ucc_collective_init_and_post(&args, &request, me.team.handle(me.rank)), "post");

            auto under_connection = [&] { return me.rank == 1 ? data[mib] != 0 : me.all.marks(first_event) != 0; };
            EXPECT_TRUE(me.team.progress_until(under_connection));
            me.all.mark(first_event);
            if (me.rank == stopped)
                raise(SIGSTOP);
            EXPECT_TRUE(me.team.progress_until([&] { return ucc_collective_test(request) != UCC_INPROGRESS; }, 3));
            EXPECT_LT(ucc_collective_test(request), 0);
            EXPECT_TRUE(me.rank == stopped || ucc_collective_test(request) == UCC_ERR_TIMED_OUT);
            ucc_collective_finalize(request);
            mprotect(data, bytes, PROT_NONE);

            kill(*stopped_pid, SIGCONT);
            EXPECT_EQ(run(other, {UCC_COLL_TYPE_ALLREDUCE, mib}), "");
        });
    }
}

TEST_P(Peers, AForkedChildThatExitsTearsNothingDown)
{
    run_ranks(2, options, [](Rank me) {
        EXPECT_EQ(run(me.team, {}), "");
        fflush(stdout);
        pid_t child = fork();
        if (!child)
            exit(0);
        waitpid(child, nullptr, 0);
        EXPECT_EQ(run(me.team, {UCC_COLL_TYPE_ALLREDUCE, 100000}), "");
    });
}

bool has_own_mounts()
{
    return getuid() == 0 && unshare(CLONE_NEWNS) == 0 &&
           mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0;
}

TEST(Ucx, ASocketThatCannotBeFoundCostsARoundTripAndOneWarning)
{
    if (!has_own_mounts())
        GTEST_SKIP();
    auto body = [](Rank me) {
        EXPECT_EQ(mount("none", "/proc/self/fd", "tmpfs", 0, nullptr), 0);
        for (int i = 0; i < 20; i++)
            EXPECT_EQ(run(me.team, bcast(90000)), "");
        if (me.rank == 0)
            leave_at_once();
    };
    std::string output = run_ranks(2, configuration("tcp").options, body, [](int) { has_own_mounts(); });
    EXPECT_EQ(occurrences(output, "each send waits for a round trip"), 1) << output;
}

// With hidepid it cannot be seen either, from the moment that it changes.
TEST_P(Peers, ARankOfAnotherUserLives)
{
    constexpr uid_t nobody = 65534;
    if (!has_own_mounts())
        GTEST_SKIP();
    for (bool hides : {false, true}) {
        ASSERT_TRUE(!hides || mount("proc", "/proc", "proc", 0, "hidepid=2") == 0);
        auto become = [](uid_t user) {
            require(setgroups(0, nullptr) || setgid(user) || setuid(user) ? UCC_ERR_NO_MESSAGE : UCC_OK, "setuid");
            prctl(PR_SET_DUMPABLE, 1);
        };
        auto body = [&](Rank me) {
            EXPECT_EQ(run(me.team, {}), "");
            prctl(PR_SET_DUMPABLE, 0);
            if (me.rank == 0)
                sleep_for(0.5);
            EXPECT_EQ(run(me.team, {UCC_COLL_TYPE_ALLREDUCE, 1000}), "");
        };
        EXPECT_EQ(run_ranks(2, options, body, [&](int rank) { become(nobody - (hides ? 0 : rank)); }), "");
    }
    umount("/proc");
}

void on_signal(int)
{
}

TEST(Ucx, LeavesTheApplicationItsSignalHandlers)
{
    auto check = [](Rank) {
        for (int number : {SIGHUP, SIGILL})
            EXPECT_EQ(signal(number, SIG_DFL), on_signal);
    };
    run_ranks(2, configuration("tcp").options, check, [](int) {
        signal(SIGHUP, on_signal);
        signal(SIGILL, on_signal);
    });
}

// With these, control messages and pushes come in fragments, and by UCX's own rendezvous.
TEST(Ucx, TheUsersSettingsWinAndWork)
{
    Options options = configuration("tcp").options.with(
        {{"UCX_TCP_TX_SEG_SIZE", "1k"}, {"UCX_RNDV_THRESH", "4000"}, {"UCX_LOG_LEVEL", "warn"}});
    std::string output = run_ranks(3, options, [](Rank me) {
        for (uint64_t seed = 0; seed < 60; seed++)
            ASSERT_EQ(run(me.team, random_spec(seed, 3, seed % 2 ? 9000 : mib)), "");
    });
    EXPECT_EQ(output, "");
}

TEST(Ucx, RanksOfOneHostUseItsSharedMemory)
{
    Options options = configuration("ucp").options.with({{"UCX_TLS", "posix,sysv"}});
    EXPECT_EQ(run_ranks(2, options, [](Rank me) { EXPECT_EQ(run(me.team, bcast(mib)), ""); }), "");
}

TEST(Ucx, ItsSharedMemoryIsOffWhereOursServes)
{
    for (auto [name, expected] : {std::pair{"hier_blocked", false}, {"hosts_basic", false}, {"ucp", true}}) {
        run_ranks(3, configuration(name).options, [expected = expected](Rank me) {
            EXPECT_EQ(run(me.team, {UCC_COLL_TYPE_ALLTOALL, 10000}), "");
            std::string maps;
            std::getline(std::ifstream("/proc/self/maps"), maps, '\0');
            EXPECT_TRUE(me.rank != 1 || (occurrences(maps, "/SYSV") > 0) == expected) << maps;
        });
    }
}

// UCX claims a slot in the receiver's queue and then copies into it: here from a page that kills the sender.
TEST(Ucx, ADeathInsideItsSharedQueueIsNoHang)
{
    std::string output = run_ranks(3, configuration("ucp").options, [](Rank me) {
        Team pair(me.job, {0, 1}), survivors(me.job, {1, 2});
        EXPECT_EQ(run(me.team, {UCC_COLL_TYPE_ALLTOALL, 10000}), "");
        if (me.rank == 0) {
            static Processes *const all = &me.all;
            signal(SIGSEGV, [](int) { all->die(); });
            Request request(pair, 0, bcast(50000));
            request.args().src.info.buffer = mmap(nullptr, mib, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            me.all.await(first_event, 2);
            request.init_and_post();
            pair.progress_until([] { return false; });
            fatal("the sender lives");
        }
        me.all.mark(first_event);
        me.all.await(Processes::death);
        Collective collective(survivors, {});
        collective.init().post();
        EXPECT_TRUE(survivors.progress_until([&] { return collective.finished(); }, 5));
        me.all.mark(second_event);
        me.all.await(second_event, 2);
        leave_at_once();
    });
    EXPECT_EQ(occurrences(output, "died while writing"), 1) << output;
}

// As on another machine, rank 1 cannot see rank 0's process.
void enter_host_apart(int rank)
{
    enter_host(rank + 1, rank == 1);
}

void set_link(const char *how)
{
    if (system(format("nsenter --target 1 --net ip link set link1 %s", how).c_str()) != 0)
        fatal("cannot change the link");
}

// A rank that only sleeps would go on reading.
void stop_for(double seconds)
{
    pid_t rank = getpid();
    if (!fork()) {
        sleep_for(seconds);
        _exit(kill(rank, SIGCONT));
    }
    raise(SIGSTOP);
}

const Options between_hosts{{{"UCC_TL_UCP_HOST_TIMEOUT", "1s"}}};

TEST(Hosts, AChildThatLivesOnDoesNotHideItsParentsDeath)
{
    for (bool forks : {true, false}) {
        auto body = [&](Rank me) {
            EXPECT_EQ(run(me.team, {}), "");
            if (me.rank == 1)
                return expect_failure_soon(me, bcast(8), 0, 2);
            if (!forks) {
                EXPECT_EQ(system("sleep 5 &"), 0);
            } else if (!fork())
                sleep(5), _exit(0);
            me.all.die();
        };
        run_ranks(2, between_hosts, body, enter_host_apart);
    }
}

TEST(Hosts, AStoppedRankWithAFullWindowIsNoFailure)
{
    auto body = [](Rank me) {
        EXPECT_EQ(run(me.team, {}), "");
        if (me.rank == 0)
            stop_for(2.5);
        EXPECT_EQ(run(me.team, {UCC_COLL_TYPE_BCAST, mib, UCC_DT_INT8, UCC_OP_SUM, 1}), "");
    };
    run_ranks(2, between_hosts, body, enter_host_apart);
}

// Rank 0 has bytes that nobody acknowledges, and rank 1 an idle connection or none.
TEST(Hosts, ASilentHostIsFoundInTheTimeSet)
{
    for (bool connected : {true, false}) {
        auto body = [&](Rank me) {
            if (connected) {
                EXPECT_EQ(run(me.team, {}), "");
            }
            me.all.meet();
            if (me.rank == 0) {
                set_link("nomaster");
                me.all.mark(Processes::death);
            }
            me.all.await(Processes::death);
            expect_failure_soon(me, bcast(mib), 0.5, 7);
        };
        run_ranks(2, between_hosts, body, enter_host_apart);
        set_link("master bridge0");
    }
}

} // namespace
