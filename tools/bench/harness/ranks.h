/* Forked ranks with a team. Nothing here is particular to Tutti, so that UCC's own library can be preloaded. */
#ifndef TUTTI_BENCH_TAGS_RANKS_H
#define TUTTI_BENCH_TAGS_RANKS_H

#include "calls.h"

enum { MOST_RANKS = 64 };

struct rank {
    int index, count;
    ucc_context_h context;
    ucc_team_h team;
    struct board *board;
};

/* Returns the exit status of the job. */
int run_ranks(int count, void (*body)(const struct rank *rank, size_t amount), size_t amount);

/* Waits for all ranks without the library, and returns the largest of their values. */
double largest(const struct rank *rank, double value);

#endif
