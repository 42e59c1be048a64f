// Long messages on real verbs: run it in tools/dev/rdma-guest, or on a host with an adapter.
#include "harness/collective.h"
#include "harness/processes.h"

#include <gtest/gtest.h>
#include <ucc/api/tutti/recovery.h>

#include <algorithm>
#include <csignal>
#include <dlfcn.h>
#include <sys/mman.h>

using namespace harness;

namespace
{

constexpr size_t mib = 1 << 20;
const size_t page = sysconf(_SC_PAGESIZE);

enum { under_way = Processes::first_free };

struct Span {
    char *start;
    size_t bytes;
};

std::vector<Span> registrations;

} // namespace

// UCX's calls come here first.
extern "C" __attribute__((visibility("default"))) void *ibv_reg_mr_iova2(void *domain, char *start, size_t bytes,
                                                                         uint64_t iova, unsigned access)
{
    static auto *real =
        reinterpret_cast<decltype(&ibv_reg_mr_iova2)>(dlsym(dlopen("libibverbs.so.1", RTLD_NOW), "ibv_reg_mr_iova2"));
    registrations.push_back({start, bytes});
    return real(domain, start, bytes, iova, access);
}

extern "C" __attribute__((visibility("default"))) void *ibv_reg_mr(void *domain, char *start, size_t bytes, int access)
{
    return ibv_reg_mr_iova2(domain, start, bytes, reinterpret_cast<uintptr_t>(start), access);
}

