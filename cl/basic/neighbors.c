/* The neighbourhood exchange: one round, with a message on each edge. */
#include "cl/basic/basic.h"
#include "cl/basic/plans.h"
#include "plan/group.h"

static void transfer_all(struct builder *b, enum side side)
{
    const struct edges *edges = b->group->edges;
    const struct block *blocks = side == SIDE_SRC ? b->coll->src_blocks : b->coll->dst_blocks;
    for (const struct edge *edge = edges_of(edges, side), *end = edge + edges->counts[side]; edge < end; edge++) {
        struct block block = blocks[edge->block];
        if (edge->peer != b->rank && side == SIDE_SRC)
            plan_send(b, edge->peer, place_at(b, SRC, block.offset), block.bytes);
        else if (edge->peer != b->rank)
            plan_receive(b, edge->peer, place_at(b, DST, block.offset), block.bytes);
    }
}

static void copy_loops(struct builder *b)
{
    const struct edges *edges = b->group->edges;
    const struct edge *to = edges_of(edges, SIDE_DST);
    for (const struct edge *from = edges->all, *end = from + edges->counts[SIDE_SRC]; from < end; from++) {
        if (from->peer != b->rank)
            continue;
        while (to->peer != b->rank)
            to++;
        struct block leaving = b->coll->src_blocks[from->block];
        plan_copy(b, place_at(b, DST, b->coll->dst_blocks[to++->block].offset), place_at(b, SRC, leaving.offset),
                  leaving.bytes);
    }
}

static void build(struct builder *b)
{
    transfer_all(b, SIDE_SRC);
    transfer_all(b, SIDE_DST);
    copy_loops(b);
}

const struct algorithm neighbor_linear = FLAT("linear", build, .is_direct = true);
