#include "memory/layout.h"

#include <stdlib.h>

/* Leaves room to add a few such sizes without overflow. */
#define LARGEST_SIZE ((size_t)1 << 60)

/* Whether two elements overlap is a knapsack problem. Slices and transposes take one step for each axis. */
enum { OVERLAP_SEARCH_STEPS = 1 << 22 };

static size_t magnitude(ptrdiff_t stride)
{
    return stride < 0 ? -(size_t)stride : (size_t)stride;
}

static bool add_product(size_t *total, size_t a, size_t b)
{
    size_t product = 0;
    return !__builtin_mul_overflow(a, b, &product) && product <= LARGEST_SIZE && (*total += product) <= LARGEST_SIZE;
}

static void append_axis(struct layout *layout, struct axis axis)
{
    struct axis *last = layout->dimensions ? &layout->axes[layout->dimensions - 1] : NULL;
    if (!last && axis.stride == (ptrdiff_t)layout->run)
        layout->run *= axis.extent;
    else if (last && axis.stride == last->stride * (ptrdiff_t)last->extent)
        last->extent *= axis.extent;
    else
        layout->axes[layout->dimensions++] = axis;
}

static int by_stride(const void *a, const void *b)
{
    ptrdiff_t first = ((const struct axis *)a)->stride, second = ((const struct axis *)b)->stride;
    return (first > second) - (first < second);
}

struct search {
    struct axis axes[TUTTI_VIEW_MAX_DIMENSIONS]; /* positive strides, the smallest first */
    ptrdiff_t reach[TUTTI_VIEW_MAX_DIMENSIONS];  /* the widest gap that the axes before this one can close */
    long steps;
};

/* Can moves along the first `axes` axes bring two runs that are `gap` bytes apart to touch? */
// NOLINTNEXTLINE(misc-no-recursion): one level for each axis
static enum overlap search_overlap(struct search *search, unsigned axes, ptrdiff_t gap, bool moved)
{
    if (axes == 0)
        return moved ? OVERLAP_FOUND : OVERLAP_NONE;
    struct axis axis = search->axes[axes - 1];
    ptrdiff_t reach = search->reach[axes - 1], most = (ptrdiff_t)axis.extent - 1;
    /* Moves are symmetric, so the first one may be taken as positive. */
    ptrdiff_t move = moved ? (-reach - gap) / axis.stride : 0;
    for (move = move < -most ? -most : move; move <= most && gap + move * axis.stride <= reach; move++) {
        if (++search->steps > OVERLAP_SEARCH_STEPS)
            return OVERLAP_UNDECIDED;
        if (gap + move * axis.stride < -reach)
            continue;
        enum overlap found = search_overlap(search, axes - 1, gap + move * axis.stride, moved || move != 0);
        if (found != OVERLAP_NONE)
            return found;
    }
    return OVERLAP_NONE;
}

static enum overlap find_overlap(const struct layout *layout)
{
    struct search search = {.steps = 0};
    for (unsigned i = 0; i < layout->dimensions; i++) {
        search.axes[i] = (struct axis){layout->axes[i].extent, (ptrdiff_t)magnitude(layout->axes[i].stride)};
        if (search.axes[i].stride == 0)
            return OVERLAP_FOUND;
    }
    qsort(search.axes, layout->dimensions, sizeof *search.axes, by_stride);
    ptrdiff_t reach = (ptrdiff_t)layout->run - 1;
    for (unsigned i = 0; i < layout->dimensions; i++) {
        search.reach[i] = reach;
        reach += search.axes[i].stride * (ptrdiff_t)(search.axes[i].extent - 1);
    }
    return search_overlap(&search, layout->dimensions, 0, false);
}

bool layout_init(struct layout *layout, size_t element_size, unsigned dimensions, const size_t *extents,
                 const ptrdiff_t *strides)
{
    *layout = (struct layout){.run = element_size, .above = element_size};
    for (unsigned i = 0; i < TUTTI_VIEW_MAX_DIMENSIONS; i++)
        layout->axes[i].extent = 1;
    for (unsigned i = 0; i < dimensions; i++)
        if (extents[i] == 0)
            return true;

    size_t bytes = element_size;
    for (unsigned i = dimensions; i-- > 0;) {
        size_t *side = strides[i] < 0 ? &layout->below : &layout->above;
        if (!add_product(&bytes, bytes, extents[i] - 1) || !add_product(side, magnitude(strides[i]), extents[i] - 1))
            return false;
        if (extents[i] > 1)
            append_axis(layout, (struct axis){extents[i], strides[i]});
    }
    layout->elements = bytes / element_size;
    layout->overlap = find_overlap(layout);
    return true;
}
