/* Rings: p - 1 rounds of one block each, between neighbours only. Blocks may have any lengths:
 * once the short ones have ended, the segments of a long one follow each other as in a pipeline. */
#include "cl/basic/plans.h"

static void pass_blocks(struct builder *b, const struct blocks *blocks, struct place mine)
{
    struct block own = blocks_at(blocks, b->rank);
    for (rank_t round = 0; round + 1 < b->size; round++) {
        if (round)
            plan_wait(b);
        rank_t leaving = rank_before(b, round), arriving = rank_before(b, round + 1);
        struct block block = blocks_at(blocks, leaving);
        if (blocks_have_piece(blocks, leaving))
            plan_send(b, rank_after(b, 1), round ? place_at(b, DST, block.offset) : mine, block.bytes);
        if (blocks_have_piece(blocks, arriving))
            plan_receive_block(b, rank_before(b, 1), DST, blocks, arriving);
    }
    plan_copy(b, place_at(b, DST, own.offset), mine, own.bytes);
}

static void ring_allgather(struct builder *b)
{
    struct blocks blocks = plan_blocks(b, SIDE_DST);
    pass_blocks(b, &blocks, SRC);
}

static struct cost ring_allgather_cost(const struct workload *load)
{
    rank_t rounds = load->size - 1;
    return (struct cost){rounds, rounds, rounds * load->bytes, load->bytes};
}

/* A block starts at the rank after its owner, and takes in one operand at each rank on its way around. */
static void reduce_blocks(struct builder *b, const struct blocks *blocks, struct place result)
{
    size_t longest = blocks_longest(blocks);
    struct place rooms = plan_partials(b, min_size(b->size - 1, 2) * longest);

    struct block block = blocks_at(blocks, rank_before(b, 1));
    struct place leaving = plan_as_partial(b, place_at(b, SRC, block.offset), block.bytes);
    for (rank_t round = 0; round + 1 < b->size; round++) {
        struct place arrived = place_at(b, rooms, round % 2 * longest);
        if (blocks_have_piece(blocks, rank_before(b, round + 1)))
            plan_send(b, rank_after(b, 1), leaving, block.bytes);
        block = blocks_at(blocks, rank_before(b, round + 2));
        if (blocks_have_piece(blocks, rank_before(b, round + 2)))
            plan_receive(b, rank_before(b, 1), arrived, block.bytes);
        plan_wait(b);
        leaving = round + 2 == b->size ? result : arrived;
        plan_combine(b, leaving, arrived, place_at(b, SRC, block.offset), block.bytes);
    }
}

static void ring_reduce_scatter(struct builder *b)
{
    reduce_by_blocks(b, reduce_blocks);
}

static struct cost ring_reduce_scatter_cost(const struct workload *load)
{
    rank_t rounds = load->size - 1;
    return (struct cost){rounds, rounds, rounds * load->partial, rounds * load->partial};
}

static void ring_allreduce(struct builder *b)
{
    struct blocks blocks = plan_shares(b);
    struct place mine = place_of_block(b, DST, &blocks, b->rank);
    reduce_blocks(b, &blocks, mine);
    pass_blocks(b, &blocks, mine);
}

static struct cost ring_allreduce_cost(const struct workload *load)
{
    return cost_by_blocks(load, ring_reduce_scatter_cost, ring_allgather_cost);
}

const struct candidate ring_algorithms[] = {
    {FLAT("ring", ring_allgather), COLL_ALLGATHER, ring_allgather_cost, CUT_NEVER},
    {FLAT("ring", ring_allgather), COLL_ALLGATHERV, ring_allgather_cost, CUT_MESSAGES},
    {FLAT("ring", ring_allreduce), COLL_ALLREDUCE, ring_allreduce_cost, CUT_RING},
    {FLAT("ring", ring_reduce_scatter), COLL_REDUCE_SCATTER, ring_reduce_scatter_cost, CUT_MESSAGES},
    {FLAT("ring", ring_reduce_scatter), COLL_REDUCE_SCATTERV, ring_reduce_scatter_cost, CUT_MESSAGES},
    {{NULL}},
};
