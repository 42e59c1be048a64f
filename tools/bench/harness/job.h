/* Ranks in one process, which one thread drives in turn, so that what is counted does not depend on timing. */
#ifndef TUTTI_BENCH_COUNTS_JOB_H
#define TUTTI_BENCH_COUNTS_JOB_H

#include "calls.h"

#include <pthread.h>

enum { MOST_RANKS = 256 };

struct job_rank {
    struct job *job;
    unsigned context_rank;
    const void *offered; /* in the allgather under way */
    ucc_lib_h lib;
    ucc_context_h context;
    ucc_team_h team;
};

struct job {
    unsigned size;
    const char *topology;
    pthread_barrier_t barrier;
    struct job_rank members[MOST_RANKS]; /* by rank in the team */
};

/* `size` is a power of two. The team's order is not that of the cores. `topology` is for SYNTHETIC_TOPOLOGY. */
void job_start(struct job *job, unsigned size, const char *topology);
void job_end(struct job *job);

#endif
