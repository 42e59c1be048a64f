#include "memory/strided.h"

#include <stdlib.h>

/* One side of a copy of rows of runs. */
struct grid {
    char *start;
    ptrdiff_t row_step, run_step;
};

enum { TILE_ROWS = 8, LONG_RUN = 512 };

/* A run of at least `unit` bytes, as moves of that constant size. The last may overlap the one before it. */
static ALWAYS_INLINE void copy_run(char *to, const char *from, size_t run, size_t unit)
{
    if (!unit) {
        memcpy(to, from, run);
        return;
    }
    for (size_t done = 0; done + unit < run; done += unit)
        memcpy(to + done, from + done, unit);
    memcpy(to + run - unit, from + run - unit, unit);
}

static ALWAYS_INLINE void copy_grid_by(struct grid to, struct grid from, size_t rows, size_t runs, size_t run,
                                       size_t unit)
{
    for (ptrdiff_t row = 0; row < (ptrdiff_t)rows; row++) {
        char *to_row = to.start + row * to.row_step;
        const char *from_row = from.start + row * from.row_step;
#pragma GCC unroll 4
        for (ptrdiff_t i = 0; i < (ptrdiff_t)runs; i++)
            copy_run(to_row + i * to.run_step, from_row + i * from.run_step, run, unit);
    }
}

/* A call of memcpy would cost more than a short run itself. */
static void copy_grid(const struct grid *to, const struct grid *from, size_t rows, size_t runs, size_t run)
{
    switch (run) {
    case 1: copy_grid_by(*to, *from, rows, runs, 1, 1); return;
    case 2: copy_grid_by(*to, *from, rows, runs, 2, 2); return;
    case 4: copy_grid_by(*to, *from, rows, runs, 4, 4); return;
    case 8: copy_grid_by(*to, *from, rows, runs, 8, 8); return;
    case 16: copy_grid_by(*to, *from, rows, runs, 16, 16); return;
    default: break;
    }
    if (run < 4 || run >= LONG_RUN)
        copy_grid_by(*to, *from, rows, runs, run, 0);
    else if (run < 16)
        copy_grid_by(*to, *from, rows, runs, run, 4);
    else if (run < 64)
        copy_grid_by(*to, *from, rows, runs, run, 16);
    else
        copy_grid_by(*to, *from, rows, runs, run, 64);
}

static struct grid transpose(struct grid grid)
{
    return (struct grid){grid.start, grid.run_step, grid.row_step};
}

/* Copies the largest grid that starts at `offset` and fits in `bytes`: part of a run, part of a row, or whole rows.
 * Returns its size. */
static size_t copy_some(const struct strided *self, size_t offset, char *packed, size_t bytes, bool writing)
{
    const struct layout *layout = self->layout;
    const struct axis *axes = layout->axes;
    size_t within = offset % layout->run, index[TUTTI_VIEW_MAX_DIMENSIONS] = {0};
    char *place = self->address + within;
    for (size_t i = 0, rest = offset / layout->run; rest; rest /= axes[i++].extent) {
        index[i] = rest % axes[i].extent;
        place += (ptrdiff_t)index[i] * axes[i].stride;
    }
    if (within || bytes < layout->run) {
        size_t part = min_size(bytes, layout->run - within);
        memcpy(writing ? place : packed, writing ? packed : place, part);
        return part;
    }

    size_t runs = min_size(bytes / layout->run, axes[0].extent - index[0]), row_bytes = runs * layout->run;
    size_t rows = runs == axes[0].extent ? min_size(bytes / row_bytes, axes[1].extent - index[1]) : 1;
    struct grid view = {place, axes[1].stride, axes[0].stride};
    struct grid plain = {packed, (ptrdiff_t)row_bytes, (ptrdiff_t)layout->run};
    /* In a transposed view the rows share cache lines, so a tile of them is copied column by column. */
    if (rows > 1 && runs > TILE_ROWS && labs(view.row_step) < CACHE_LINE && labs(view.run_step) >= CACHE_LINE) {
        rows = min_size(rows, TILE_ROWS);
        view = transpose(view);
        plain = transpose(plain);
        copy_grid(writing ? &view : &plain, writing ? &plain : &view, runs, rows, layout->run);
    } else {
        copy_grid(writing ? &view : &plain, writing ? &plain : &view, rows, runs, layout->run);
    }
    return rows * row_bytes;
}

static ucc_status_t copy_range(struct accessor *accessor, size_t offset, char *packed, size_t bytes, bool writing)
{
    const struct strided *self = container_of(accessor, struct strided, accessor);
    for (size_t done = 0; done < bytes;)
        done += copy_some(self, offset + done, packed + done, bytes - done, writing);
    return UCC_OK;
}

static ucc_status_t strided_read(struct accessor *accessor, size_t offset, void *to, size_t bytes)
{
    return copy_range(accessor, offset, to, bytes, false);
}

static ucc_status_t strided_write(struct accessor *accessor, size_t offset, const void *from, size_t bytes)
{
    return copy_range(accessor, offset, (char *)from, bytes, true);
}

void strided_init(struct strided *strided, const struct layout *layout, void *address)
{
    *strided = (struct strided){{.read = strided_read, .write = strided_write}, layout, address};
}
