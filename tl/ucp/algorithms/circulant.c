/* Algorithms on a circulant graph whose skips are p halved again and again, rounding up. For any p they take
 * ceil(log2 p) rounds, in which a rank sends exactly p - 1 blocks. Block indices here count from a rank's own. */
#include "tl/ucp/algorithms/plans.h"

static rank_t skip_at(const struct builder *b, unsigned halvings)
{
    return ((b->size - 1) >> halvings) + 1;
}

/* Transfers blocks `from` up to `to` of `owner`'s in DST: as two messages where they wrap around. */
static void transfer_range(struct builder *b, const struct layout *layout, rank_t peer, rank_t owner, rank_t from,
                           rank_t to, void (*transfer)(struct builder *, rank_t, struct place, size_t))
{
    while (from < to) {
        struct run run = layout_run(layout, owner + from, to - from);
        transfer(b, peer, place_at(b, DST, run.offset), run.bytes);
        from += run.blocks;
    }
}

static rank_t one_block(const struct builder *b, rank_t rank)
{
    (void)b, (void)rank;
    return 1;
}

/* Each round, a rank that has `skip` blocks gets the next ones from the rank `skip` after it. `held` says how many
 * a rank had at first: those are not sent to it. The layout has no gaps. */
static void allgather_in_dst(struct builder *b, const struct layout *layout,
                             rank_t (*held)(const struct builder *, rank_t))
{
    for (unsigned halvings = ceil_log(b->size, 2); halvings; halvings--) {
        rank_t skip = skip_at(b, halvings), next = skip_at(b, halvings - 1), taker = rank_before(b, skip);
        transfer_range(b, layout, taker, taker, (rank_t)max_size(skip, held(b, taker)), next, plan_send);
        transfer_range(b, layout, rank_after(b, skip), b->rank, (rank_t)max_size(skip, held(b, b->rank)), next,
                       plan_receive);
        plan_wait(b);
    }
}

void circulant_allgather(struct builder *b)
{
    struct layout layout = layout_of_blocks(b, NULL);
    plan_copy(b, place_of_block(b, DST, &layout, b->rank), SRC, b->bytes);
    allgather_in_dst(b, &layout, one_block);
}

struct cost circulant_allgather_cost(const struct job *job)
{
    unsigned rounds = ceil_log(job->size, 2);
    /* From four ranks on, some rank's range wraps in the last round. */
    return (struct cost){rounds, rounds + (job->size > 3), (job->size - 1) * job->bytes, job->bytes};
}

/* The same rounds in scratch that begins with the rank's own block, so each is one message whatever the layout. */
void bruck_allgather(struct builder *b)
{
    struct layout layout = layout_of_blocks(b, b->coll->dst_blocks);
    size_t have = layout_block(&layout, b->rank).bytes;
    struct place packed = plan_scratch(b, layout_bytes(&layout, 0, b->size));
    plan_copy(b, packed, SRC, have);
    for (unsigned halvings = ceil_log(b->size, 2); halvings; halvings--) {
        rank_t skip = skip_at(b, halvings), count = skip_at(b, halvings - 1) - skip;
        size_t arriving = layout_bytes(&layout, rank_after(b, skip), count);
        plan_send(b, rank_before(b, skip), packed, layout_bytes(&layout, b->rank, count));
        plan_receive(b, rank_after(b, skip), place_at(b, packed, have), arriving);
        plan_wait(b);
        have += arriving;
    }
    struct block mine = layout_block(&layout, b->rank);
    plan_copy(b, place_at(b, DST, mine.offset), SRC, mine.bytes);
    plan_unpack(b, place_at(b, packed, mine.bytes), DST, &layout, rank_after(b, 1), b->size - 1);
}

struct cost bruck_allgather_cost(const struct job *job)
{
    unsigned rounds = ceil_log(job->size, 2);
    return (struct cost){rounds, rounds, (job->size - 1) * job->bytes, (job->size + 1) * job->bytes + COPY_STEP_BYTES};
}

