/* What the ordered reductions share. */
#ifndef TUTTI_CL_HIER_ORDERED_H
#define TUTTI_CL_HIER_ORDERED_H

#include "cl/hier/hier.h"
#include "cl/hier/spans.h"

struct stages {
    struct levels at;
    const struct spans *spans;
    struct group *lane;
    rank_t span, leader; /* the caller's, and the rank that leads it */
    size_t bytes;        /* of this segment */
};

bool stages_find(struct builder *b, struct stages *self);

static inline rank_t leader_of_piece(const struct stages *self, struct rank_range piece)
{
    return piece_leader(self->spans, piece, self->at.lane_number);
}

void build_ordered_scan(struct builder *b);

#endif
