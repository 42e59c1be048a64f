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

/* Copies `bytes` of the packed data, from `offset` on, out of the buffer if it `packs` and else into it. It is called
 * for any range in any order, on whichever thread drives the context, and may not call the library. */
typedef void (*tutti_copy_t)(const void *context, void *buffer, size_t offset, void *packed, size_t bytes, int packs);

/* Makes a view whose layout is computed by a function. Counts and displacements are in elements, as above. `element`
 * is predefined, a pair, or a contiguous generic datatype, and must outlast the view. */
ucc_status_t tutti_dt_create_computed_view(ucc_datatype_t element, tutti_copy_t copy, const void *context,
                                           ucc_datatype_t *view);

/* Makes the datatype of a C structure with a value and then an index, for UCC_OP_MAXLOC and UCC_OP_MINLOC. The index is
 * int32 for a value of int16, int32, int64, float32, float64 or float128; int64 for int64, float32 or float64; or of
 * the value's own type for float32 and float64. Release it with ucc_dt_destroy. */
ucc_status_t tutti_dt_create_pair(ucc_datatype_t value, ucc_datatype_t index, ucc_datatype_t *pair);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
