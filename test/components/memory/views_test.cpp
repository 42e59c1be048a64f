// Strided views and generic datatypes, through the public interface.
#include "components/memory/arrays.h"
#include "harness/configurations.h"

#include <gtest/gtest.h>
#include <ucc/api/tutti.h>

#include <algorithm>
#include <sys/mman.h>
#include <unistd.h>

using namespace harness;

namespace
{

struct View {
    View(ucc_datatype_t element, const std::vector<size_t> &extents, const std::vector<ptrdiff_t> &strides)
    {
        require(tutti_dt_create_view(element, extents.size(), extents.data(), strides.data(), &type), "view");
    }
    ~View()
    {
        ucc_dt_destroy(type);
    }
    View(const View &) = delete;
    ucc_datatype_t type = 0;
};

ucc_coll_args_t arguments(ucc_coll_type_t kind, size_t count, void *src, ucc_datatype_t src_type, void *dst,
                          ucc_datatype_t dst_type)
{
    ucc_coll_args_t args{};
    args.coll_type = kind;
    args.op = UCC_OP_SUM;
    args.src.info = {src, count, src_type, UCC_MEMORY_TYPE_HOST};
    args.dst.info = {dst, count, dst_type, UCC_MEMORY_TYPE_HOST};
    return args;
}

class EveryTransport : public testing::TestWithParam<std::string>
{
protected:
    Job job{5, configuration(GetParam()).options};

    // An allreduce in which rank r gives r + 1 in every word.
    std::vector<ucc_status_t> allreduce(const Records &records, size_t count)
    {
        Team team(job, job.size());
        std::vector<ucc_coll_args_t> args;
        sources.clear();
        results.assign(job.size(), std::vector<uint32_t>(2 * records.words * count));
        for (int rank : team.local()) {
            sources.emplace_back(results[rank].size(), rank + 1);
            args.push_back(arguments(UCC_COLL_TYPE_ALLREDUCE, count, sources[rank].data(), records.type,
                                     results[rank].data(), records.type));
        }
        return run_collective(team, args);
    }

