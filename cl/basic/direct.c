/* Algorithms that send each block straight to the rank that needs it, a window of peers at a time. */
#include "cl/basic/plans.h"

static void linear_allgather(struct builder *b)
{
    struct blocks blocks = plan_blocks(b, SIDE_DST);
    struct block mine = blocks_at(&blocks, b->rank);
    for (rank_t distance = 1; distance < b->size; distance++) {
        make_room(b, distance);
        plan_send(b, rank_after(b, distance), SRC, mine.bytes);
        plan_receive_block(b, rank_before(b, distance), DST, &blocks, rank_before(b, distance));
    }
    plan_copy(b, place_at(b, DST, mine.offset), SRC, mine.bytes);
}

static size_t own_bytes(const struct builder *b)
{
    return coll_has_counts(b->coll->kind) ? b->coll->own_bytes : b->bytes;
}

static void linear_gather(struct builder *b)
{
    if (b->rank != b->root) {
        plan_send(b, b->root, SRC, own_bytes(b));
        return;
    }
    struct blocks blocks = plan_blocks(b, SIDE_DST);
    for (rank_t distance = 1; distance < b->size; distance++) {
        make_room(b, distance);
        rank_t peer = rank_after(b, 1 + spread_turn(distance - 1, b->size - 1));
        plan_receive_block(b, peer, DST, &blocks, peer);
    }
    plan_unpack(b, SRC, DST, &blocks, b->rank, 1);
}

static void linear_scatter(struct builder *b)
{
    if (b->rank != b->root) {
        plan_receive(b, b->root, DST, own_bytes(b));
        return;
    }
    struct blocks blocks = plan_blocks(b, SIDE_SRC);
    for (rank_t distance = 1; distance < b->size; distance++) {
        make_room(b, distance);
        rank_t peer = rank_after(b, 1 + spread_turn(distance - 1, b->size - 1));
        plan_send_block(b, peer, SRC, &blocks, peer);
    }
    plan_pack(b, DST, SRC, &blocks, b->rank, 1);
}

struct cost linear_cost(const struct workload *load)
{
    rank_t peers = load->size - 1;
    return (struct cost){(double)divide_up(peers, PEER_WINDOW), peers, peers * load->bytes, load->bytes};
}

/* The owner of a block gets every rank's operand as it is, and reduces them all at once in rank order. No partial
 * result travels, so half-precision data costs no more than its own bytes. */
static void reduce_blocks(struct builder *b, const struct blocks *blocks, struct place result)
{
    struct block mine = blocks_at(blocks, b->rank);
    struct place arrived = plan_scratch(b, (b->size - 1) * mine.bytes);
    for (rank_t distance = 1; distance < b->size; distance++) {
        rank_t giver = rank_before(b, distance);
        make_room(b, distance);
        plan_send_block(b, rank_after(b, distance), SRC, blocks, rank_after(b, distance));
        plan_receive(b, giver, place_at(b, arrived, (giver - (giver > b->rank)) * mine.bytes), mine.bytes);
    }
    plan_wait(b);
    plan_reduce_among(b, result, place_at(b, SRC, mine.offset), b->rank, arrived, b->size - 1, mine.bytes);
}

static struct cost reduce_blocks_cost(const struct workload *load)
{
    struct cost cost = linear_cost(load);
    cost.local = cost.bytes;
    return cost;
}

static void direct_reduce(struct builder *b)
{
    reduce_by_blocks(b, reduce_blocks);
}

static struct cost direct_reduce_cost(const struct workload *load)
{
    return cost_by_blocks(load, reduce_blocks_cost, circulant_allgather_cost);
}

const struct candidate linear_algorithms[] = {
    {FLAT("linear", linear_allgather), COLL_ALLGATHER, linear_cost, CUT_NEVER, ALL_PAIRS},
    {FLAT("linear", linear_allgather), COLL_ALLGATHERV, linear_cost, CUT_NEVER, ALL_PAIRS},
    {FLAT("linear", linear_gather, .is_direct = true), COLL_GATHER, linear_cost, CUT_NEVER},
    {FLAT("linear", linear_gather, .is_direct = true), COLL_GATHERV, linear_cost, CUT_NEVER},
    {FLAT("linear", linear_scatter, .is_direct = true), COLL_SCATTER, linear_cost, CUT_NEVER},
    {FLAT("linear", linear_scatter, .is_direct = true), COLL_SCATTERV, linear_cost, CUT_NEVER},
    {{NULL}},
};

const struct candidate direct_algorithms[] = {
    {FLAT("direct", direct_reduce), COLL_ALLREDUCE, direct_reduce_cost, CUT_SHARES, ALL_AT_ONCE},
    {FLAT("direct", direct_reduce), COLL_REDUCE, direct_reduce_cost, CUT_SHARES, ALL_AT_ONCE},
    {FLAT("direct", direct_reduce), COLL_REDUCE_SCATTER, direct_reduce_cost, CUT_BLOCKS, ALL_AT_ONCE},
    {FLAT("direct", direct_reduce), COLL_REDUCE_SCATTERV, direct_reduce_cost, CUT_BLOCKS, ALL_AT_ONCE},
    {{NULL}},
};
