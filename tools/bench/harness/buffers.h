/* Buffers, the fresh data that each call sends, and its check. */
#ifndef TUTTI_BENCH_BUFFERS_H
#define TUTTI_BENCH_BUFFERS_H

#include <err.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* Touched, so that it is resident before anything is measured. Aligned as an application's would be. */
static inline void *allocate(size_t count, size_t size)
{
    void *memory = reallocarray(NULL, count, size);
    if (!memory)
        err(1, "buffers");
    return memset(memory, 1, count * size);
}

/* Differs from one cache line to the next, so that a misplaced chunk shows. */
static inline int ramp(int i)
{
    return (i >> 4) & 0xffff;
}

static inline void fill(float *block, int n, int base)
{
    for (int i = 0; i < n; i++)
        block[i] = (float)(base + ramp(i));
}

/* Whether this is the sum of `terms` filled blocks whose bases add up to `base`. Reads each `step`th and the last. */
static inline bool is_sum(const float *block, int n, int base, int terms, int step)
{
    int wrong = block[n - 1] != (float)(base + terms * ramp(n - 1));
    for (int i = 0; i < n; i += step)
        wrong |= block[i] != (float)(base + terms * ramp(i));
    return !wrong;
}

/* Takes the next number from a list with commas. */
static inline bool next_number(const char **list, size_t *number)
{
    char *end = NULL;
    *number = strtoul(*list, &end, 10);
    bool found = end != *list;
    *list = end + (*end == ',');
    return found;
}

#endif
