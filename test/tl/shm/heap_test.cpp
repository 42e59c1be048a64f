// tutti_memory_alloc: the allocator, which path its messages take, and what becomes of them when something fails.
#include "src/health/ranks.h"

#include <ucc/api/tutti.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <random>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <thread>
#include <utility>

constexpr size_t KiB = 1024, MiB = KiB * KiB, GiB = MiB * KiB;
constexpr size_t uncached = 32 * MiB; // more than the heap keeps of what was freed

static char *allocate(size_t bytes)
{
    return static_cast<char *>(heap_memory.allocate(bytes));
}

static char *filled(size_t bytes, int value)
{
    return static_cast<char *>(memset(allocate(bytes), value, bytes));
}

static bool holds(const char *data, size_t bytes, char value)
{
    return !bytes || (data[0] == value && memcmp(data, data + 1, bytes - 1) == 0);
}

// What the kernel has given to this process's heap, whoever has touched it.
static size_t file_bytes()
{
    size_t total = 0;
    for (const auto &entry : std::filesystem::directory_iterator("/proc/self/fd")) {
        struct stat status;
        if (read_symlink(entry).string().find("tutti-memory") != std::string::npos &&
            !stat(entry.path().c_str(), &status))
            total += status.st_blocks * 512;
    }
    return total;
}

static void limit(decltype(RLIMIT_AS) resource, rlim_t most)
{
    rlimit values;
    getrlimit(resource, &values);
    values.rlim_cur = most;
    ASSERT_EQ(setrlimit(resource, &values), 0);
}

static size_t address_bytes()
{
    size_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    return pages * getpagesize();
}

// Each test has a fresh heap, and counts from zero.
static void alone(const std::function<void()> &body)
{
    Processes child(1);
    start(child, [&](int) { body(); });
    ASSERT_RIGHT(child.join());
}

static void expect_counts(uint64_t mapped, uint64_t staged)
{
    EXPECT_EQ(tutti_memory_get_counts().mapped_bytes, mapped);
    EXPECT_EQ(tutti_memory_get_counts().staged_bytes, staged);
}

static ucc_coll_args_t bcast_of(char *data, size_t bytes)
{
    return vector_args(UCC_COLL_TYPE_BCAST, data, nullptr, bytes, UCC_DT_INT8);
}

TEST(Heap, GivesAlignedMemoryOfAnySizeToAnyThread)
{
    auto churn = [](int seed) {
        std::vector<std::pair<char *, size_t>> held(100);
        for (int step = 0; step < 1000; step++) {
            int at = static_cast<int>(mix(seed, step) % held.size());
            auto &[data, bytes] = held[at];
            ASSERT_TRUE(holds(data, bytes, static_cast<char>(at + seed)));
            ASSERT_OK(tutti_memory_free(data));
            bytes = mix(seed, step, 1) % (size_t{1} << (step % 100 ? step % 18 : 23));
            data = filled(bytes, at + seed);
            ASSERT_TRUE(tutti_memory_contains(data));
            for (size_t power = 64; power <= std::clamp<size_t>(bytes, 64, TUTTI_MEMORY_MOST_ALIGNMENT); power *= 2)
                ASSERT_EQ(reinterpret_cast<uintptr_t>(data) % power, 0U) << bytes;
        }
    };
    alone([&] {
        std::thread other(churn, 101);
        churn(1);
        other.join();
        EXPECT_NE(allocate(0), allocate(0));
    });
}

