/* What a wait for a late rank costs. */
#ifndef TUTTI_BENCH_LATENESS_H
#define TUTTI_BENCH_LATENESS_H

#include "timing.h"

#include <unistd.h>

static inline double process_microseconds(void)
{
    struct timespec t;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &t);
    return (double)t.tv_sec * 1e6 + (double)t.tv_nsec * 1e-3;
}

/* Prints the percentage of a core that all threads of rank 0 use while the others are late for `meet`. */
static inline void time_lateness(int rank, unsigned seconds, void (*meet)(void *argument), void *argument)
{
    meet(argument);
    double start = now(), used = process_microseconds();
    if (rank)
        sleep(seconds);
    meet(argument);
    print_figure(rank, "late", seconds, 100 * (process_microseconds() - used) / (now() - start));
}

#endif
