#ifndef TUTTI_UTIL_CLOCK_H
#define TUTTI_UTIL_CLOCK_H

#include <time.h>

/* Seconds from an arbitrary start that all processes of a host share. */
static inline double clock_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* Much cheaper, and only good to a few milliseconds. */
static inline double clock_coarse(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

#endif