TEST(Heap, RefusesBadArguments)
{
    alone([] {
        void *address = &address;
        EXPECT_TRUE(refused([] { return tutti_memory_alloc(8, nullptr); }, UCC_ERR_INVALID_PARAM, "NULL"));
        for (size_t bytes : {SIZE_MAX, SIZE_MAX / 2, SIZE_MAX / 8})
            EXPECT_TRUE(refused([&] { return tutti_memory_alloc(bytes, &address); }, UCC_ERR_NO_MEMORY, "no memory"));
        EXPECT_EQ(address, nullptr);
        char *live = filled(64 * KiB, 1), *cached = allocate(100), *released = allocate(uncached), on_stack;
        ASSERT_OK(tutti_memory_free(cached));
        ASSERT_OK(tutti_memory_free(released));
        for (char *bad : {live + 1, live + 64 * KiB, cached, released, &on_stack})
            EXPECT_TRUE(refused([&] { return tutti_memory_free(bad); }, UCC_ERR_INVALID_PARAM, "not from"));
        EXPECT_FALSE(tutti_memory_contains(&on_stack));
        EXPECT_TRUE(holds(live, 64 * KiB, 1));
    });
}

TEST(Heap, AChildOfForkHasItsOwnCopy)
{
    alone([] {
        char *data = filled(MiB, 1);
        ASSERT_OK(tutti_memory_free(filled(MiB, 1)));
        Processes child(1);
        start(child, [&](int) {
            child.await(Processes::first_free);
            EXPECT_TRUE(holds(data, MiB, 1));
            memset(data, 3, MiB);
            ASSERT_OK(tutti_memory_free(data));
            filled(MiB, 3);
            EXPECT_EQ(file_bytes(), MiB); // new memory can be shared again
            ASSERT_OK(tutti_memory_free(filled(uncached / 2, 3)));
        });
        memset(data, 2, MiB);
        child.mark(Processes::first_free);
        ASSERT_RIGHT(child.join());
        EXPECT_TRUE(holds(data, MiB, 2));
    });
}

TEST(Heap, NeverTakesAStandardDescriptor)
{
    alone([] {
        close(STDIN_FILENO);
        char *data = filled(MiB, 1);
        EXPECT_EQ(write(STDIN_FILENO, "x", 1), -1);
        EXPECT_TRUE(holds(data, MiB, 1));
    });
}

TEST(Heap, ManyAllocationsTakeFewDescriptors)
{
    alone([] {
        long before = footprint().descriptors;
        for (int i = 0; i < 20000; i++)
            allocate(16 * KiB);
        EXPECT_LE(footprint().descriptors - before, 10);
    });
}

TEST(Paths, EveryCollectiveReadsItsOperandsWhereTheyLie)
{
    constexpr size_t count = 3 << 16, bytes = count * sizeof(int32_t);
    const std::vector<Setting> small_caches = {
        {"UCC_CROWDED", "never"},
        {"UCC_SYNTHETIC_TOPOLOGY", "l3:1(size=512KB) l2:8(size=128KB) l1d:1(size=32KB) core:1 pu:1"}};
    for (const char *flat_ranks : {"16", "2"}) {
        alone([&] {
            Job job(5, configuration("shm").options.with(small_caches).with({{"UCC_TL_SHM_FLAT_RANKS", flat_ranks}}));
            for (int size : {2, 5}) {
                Team team(job, size);
                for (ucc_coll_type_t kind : all_kinds()) {
                    uint64_t before = tutti_memory_get_counts().mapped_bytes;
                    ASSERT_RIGHT(run(team, {kind, count}));
                    // Blocks of a v collective may be empty, and what a plan passes on may lie in scratch.
                    size_t least = !has_data(kind) ? 0 : is_v(kind) ? size > 2 : bytes;
                    EXPECT_GE(tutti_memory_get_counts().mapped_bytes - before, least) << kind_name(kind) << size;
                }
            }
            EXPECT_EQ(tutti_memory_get_counts().staged_bytes, 0U);
        });
    }
}

TEST(Paths, WhatIsOverwrittenAsItLeavesIsStagedAndCounted)
{
    alone([] {
        Job job(2, config().options);
        Spec spec{UCC_COLL_TYPE_ALLTOALL, large_count};
        spec.placement = Placement::in_place;
        ASSERT_RIGHT(run(Team(job, 2), spec));
        expect_counts(0, 2 * large_count * sizeof(int32_t));
    });
}

