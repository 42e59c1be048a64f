// What the conformance tests share. main.cpp chooses the configuration, and whether ranks are processes.
#ifndef TUTTI_CONFORMANCE_SUITE_H
#define TUTTI_CONFORMANCE_SUITE_H

#include "harness/collective.h"
#include "harness/configurations.h"

#include <gtest/gtest.h>

using namespace harness;

const Configuration &config();

// Whether each rank is a process.
bool launched();

// The job that most tests share: 9 ranks, or as many as were launched.
Job &job();

// In one process it has `size` ranks; launched, it has them all.
std::unique_ptr<Job> new_job(int size, const Options &options);

// `size` of the shared job's ranks, or all if it has fewer, in an order that depends on the seed.
std::vector<int> some_ranks(int size, uint64_t seed = 0);

// For tests that steer one rank by what another has done.
#define NEEDS_ONE_PROCESS()                                                                                            \
    if (launched())                                                                                                    \
    GTEST_SKIP()

#define ASSERT_RIGHT(problem) ASSERT_EQ(problem, "")
#define ASSERT_OK(status) ASSERT_EQ(status, UCC_OK)

// Counts of int32 that take each transport's path for small, medium and large data.
constexpr size_t small_count = 3, medium_count = 1500, large_count = 40000;

Spec tagged(Spec spec, uint64_t tag);
Spec persistent(Spec spec);

ucc_coll_args_t vector_args(ucc_coll_type_t kind, void *src, void *dst, size_t count, ucc_datatype_t type,
                            ucc_reduction_op_t op = UCC_OP_SUM);

// Runs a collective with the caller's own arguments. Returns the first status that is not UCC_OK.
ucc_status_t run_args(const Team &team, const std::function<ucc_coll_args_t(int rank)> &args_of, uint64_t seed = 0);

// Whether the call gives this status, and logs one line, which holds `cause` in any letter case.
testing::AssertionResult refused(const std::function<ucc_status_t()> &call, ucc_status_t status, const char *cause);

#endif
