/* What the benchmark needs of Tutti or of an MPI. Any failure ends the process. */
#ifndef TUTTI_BENCH_VIEWS_LIBRARY_H
#define TUTTI_BENCH_VIEWS_LIBRARY_H

#include <stddef.h>

/* A matrix of doubles. All is counted in doubles; an allgather's blocks lie `pitch` apart. */
struct shape {
    size_t rows, columns, row_step, column_step, pitch;
};

void library_start(int *rank, int *size);
void library_stop(void);
void library_use_shape(const struct shape *shape);

void library_bcast(double *view, int root);
void library_allgather(double *view, double *views);
void library_allreduce_plain(double *values, size_t count);
double library_max(double value);

/* NULL for an MPI, whose predefined operations take no derived datatype. */
extern void (*const library_allreduce)(double *view, double *result);

#endif