TEST(Paths, SumsHaveTheSameBitsInAnyMemory)
{
    alone([] {
        constexpr size_t ranks = 3, count = 100003, bytes = count * sizeof(float);
        Job job(ranks, config().options);
        Team team(job, ranks);
        std::vector<char> first;
        for (unsigned in_heap = 0; in_heap < 1 << ranks; in_heap++) {
            std::mt19937 random;
            float *data[ranks];
            for (size_t rank = 0; rank < ranks; rank++) {
                data[rank] =
                    static_cast<float *>((in_heap >> rank & 1 ? heap_memory : host_memory).allocate(2 * bytes));
                std::generate_n(data[rank], count, [&] { return std::lognormal_distribution<float>(0, 3)(random); });
            }
            ASSERT_OK(run_args(team, [&](int rank) {
                return vector_args(UCC_COLL_TYPE_ALLREDUCE, data[rank], data[rank] + count, count, UCC_DT_FLOAT32);
            }));
            for (float *each : data) {
                std::vector<char> sum(reinterpret_cast<char *>(each + count),
                                      reinterpret_cast<char *>(each + 2 * count));
                first = first.empty() ? sum : first;
                EXPECT_TRUE(sum == first) << in_heap;
                mixed_memory.release(each);
            }
            EXPECT_EQ(tutti_memory_get_counts().mapped_bytes > 0, in_heap > 0);
        }
    });
}

TEST(Paths, MemoryOutlivesContextsAndReturnsToTheSystemThoughPeersMapIt)
{
    constexpr size_t bytes = 4 * MiB;
    Processes ranks(2);
    start(ranks, [&](int rank) {
        char *data = allocate(uncached), *small = filled(MiB, 7);
        for (int round = 1; round <= 2; round++) {
            Job job(ranks.board().oob(rank), config().options);
            Team team(job, 2);
            for (int allocation = 0; allocation < 2; allocation++) {
                memset(data, rank ? 0 : round, bytes);
                ASSERT_OK(run_args(team, [&](int) { return bcast_of(data, bytes); }));
                EXPECT_TRUE(holds(data, bytes, static_cast<char>(round)));
                ASSERT_EQ(mlock(data, 4 * KiB), 0);
                ASSERT_OK(tutti_memory_free(data));
                EXPECT_LT(file_bytes(), 2 * MiB);
                data = allocate(uncached);
            }
            ranks.meet();
        }
        EXPECT_TRUE(holds(small, MiB, 7));
        expect_counts(rank ? 4 * bytes : 0, 0);
        std::ifstream maps("/proc/self/maps");
        for (std::string line; std::getline(maps, line);)
            EXPECT_FALSE(line.find(" r--s ") != std::string::npos && line.find("tutti-memory") != std::string::npos);
    });
    ASSERT_RIGHT(ranks.join());
}

TEST(Paths, ReachBeyondFourGiBOfOneAllocation)
{
    alone([] {
        Job job(2, config().options);
        char *huge, *copy = allocate(MiB);
        if (tutti_memory_alloc(5 * GiB, reinterpret_cast<void **>(&huge)) != UCC_OK)
            GTEST_SKIP() << "this host has too little memory";
        char *end = static_cast<char *>(memset(huge + 5 * GiB - MiB, 9, MiB));
        ASSERT_OK(run_args(Team(job, 2), [&](int rank) { return bcast_of(rank ? copy : end, MiB); }));
        EXPECT_TRUE(holds(copy, MiB, 9));
        expect_counts(MiB, 0);
        EXPECT_LT(file_bytes(), 8 * MiB);
    });
}

