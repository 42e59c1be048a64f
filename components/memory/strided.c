#include "memory/strided.h"

#include <stdlib.h>

/* Rows of runs, in the view and packed. */
struct grid {
    struct side {
        char *start;
        ptrdiff_t row_step, run_step;
    } view, packed;
    size_t rows, runs, run;
};

enum { TILE_ROWS = 8, LONG_RUN = 16 * KIB, PREFETCH_BYTES = 2 * KIB, PREFETCH_RUNS = 8 };

/* How far beyond a run lies the one to prefetch. The hardware's own prefetching stops at the end of each page. */
static uintptr_t lookahead(const struct grid *grid)
{
    /* Short rows, such as the columns of a tile, are over too soon to look ahead within them. */
    if (grid->rows > 1 && grid->runs * grid->run <= (size_t)2 * CACHE_LINE)
        return PREFETCH_RUNS * (uintptr_t)grid->view.row_step;
    size_t step = max_size(labs(grid->view.run_step), 1);
    size_t runs = min_size(max_size(PREFETCH_BYTES / step, PREFETCH_RUNS), divide_up(PREFETCH_BYTES, grid->run));
    return runs * (uintptr_t)grid->view.run_step;
}

static ALWAYS_INLINE void copy_unit(char *view, char *packed, size_t unit, uintptr_t ahead, bool writing)
{
    __builtin_prefetch((const void *)((uintptr_t)view + ahead));
    memcpy(writing ? view : packed, writing ? packed : view, unit);
}

/* Each run is copied in moves of `unit` bytes, of which the last may overlap the one before it. */
static ALWAYS_INLINE void copy_runs(struct grid grid, size_t run, size_t unit, uintptr_t ahead, bool writing)
{
    for (ptrdiff_t row = 0; row < (ptrdiff_t)grid.rows; row++) {
        char *view_row = grid.view.start + row * grid.view.row_step;
        char *packed_row = grid.packed.start + row * grid.packed.row_step;
#pragma GCC unroll 4
        for (ptrdiff_t i = 0; i < (ptrdiff_t)grid.runs; i++) {
            char *view = view_row + i * grid.view.run_step, *packed = packed_row + i * grid.packed.run_step;
            for (size_t done = 0; done + unit < run; done += unit)
                copy_unit(view + done, packed + done, unit, ahead, writing);
            copy_unit(view + run - unit, packed + run - unit, unit, ahead, writing);
        }
    }
}

/* A call of memcpy would cost more than a short run itself, so the size of a move is a constant. */
static ALWAYS_INLINE void copy_grid(struct grid grid, bool writing)
{
    uintptr_t ahead = lookahead(&grid);
    switch (grid.run) {
    case 1: copy_runs(grid, 1, 1, ahead, writing); return;
    case 2: copy_runs(grid, 2, 2, ahead, writing); return;
    case 4: copy_runs(grid, 4, 4, ahead, writing); return;
    case 8: copy_runs(grid, 8, 8, ahead, writing); return;
    case 16: copy_runs(grid, 16, 16, ahead, writing); return;
    default: break;
    }
    if (grid.run < 4 || grid.run >= LONG_RUN)
        copy_runs(grid, grid.run, grid.run, ahead, writing);
    else if (grid.run < 16)
        copy_runs(grid, grid.run, 4, ahead, writing);
    else if (grid.run < CACHE_LINE)
        copy_runs(grid, grid.run, 16, ahead, writing);
    else
        copy_runs(grid, grid.run, CACHE_LINE, ahead, writing);
}

static struct side transpose(struct side side)
{
    return (struct side){side.start, side.run_step, side.row_step};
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
    struct grid grid = {{place, axes[1].stride, axes[0].stride},
                        {packed, (ptrdiff_t)row_bytes, (ptrdiff_t)layout->run},
                        rows,
                        runs,
                        layout->run};
    /* In a transposed view the rows share cache lines, so a tile of them is copied column by column. */
    if (rows > 1 && runs > TILE_ROWS && labs(axes[1].stride) < CACHE_LINE && labs(axes[0].stride) >= CACHE_LINE) {
        rows = min_size(rows, TILE_ROWS);
        grid = (struct grid){transpose(grid.view), transpose(grid.packed), runs, rows, layout->run};
    }
    if (writing)
        copy_grid(grid, true);
    else
        copy_grid(grid, false);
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
