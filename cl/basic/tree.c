/* K-nomial trees: ceil(log_k p) rounds.
 *
 * The ranks are cut into aligned spans of 1, k, k^2 ... ranks. The root leads every span that it lies in, and the
 * first rank leads any other. So for any root a subtree is a range of ranks that does not wrap: its blocks are
 * neighbours, and its operands are in rank order. */
#include "cl/basic/plans.h"

static rank_t leader(const struct builder *b, rank_t rank, rank_t span)
{
    return rank / span == b->root / span ? b->root : rank - rank % span;
}

/* The widest span that this rank leads. */
static rank_t reach(const struct builder *b, rank_t rank)
{
    rank_t span = 1;
    while (span < b->size && leader(b, rank, span * b->radix) == rank)
        span *= b->radix;
    return span;
}

static rank_t parent(const struct builder *b)
{
    return leader(b, b->rank, reach(b, b->rank) * b->radix);
}

rank_t tree_subtree_size(const struct builder *b, rank_t rank)
{
    return rank == b->root ? b->size : (rank_t)min_size(reach(b, rank), b->size - rank);
}

/* The children that lead spans of one width, in rank order. */
struct level {
    rank_t children[MAX_RADIX - 1];
    unsigned count;
    unsigned lower; /* how many of them come before this rank */
};

static struct level level_at(const struct builder *b, rank_t span)
{
    struct level level = {.count = 0};
    rank_t first = b->rank - b->rank % (span * b->radix);
    for (rank_t child = first; child < first + span * b->radix && child < b->size; child += span) {
        if (child / span == b->rank / span)
            level.lower = level.count;
        else
            level.children[level.count++] = child;
    }
    return level;
}

static unsigned root_children(const struct workload *load)
{
    size_t children = 0;
    for (size_t span = 1; span < load->size; span *= load->radix)
        children += min_size(load->radix - 1, (load->size - 1) / span);
    return (unsigned)children;
}

static void tree_bcast(struct builder *b)
{
    if (b->rank != b->root)
        plan_receive(b, parent(b), DST, b->bytes);
    for (rank_t span = reach(b, b->rank) / b->radix; span; span /= b->radix) {
        plan_wait(b);
        struct level level = level_at(b, span);
        for (unsigned i = 0; i < level.count; i++)
            plan_send(b, level.children[i], DST, b->bytes);
    }
}

struct cost tree_bcast_cost(const struct workload *load)
{
    unsigned children = root_children(load);
    return (struct cost){ceil_log(load->size, load->radix), children, children * load->bytes};
}

static void tree_fanin(struct builder *b)
{
    for (rank_t span = 1, top = reach(b, b->rank); span < top; span *= b->radix) {
        struct level level = level_at(b, span);
        for (unsigned i = 0; i < level.count; i++)
            plan_receive(b, level.children[i], DST, 0);
        plan_wait(b);
    }
    if (b->rank != b->root)
        plan_send(b, parent(b), DST, 0);
}

static void tree_barrier(struct builder *b)
{
    b->root = 0;
    tree_fanin(b);
    plan_wait(b);
    tree_bcast(b);
}

static struct cost tree_barrier_cost(const struct workload *load)
{
    return (struct cost){2 * ceil_log(load->size, load->radix), 2 * root_children(load)};
}

static void tree_reduce(struct builder *b)
{
    rank_t top = reach(b, b->rank);
    size_t rooms = min_size(b->radix, tree_subtree_size(b, b->rank)) - 1;
    struct place sum = SRC, arrived = plan_partials(b, rooms * b->bytes);
    for (rank_t span = 1; span < top; span *= b->radix) {
        struct level level = level_at(b, span);
        if (!level.count)
            continue;
        for (unsigned i = 0; i < level.count; i++)
            plan_receive(b, level.children[i], place_at(b, arrived, i * b->bytes), b->bytes);
        plan_wait(b);

        bool last = b->rank == b->root && span * b->radix == top;
        struct place result = last ? DST : sum.space == SPACE_SRC ? plan_partials(b, b->bytes) : sum;
        plan_reduce_among(b, result, sum, level.lower, arrived, level.count, b->bytes);
        sum = result;
    }
    if (b->rank != b->root)
        plan_send(b, parent(b), plan_as_partial(b, sum, b->bytes), b->bytes);
}

static struct cost tree_reduce_cost(const struct workload *load)
{
    unsigned children = root_children(load);
    return (struct cost){ceil_log(load->size, load->radix), children, children * load->partial,
                         children * load->partial};
}