// Rank 0 of two sends 2 MiB twice, after `confine` on each rank.
static void expect_staging(const std::function<void(int rank)> &confine, uint64_t by_sender, uint64_t by_reader)
{
    constexpr size_t bytes = 2 * MiB;
    Processes ranks(2);
    start_job(ranks, [&](int rank, Job &, const Team &team) {
        confine(rank);
        std::vector<char> copy(rank * bytes);
        char *data = rank ? copy.data() : allocate(bytes);
        for (char value : {1, 2}) {
            memset(data, rank ? 0 : value, bytes);
            ASSERT_OK(run_args(team, [&](int) { return bcast_of(data, bytes); }));
            EXPECT_TRUE(holds(data, bytes, value));
        }
        expect_counts(0, (rank ? by_reader : by_sender) * bytes);
        limit(RLIMIT_NOFILE, 256);
    });
    ASSERT_RIGHT(ranks.join());
}

TEST(Limits, WithoutDescriptorsOrFilesItIsOrdinaryMemory)
{
    expect_staging([](int rank) { rank ? void() : limit(RLIMIT_NOFILE, 3); }, 2, 0);
    expect_staging([](int rank) { rank ? limit(RLIMIT_NOFILE, 3) : void(); }, 1, 1);
    expect_staging([](int) { limit(RLIMIT_FSIZE, MiB); }, 2, 0);
}

