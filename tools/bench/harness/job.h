/* Starts ranks with a team, in this process or as processes of their own. */
#ifndef TUTTI_BENCH_JOB_H
#define TUTTI_BENCH_JOB_H

#include <pthread.h>
#include <ucc/api/ucc.h>

enum { MOST_RANKS = 256 };

struct job_rank {
    struct job *job;
    int rank, context_rank;
    ucc_lib_h lib;
    ucc_context_h context;
    ucc_team_h team;
};

struct job {
    unsigned size;
    const char *topology;
    struct board *board;
    struct job_rank members[MOST_RANKS]; /* by rank in the team */
};

/* Ranks that one thread may drive in turn, so that what is counted does not depend on timing. `size` is a power of
 * two. The team's order is not that of the cores. `topology` is for SYNTHETIC_TOPOLOGY. */
void job_start(struct job *job, unsigned size, const char *topology);
void job_end(struct job *job);

/* Forks the ranks, and returns the job's exit status. UCC's own library may be preloaded. */
int job_fork(unsigned size, void (*body)(const struct job_rank *self, size_t amount), size_t amount);

/* Waits for all ranks without the library, and returns the largest of their values. */
double job_largest(const struct job_rank *self, double value);

#endif
