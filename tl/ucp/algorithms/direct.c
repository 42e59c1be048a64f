/* Algorithms that send each block straight to the rank that needs it, a window of peers at a time. */
#include "tl/ucp/algorithms/plans.h"

/* Ends a round before peer number `distance`, counted from 1, if the window is full. */
static void make_room(struct builder *b, rank_t distance)
{
    if ((distance - 1) % WINDOW == 0)
        plan_wait(b);
}

void linear_allgather(struct builder *b)
{
    struct layout layout = layout_of_blocks(b, b->coll->dst_blocks);
    struct block mine = layout_block(&layout, b->rank);
    for (rank_t distance = 1; distance < b->size; distance++) {
        make_room(b, distance);
        plan_send(b, rank_after(b, distance), SRC, mine.bytes);
        plan_receive_block(b, rank_before(b, distance), DST, &layout, rank_before(b, distance));
    }
    plan_copy(b, place_at(b, DST, mine.offset), SRC, mine.bytes);
}

static size_t own_bytes(const struct builder *b)
{
    return plan_has_blocks(b->coll->kind) ? b->coll->own_bytes : b->bytes;
}

void linear_gather(struct builder *b)
{
    if (b->rank != b->root) {
        plan_send(b, b->root, SRC, own_bytes(b));
        return;
    }
    struct layout layout = layout_of_blocks(b, b->coll->dst_blocks);
    for (rank_t distance = 1; distance < b->size; distance++) {
        make_room(b, distance);
        plan_receive_block(b, rank_after(b, distance), DST, &layout, rank_after(b, distance));
    }
    plan_unpack(b, SRC, DST, &layout, b->rank, 1);
}

void linear_scatter(struct builder *b)
{
    if (b->rank != b->root) {
        plan_receive(b, b->root, DST, own_bytes(b));
        return;
    }
    struct layout layout = layout_of_blocks(b, b->coll->src_blocks);
    for (rank_t distance = 1; distance < b->size; distance++) {
        make_room(b, distance);
        plan_send_block(b, rank_after(b, distance), SRC, &layout, rank_after(b, distance));
    }
    plan_pack(b, DST, SRC, &layout, b->rank, 1);
}

struct cost linear_cost(const struct job *job)
{
    rank_t peers = job->size - 1;
    return (struct cost){(double)divide_up(peers, WINDOW), peers, peers * job->bytes, job->bytes};
}

/* The owner of a block gets every rank's operand as it is, and reduces them all at once in rank order. No partial
 * result travels, so half-precision data costs no more than its own bytes. */
static void reduce_blocks(struct builder *b, const struct layout *layout, struct place result)
{
    struct block mine = layout_block(layout, b->rank);
    struct place arrived = plan_scratch(b, (b->size - 1) * mine.bytes);
    for (rank_t distance = 1; distance < b->size; distance++) {
        rank_t giver = rank_before(b, distance);
        make_room(b, distance);
        plan_send_block(b, rank_after(b, distance), SRC, layout, rank_after(b, distance));
        plan_receive(b, giver, place_at(b, arrived, (giver - (giver > b->rank)) * mine.bytes), mine.bytes);
    }
    plan_wait(b);
    plan_reduce_among(b, result, place_at(b, SRC, mine.offset), b->rank, arrived, b->size - 1, mine.bytes);
}

void direct_reduce_scatter(struct builder *b)
{
    struct layout layout = layout_of_blocks(b, b->coll->src_blocks);
    reduce_blocks(b, &layout, DST);
}

struct cost direct_reduce_scatter_cost(const struct job *job)
{
    struct cost cost = linear_cost(job);
    cost.local = cost.bytes;
    return cost;
}

void direct_allreduce(struct builder *b)
{
    allreduce_by_shares(b, reduce_blocks);
}

struct cost direct_allreduce_cost(const struct job *job)
{
    return cost_by_shares(job, direct_reduce_scatter_cost, circulant_allgather_cost);
}

void direct_reduce(struct builder *b)
{
    reduce_by_shares(b, reduce_blocks);
}

struct cost direct_reduce_cost(const struct job *job)
{
    return reduce_by_shares_cost(job, direct_reduce_scatter_cost);
}
