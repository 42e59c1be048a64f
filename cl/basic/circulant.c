/* Algorithms on a circulant graph whose skips are p halved again and again, rounding up. For any p they take
 * ceil(log2 p) rounds, in which a rank sends exactly p - 1 blocks. Block indices here count from a rank's own. */
#include "cl/basic/plans.h"

static rank_t skip_at(const struct builder *b, unsigned halvings)
{
    return ((b->size - 1) >> halvings) + 1;
}

/* Transfers blocks `from` up to `to` of `owner`'s in DST: as two messages where they wrap around. */
static void transfer_range(struct builder *b, const struct blocks *blocks, rank_t peer, rank_t owner, rank_t from,
                           rank_t to, void (*transfer)(struct builder *, rank_t, struct place, size_t))
{
    while (from < to) {
        struct block_run run = blocks_first_run(blocks, owner + from, to - from);
        transfer(b, peer, place_at(b, DST, run.offset), run.bytes);
        from += run.count;
    }
}

static rank_t one_block(const struct builder *b, rank_t rank)
{
    (void)b, (void)rank;
    return 1;
}

/* Each round, a rank that has `skip` blocks gets the next ones from the rank `skip` after it. `held` says how many
 * a rank had at first: those are not sent to it. The blocks have no gaps. */
static void allgather_in_dst(struct builder *b, const struct blocks *blocks,
                             rank_t (*held)(const struct builder *, rank_t))
{
    for (unsigned halvings = ceil_log(b->size, 2); halvings; halvings--) {
        rank_t skip = skip_at(b, halvings), next = skip_at(b, halvings - 1), taker = rank_before(b, skip);
        transfer_range(b, blocks, taker, taker, (rank_t)max_size(skip, held(b, taker)), next, plan_send);
        transfer_range(b, blocks, rank_after(b, skip), b->rank, (rank_t)max_size(skip, held(b, b->rank)), next,
                       plan_receive);
        plan_wait(b);
    }
}

static void circulant_allgather(struct builder *b)
{
    struct blocks blocks = plan_blocks(b, SIDE_DST);
    plan_copy(b, place_of_block(b, DST, &blocks, b->rank), SRC, b->bytes);
    allgather_in_dst(b, &blocks, one_block);
}

struct cost circulant_allgather_cost(const struct workload *load)
{
    unsigned rounds = ceil_log(load->size, 2);
    /* From four ranks on, some rank's range wraps in the last round. */
    return (struct cost){rounds, rounds + (load->size > 3), (load->size - 1) * load->bytes, load->bytes};
}

/* The same rounds in scratch that begins with the rank's own block, so each is one message wherever the blocks lie. */
static void bruck_allgather(struct builder *b)
{
    struct blocks blocks = plan_blocks(b, SIDE_DST);
    size_t have = blocks_at(&blocks, b->rank).bytes;
    struct place packed = plan_scratch(b, blocks_bytes(&blocks, 0, b->size));
    plan_copy(b, packed, SRC, have);
    for (unsigned halvings = ceil_log(b->size, 2); halvings; halvings--) {
        rank_t skip = skip_at(b, halvings), count = skip_at(b, halvings - 1) - skip;
        size_t arriving = blocks_bytes(&blocks, rank_after(b, skip), count);
        plan_send(b, rank_before(b, skip), packed, blocks_bytes(&blocks, b->rank, count));
        plan_receive(b, rank_after(b, skip), place_at(b, packed, have), arriving);
        plan_wait(b);
        have += arriving;
    }
    struct block mine = blocks_at(&blocks, b->rank);
    plan_copy(b, place_at(b, DST, mine.offset), SRC, mine.bytes);
    plan_unpack(b, place_at(b, packed, mine.bytes), DST, &blocks, rank_after(b, 1), b->size - 1);
}

static struct cost bruck_allgather_cost(const struct workload *load)
{
    unsigned rounds = ceil_log(load->size, 2);
    return (struct cost){rounds, rounds, (load->size - 1) * load->bytes,
                         (load->size + 1) * load->bytes + COPY_STEP_BYTES};
}

/* The first round of a reduce-scatter reads SRC where it lies, and leaves the lower half of the blocks in `sums`. */
static void reduce_from_src(struct builder *b, const struct blocks *blocks, struct place sums, struct place arrived)
{
    rank_t skip = skip_at(b, 1), count = b->size - skip, taker = rank_after(b, skip);
    size_t leaving = blocks_bytes(blocks, taker, count);
    struct block_run run = blocks_first_run(blocks, taker, count);
    struct place from = place_at(b, SRC, run.offset);
    if (run.count < count) {
        from = plan_partials(b, leaving);
        plan_pack(b, from, SRC, blocks, taker, count);
    }
    plan_send(b, taker, plan_as_partial(b, from, leaving), leaving);
    plan_receive(b, rank_before(b, skip), arrived, blocks_bytes(blocks, b->rank, count));
    plan_wait(b);

    size_t done = 0;
    for (rank_t i = 0; i < count; i += run.count, done += run.bytes) {
        run = blocks_first_run(blocks, b->rank + i, count - i);
        plan_combine(b, place_at(b, sums, done), place_at(b, arrived, done), place_at(b, SRC, run.offset), run.bytes);
    }
    plan_pack(b, place_at(b, sums, done), SRC, blocks, b->rank + count, skip - count);
}