/* The first round of a reduce-scatter reads SRC where it lies, and leaves the lower half of the blocks in `sums`. */
static void reduce_from_src(struct builder *b, const struct layout *layout, struct place sums, struct place arrived)
{
    rank_t skip = skip_at(b, 1), count = b->size - skip, taker = rank_after(b, skip);
    size_t leaving = layout_bytes(layout, taker, count);
    struct run run = layout_run(layout, taker, count);
    struct place from = place_at(b, SRC, run.offset);
    if (run.blocks < count) {
        from = plan_partials(b, leaving);
        plan_pack(b, from, SRC, layout, taker, count);
    }
    plan_send(b, taker, plan_as_partial(b, from, leaving), leaving);
    plan_receive(b, rank_before(b, skip), arrived, layout_bytes(layout, b->rank, count));
    plan_wait(b);

    size_t done = 0;
    for (rank_t i = 0; i < count; i += run.blocks, done += run.bytes) {
        run = layout_run(layout, b->rank + i, count - i);
        plan_combine(b, place_at(b, sums, done), place_at(b, arrived, done), place_at(b, SRC, run.offset), run.bytes);
    }
    plan_pack(b, place_at(b, sums, done), SRC, layout, b->rank + count, skip - count);
}

/* The allgather backwards: each round, a rank hands the upper half of its blocks to the owner of the first of them. */
static void reduce_blocks(struct builder *b, const struct layout *layout, struct place result)
{
    unsigned rounds = ceil_log(b->size, 2);
    struct place arrived = plan_partials(b, layout_bytes(layout, b->rank, b->size / 2));
    struct place sums = rounds == 1 ? result : plan_partials(b, layout_bytes(layout, b->rank, skip_at(b, 1)));
    reduce_from_src(b, layout, sums, arrived);
    for (unsigned halvings = 2; halvings <= rounds; halvings++) {
        rank_t skip = skip_at(b, halvings), count = skip_at(b, halvings - 1) - skip;
        size_t arriving = layout_bytes(layout, b->rank, count);
        plan_send(b, rank_after(b, skip), place_at(b, sums, layout_bytes(layout, b->rank, skip)),
                  layout_bytes(layout, rank_after(b, skip), count));
        plan_receive(b, rank_before(b, skip), arrived, arriving);
        plan_wait(b);
        plan_combine(b, halvings == rounds ? result : sums, arrived, sums, arriving);
    }
}

void circulant_reduce_scatter(struct builder *b)
{
    struct layout layout = layout_of_blocks(b, b->coll->src_blocks);
    reduce_blocks(b, &layout, DST);
}

struct cost circulant_reduce_scatter_cost(const struct job *job)
{
    unsigned rounds = ceil_log(job->size, 2);
    rank_t packed = job->size > 2 ? job->size / 2 : 0;
    return (struct cost){rounds, rounds, (job->size - 1) * job->partial, (job->size - 1 + packed) * job->partial};
}

void allreduce_by_shares(struct builder *b, block_reducer *reduce)
{
    struct layout layout = layout_of_shares(b);
    reduce(b, &layout, place_of_block(b, DST, &layout, b->rank));
    allgather_in_dst(b, &layout, one_block);
}

void circulant_allreduce(struct builder *b)
{
    allreduce_by_shares(b, reduce_blocks);
}

struct cost circulant_allreduce_cost(const struct job *job)
{
    return cost_by_shares(job, circulant_reduce_scatter_cost, circulant_allgather_cost);
}

void circulant_reduce(struct builder *b)
{
    reduce_by_shares(b, reduce_blocks);
}

struct cost circulant_reduce_cost(const struct job *job)
{
    return reduce_by_shares_cost(job, circulant_reduce_scatter_cost);
}

/* Scatters shares down a tree and then allgathers them. Each rank receives each byte once, and the root none. */
void circulant_bcast(struct builder *b)
{
    struct layout layout = layout_of_shares(b);
    tree_scatter_blocks(b, &layout, b->rank == b->root ? DST : place_of_block(b, DST, &layout, b->rank));
    allgather_in_dst(b, &layout, tree_subtree_size);
}

struct cost circulant_bcast_cost(const struct job *job)
{
    unsigned rounds = 2 * ceil_log(job->size, 2);
    return (struct cost){rounds, rounds, 2 * (job->size - 1) * job_of_share(job).bytes};
}
