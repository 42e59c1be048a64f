// Tests whose ranks are forked processes.
#ifndef TUTTI_FAILURE_RANKS_H
#define TUTTI_FAILURE_RANKS_H

#include "conformance/suite.h"
#include "harness/processes.h"

// As Processes::start, but a rank also fails by GoogleTest's macros.
inline void start(Processes &ranks, const std::function<void(int rank)> &body)
{
    ranks.start([&](int rank) {
        body(rank);
        if (testing::Test::HasFailure())
            throw std::runtime_error("an expectation failed");
    });
}

// Runs `body` on each rank of a job in the chosen configuration, with a team of all.
inline void start_job(Processes &ranks, const std::function<void(int rank, Job &job, const Team &team)> &body,
                      const Options &options = config().options)
{
    start(ranks, [&](int rank) {
        Job job(ranks.board().oob(rank), options);
        body(rank, job, Team(job, job.size()));
    });
}

#endif