TEST(Limits, PeersLeaveLimitedAddressesToTheProgram)
{
    Processes ranks(2);
    start_job(ranks, [&](int rank, Job &, const Team &team) {
        size_t room = address_bytes() + 512 * MiB;
        if (room > 4 * GiB)
            GTEST_SKIP() << "a sanitizer has taken the addresses";
        limit(RLIMIT_AS, address_bytes() + room + room / 4);
        char *data = allocate(rank ? MiB : room);
        memset(data, 1 - rank, MiB);
        ASSERT_OK(run_args(team, [&](int) { return bcast_of(data, MiB); }));
        EXPECT_TRUE(holds(data, MiB, 1));
        expect_counts(0, rank * MiB);
        ASSERT_OK(tutti_memory_free(data));
        void *next = mmap(nullptr, room, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        EXPECT_NE(next, MAP_FAILED);
        EXPECT_EQ(tutti_memory_alloc(room, &next), UCC_ERR_NO_MEMORY);
    });
    ASSERT_RIGHT(ranks.join());
}

// A collective of two ranks, from rank 1's heap to rank 0, that a test moves on by hand.
struct Transfer {
    static constexpr size_t bytes = MiB;
    const Team &team;
    char *source = static_cast<char *>(memset(allocate(uncached), 1, bytes)), *result = filled(bytes, 0);
    ucc_coll_req_h sender, reader;

    Transfer(const Team &team, ucc_coll_type_t kind, double timeout = 0) : team(team)
    {
        for (int rank : {1, 0}) {
            ucc_coll_args_t args =
                vector_args(kind, rank ? source : result, rank ? nullptr : result, bytes, UCC_DT_INT8);
            args.root = kind == UCC_COLL_TYPE_BCAST;
            args.mask = UCC_COLL_ARGS_FIELD_FLAGS;
            args.flags = rank && timeout ? UCC_COLL_ARGS_FLAG_TIMEOUT : 0;
            args.timeout = timeout;
            require(ucc_collective_init_and_post(&args, rank ? &sender : &reader, team.handle(rank)), "post");
        }
    }

    ~Transfer()
    {
        team.progress_until(
            [this] { return ucc_collective_test(sender) <= UCC_OK && ucc_collective_test(reader) <= UCC_OK; });
        EXPECT_EQ(ucc_collective_finalize(sender), UCC_OK);
        EXPECT_EQ(ucc_collective_finalize(reader), UCC_OK);
        tutti_memory_free(source);
        tutti_memory_free(result);
    }

    // Whether more is left to read. A poll reads a piece; but everything, if the watchdog happens to look.
    bool read(int polls) const
    {
        while (polls--)
            ucc_context_progress(team.context(0));
        return ucc_collective_test(reader) == UCC_INPROGRESS;
    }
};

static void for_each_moment(const std::function<bool(Job &job, ucc_coll_type_t kind, int polls)> &was_in_time)
{
    alone([&] {
        Job job(2, configuration("shm_mixed").options); // whose small caches make small pieces
        for (ucc_coll_type_t kind : {UCC_COLL_TYPE_BCAST, UCC_COLL_TYPE_REDUCE})
            for (int polls : {0, 1, 2})
                for (int tries = 0; !was_in_time(job, kind, polls); tries++)
                    ASSERT_LT(tries, 100);
    });
}

TEST(Withdrawals, AReaderTakesNothingThatItsSenderHasWrittenOrFreedAfterFailing)
{
    for (bool times_out : {false, true}) {
        for_each_moment([&](Job &job, ucc_coll_type_t kind, int polls) {
            Team team(job, 2);
            Transfer transfer(team, kind, times_out ? 0.001 : 0);
            if (!transfer.read(polls))
                return false;
            EXPECT_EQ(times_out ? UCC_OK : tutti_team_withdraw(team.handle(1)), UCC_OK);
            EXPECT_LT(tutti_collective_wait(team.context(1), transfer.sender), UCC_OK);
            memset(transfer.source, 64, Transfer::bytes);
            if (times_out)
                tutti_memory_free(std::exchange(transfer.source, nullptr));
            size_t resident = file_bytes();
            transfer.read(1000);
            EXPECT_EQ(memchr(transfer.result, 64, Transfer::bytes), nullptr);
            EXPECT_EQ(transfer.result[0], polls > 0);
            EXPECT_LE(file_bytes(), resident); // a read would fill the holes
            tutti_team_abort(team.handle(0));
            EXPECT_LT(tutti_collective_wait(team.context(0), transfer.reader), UCC_OK);
            return true;
        });
    }
}

TEST(Withdrawals, OnOneTeamFailNoOther)
{
    for_each_moment([](Job &job, ucc_coll_type_t kind, int polls) {
        Team team(job, 2), doomed(job, 2);
        uint64_t staged = tutti_memory_get_counts().staged_bytes;
        Transfer good(team, kind), bad(doomed, kind);
        if (!good.read(polls) || !bad.read(0))
            return false;
        EXPECT_EQ(tutti_team_abort(doomed.handle(1)), UCC_OK);
        EXPECT_LT(tutti_collective_wait(doomed.context(1), bad.sender), UCC_OK);
        team.progress_until([&] { return !good.read(0); });
        EXPECT_EQ(ucc_collective_test(good.reader), UCC_OK);
        EXPECT_TRUE(holds(good.result, Transfer::bytes, 1));
        EXPECT_GT(tutti_memory_get_counts().staged_bytes, staged);
        return true;
    });
}

TEST(Withdrawals, ASenderMayDieWhileItIsRead)
{
    for (ucc_coll_type_t kind : {UCC_COLL_TYPE_BCAST, UCC_COLL_TYPE_ALLREDUCE}) {
        Processes ranks(2);
        start_job(ranks, [&](int rank, Job &, const Team &team) {
            Spec spec{kind, 8 * large_count};
            ASSERT_RIGHT(run(team, spec));
            Collective collective(team, spec);
            collective.init().post();
            ranks.meet();
            if (rank == 0)
                ranks.die();
            ranks.await(Processes::death);
            sleep_for(0.1);
            // A dead rank writes nothing, so a bcast may still be right.
            wait_gently(team, [&] { return collective.finished(); });
            EXPECT_TRUE(kind == UCC_COLL_TYPE_BCAST || collective.at(1)->test() < UCC_OK);
            EXPECT_EQ(collective.at(1)->problem(), "");
        });
        ASSERT_RIGHT(ranks.join());
    }
}

TEST(Crowd, TwoHundredProcessesMapOneAnother)
{
    Processes ranks(200);
    start_job(ranks, [&](int, Job &, const Team &team) {
        long descriptors = footprint().descriptors;
        ASSERT_RIGHT(run(team, {UCC_COLL_TYPE_ALLTOALL, 4 * KiB}));
        expect_counts(199 * (16 * KiB), 0);
        EXPECT_LT(footprint().descriptors - descriptors, 10);
    });
    ASSERT_RIGHT(ranks.join(200));
}
