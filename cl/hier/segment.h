/* Cutting a collective into segments, and moving a segment between the user's buffers and scratch. */
#ifndef TUTTI_HIER_SEGMENT_H
#define TUTTI_HIER_SEGMENT_H

#include "cl/hier/pipeline.h"

/* For `bytes` of the user's data in `parts` blocks, of which each segment takes a slice. Sets the accumulator,
 * the number of segments, and scratch for one of them. */
void segment_measure(struct pipeline *cut, size_t bytes, rank_t parts);

/* The whole elements of a block that belong to the strand's current segment. The last slices may be empty. */
struct block segment_slice(const struct strand *strand, struct block whole);

static inline bool segment_is_wide(const struct pipeline *pipeline)
{
    return pipeline->accumulator != pipeline->coll->reduction;
}

/* What `bytes` of the user's data take in scratch. */
static inline size_t segment_widened(const struct pipeline *pipeline, size_t bytes)
{
    if (!segment_is_wide(pipeline))
        return bytes;
    return bytes / pipeline->coll->reduction->element_size * pipeline->accumulator->element_size;
}

/* A wide result is divided when it is narrowed, and any other by the last fold, which is the lane's. */
static inline rank_t segment_lane_divisor(const struct pipeline *pipeline)
{
    return segment_is_wide(pipeline) ? 1 : pipeline->coll->divisor;
}

/* Each converts to or from the accumulator's type, and fails the collective if a buffer's accessor does. `bytes`
 * counts the user's type. A store may be to the very place that it is from. */
void segment_load(const struct pipeline *pipeline, char *to, struct buffer from, size_t bytes);
void segment_store(const struct pipeline *pipeline, struct buffer to, const char *from, size_t bytes);

#endif
