#ifndef TUTTI_TOOLS_TUNE_H
#define TUTTI_TOOLS_TUNE_H

#include "cl/basic/basic.h"

#include <stdio.h>
#include <ucc/api/tutti.h>

/* Contender 0 is the cost model's choice, and contender i is algorithm i - 1 of each collective. */
enum { MOST_CONTENDERS = 8 };

struct contender {
    ucc_context_h context;
    ucc_team_h team;
};

struct bench {
    tutti_world_t *world;
    struct contender contenders[MOST_CONTENDERS];
    float *src, *dst;
    uint64_t *counts, *displacements;
    double seconds; /* for each contender in each cell */
};

struct cell {
    enum coll_kind kind;
    size_t bytes; /* as TUNE counts them */
    unsigned contenders;
    double times[MOST_CONTENDERS];
};

/* The calls in timing.c are collective, and end the process after an error. */
void bench_open(struct bench *bench, size_t most_bytes);
void bench_close(struct bench *bench);
void bench_time(const struct bench *bench, struct cell *cell);

/* Replaces each value by its largest on any rank. */
void bench_agree(const struct bench *bench, double *values, size_t count);

uint32_t bench_count_hosts(const struct bench *bench);

unsigned count_contenders(enum coll_kind kind);

void print_progress(size_t done, size_t total, const struct cell *next);
void print_table(const struct cell *cells, size_t count);
void write_section(FILE *file, const struct cell *cells, size_t count, uint32_t ranks, uint32_t hosts);

#endif
