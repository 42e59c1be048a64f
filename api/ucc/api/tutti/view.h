/* Strided views: a collective takes a slice of an array as it lies in memory, with no packing by hand. */
#ifndef TUTTI_API_VIEW_H
#define TUTTI_API_VIEW_H

#include <stddef.h>
#include <ucc/api/ucc.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

#define TUTTI_VIEW_MAX_DIMENSIONS 8

/* Makes a datatype whose element (i0, i1, ...) lies at buffer + i0 * strides[0] + i1 * strides[1] + ...
 * Strides are in bytes and may be negative. `element` is a predefined datatype, and gives the reductions.
 *
 * A view behaves as a plain array of its elements, with the last index running fastest. Counts and displacements
 * are in those elements, so the count of a whole view is the product of its extents, not 1. A peer may use any
 * other layout, or a plain array. Release it with ucc_dt_destroy. */
ucc_status_t tutti_dt_create_view(ucc_datatype_t element, unsigned dimensions, const size_t *extents,
                                  const ptrdiff_t *strides, ucc_datatype_t *view);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
