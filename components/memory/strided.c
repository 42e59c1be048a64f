#include "memory/strided.h"

#include "memory/grid.h"

#include <stdlib.h>

enum { TILE_ROWS = 8 };

static struct grid_side transpose(struct grid_side side)
{
    return (struct grid_side){side.start, side.run_step, side.row_step};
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
        copy_bytes(writing ? place : packed, writing ? packed : place, part);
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
    grid_copy(&grid, writing);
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

bool is_strided(const struct accessor *accessor)
{
    return accessor->read == strided_read;
}
