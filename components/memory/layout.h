/* Where the elements of a strided view lie, reduced to the fewest loops. */
#ifndef TUTTI_MEMORY_LAYOUT_H
#define TUTTI_MEMORY_LAYOUT_H

#include "util/base.h"

#include <ucc/api/tutti/view.h>

struct axis {
    size_t extent;
    ptrdiff_t stride; /* bytes */
};

enum overlap { OVERLAP_NONE, OVERLAP_FOUND, OVERLAP_UNDECIDED };

struct layout {
    size_t elements;
    size_t run;                                  /* bytes that lie together; the axes step from run to run */
    unsigned dimensions;                         /* 0 when all is one run */
    struct axis axes[TUTTI_VIEW_MAX_DIMENSIONS]; /* the fastest first; unused ones have extent 1 */
    size_t below, above;                         /* how far the elements reach from the first one's address */
    enum overlap overlap;
};

/* False when the packed size or the reach exceeds what an address space can hold. */
bool layout_init(struct layout *layout, size_t element_size, unsigned dimensions, const size_t *extents,
                 const ptrdiff_t *strides);

#endif
