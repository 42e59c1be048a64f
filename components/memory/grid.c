/* Both sides are usually far away, the view in memory and the packed bytes in a peer's cache, and the hardware's own
 * prefetching stops at the end of each page. So these loops prefetch both. */
#include "memory/grid.h"

#include "exec/copy.h"

#include <stdlib.h>

enum { LONG_RUN = 16 * KIB, VIEW_AHEAD_BYTES = 2 * KIB, VIEW_AHEAD_RUNS = 8, PACKED_AHEAD_BYTES = KIB };
enum { GROUP = 8, LARGEST_GROUPED_RUN = 8 };

typedef char half_line __attribute__((vector_size(CACHE_LINE / 2), aligned(1), may_alias));

/* How far beyond a run of the view lies the one to prefetch. */
static uintptr_t lookahead(const struct grid *grid)
{
    /* Short rows, such as the columns of a tile, are over too soon to look ahead within them. */
    if (grid->rows > 1 && grid->runs * grid->run <= (size_t)2 * CACHE_LINE)
        return VIEW_AHEAD_RUNS * (uintptr_t)grid->view.row_step;
    size_t step = max_size(labs(grid->view.run_step), 1);
    size_t runs = min_size(max_size(VIEW_AHEAD_BYTES / step, VIEW_AHEAD_RUNS), divide_up(VIEW_AHEAD_BYTES, grid->run));
    return runs * (uintptr_t)grid->view.run_step;
}

static ALWAYS_INLINE void prefetch_view(const char *view, uintptr_t ahead)
{
    __builtin_prefetch((const void *)((uintptr_t)view + ahead));
}

static ALWAYS_INLINE void prefetch_packed(const char *packed, bool writing)
{
    const void *ahead = (const void *)((uintptr_t)packed + PACKED_AHEAD_BYTES);
    if (writing)
        __builtin_prefetch(ahead, 0);
    else
        __builtin_prefetch(ahead, 1);
}

static ALWAYS_INLINE void copy_unit(char *view, char *packed, size_t unit, uintptr_t ahead, bool writing)
{
    char *to = writing ? view : packed, *from = writing ? packed : view;
    prefetch_view(view, ahead);
    if (unit >= 16)
        prefetch_packed(packed, writing);
    if (unit == CACHE_LINE) {
        ((half_line *)to)[0] = ((half_line *)from)[0];
        ((half_line *)to)[1] = ((half_line *)from)[1];
    } else if (unit >= LONG_RUN) {
        copy_bytes(to, from, unit);
    } else {
        memcpy(to, from, unit);
    }
}

/* Several tiny runs that are neighbours in packed form, and so few lines apart that two prefetches cover them. */
static ALWAYS_INLINE void copy_group(char *view, ptrdiff_t step, char *packed, size_t run, uintptr_t ahead,
                                     bool writing)
{
    prefetch_view(view, ahead);
    prefetch_view(view + GROUP / 2 * step, ahead);
    prefetch_packed(packed, writing);
#pragma GCC unroll 4
    for (ptrdiff_t i = 0; i < GROUP; i += 2) {
        char *first = view + i * step, *pair = packed + i * run;
        if (run == 8 && !writing) {
            /* Stores that miss the cache fill the store buffer, so fewer are faster. */
            uint64_t low = 0, high = 0;
            memcpy(&low, first, sizeof low);
            memcpy(&high, first + step, sizeof high);
            uint64_t both __attribute__((vector_size(16))) = {low, high};
            memcpy(pair, &both, sizeof both);
        } else {
            memcpy(writing ? first : pair, writing ? pair : first, run);
            memcpy(writing ? first + step : pair + run, writing ? pair + run : first + step, run);
        }
    }
}

/* Each run is copied in moves of `unit` bytes, of which the last may overlap the one before it. */
static ALWAYS_INLINE void copy_rows(struct grid grid, size_t run, size_t unit, bool grouped, uintptr_t ahead,
                                    bool writing)
{
    for (ptrdiff_t row = 0; row < (ptrdiff_t)grid.rows; row++) {
        char *view_row = grid.view.start + row * grid.view.row_step;
        char *packed_row = grid.packed.start + row * grid.packed.row_step;
        ptrdiff_t i = 0;
        for (; grouped && i + GROUP <= (ptrdiff_t)grid.runs; i += GROUP)
            copy_group(view_row + i * grid.view.run_step, grid.view.run_step, packed_row + i * run, run, ahead,
                       writing);
#pragma GCC unroll 4
        for (; i < (ptrdiff_t)grid.runs; i++) {
            char *view = view_row + i * grid.view.run_step, *packed = packed_row + i * grid.packed.run_step;
            for (size_t done = 0; done + unit < run; done += unit)
                copy_unit(view + done, packed + done, unit, ahead, writing);
            copy_unit(view + run - unit, packed + run - unit, unit, ahead, writing);
        }
    }
}

/* Two instances, because the short rows of a tile cannot afford to ask each time. */
static ALWAYS_INLINE void copy_runs(struct grid grid, size_t run, size_t unit, uintptr_t ahead, bool writing)
{
    if (__builtin_constant_p(run) && run <= LARGEST_GROUPED_RUN && grid.packed.run_step == (ptrdiff_t)run &&
        labs(grid.view.run_step) <= CACHE_LINE / 2)
        copy_rows(grid, run, unit, true, ahead, writing);
    else
        copy_rows(grid, run, unit, false, ahead, writing);
}

/* A call of memcpy would cost more than a short run itself, so the size of a move is a constant. */
static ALWAYS_INLINE void copy_by_size(struct grid grid, uintptr_t ahead, bool writing)
{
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

static ALWAYS_INLINE void copy_by_direction(const struct grid *grid, bool writing)
{
    if (writing)
        copy_by_size(*grid, lookahead(grid), true);
    else
        copy_by_size(*grid, lookahead(grid), false);
}

#ifdef __x86_64__
/* CPUs with AVX2 that lack the prefetch for writing take it as no operation. */
__attribute__((target("avx2,prfchw"))) static void copy_with_avx2(const struct grid *grid, bool writing)
{
    copy_by_direction(grid, writing);
}
#endif

void grid_copy(const struct grid *grid, bool writing)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) {
        copy_with_avx2(grid, writing);
        return;
    }
#endif
    copy_by_direction(grid, writing);
}