    std::vector<std::vector<uint32_t>> sources, results;
};

TEST_P(EveryTransport, RandomShapesMatchAPlainLoop)
{
    uint64_t base = std::hash<std::string>()(GetParam()) % 1000000 * 10000 + testing::GTEST_FLAG(random_seed) * 1000;
    for (int ranks = 1; ranks <= job.size(); ranks++) {
        Team team(job, ranks);
        for (uint64_t seed = base + ranks * 100, end = seed + 20; seed < end; seed++)
            ASSERT_EQ(check_random_collective(team, seed, seed % 2), "") << ranks << " ranks, seed " << seed;
    }
}

TEST_P(EveryTransport, ReduceCallbackKeepsRankOrder)
{
    Records records(3, false);
    records.join_digits = true;
    for (size_t count : {1, 700, 12000}) {
        EXPECT_EQ(allreduce(records, count), std::vector<ucc_status_t>(job.size(), UCC_OK));
        for (const std::vector<uint32_t> &result : results)
            EXPECT_EQ(size_t(std::count(result.begin(), result.end(), 12345)), 3 * count) << count;
    }
}

TEST_P(EveryTransport, CallbackErrorEndsTheCollective)
{
    for (size_t count : {2, 30000}) {
        for (ucc_status_t Records::*status :
             {&Records::pack_status, &Records::unpack_status, &Records::reduce_status}) {
            Records records(3, false);
            records.*status = UCC_ERR_IO_ERROR;
            std::vector<ucc_status_t> statuses = allreduce(records, count);
            EXPECT_GT(std::count(statuses.begin(), statuses.end(), UCC_ERR_IO_ERROR), 0);
            EXPECT_EQ(std::count(statuses.begin(), statuses.end(), UCC_OK), 0);
            EXPECT_EQ(records.open_states, 0);
        }
    }
}

TEST_P(EveryTransport, GapsAreNeverTouched)
{
    const size_t page = sysconf(_SC_PAGESIZE), runs = 40, total = (2 * runs + 1) * page;
    char *pages = static_cast<char *>(mmap(nullptr, 2 * total, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    for (size_t i = 0; i < 2 * runs; i++)
        ASSERT_EQ(mprotect(pages + i / runs * total + (2 * (i % runs) + 1) * page, page, PROT_READ | PROT_WRITE), 0);
    Team team(job, 2);
    for (size_t run : {size_t(1), size_t(3), size_t(8), size_t(13), size_t(40), size_t(64), size_t(100), page}) {
        View view(UCC_DT_UINT8, {runs, run}, {ptrdiff_t(2 * page), 1});
        // Runs that start at an inaccessible page's end, and runs that end at one's start.
        for (char *first : {pages + page, pages + 2 * page - run}) {
            char &last = first[(runs - 1) * 2 * page + run - 1];
            last++;
            run_collective(team, {arguments(UCC_COLL_TYPE_BCAST, runs * run, first, view.type, nullptr, 0),
                                  arguments(UCC_COLL_TYPE_BCAST, runs * run, first + total, view.type, nullptr, 0)});
            EXPECT_EQ((&last)[total], last);
        }
    }
    munmap(pages, 2 * total);
}

std::vector<std::string> configuration_names()
{
    std::vector<std::string> names;
    for (const Configuration &each : configurations())
        if (!each.component.empty())
            names.push_back(each.name);
    return names;
}

INSTANTIATE_TEST_SUITE_P(Views, EveryTransport, testing::ValuesIn(configuration_names()),
                         [](const auto &each) { return each.param; });

class Refusals : public testing::Test
{
protected:
    Job job{1, configuration("shm").options};
    Team team{job, 1};
    std::vector<char> from = std::vector<char>(4096), to = from;

    // The status, and the message if there is one.
    std::string init(ucc_coll_args_t args)
    {
        ucc_coll_req_h request = nullptr;
        return outcome([&] {
            ucc_status_t status = ucc_collective_init(&args, &request, team.handle(0));
            return status == UCC_OK ? ucc_collective_finalize(request) : status;
        });
    }

    std::string init_into(ucc_datatype_t type, size_t count, ucc_datatype_t element = UCC_DT_INT16)
    {
        return init(arguments(UCC_COLL_TYPE_ALLREDUCE, count, from.data(), element, &to[2048], type));
    }

    static std::string outcome(const std::function<ucc_status_t()> &action)
    {
        ucc_status_t status = UCC_OK;
        std::string log = capture_log([&] { status = action(); });
        return status == UCC_OK ? "" : log;
    }
};

#define EXPECT_SAYS(text, part) EXPECT_EQ(occurrences(text, part), 1)

TEST_F(Refusals, OverlapIsFoundExactly)
{
    int accepted = 0;
    for (uint64_t seed = 0; seed < 600; seed++) {
        std::vector<size_t> extents;
        std::vector<ptrdiff_t> strides, offsets{0};
        for (uint64_t axis = 0; axis <= seed % 4; axis++) {
            extents.push_back(1 + mix(seed, axis, 1) % 4);
            strides.push_back(ptrdiff_t(mix(seed, axis, 2) % 61) - 30);
            for (size_t i = 0, before = offsets.size(); i < before * (extents.back() - 1); i++)
                offsets.push_back(offsets[i] + strides.back());
        }
        std::sort(offsets.begin(), offsets.end());
        bool overlaps = std::adjacent_find(offsets.begin(), offsets.end(), [](auto a, auto b) { return b - a < 2; }) !=
                        offsets.end();
        View view(UCC_DT_INT16, extents, strides);
        ASSERT_EQ(occurrences(init_into(view.type, offsets.size()), "overlap"), overlaps) << seed;
        accepted += !overlaps && extents.size() > 2;
    }
    EXPECT_GT(accepted, 50);
}

TEST_F(Refusals, ASourceMayRepeatItsElements)
{
    View rows(UCC_DT_INT8, {3, 2}, {0, 1});
    from[0] = 'a', from[1] = 'b';
    run_collective(team, {arguments(UCC_COLL_TYPE_ALLGATHER, 6, from.data(), rows.type, to.data(), UCC_DT_INT8)});
    EXPECT_STREQ(to.data(), "ababab");
}

TEST_F(Refusals, Views)
{
    auto create = [](ucc_datatype_t element, std::vector<size_t> extents, std::vector<ptrdiff_t> strides) {
        ucc_datatype_t type = 0;
        return outcome(
            [&] { return tutti_dt_create_view(element, extents.size(), extents.data(), strides.data(), &type); });
    };
    EXPECT_SAYS(create(UCC_DT_INT8, {size_t(1) << 32, size_t(1) << 32}, {0, 0}), "overflow");
    EXPECT_SAYS(create(UCC_DT_INT8, {5}, {PTRDIFF_MAX / 2 + 1}), "overflow");
    EXPECT_SAYS(create(UCC_DT_INT8, {2}, {PTRDIFF_MIN}), "overflow");
    EXPECT_SAYS(create(UCC_DT_INT8, std::vector<size_t>(9, 1), std::vector<ptrdiff_t>(9)), "9 dimensions");
    EXPECT_SAYS(create(UCC_DT_INT8, {1}, {}), "strides is NULL");
    EXPECT_SAYS(create(ucc_datatype_t(-1), {1}, {1}), "element type");

    EXPECT_SAYS(init_into(View(UCC_DT_INT16, {4}, {4}).type, 5), "5 elements of a view that has 4");
    EXPECT_SAYS(init_into(View(UCC_DT_INT16, {0, 4}, {4, 4}).type, 1), "that has 0");
    EXPECT_SAYS(init_into(View(UCC_DT_INT16, {2}, {-(ptrdiff_t(1) << 59)}).type, 2), "overflows the address space");
    EXPECT_EQ(init_into(View(UCC_DT_INT16, {}, {}).type, 1), "");
    EXPECT_NE(init_into(View(UCC_DT_FLOAT16, {4}, {4}).type, 4), "");

    View reals(UCC_DT_FLOAT32, {4}, {8});
    ucc_coll_args_t args = arguments(UCC_COLL_TYPE_ALLREDUCE, 4, from.data(), reals.type, to.data(), reals.type);
    args.op = UCC_OP_BXOR;
    EXPECT_SAYS(init(args), "bxor");
    args.op = UCC_OP_SUM;
    args.dst.info.mem_type = UCC_MEMORY_TYPE_CUDA;
    EXPECT_NE(init(args), "");

    uint64_t count = 4, before_the_view = -2;
    args = arguments(UCC_COLL_TYPE_ALLGATHERV, count, from.data(), UCC_DT_FLOAT32, nullptr, 0);
    args.mask = UCC_COLL_ARGS_FIELD_FLAGS;
    args.flags = UCC_COLL_ARGS_FLAG_COUNT_64BIT | UCC_COLL_ARGS_FLAG_DISPLACEMENTS_64BIT;
    args.dst.info_v = {&to[2048], &count, &before_the_view, reals.type, UCC_MEMORY_TYPE_HOST};
    EXPECT_SAYS(init(args), "overflow");
}

TEST_F(Refusals, GenericDatatypes)
{
    Records records(3, false);
    ucc_generic_dt_ops_t ops = records.ops;
    ucc_datatype_t type = 0;
    auto create = [&] { return outcome([&] { return ucc_dt_create_generic(&ops, &records, &type); }); };
    ops.flags = 0;
    ASSERT_EQ(create(), "");
    EXPECT_SAYS(init_into(type, 1, type), "no reduce callback");
    ucc_dt_destroy(type);
    ops.unpack = nullptr;
    EXPECT_SAYS(create(), "unpack is NULL");
    ops.flags = UCC_GENERIC_DT_OPS_FLAG_CONTIG;
    EXPECT_SAYS(create(), "contig_size");
    EXPECT_SAYS(init_into(records.type, SIZE_MAX / 8, records.type), "too large");
    EXPECT_NE(init_into(ucc_datatype_t(-1), 1), "");

    records.size_error = 1;
    ucc_coll_args_t args = arguments(UCC_COLL_TYPE_ALLGATHER, 2, from.data(), records.type, to.data(), records.type);
    EXPECT_SAYS(outcome([&] { return run_collective(team, {args})[0]; }), "packed_size gives 25 bytes");
    EXPECT_EQ(records.open_states, 0);
}

} // namespace
