/* The levels of an ordered reduction, which may only combine subtrees of the tree in exec.h. Hosts have consecutive
 * ranks. Spans are the subtrees of one size that take their place on the lanes, and a piece is a largest subtree
 * within both a span and a host. Where every host has the same power of two of ranks, all three are the same. */
#ifndef TUTTI_CL_HIER_SPANS_H
#define TUTTI_CL_HIER_SPANS_H

#include "cl/hier/host_map.h"
#include "plan/group.h"

struct rank_range {
    rank_t first, size;
};

struct spans {
    const struct host_map *map;
    rank_t width, count;
    struct rank_range own_piece;
    struct group *piece;
    struct group *lanes[MAX_LANES]; /* ranked by span; NULL where another rank leads */
};

/* NULL when memory is short. */
struct spans *spans_create(const struct group *group, const struct host_map *map);
void spans_destroy(struct spans *spans);

struct rank_range span_at(const struct spans *spans, rank_t index);
struct rank_range piece_around(const struct spans *spans, rank_t rank);

static inline rank_t piece_leader(const struct spans *spans, struct rank_range piece, rank_t lane)
{
    return piece.first + lane * piece.size / spans->map->lanes;
}

/* That of the largest piece of the host that has most of the span. */
rank_t span_leader(const struct spans *spans, rank_t index, rank_t lane);

#endif
