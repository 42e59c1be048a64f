/* Pipelines for bcast and reduce: a rank passes one segment on while the next arrives, so once the pipeline is full
 * a message costs its own bytes and no more. */
#include "cl/basic/plans.h"

struct node {
    rank_t parent; /* not at the root */
    rank_t children[2];
    unsigned child_count;
};

static rank_t distance_from_root(const struct builder *b)
{
    return (b->rank + b->size - b->root) % b->size;
}

static void pass_down(struct builder *b, struct node node)
{
    if (b->rank != b->root)
        plan_receive(b, node.parent, DST, b->bytes);
    plan_wait(b);
    for (unsigned i = 0; i < node.child_count; i++)
        plan_send(b, node.children[i], DST, b->bytes);
}

static void reduce_up(struct builder *b, struct node node)
{
    struct place sum = SRC, arrived = plan_partials(b, node.child_count * b->bytes);
    for (unsigned i = 0; i < node.child_count; i++)
        plan_receive(b, node.children[i], place_at(b, arrived, i * b->bytes), b->bytes);
    plan_wait(b);
    if (node.child_count) {
        sum = b->rank == b->root ? DST : arrived;
        plan_reduce_among(b, sum, SRC, 0, arrived, node.child_count, b->bytes);
    }
    if (b->rank != b->root)
        plan_send(b, node.parent, plan_as_partial(b, sum, b->bytes), b->bytes);
}

static struct cost pipeline_cost(const struct workload *load, unsigned rounds, unsigned stages)
{
    bool reduces = coll_reduces(load->kind);
    double bytes = load->size == 1 ? 0 : reduces ? load->partial : load->bytes;
    return (struct cost){rounds, 1, bytes, reduces ? bytes : 0, stages};
}

static void chain(struct builder *b)
{
    struct node node = {rank_before(b, 1), {rank_after(b, 1)}, distance_from_root(b) + 1 < b->size};
    (coll_reduces(b->coll->kind) ? reduce_up : pass_down)(b, node);
}

static struct cost chain_cost(const struct workload *load)
{
    return pipeline_cost(load, load->size - 1, load->size - 1);
}

/* Positions are those of a heap: 0 is the root, 1 its only child, and i has the children 2i and 2i + 1. Odd segments
 * take the other ranks in reverse, so a rank that has children in one tree is a leaf in the other. */
static rank_t mirrored(const struct builder *b, rank_t position)
{
    return b->is_odd ? (b->size - position) % b->size : position;
}

static void double_tree(struct builder *b)
{
    rank_t position = mirrored(b, distance_from_root(b));
    struct node node = {(b->root + mirrored(b, position / 2)) % b->size};
    for (rank_t child = position ? 2 * position : 1; child <= 2 * position + 1 && child < b->size; child++)
        node.children[node.child_count++] = (b->root + mirrored(b, child)) % b->size;
    (coll_reduces(b->coll->kind) ? reduce_up : pass_down)(b, node);
}

/* Over two segments a rank sends two messages, but it sends both for the same one. */
static struct cost double_tree_cost(const struct workload *load)
{
    unsigned depth = ceil_log(load->size, 2);
    return pipeline_cost(load, depth, depth ? 2 * depth - 1 : 0);
}

const struct candidate pipeline_algorithms[] = {
    {FLAT("chain", chain), COLL_BCAST, chain_cost, CUT_PIPELINE},
    {FLAT("dbt", double_tree, true), COLL_BCAST, double_tree_cost, CUT_PIPELINE},
    {FLAT("chain", chain), COLL_REDUCE, chain_cost, CUT_PIPELINE},
    {FLAT("dbt", double_tree, true), COLL_REDUCE, double_tree_cost, CUT_PIPELINE},
    {{NULL}},
};