/* The allgather backwards: each round, a rank hands the upper half of its blocks to the owner of the first of them. */
static void reduce_blocks(struct builder *b, const struct blocks *blocks, struct place result)
{
    unsigned rounds = ceil_log(b->size, 2);
    struct place arrived = plan_partials(b, blocks_bytes(blocks, b->rank, b->size / 2));
    struct place sums = rounds == 1 ? result : plan_partials(b, blocks_bytes(blocks, b->rank, skip_at(b, 1)));
    reduce_from_src(b, blocks, sums, arrived);
    for (unsigned halvings = 2; halvings <= rounds; halvings++) {
        rank_t skip = skip_at(b, halvings), count = skip_at(b, halvings - 1) - skip;
        size_t arriving = blocks_bytes(blocks, b->rank, count);
        plan_send(b, rank_after(b, skip), place_at(b, sums, blocks_bytes(blocks, b->rank, skip)),
                  blocks_bytes(blocks, rank_after(b, skip), count));
        plan_receive(b, rank_before(b, skip), arrived, arriving);
        plan_wait(b);
        plan_combine(b, halvings == rounds ? result : sums, arrived, sums, arriving);
    }
}

static struct cost reduce_blocks_cost(const struct workload *load)
{
    unsigned rounds = ceil_log(load->size, 2);
    rank_t packed = load->size > 2 ? load->size / 2 : 0;
    return (struct cost){rounds, rounds, (load->size - 1) * load->partial, (load->size - 1 + packed) * load->partial};
}

void reduce_by_blocks(struct builder *b, block_reducer *reduce)
{
    bool scatters = form_has_blocks(coll_kinds[b->coll->kind].src);
    struct blocks blocks = scatters ? plan_blocks(b, SIDE_SRC) : plan_shares(b);
    if (scatters) {
        reduce(b, &blocks, DST);
    } else if (coll_has_root(b->coll->kind)) {
        tree_gather_reduced(b, &blocks, reduce);
    } else {
        reduce(b, &blocks, place_of_block(b, DST, &blocks, b->rank));
        allgather_in_dst(b, &blocks, one_block);
    }
}

struct cost cost_by_blocks(const struct workload *load, cost_formula *reduce, cost_formula *allgather)
{
    if (form_has_blocks(coll_kinds[load->kind].src))
        return reduce(load);
    bool has_root = coll_has_root(load->kind);
    struct workload share = {load->size, load->radix, load->bytes / load->size, load->partial / load->size};
    struct cost first = reduce(&share), second = (has_root ? tree_blocks_cost : allgather)(&share);
    /* The shares are reduced into their places, so nothing is copied. But unlike the root of a tree, this one also
     * sends its operands, which takes about as long as a copy. */
    return (struct cost){first.rounds + second.rounds, first.messages + second.messages, first.bytes + second.bytes,
                         first.local + (has_root ? (load->size - 1) * share.bytes : 0)};
}

static void circulant_reduce(struct builder *b)
{
    reduce_by_blocks(b, reduce_blocks);
}

static struct cost circulant_reduce_cost(const struct workload *load)
{
    return cost_by_blocks(load, reduce_blocks_cost, circulant_allgather_cost);
}

/* Scatters shares down a tree and then allgathers them. Each rank receives each byte once, and the root none. */
static void circulant_bcast(struct builder *b)
{
    struct blocks blocks = plan_shares(b);
    tree_scatter_blocks(b, &blocks, b->rank == b->root ? DST : place_of_block(b, DST, &blocks, b->rank));
    allgather_in_dst(b, &blocks, tree_subtree_size);
}

static struct cost circulant_bcast_cost(const struct workload *load)
{
    unsigned rounds = 2 * ceil_log(load->size, 2);
    return (struct cost){rounds, rounds, 2 * (load->size - 1) * (load->bytes / load->size)};
}

const struct candidate circulant_algorithms[] = {
    {FLAT("circulant", circulant_allgather), COLL_ALLGATHER, circulant_allgather_cost, CUT_NEVER},
    {FLAT("bruck", bruck_allgather), COLL_ALLGATHER, bruck_allgather_cost, CUT_BLOCKS},
    {FLAT("bruck", bruck_allgather), COLL_ALLGATHERV, bruck_allgather_cost, CUT_BLOCKS},
    {FLAT("circulant", circulant_reduce), COLL_ALLREDUCE, circulant_reduce_cost, CUT_SHARES},
    {FLAT("sag_knomial", circulant_bcast), COLL_BCAST, circulant_bcast_cost, CUT_NEVER},
    {FLAT("srg", circulant_reduce), COLL_REDUCE, circulant_reduce_cost, CUT_SHARES},
    {FLAT("circulant", circulant_reduce), COLL_REDUCE_SCATTER, circulant_reduce_cost, CUT_BLOCKS},
    {FLAT("circulant", circulant_reduce), COLL_REDUCE_SCATTERV, circulant_reduce_cost, CUT_BLOCKS},
    {{NULL}},
};
