/* Rings: p - 1 rounds of one block each, between neighbours only. Blocks may have any lengths:
 * once the short ones have ended, the segments of a long one follow each other as in a pipeline. */
#include "tl/ucp/algorithms/plans.h"

static void pass_blocks(struct builder *b, const struct layout *layout, struct place mine)
{
    struct block own = layout_block(layout, b->rank);
    for (rank_t round = 0; round + 1 < b->size; round++) {
        if (round)
            plan_wait(b);
        rank_t leaving = rank_before(b, round), arriving = rank_before(b, round + 1);
        struct block block = layout_block(layout, leaving);
        if (layout_has_piece(layout, leaving))
            plan_send(b, rank_after(b, 1), round ? place_at(b, DST, block.offset) : mine, block.bytes);
        if (layout_has_piece(layout, arriving))
            plan_receive_block(b, rank_before(b, 1), DST, layout, arriving);
    }
    plan_copy(b, place_at(b, DST, own.offset), mine, own.bytes);
}

void ring_allgather(struct builder *b)
{
    struct layout layout = layout_of_blocks(b, b->coll->dst_blocks);
    pass_blocks(b, &layout, SRC);
}

struct cost ring_allgather_cost(const struct job *job)
{
    rank_t rounds = job->size - 1;
    return (struct cost){rounds, rounds, rounds * job->bytes, job->bytes};
}

/* A block starts at the rank after its owner, and takes in one operand at each rank on its way around. */
static void reduce_blocks(struct builder *b, const struct layout *layout, struct place result)
{
    size_t longest = 0;
    for (rank_t i = 0; i < b->size; i++)
        longest = max_size(longest, layout_block(layout, i).bytes);
    struct place rooms = plan_partials(b, min_size(b->size - 1, 2) * longest);

    struct block block = layout_block(layout, rank_before(b, 1));
    struct place leaving = plan_as_partial(b, place_at(b, SRC, block.offset), block.bytes);
    for (rank_t round = 0; round + 1 < b->size; round++) {
        struct place arrived = place_at(b, rooms, round % 2 * longest);
        if (layout_has_piece(layout, rank_before(b, round + 1)))
            plan_send(b, rank_after(b, 1), leaving, block.bytes);
        block = layout_block(layout, rank_before(b, round + 2));
        if (layout_has_piece(layout, rank_before(b, round + 2)))
            plan_receive(b, rank_before(b, 1), arrived, block.bytes);
        plan_wait(b);
        leaving = round + 2 == b->size ? result : arrived;
        plan_combine(b, leaving, arrived, place_at(b, SRC, block.offset), block.bytes);
    }
}

void ring_reduce_scatter(struct builder *b)
{
    struct layout layout = layout_of_blocks(b, b->coll->src_blocks);
    reduce_blocks(b, &layout, DST);
}

struct cost ring_reduce_scatter_cost(const struct job *job)
{
    rank_t rounds = job->size - 1;
    return (struct cost){rounds, rounds, rounds * job->partial, rounds * job->partial};
}

void ring_allreduce(struct builder *b)
{
    struct layout layout = layout_of_shares(b);
    struct place mine = place_of_block(b, DST, &layout, b->rank);
    reduce_blocks(b, &layout, mine);
    pass_blocks(b, &layout, mine);
}

struct cost ring_allreduce_cost(const struct job *job)
{
    return cost_by_shares(job, ring_reduce_scatter_cost, ring_allgather_cost);
}
