// What containers do to shared memory, and hosts with many ranks.
#include "ranks.h"

#include <ucc/api/tutti/memory.h>

#include <fstream>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum { ready = Processes::first_free };

static void must(bool succeeded, const char *what)
{
    if (!succeeded)
        throw std::runtime_error(format("%s: %m", what));
}

static void deny(uint32_t system_call)
{
    sock_filter program[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, system_call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    sock_fprog filter{std::size(program), program};
    must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0,
         "seccomp");
}

static void drop_capabilities()
{
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    __user_cap_data_struct none[2] = {};
    must(syscall(SYS_capset, &header, none) == 0, "capset");
}

// Gives this process a /dev/shm and System V segments of its own.
static void isolate_shared_memory(const char *mount_options)
{
    must(unshare(CLONE_NEWNS | CLONE_NEWIPC) == 0 && mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0 &&
             mount("tmpfs", "/dev/shm", "tmpfs", 0, mount_options) == 0,
         "mounting /dev/shm");
}

// Only the child returns, as process 1 of a new namespace with its own /proc.
static void enter_pid_namespace()
{
    must(unshare(CLONE_NEWPID | CLONE_NEWNS) == 0, "unshare");
    if (pid_t child = fork()) {
        int status = 1;
        waitpid(child, &status, 0);
        _exit(status != 0);
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    must(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0 &&
             mount("proc", "/proc", "proc", 0, nullptr) == 0,
         "mounting /proc");
}

static std::string in_child(const std::function<void()> &body)
{
    Processes child(1);
    start(child, [&](int) { body(); });
    return child.join(100);
}

static std::string exercise(const Team &team, const std::vector<size_t> &counts)
{
    std::string problems;
    for (ucc_coll_type_t kind : all_kinds())
        for (size_t count : counts)
            problems += run(team, {kind, count});
    return problems;
}

// Every collective on 3 ranks, each of which has first been confined.
static std::string run_confined(const std::function<void(int rank)> &confine, const Options &options = config().options)
{
    Processes ranks(3);
    start(ranks, [&](int rank) {
        confine(rank);
        Job job(ranks.board().oob(rank), options);
        ASSERT_RIGHT(exercise(Team(job, job.size()), {small_count, 2 * large_count}));
    });
    return ranks.join();
}

static Options wanting_single_copy()
{
    return config().options.with({{"UCC_TL_SHM_SINGLE_COPY", "always"}});
}

// Allgathers from the heap on 3 confined ranks, which must each read `mapped_peers` where they lie.
static std::string run_in_heap(
    const std::function<void(int rank)> &confine, const std::vector<size_t> &mapped_peers,
    const std::function<void()> &after_the_first = [] {})
{
    Processes ranks(3);
    start(ranks, [&](int rank) {
        confine(rank);
        Job job(ranks.board().oob(rank), configuration("shm_heap").options);
        Team team(job, job.size());
        Spec spec{UCC_COLL_TYPE_ALLGATHER, large_count};
        spec.memory = &heap_memory;
        Collective collective(team, persistent(spec));
        ASSERT_RIGHT(collective.init().post().wait());
        after_the_first();
        ASSERT_RIGHT(collective.post().finish());
        tutti_memory_counts_t counts = tutti_memory_get_counts();
        EXPECT_EQ(counts.mapped_bytes, 2 * mapped_peers[rank] * large_count * sizeof(int32_t));
        EXPECT_EQ(counts.staged_bytes > 0, mapped_peers[rank] < 2);
        ranks.meet();
        _exit(testing::Test::HasFailure()); // a leak checker would need what is denied
    });
    return ranks.join();
}

TEST(Containers, AHeapThatIsMappedNeedsNoSystemCall)
{
    ASSERT_RIGHT(run_in_heap([](int) { deny(SYS_process_vm_readv); }, {2, 2, 2},
                             [] {
                                 for (uint32_t call : {SYS_openat, SYS_newfstatat, SYS_mmap, SYS_madvise})
                                     deny(call);
                             }));
}

TEST(Containers, AHeapThatCannotBeMappedIsStaged)
{
    ASSERT_RIGHT(run_in_heap([](int) { deny(SYS_process_vm_readv), drop_capabilities(), prctl(PR_SET_DUMPABLE, 0); },
                             {0, 0, 0}));
}

TEST(Containers, CrossProcessReadsDeniedBySeccomp)
{
    ASSERT_RIGHT(
        run_confined([](int rank) { rank == 1 ? deny(SYS_process_vm_readv) : void(); }, wanting_single_copy()));
    ASSERT_RIGHT(run_confined([](int) { deny(SYS_process_vm_readv); }, wanting_single_copy()));
}

TEST(Containers, RanksThatCannotBeTraced)
{
    for (bool all : {false, true}) {
        auto confine = [&](int rank) {
            drop_capabilities();
            must(prctl(PR_SET_DUMPABLE, all || rank == 0 ? 0 : 1) == 0, "prctl");
        };
        ASSERT_RIGHT(run_confined(confine, wanting_single_copy()));
    }
}

TEST(Containers, AnonymousFilesDeniedToOneRank)
{
    ASSERT_RIGHT(run_confined([](int rank) { rank == 0 ? deny(SYS_memfd_create) : void(); }));
}

// Of the mappings that are shared and writable.
static size_t shared_bytes()
{
    std::ifstream maps("/proc/self/maps");
    size_t total = 0;
    for (std::string line; std::getline(maps, line);)
        if (line.find(" rw-s ") != std::string::npos)
            total += std::stoul(line.substr(line.find('-') + 1), nullptr, 16) - std::stoul(line, nullptr, 16);
    return total;
}

TEST(Containers, FiveThousandTeamsLiveInFourMiBARank)
{
    Processes ranks(3);
    start(ranks, [&](int rank) {
        size_t before = shared_bytes();
        Job job(ranks.board().oob(rank), config().options);
        std::vector<std::unique_ptr<Team>> teams(5000);
        std::vector<std::unique_ptr<Collective>> collectives;
        for (auto &team : teams) {
            team = std::make_unique<Team>(job, job.size());
            Spec spec{UCC_COLL_TYPE_ALLREDUCE, collectives.size() % 500 ? small_count : large_count};
            spec.seed = collectives.size();
            collectives.push_back(std::make_unique<Collective>(*team, spec));
        }
        for (int index : shuffled(static_cast<int>(teams.size()), rank))
            collectives[index]->init().post();
        for (const auto &collective : collectives)
            ASSERT_RIGHT(collective->finish());
        EXPECT_GT(shared_bytes(), before);
        EXPECT_LE(shared_bytes() - before, job.size() * (size_t{4} << 20));
    });
    ASSERT_RIGHT(ranks.join());
}

struct Namespaces : testing::Test {
    void SetUp() override
    {
        if (!in_child([] { isolate_shared_memory("size=4k"); }).empty())
            GTEST_SKIP() << "this user may not make namespaces";
    }
};

TEST_F(Namespaces, SeparatePidNamespaces)
{
    ASSERT_RIGHT(run_confined([](int) { enter_pid_namespace(); }, wanting_single_copy()));
    ASSERT_RIGHT(run_confined([](int rank) { rank == 2 ? enter_pid_namespace() : void(); }, wanting_single_copy()));
}

TEST_F(Namespaces, AHeapInAnotherPidNamespaceIsStaged)
{
    ASSERT_RIGHT(run_in_heap([](int) { enter_pid_namespace(); }, {0, 0, 0}));
}

TEST_F(Namespaces, SharedMemorySmallFullOrAbsent)
{
    const std::function<void()> preparations[] = {
        [] { isolate_shared_memory("size=64m"); },
        [] {
            isolate_shared_memory("size=4k");
            std::ofstream("/dev/shm/filler") << std::string(4096, 'x');
        },
        [] {
            isolate_shared_memory("size=4k");
            must(mount("tmpfs", "/dev", "tmpfs", 0, nullptr) == 0, "hiding /dev/shm");
        },
    };
    for (const auto &prepare : preparations) {
        ASSERT_RIGHT(in_child([&] {
            prepare();
            ASSERT_RIGHT(run_confined([](int) {}));
        }));
    }
    ASSERT_RIGHT(run_confined([&](int rank) { rank == 1 ? preparations[2]() : void(); }));
}

TEST_F(Namespaces, NothingIsLeftAfterSigkillAtAnyMoment)
{
    ASSERT_RIGHT(in_child([] {
        isolate_shared_memory("size=64m");
        // At each exchange of the start, and then with collectives running.
        for (uint64_t exchange = 1, reached = 1; reached; exchange++) {
            Processes ranks(3);
            ranks.board().on_test = [&](int rank, uint64_t begun) {
                if (rank == 0 && begun == exchange) {
                    ranks.mark(ready);
                    pause();
                }
            };
            start_job(ranks, [&](int, Job &, const Team &team) {
                for (;; ranks.mark(ready))
                    run(team, {UCC_COLL_TYPE_ALLTOALL, large_count});
            });
            ranks.await(ready);
            reached = ranks.board().exchanges(0) == exchange;
            for (int rank = 0; rank < 3; rank++)
                ranks.kill(rank);
            ASSERT_RIGHT(ranks.join());
            ASSERT_RIGHT(shared_memory_left());
        }
    }));
}

TEST(ManyRanks, SixtyFourProcessesOnAnyNumberOfCores)
{
    Processes ranks(64);
    start_job(ranks, [&](int, Job &, const Team &team) {
        ASSERT_RIGHT(exercise(team, {small_count, medium_count / 4}));
        ASSERT_RIGHT(run(team, {UCC_COLL_TYPE_ALLREDUCE, 2 * large_count}) +
                     run(team, {UCC_COLL_TYPE_BCAST, 2 * large_count}));
    });
    ASSERT_RIGHT(ranks.join(100));
}

TEST(ManyRanks, SyntheticTopologies)
{
    const std::pair<const char *, int> machines[] = {
        {"package:2 [numa] l3:2 core:4 pu:1", 16},
        {"package:2 group:2 [numa] l3:3 core:2 pu:2", 21},
        {"package:1 l3:8 core:8 pu:1", 37},
    };
    for (const auto &machine : machines) {
        ASSERT_RIGHT(in_child([&] {
            int size = machine.second;
            Job job(size, config().options.with({{"UCC_SYNTHETIC_TOPOLOGY", machine.first}}));
            Team in_order(job, size), mixed(job, shuffled(size, 1));
            ASSERT_RIGHT(exercise(in_order, {small_count, medium_count / 4}));
            for (uint64_t seed = 0; seed < 40; seed++)
                ASSERT_RIGHT(run(mixed, random_spec(seed, size, 8000)));
        }));
    }
}
