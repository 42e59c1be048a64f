/* The inner loops of a strided copy. */
#ifndef TUTTI_MEMORY_GRID_H
#define TUTTI_MEMORY_GRID_H

#include "util/base.h"

struct grid_side {
    char *start;
    ptrdiff_t row_step, run_step;
};

/* `rows` rows of `runs` runs of `run` bytes, in a view and in packed form. */
struct grid {
    struct grid_side view, packed;
    size_t rows, runs, run;
};

/* From the view, or with `writing` into it. */
void grid_copy(const struct grid *grid, bool writing);

#endif
