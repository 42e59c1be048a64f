// Sleeping and waking. The watchdog's timer would end every sleep in time, so these count who has ended it.
#include "src/health/ranks.h"

#include <ucc/api/tutti.h>

#include <atomic>
#include <climits>
#include <cmath>
#include <future>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

// A waiter asks after each yield whether that ran another thread. While a test pretends, the answer is its own.
static thread_local struct {
    bool pretends, loses_core;
    long questions, switches;
} kernel;

extern "C" int getrusage(__rusage_who_t who, rusage *usage) noexcept
{
    int result = static_cast<int>(syscall(SYS_getrusage, who, usage));
    kernel.questions++;
    if (kernel.pretends)
        usage->ru_nivcsw = kernel.switches += kernel.loses_core;
    return result;
}

namespace
{

Options with_policy(const char *policy, ucc_thread_mode_t thread_mode = UCC_THREAD_MULTIPLE)
{
    Options options = config().options.with({{"UCC_WAIT_POLICY", policy}});
    options.thread_mode = thread_mode;
    return options;
}

// The result's destructor joins it.
std::future<void> in_thread(const std::function<void()> &body)
{
    return std::async(std::launch::async, body);
}

bool is_shared_memory()
{
    return config().name.rfind("shm", 0) == 0;
}

tutti_wait_counts_t counts_of(ucc_context_h context)
{
    tutti_wait_counts_t counts{};
    require(tutti_context_wait_counts(context, &counts), "the counts");
    return counts;
}

void await_next_sleep(ucc_context_h context)
{
    for (uint64_t sleeps = counts_of(context).sleeps; counts_of(context).sleeps == sleeps;)
        sleep_for(1e-3);
}

pollfd descriptor_of(ucc_context_h context)
{
    pollfd descriptor{-1, POLLIN, 0};
    require(tutti_context_descriptor(context, &descriptor.fd), "the descriptor");
    return descriptor;
}

bool is_readable(ucc_context_h context)
{
    pollfd descriptor = descriptor_of(context);
    return poll(&descriptor, 1, 0) == 1;
}

void arm(ucc_context_h context)
{
    ucc_status_t status = UCC_INPROGRESS;
    while (status == UCC_INPROGRESS)
        status = tutti_context_arm(context);
    require(status, "arming");
}

void finish(Request &request)
{
    EXPECT_EQ(tutti_collective_wait_for(request.handle(), Team::patience), UCC_OK);
    EXPECT_EQ(request.test(), UCC_OK);
    EXPECT_EQ(request.problem(), "");
    EXPECT_EQ(request.finalize(), UCC_OK);
}

void take_part(const Team &team, int rank, const Spec &spec)
{
    Request request(team, rank, spec);
    ASSERT_OK(request.init_and_post());
    finish(request);
}

// A sleep has just begun when the peer comes, so only a thread that stalls for a whole sleep could miss its wake-up.
constexpr int rounds = 4;

TEST(Waits, ALatePeerWakesTheSleeper)
{
    Job job(4, with_policy("auto"));
    Team team(job, 4);
    ASSERT_RIGHT(run(team, {}));
    for (int round = 0; round < rounds; round++) {
        int late = round % 4;
        std::vector<std::future<void>> others;
        for (int rank = 0; rank < 4; rank++) {
            if (rank != late)
                others.push_back(in_thread([&, rank] { take_part(team, rank, {}); }));
        }
        await_next_sleep(team.context((late + 1) % 4));
        take_part(team, late, {});
    }
    for (int rank = 0; rank < 4; rank++) {
        EXPECT_GT(counts_of(team.context(rank)).wakeups, 0U);
        EXPECT_TRUE(!is_shared_memory() || counts_of(team.context(rank)).naps == 0);
    }
}

TEST(Waits, ALatePeerWakesTheWaitForASplit)
{
    Job job(2, with_policy("sleep"));
    Team team(job, 2);
    auto split = [&](int rank) {
        ucc_team_h child = nullptr;
        ASSERT_OK(ucc_team_create_from_parent(rank, 1, team.handle(rank), &child));
        auto is_settled = [](void *made) -> int { return ucc_team_create_test(ucc_team_h(made)) != UCC_INPROGRESS; };
        EXPECT_EQ(tutti_context_wait(team.context(rank), is_settled, child, Team::patience), UCC_OK);
        EXPECT_EQ(ucc_team_create_test(child), UCC_OK);
        EXPECT_EQ(ucc_team_destroy(child), UCC_OK);
    };
    for (int round = 0; round < rounds; round++) {
        uint64_t sleeps = counts_of(team.context(0)).sleeps;
        auto early = in_thread([&] { split(0); });
        while (counts_of(team.context(0)).sleeps == sleeps)
            sleep_for(1e-3);
        split(1);
    }
    EXPECT_GT(counts_of(team.context(0)).wakeups, 0U);
}

TEST(Waits, ATimeoutLeavesTheRequestRunningAndTakesFewSleeps)
{
    for (const char *policy : {"auto", "spin"}) {
        Job job(2, with_policy(policy, UCC_THREAD_SINGLE));
        Team team(job, 2);
        ASSERT_RIGHT(run(team, {}));
        Collective sum(team, {});
        ASSERT_OK(sum.at(0)->init_and_post());
        EXPECT_EQ(tutti_collective_wait_for(sum.at(0)->handle(), 0), UCC_INPROGRESS);
        double start = now();
        EXPECT_EQ(tutti_collective_wait_for(sum.at(0)->handle(), 0.15), UCC_INPROGRESS);
        EXPECT_GE(now() - start, 0.15);
        tutti_wait_counts_t counts = counts_of(team.context(0));
        EXPECT_EQ(counts.sleeps > 0, policy == std::string("auto"));
        EXPECT_LT(counts.sleeps, 20U);
        // UCX's shared memory may refuse to be armed for a moment.
        EXPECT_TRUE(counts.naps == 0 || config().name == "ucp");
        ASSERT_OK(sum.at(1)->init_and_post());
        ASSERT_RIGHT(sum.finish());
    }
}

TEST(Waits, ARequestsDeadlineEndsTheSleep)
{
    Job job(2, with_policy("sleep"));
    Team team(job, 2);
    Request request(team, 0, {.timeout = 0.02});
    ASSERT_OK(request.init_and_post());
    EXPECT_EQ(tutti_collective_wait_for(request.handle(), INFINITY), UCC_ERR_TIMED_OUT);
}

// A rank runs only when its descriptor says so. Returns whether there was a moment when none did.
bool stalls_on_descriptors(const Team &team, const Spec &spec)
{
    Collective collective(team, spec);
    std::vector<pollfd> descriptors;
    for (int rank : team.local())
        descriptors.push_back(descriptor_of(team.context(rank)));
    bool stalls = false;
    std::vector<int> absent = shuffled(team.size(), spec.seed);
    while (!absent.empty() || !collective.finished()) {
        if (!poll(descriptors.data(), descriptors.size(), 0) && !absent.empty()) {
            EXPECT_EQ(collective.at(absent.back())->init_and_post(), UCC_OK);
            arm(team.context(absent.back()));
            absent.pop_back();
            continue;
        }
        // A socket's event may be a little late.
        stalls |= !poll(descriptors.data(), descriptors.size(), is_shared_memory() ? 0 : 5);
        for (int rank : team.local()) {
            if (descriptors[rank].revents)
                arm(team.context(rank));
        }
    }
    EXPECT_EQ(collective.finish(), "");
    return stalls;
}

TEST(Waits, DescriptorsAloneDriveEveryCollective)
{
    constexpr int collectives = 60;
    Job job(5, with_policy("auto", UCC_THREAD_SINGLE));
    Team team(job, 5);
    int stalls = 0;
    for (uint64_t seed = 0; seed < collectives; seed++) {
        Spec spec = random_spec(seed, 5, 1 << 20);
        spec.persistent = false;
        stalls += stalls_on_descriptors(team, spec);
    }
    EXPECT_LE(stalls, is_shared_memory() ? 0 : collectives / 4);
}

TEST(Waits, AnotherThreadWakesTheSleeper)
{
    Job job(2, with_policy("sleep"));
    ucc_context_h context = job.context(0);
    for (int round = 0; round < rounds; round++) {
        std::atomic<bool> is_set = false;
        auto condition = [](void *flag) -> int { return *static_cast<std::atomic<bool> *>(flag); };
        auto waiter = in_thread([&] { EXPECT_EQ(tutti_context_wait(context, condition, &is_set, INFINITY), UCC_OK); });
        await_next_sleep(context);
        is_set = true;
        EXPECT_EQ(tutti_context_wake(context), UCC_OK);
    }
    EXPECT_GT(counts_of(context).wakeups, 0U);
}

TEST(Waits, APostAndAnAbortFromAnotherThreadShowOnTheDescriptor)
{
    for (ucc_thread_mode_t mode : {UCC_THREAD_SINGLE, UCC_THREAD_MULTIPLE}) {
        Job job(2, with_policy("auto", mode));
        Team team(job, 2);
        Request request(team, 0, {});
        pollfd descriptor = descriptor_of(team.context(0));
        // With no request, the timer is far off.
        auto shows = [&](const std::function<ucc_status_t()> &call) {
            arm(team.context(0));
            in_thread([&] { EXPECT_EQ(call(), UCC_OK); }).get();
            return poll(&descriptor, 1, 100) == 1;
        };
        ASSERT_OK(request.init());
        EXPECT_TRUE(shows([&] { return tutti_team_abort(team.handle(0)); }));
        EXPECT_TRUE(mode == UCC_THREAD_SINGLE || shows([&] { return request.post(); }));
    }
}

TEST(Waits, SeveralThreadsWaitOnOneContext)
{
    constexpr int threads = 4, repeats = 100;
    Job job(2, with_policy("sleep"));
    Team team(job, 2);
    {
        std::vector<std::future<void>> all;
        for (int i = 0; i < 2 * threads; i++) {
            all.push_back(in_thread([&, i] {
                for (int repeat = 0; repeat < repeats; repeat++)
                    take_part(team, i % 2, tagged({.count = repeat % 10 ? small_count : large_count}, i / 2));
            }));
        }
    }
    tutti_wait_counts_t first = counts_of(team.context(0)), second = counts_of(team.context(1));
    EXPECT_GT(first.wakeups + second.wakeups, repeats / 4U);
}

TEST(Waits, APeerWakesTheProgressThread)
{
    Job job(2, with_policy("auto"));
    Team team(job, 2);
    ASSERT_RIGHT(run(team, {}));
    ASSERT_OK(tutti_context_start_progress_thread(team.context(0)));
    uint64_t wakeups = 0;
    for (int round = 0; round < rounds; round++) {
        Request request(team, 0, {});
        ASSERT_OK(request.init_and_post());
        await_next_sleep(team.context(0));
        wakeups -= counts_of(team.context(0)).wakeups;
        take_part(team, 1, {});
        while (request.test() == UCC_INPROGRESS)
            sleep_for(1e-3);
        wakeups += counts_of(team.context(0)).wakeups;
        finish(request);
    }
    EXPECT_GT(wakeups, 0U);
}

TEST(Waits, SpinOnlyWhileTheyHaveTheCoreToThemselves)
{
    Job job(1, with_policy("auto").with({{"UCC_CROWDED", "never"}}));
    harness::NoYield no_yield;
    auto fewest_polls_before_a_yield = [&](bool loses_core) {
        kernel.pretends = true;
        kernel.loses_core = loses_core;
        long fewest = LONG_MAX;
        // The first wait learns it. After a lost time slice one may sleep instead, and does not count.
        for (int waits = 0; waits < 10;) {
            // A wait that ends makes the next start afresh.
            tutti_context_wait(
                job.context(0), [](void *) { return 1; }, nullptr, 0);
            long polls = kernel.questions = 0;
            auto has_yielded = [](void *count) -> int { return ++*static_cast<long *>(count) && kernel.questions; };
            if (tutti_context_wait(job.context(0), has_yielded, &polls, 0.1) == UCC_OK && waits++)
                fewest = std::min(fewest, polls);
        }
        kernel.pretends = false;
        return fewest;
    };
    EXPECT_LE(fewest_polls_before_a_yield(true), 3);
    EXPECT_GE(fewest_polls_before_a_yield(false), 8);
}

TEST(Waits, BadInputIsRefused)
{
    Job job(1, with_policy("auto"));
    Team team(job, 1);
    Request request(team, 0, {});
    ASSERT_OK(request.init());
    ucc_context_h context = job.context(0);
    const ucc_status_t invalid = UCC_ERR_INVALID_PARAM;
    EXPECT_TRUE(refused([] { return tutti_collective_wait_for(nullptr, 1); }, invalid, "NULL"));
    EXPECT_TRUE(refused([&] { return tutti_collective_wait_for(request.handle(), NAN); }, invalid, "time"));
    EXPECT_TRUE(refused([&] { return tutti_context_wait(context, nullptr, nullptr, 1); }, invalid, "condition"));
    EXPECT_TRUE(refused([&] { return tutti_context_descriptor(context, nullptr); }, invalid, "descriptor"));
    EXPECT_TRUE(refused([&] { return tutti_context_wait_counts(context, nullptr); }, invalid, "counts"));
    EXPECT_TRUE(refused([] { return tutti_context_arm(nullptr); }, invalid, "context"));
    EXPECT_TRUE(refused([] { return tutti_context_wake(nullptr); }, invalid, "context"));
    EXPECT_EQ(tutti_collective_wait_for(request.handle(), INFINITY), UCC_OPERATION_INITIALIZED);
}

// The reader takes each message straight from the ring, in post. Only a rooted collective sends nothing back.
TEST(Doorbells, RoomInARingWakesItsWriter)
{
    for (ucc_coll_type_t kind : {UCC_COLL_TYPE_BCAST, UCC_COLL_TYPE_ALLREDUCE}) {
        Job job(2, with_policy("auto", UCC_THREAD_SINGLE));
        Team team(job, 2);
        std::vector<std::unique_ptr<Collective>> ahead;
        for (int i = 0; i < 1500; i++) {
            ahead.push_back(std::make_unique<Collective>(team, Spec{kind}));
            ASSERT_OK(ahead.back()->at(0)->init_and_post());
        }
        ASSERT_EQ(ahead.back()->at(0)->test(), UCC_INPROGRESS);
        for (const auto &collective : ahead) {
            arm(team.context(0));
            bool is_blocked = ahead.back()->at(0)->test() == UCC_INPROGRESS;
            ASSERT_OK(collective->at(1)->init_and_post());
            ASSERT_TRUE(!is_blocked || is_readable(team.context(0)));
        }
        for (const auto &collective : ahead)
            ASSERT_RIGHT(collective->finish());
    }
}

TEST(Doorbells, ANoticeWakes)
{
    Job job(2, with_policy("auto"));
    Team team(job, 2);
    arm(team.context(0));
    ASSERT_OK(tutti_team_abort(team.handle(1)));
    EXPECT_TRUE(is_readable(team.context(0)));
}

// The message races with the arming. Some rounds follow so many without a sleep that the sender has stopped fencing.
TEST(Doorbells, EitherTheSleeperSeesTheMessageOrTheSenderSeesTheSleeper)
{
    Job job(2, with_policy("auto", UCC_THREAD_SINGLE));
    Team team(job, 2);
    constexpr int races = 2000;
    std::atomic<int> begun = 0, sent = 0;
    auto await = [](const std::atomic<int> &count, int value) {
        for (int spins = 0; count.load() < value; spins++) {
            if (spins > 10000)
                sleep_for(1e-5);
        }
    };
    auto is_armed_in = [](int race) { return race % 400 < 200; };
    auto sender = in_thread([&] {
        for (int race = 1; race <= races; race++) {
            Request request(team, 1, {.kind = UCC_COLL_TYPE_BCAST, .root = 1});
            EXPECT_EQ(request.init(), UCC_OK);
            await(begun, race);
            for (uint64_t delay = mix(race) % 1024; delay; delay--)
                std::atomic_signal_fence(std::memory_order_seq_cst);
            EXPECT_EQ(request.post(), UCC_OK);
            sent = race;
            finish(request);
        }
    });
    for (int race = 1; race <= races; race++) {
        Request request(team, 0, {.kind = UCC_COLL_TYPE_BCAST, .root = 1});
        EXPECT_EQ(request.init_and_post(), UCC_OK);
        begun = race;
        if (is_armed_in(race))
            arm(team.context(0));
        await(sent, race);
        EXPECT_TRUE(!is_armed_in(race) || request.test() == UCC_OK || is_readable(team.context(0))) << race;
        while (request.test() == UCC_INPROGRESS)
            ucc_context_progress(team.context(0));
        finish(request);
    }
}

TEST(ForkedWaits, ADeadPeerEndsTheSleep)
{
    Processes ranks(2);
    start_job(ranks, [&](int rank, Job &, const Team &team) {
        take_part(team, rank, {});
        if (rank == 1) {
            sleep_for(0.1);
            ranks.die();
        }
        Request request(team, 0, {});
        ASSERT_OK(request.init_and_post());
        EXPECT_EQ(tutti_collective_wait_for(request.handle(), Team::patience), UCC_ERR_IO_ERROR);
        EXPECT_GT(counts_of(team.context(0)).sleeps, 0U);
    });
    ASSERT_RIGHT(ranks.join());
}

// Returns rank 0's counts.
tutti_wait_counts_t wait_for_late_rank(Processes &ranks, int rank)
{
    Job job(ranks.board().oob(rank), with_policy("sleep"));
    Team team(job, 2);
    for (int round = 0; round < 2 * rounds; round++) {
        if (rank == 1)
            sleep_for(0.01);
        take_part(team, rank, {});
    }
    return counts_of(team.context(rank));
}

TEST(ForkedWaits, RanksInPidNamespacesOfTheirOwnWakeEachOther)
{
    auto unshare_pids = [] { return unshare(CLONE_NEWPID) == 0 || unshare(CLONE_NEWUSER | CLONE_NEWPID) == 0; };
    auto succeeds_in_child = [](const std::function<bool()> &body) {
        int status = 0;
        pid_t child = fork();
        if (!child)
            _exit(prctl(PR_SET_PDEATHSIG, SIGKILL) || !body());
        return waitpid(child, &status, 0) == child && status == 0;
    };
    if (!succeeds_in_child(unshare_pids))
        GTEST_SKIP() << "namespaces cannot be made here";
    Processes ranks(2);
    start(ranks, [&](int rank) {
        ASSERT_TRUE(unshare_pids());
        EXPECT_TRUE(succeeds_in_child([&] {
            return (wait_for_late_rank(ranks, rank).wakeups > 0 || rank == 1) && getpid() == 1 &&
                   !testing::Test::HasFailure();
        }));
    });
    ASSERT_RIGHT(ranks.join());
}

TEST(ForkedWaits, WhereOneRankHasNoMembarrierOnlyTheFirstSleepIsANap)
{
    Processes ranks(2);
    start(ranks, [&](int rank) {
        sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                               BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_membarrier, 0, 1),
                               BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
                               BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
        sock_fprog filter{std::size(rules), rules};
        ASSERT_FALSE(rank &&
                     (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)));
        tutti_wait_counts_t counts = wait_for_late_rank(ranks, rank);
        EXPECT_TRUE(rank || (counts.naps <= 1 && counts.wakeups > 0));
    });
    ASSERT_RIGHT(ranks.join());
}

} // namespace