/* Sends or receives the blocks of each child's subtree, for the children of one level. */
static void transfer_subtrees(struct builder *b, const struct blocks *blocks, struct place held, rank_t span,
                              void (*transfer)(struct builder *, rank_t, struct place, size_t))
{
    rank_t first = b->rank == b->root ? 0 : b->rank;
    struct level level = level_at(b, span);
    for (unsigned i = 0; i < level.count; i++) {
        rank_t child = level.children[i];
        transfer(b, child, place_at(b, held, blocks_bytes(blocks, first, child - first)),
                 blocks_bytes(blocks, child, tree_subtree_size(b, child)));
    }
    plan_wait(b);
}

static size_t subtree_bytes(const struct builder *b, const struct blocks *blocks)
{
    return blocks_bytes(blocks, b->rank == b->root ? 0 : b->rank, tree_subtree_size(b, b->rank));
}

void tree_scatter_blocks(struct builder *b, const struct blocks *blocks, struct place held)
{
    if (b->rank != b->root)
        plan_receive(b, parent(b), held, subtree_bytes(b, blocks));
    plan_wait(b);
    for (rank_t span = reach(b, b->rank) / b->radix; span; span /= b->radix)
        transfer_subtrees(b, blocks, held, span, plan_send);
}

static void gather_blocks(struct builder *b, const struct blocks *blocks, struct place held)
{
    for (rank_t span = 1, top = reach(b, b->rank); span < top; span *= b->radix)
        transfer_subtrees(b, blocks, held, span, plan_receive);
    if (b->rank != b->root)
        plan_send(b, parent(b), held, subtree_bytes(b, blocks));
}

/* Where this rank keeps its subtree's blocks: in the user's buffer if that has just these, without gaps. */
static struct place holding_place(struct builder *b, const struct blocks *blocks, struct place all, struct place mine)
{
    if (b->rank == b->root ? blocks_are_gapless(blocks) : tree_subtree_size(b, b->rank) == 1)
        return b->rank == b->root ? all : mine;
    return plan_scratch(b, subtree_bytes(b, blocks));
}

static struct place own_block(const struct builder *b, const struct blocks *blocks, struct place held)
{
    return place_at(b, held, b->rank == b->root ? blocks_bytes(blocks, 0, b->rank) : 0);
}

static void tree_gather(struct builder *b)
{
    struct blocks blocks = plan_blocks(b, SIDE_DST);
    struct place held = holding_place(b, &blocks, DST, SRC);
    plan_copy(b, own_block(b, &blocks, held), SRC, b->bytes);
    gather_blocks(b, &blocks, held);
    if (b->rank == b->root)
        plan_unpack(b, held, DST, &blocks, 0, b->size);
}

static void tree_scatter(struct builder *b)
{
    struct blocks blocks = plan_blocks(b, SIDE_SRC);
    struct place held = holding_place(b, &blocks, SRC, DST);
    if (b->rank == b->root)
        plan_pack(b, held, SRC, &blocks, 0, b->size);
    tree_scatter_blocks(b, &blocks, held);
    /* In place, the root's own block is part of a source, and must not be written. */
    plan_copy(b, DST, b->rank == b->root ? place_of_block(b, SRC, &blocks, b->rank) : held, b->bytes);
}

struct cost tree_blocks_cost(const struct workload *load)
{
    /* The root's largest subtree has forwarded or must still forward about as much as the root: count it as local. */
    return (struct cost){ceil_log(load->size, load->radix), root_children(load), (load->size - 1) * load->bytes,
                         load->size * load->bytes};
}

void tree_gather_reduced(struct builder *b, const struct blocks *blocks, block_reducer *reduce)
{
    struct place held = b->rank == b->root ? DST : plan_scratch(b, subtree_bytes(b, blocks));
    reduce(b, blocks, own_block(b, blocks, held));
    gather_blocks(b, blocks, held);
}

const struct candidate tree_algorithms[] = {
    {FLAT("knomial", tree_barrier), COLL_BARRIER, tree_barrier_cost, CUT_NEVER, HAS_RADIX},
    {FLAT("knomial", tree_bcast), COLL_BCAST, tree_bcast_cost, CUT_NEVER, HAS_RADIX},
    {FLAT("knomial", tree_fanin), COLL_FANIN, tree_bcast_cost, CUT_NEVER, HAS_RADIX},
    {FLAT("knomial", tree_bcast), COLL_FANOUT, tree_bcast_cost, CUT_NEVER, HAS_RADIX},
    {FLAT("knomial", tree_gather), COLL_GATHER, tree_blocks_cost, CUT_BLOCKS, HAS_RADIX},
    {FLAT("knomial", tree_reduce), COLL_REDUCE, tree_reduce_cost, CUT_MESSAGES, HAS_RADIX | UP_THE_TREE},
    {FLAT("knomial", tree_scatter), COLL_SCATTER, tree_blocks_cost, CUT_BLOCKS, HAS_RADIX},
    {{NULL}},
};
