/* What a collective moves on one host, from the tasks of all its ranks. */
#ifndef TUTTI_BENCH_TRAFFIC_H
#define TUTTI_BENCH_TRAFFIC_H

#include "plan/group.h"
#include "tl/shm/shm.h"

#include <err.h>

enum { DOMAIN_LEVELS = 3 };

struct traffic {
    size_t path;                   /* line transfers, one after another */
    size_t hops;                   /* messages, one after another */
    size_t polled;                 /* the most rings that a rank waits on for one segment */
    size_t between[DOMAIN_LEVELS]; /* bytes between sockets, NUMA domains and L3s */
};

/* With the algorithm that the tasks have chosen. */
struct traffic traffic_of(const struct task *tasks);

/* With any algorithm. */
struct traffic traffic_at_least(const struct task *tasks);

static inline void need(bool holds, const char *what)
{
    if (!holds)
        errx(1, "this needs %s", what);
}

#endif
