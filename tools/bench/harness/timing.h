/* The clock, medians, and the lines that harness.py reads. It needs no library, so programs for any MPI use it. */
#ifndef TUTTI_BENCH_TIMING_H
#define TUTTI_BENCH_TIMING_H

#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

enum { BATCHES = 9, MOST_BATCHES = 64 };

/* In microseconds. */
static inline double now(void)
{
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return (double)t.tv_sec * 1e6 + (double)t.tv_nsec * 1e-3;
}

static inline int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static inline double median(double *times, size_t count)
{
    qsort(times, count, sizeof *times, ascending);
    return times[count / 2];
}

/* The time of a cache line between two ranks, which both call this; 0 unless LINE_FILE names a zeroed file for them.
 * A hypervisor moves virtual cores between cache domains, and that changes every time several-fold. */
static inline double line_nanoseconds(int rank)
{
    enum { TRIES = 4, TRIPS = 50 };
    static long *line, turn;
    const char *file = getenv("LINE_FILE");
    if (!line && file)
        line = (long *)mmap(NULL, sizeof *line, PROT_READ | PROT_WRITE, MAP_SHARED, open(file, O_RDWR), 0);
    if (line == MAP_FAILED)
        err(1, "%s", file);
    double least = 0;
    for (int t = 0; line && t < TRIES; t++) {
        double start = now();
        for (int trip = 0; trip < TRIPS; trip++, turn += 2) {
            while (__atomic_load_n(line, __ATOMIC_SEQ_CST) != turn + rank) {
            }
            __atomic_fetch_add(line, 1, __ATOMIC_SEQ_CST);
        }
        double each = (now() - start) * 1e3 / (2 * TRIPS);
        least = t && least < each ? least : each;
    }
    return least;
}

/* A figure that does not depend on where the cores are. */
static inline void print_figure(int rank, const char *name, size_t size, double value)
{
    if (rank == 0)
        printf("%s %zu %.4f 0 0\n", name, size, value);
}

/* All ranks call this. Prints "name size microseconds before after" for each batch: what `batch` returned, and the
 * nanoseconds of a cache line around it. */
static inline void time_batches(int rank, const char *name, size_t size, int batches,
                                double (*batch)(int number, void *argument), void *argument)
{
    double times[MOST_BATCHES], lines[MOST_BATCHES + 1] = {line_nanoseconds(rank)};
    for (int b = 0; b < batches; b++) {
        times[b] = batch(b, argument);
        lines[b + 1] = line_nanoseconds(rank);
    }
    for (int b = 0; rank == 0 && b < batches; b++)
        printf("%s %zu %.4f %.0f %.0f\n", name, size, times[b], lines[b], lines[b + 1]);
}

#endif
