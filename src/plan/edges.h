/* A rank's part of the graph of a neighbourhood collective. */
#ifndef TUTTI_PLAN_EDGES_H
#define TUTTI_PLAN_EDGES_H

#include "collective/collective.h"

struct edge {
    rank_t peer;
    rank_t block;
};

/* By enum side: those that leave, and then those that arrive. Each run is sorted by peer, and then by block. */
struct edges {
    rank_t counts[2];
    struct edge all[];
};

static inline const struct edge *edges_of(const struct edges *edges, enum side side)
{
    return edges->all + (side == SIDE_DST ? edges->counts[SIDE_SRC] : 0);
}

#endif