namespace
{

struct Rank {
    int rank;
    Job &job;
    Team &team;
    Processes &all;
};

// Returns what the ranks printed.
std::string run_ranks(int size, const std::vector<Setting> &settings, const std::function<void(Rank)> &body)
{
    Processes all(size);
    all.start([&](int rank) {
        {
            Environment environment(settings);
            Job job(all.board().oob(rank), {{{"UCC_TLS", "ucp,self"}}});
            Team team(job, size);
            EXPECT_EQ(run(team, {UCC_COLL_TYPE_ALLTOALL, 1}), "");
            registrations.clear(); // of memory that has gone, and whose addresses may come again
            body({rank, job, team, all});
        }
        fflush(stdout);
        _exit(testing::Test::HasFailure());
    });
    EXPECT_EQ(all.join(300), "");
    return all.log();
}

char *fresh_pages(size_t bytes)
{
    return static_cast<char *>(mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

bool holds_only(const char *data, size_t bytes, char value)
{
    return data[0] == value && !memcmp(data, data + 1, bytes - 1);
}

ucc_coll_args_t arguments(ucc_coll_type_t type, char *source, char *destination, size_t bytes)
{
    ucc_coll_args_t args{};
    args.mask = UCC_COLL_ARGS_FIELD_FLAGS;
    args.coll_type = type;
    args.src.info = {source, bytes, UCC_DT_INT8, UCC_MEMORY_TYPE_HOST};
    args.dst.info = {destination, bytes, UCC_DT_INT8, UCC_MEMORY_TYPE_HOST};
    return args;
}

ucc_coll_req_h post(const Rank &me, ucc_coll_args_t args)
{
    ucc_coll_req_h request = nullptr;
    require(ucc_collective_init_and_post(&args, &request, me.team.handle(me.rank)), "post");
    return request;
}

ucc_status_t wait(const Rank &me, ucc_coll_req_h request)
{
    if (!me.team.progress_until([&] { return ucc_collective_test(request) != UCC_INPROGRESS; }, 120))
        fatal("a collective hangs");
    return ucc_collective_test(request);
}

void complete(const Rank &me, const ucc_coll_args_t &args)
{
    ucc_coll_req_h request = post(me, args);
    EXPECT_EQ(wait(me, request), UCC_OK);
    ucc_collective_finalize(request);
}

size_t touched_bytes;

void count_page(int, siginfo_t *fault, void *)
{
    touched_bytes += page;
    char *address = static_cast<char *>(fault->si_addr);
    if (mprotect(address - reinterpret_cast<uintptr_t>(address) % page, page, PROT_READ | PROT_WRITE) != 0)
        abort();
}

// A copy, whoever makes it, has the processor touch a page. An adapter goes past the protection, but registering does
// not: so the buffers must have been used before.
double share_copied(const Rank &me, const ucc_coll_args_t &args, const std::vector<Span> &spans)
{
    struct sigaction action {
    };
    action.sa_sigaction = count_page;
    action.sa_flags = SA_SIGINFO;
    sigaction(SIGSEGV, &action, nullptr);
    size_t bytes = touched_bytes = 0;
    for (Span span : spans) {
        bytes += span.bytes;
        EXPECT_EQ(mprotect(span.start, span.bytes, PROT_NONE), 0);
    }
    complete(me, args);
    for (Span span : spans)
        mprotect(span.start, span.bytes, PROT_READ | PROT_WRITE);
    signal(SIGSEGV, SIG_DFL);
    printf("rank %d: the processor touched %zu of %zu bytes\n", me.rank, touched_bytes, bytes);
    return static_cast<double>(touched_bytes) / static_cast<double>(bytes);
}

char pattern(int sender, size_t at)
{
    return static_cast<char>(at / page % 97 + sender + 1);
}

void fill(char *data, size_t bytes, int sender)
{
    for (size_t at = 0; at < bytes; at += page)
        memset(data + at, pattern(sender, at), page);
}

bool came_from(const char *data, size_t bytes, int sender, size_t offset)
{
    size_t at = 0;
    while (at < bytes && holds_only(data + at, page, pattern(sender, offset + at)))
        at += page;
    return at == bytes;
}

double share_of_bcast_copied(const Rank &me, size_t bytes)
{
    char *data = fresh_pages(bytes);
    ucc_coll_args_t args = arguments(UCC_COLL_TYPE_BCAST, data, nullptr, bytes);
    complete(me, args);
    fill(data, bytes, me.rank);
    double share = share_copied(me, args, {{data, bytes}});
    EXPECT_TRUE(came_from(data, bytes, 0, 0));
    return share;
}

TEST(Copies, OfABcastAreUnderTwoPercent)
{
    std::string output = run_ranks(3, {{"UCC_LOG_LEVEL", "info"}},
                                   [](Rank me) { EXPECT_LT(share_of_bcast_copied(me, 16 * mib), 0.02); });
    EXPECT_EQ(occurrences(output, "33554432 bytes by RDMA, and copied 0"), 2) << output;
    printf("%s", output.c_str());
}

// A rank's block for itself travels nowhere, and can only be copied.
TEST(Copies, OfAnAlltoallAreUnderTwoPercent)
{
    constexpr size_t bytes = 16 * mib, block = bytes / 2;
    std::string output = run_ranks(2, {}, [&](Rank me) {
        char *source = fresh_pages(bytes), *destination = fresh_pages(bytes);
        ucc_coll_args_t args = arguments(UCC_COLL_TYPE_ALLTOALL, source, destination, bytes);
        complete(me, args);
        fill(source, bytes, me.rank);
        size_t theirs = !me.rank * block;
        EXPECT_LT(share_copied(me, args, {{source + theirs, block}, {destination + theirs, block}}), 0.02);
        for (int sender : {0, 1})
            EXPECT_TRUE(came_from(destination + sender * block, block, sender, me.rank * block));
    });
    printf("%s", output.c_str());
}

TEST(Copies, AreMadeAndCountedWhereNothingIsLent)
{
    for (const Setting &setting : {Setting{"UCC_TL_UCP_RDMA_BYTES", "inf"}, Setting{"UCX_TLS", "ud_verbs,self"}}) {
        std::string output = run_ranks(2, {setting, {"UCC_LOG_LEVEL", "info"}},
                                       [](Rank me) { EXPECT_EQ(share_of_bcast_copied(me, mib / 4), 1); });
        EXPECT_EQ(occurrences(output, " 0 bytes by RDMA, and copied 524288"), 1) << output;
    }
}

TEST(Copies, OfAReadOnlySourceAreReportedOnce)
{
    std::string output = run_ranks(2, {}, [](Rank me) {
        char *data = fresh_pages(mib);
        fill(data, mib, me.rank);
        if (me.rank == 0)
            mprotect(data, mib, PROT_READ);
        complete(me, arguments(UCC_COLL_TYPE_BCAST, data, nullptr, mib));
        EXPECT_TRUE(came_from(data, mib, 0, 0));
    });
    EXPECT_EQ(occurrences(output, "so they are copied"), 1) << output;
}

size_t registrations_of(const char *start, size_t bytes)
{
    return std::count_if(registrations.begin(), registrations.end(),
                         [&](Span span) { return span.start < start + bytes && start < span.start + span.bytes; });
}

// The buffers begin inside a page, so that their segments share pages.
TEST(Registrations, OfAPersistentReductionAndItsScratchAreMadeOnce)
{
    constexpr size_t bytes = 4 * mib;
    run_ranks(2, {}, [&](Rank me) {
        char *source = fresh_pages(bytes + 2 * page) + 64, *destination = fresh_pages(bytes + 2 * page) + 64;
        ucc_coll_args_t args = arguments(UCC_COLL_TYPE_ALLREDUCE, source, destination, bytes);
        args.flags = UCC_COLL_ARGS_FLAG_PERSISTENT;
        ucc_coll_req_h request = nullptr;
        require(ucc_collective_init(&args, &request, me.team.handle(me.rank)), "init");
        size_t after_first = 0;
        for (int round = 0; round < 4; round++) {
            memset(source, round + me.rank, bytes);
            require(ucc_collective_post(request), "post");
            EXPECT_EQ(wait(me, request), UCC_OK);
            EXPECT_TRUE(holds_only(destination, bytes, static_cast<char>(2 * round + 1)));
            after_first = round ? after_first : registrations.size();
        }
        ucc_collective_finalize(request);
        EXPECT_EQ(registrations_of(source, bytes), 1);
        EXPECT_EQ(registrations_of(destination, bytes), 1);
        EXPECT_EQ(registrations.size(), after_first);
    });
}

TEST(Registrations, OfMappedMemoryAreMadeOnceAndAhead)
{
    constexpr size_t parts = 3, bytes = parts * mib;
    run_ranks(2, {}, [&](Rank me) {
        char *data = fresh_pages(bytes);
        ucc_mem_map_t segment = {data, bytes};
        ucc_mem_map_params_t params = {&segment, 1};
        ucc_mem_map_mem_h handle = nullptr;
        size_t size = 0;
        require(ucc_mem_map(me.team.context(me.rank), UCC_MEM_MAP_MODE_EXPORT, &params, &size, &handle), "map");
        EXPECT_EQ(registrations_of(data, bytes), 1);
        fill(data, bytes, me.rank);
        for (size_t part = 0; part < parts; part++)
            complete(me, arguments(UCC_COLL_TYPE_BCAST, data + part * mib, nullptr, mib));
        EXPECT_TRUE(came_from(data, bytes, 0, 0));
        EXPECT_EQ(registrations_of(data, bytes), 1);
        ucc_mem_unmap(&handle);
    });
}

TEST(Registrations, DoNotOutliveTheirPages)
{
    run_ranks(2, {}, [](Rank me) {
        char *data = fresh_pages(mib);
        for (int round = 0; round < 2; round++) {
            munmap(data, mib);
            ASSERT_EQ(mmap(data, mib, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0), data);
            fill(data, mib, me.rank + 2 * round);
            complete(me, arguments(UCC_COLL_TYPE_BCAST, data, nullptr, mib));
            EXPECT_TRUE(came_from(data, mib, 2 * round, 0));
        }
    });
}

TEST(Results, OfRandomCollectivesAreRight)
{
    std::string output = run_ranks(3, {{"UCC_TL_UCP_RDMA_BYTES", "1k"}}, [](Rank me) {
        for (uint64_t seed = 0; seed < 30; seed++)
            ASSERT_EQ(run(me.team, random_spec(seed, 3, mib / 4)), "");
    });
    EXPECT_EQ(output, "");
}

enum class Cause { timeout, abort, kill };
const char *const causes[] = {"timeout", "abort", "kill"};

// Rank 0 sends. The victim stops or dies in mid-transfer, and the other rank's request must end without it.
void fail_in_mid_transfer(Cause cause, int victim, bool unmaps)
{
    constexpr size_t bytes = 64 * mib;
    constexpr char sent = 1, refilled = 2;
    auto *victims_pid = static_cast<pid_t *>(mmap(nullptr, 1, PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
    run_ranks(2, {}, [&](Rank me) {
        Team other(me.job, 2);
        char *data = fresh_pages(bytes);
        memset(data, me.rank ? 0 : sent, bytes);
        if (me.rank == victim)
            *victims_pid = getpid();
        ucc_coll_args_t args = arguments(UCC_COLL_TYPE_BCAST, data, nullptr, bytes);
        args.flags = cause == Cause::timeout && me.rank != victim ? UCC_COLL_ARGS_FLAG_TIMEOUT : 0;
        args.timeout = 4;
        me.all.meet();
        ucc_coll_req_h request = post(me, args);
        auto has_begun = [&] { return me.rank ? *static_cast<volatile char *>(data) : me.all.marks(under_way); };
        EXPECT_TRUE(me.team.progress_until(has_begun));
        me.all.mark(under_way);
        if (me.rank == victim && cause == Cause::kill)
            me.all.die();
        if (me.rank == victim)
            raise(SIGSTOP);
        else
            me.all.await(under_way, 2);
        if (me.rank != victim && cause == Cause::abort)
            require(tutti_team_abort(me.team.handle(me.rank)), "abort");

        EXPECT_LT(wait(me, request), 0);
        if (unmaps)
            munmap(data, bytes);
        else
            memset(data, refilled, bytes);
        ucc_collective_finalize(request);
        if (cause == Cause::kill) {
            sleep_for(0.5);
            me.team.progress(1000);
        } else {
            kill(*victims_pid, SIGCONT);
            EXPECT_EQ(run(other, {UCC_COLL_TYPE_ALLREDUCE, mib / 8}), "");
        }
        EXPECT_TRUE(unmaps || holds_only(data, bytes, refilled));
    });
}

class Failure : public testing::TestWithParam<std::tuple<Cause, int, bool>>
{
};

TEST_P(Failure, LeavesTheBuffersAlone)
{
    std::apply(fail_in_mid_transfer, GetParam());
}

INSTANTIATE_TEST_SUITE_P(, Failure,
                         testing::Combine(testing::Values(Cause::timeout, Cause::abort, Cause::kill),
                                          testing::Values(0, 1), testing::Bool()),
                         [](const auto &info) {
                             return format("%s_%s_%s", causes[static_cast<int>(std::get<0>(info.param))],
                                           std::get<1>(info.param) ? "receiver" : "sender",
                                           std::get<2>(info.param) ? "unmapped" : "refilled");
                         });

} // namespace
