/* The choice of algorithm for ranks that all share memory. Settings and traces know them as those of tl/shm. */
#include "cl/basic/host.h"

#include "cl/basic/basic.h"
#include "cl/basic/plans.h"

#include <stdlib.h>

/* All ranks must choose alike, so these cannot come from the local caches. */
enum {
    PAIR_SLICES_BYTES = 256 * KIB, /* from which two members gain by reducing half each */
    WHOLE_BYTES = 32 * KIB,        /* that an allreduce may read needlessly, to save a round */
    ROOT_BYTES = 1024 * KIB,       /* that the root of a reduce works through alone */
};

struct one_host_settings {
    uint64_t flat_ranks, slice_bytes;
};

static const struct setting settings[] = {
    {"FLAT_RANKS", "16", "Collectives among more ranks than this go through a tree.", SETTING_COUNT,
     offsetof(struct one_host_settings, flat_ranks), SETTING_SHARED},
    {"SLICE_BYTES", "256k", "How much of a long allreduce or reduce each rank reduces at a time.", SETTING_BYTES,
     offsetof(struct one_host_settings, slice_bytes), SETTING_SHARED | SETTING_HIDDEN, .least = 1,
     .most = 1024 * (uint64_t)MIB},
    {NULL},
};

static const struct setting_table setting_table = {"tl/shm", "TL_SHM_", sizeof(struct one_host_settings), settings};

/* For a long allreduce or reduce: each member reduces one slice, and then passes that on. The vector goes in segments,
 * so that a slice is still in the cache when it is passed on. */
static void build_slices(struct builder *b)
{
    struct blocks shares = plan_shares(b);
    struct block *slices = plan_list(b, b->size), mine = blocks_at(&shares, b->rank);
    for (rank_t rank = 0; slices && rank < b->size; rank++)
        slices[rank] = blocks_at(&shares, rank);
    bool has_root = coll_has_root(b->coll->kind);
    struct place result = has_root && b->rank != b->root ? plan_scratch(b, mine.bytes) : place_at(b, DST, mine.offset);
    plan_subtask(b, b->group, (struct subtask){COLL_REDUCE_SCATTER, 0, b->bytes, SRC, result});
    plan_subtask(b, b->group,
                 (struct subtask){has_root ? COLL_GATHERV : COLL_ALLGATHERV, b->root, 0, result, DST, NULL, slices});
}

/* Made on first use. A user's callback is applied in rank order, and so has a tree of its own. */
struct host_trees {
    struct host_tree *by_order[2];
};

const struct host_tree *host_tree_of(struct builder *b)
{
    void **state = &b->group->state[cl_basic_host.id];
    struct host_trees *trees = *state = *state ? *state : calloc(1, sizeof *trees);
    bool in_rank_order = exec_needs_rank_order(b->coll->reduction);
    if (trees && !trees->by_order[in_rank_order])
        trees->by_order[in_rank_order] = host_tree_create(b->group, in_rank_order);
    if (trees && trees->by_order[in_rank_order])
        return trees->by_order[in_rank_order];
    plan_abandon(b);
    return NULL;
}

static void forget_group(struct group *group)
{
    struct host_trees *trees = group->state[cl_basic_host.id];
    free(trees->by_order[0]);
    free(trees->by_order[1]);
    free(trees);
}

/* In the tree's order, so that the short hops stay within domains. */
static void build_bruck(struct builder *b)
{
    const struct host_tree *tree = host_tree_of(b);
    if (tree)
        bruck_alltoall_in_order(b, tree->order, tree->position);
}

/* A leader holds an operand from each part of a node, which together make a slice. */
static size_t longest_segment(const struct config *config)
{
    return divide_up(((const struct one_host_settings *)config_values(config, &setting_table))->slice_bytes,
                     TREE_RADIX);
}

/* What a tree forwards whole. A deep one gains sooner from a cut, where the kind has a pipeline. */
static size_t short_bytes(const struct config *config, bool is_cut_soon)
{
    return divide_up(longest_segment(config), is_cut_soon ? 16 : 4);
}

/* A message shorter than one segment is cut too, into fewer pieces as their cost in messages begins to count. */
static size_t count_segments(const struct task *task)
{
    const struct config *config = task->group->config;
    size_t bytes = host_whole_bytes(task->coll.kind, task->coll.bytes, task->group->size);
    const struct reduction *reduction = task->coll.reduction;
    if (reduction && reduction->wide)
        bytes = bytes / reduction->element_size * reduction->wide->element_size;
    size_t longest = longest_segment(config), few = WIDEST_WINDOW;
    while (few > 1 && few * few * longest / WIDEST_WINDOW / WIDEST_WINDOW > bytes)
        few /= 2;
    return max_size(divide_up(bytes, longest), few);
}

static const struct algorithm slices = PLAN("tl/shm", "slices", build_slices),
                              tree = PLAN("tl/shm", "tree", host_build_tree),
                              pipeline = PLAN("tl/shm", "pipeline", host_build_tree, .count_segments = count_segments),
                              bruck = PLAN("tl/shm", "bruck", build_bruck);

static bool has_slices(enum coll_kind kind)
{
    return kind == COLL_ALLREDUCE || kind == COLL_REDUCE;
}

/* Data must go to one place or come from one, and every member must know the lengths of what it forwards. */
static bool has_tree(enum coll_kind kind)
{
    const struct coll_traits *traits = &coll_kinds[kind];
    if (coll_has_root(kind))
        return !coll_has_counts(kind);
    return traits->pattern == ALL_TO_ALL && (traits->reduces || !form_has_blocks(traits->src));
}

/* Where each block has one reader, going straight there crosses the fewest boundaries. */
static bool has_pipeline(enum coll_kind kind)
{
    return has_tree(kind) && !coll_is_unsized(kind) && !(coll_has_root(kind) && coll_counts_one_block(kind));
}

static const struct algorithm *algorithm_at(enum coll_kind kind, unsigned index)
{
    const struct algorithm *const all[] = {has_tree(kind) ? &tree : NULL, has_slices(kind) ? &slices : NULL,
                                           has_pipeline(kind) ? &pipeline : NULL,
                                           kind == COLL_ALLTOALL ? &bruck : NULL};
    for (size_t i = 0; i < ARRAY_LENGTH(all); i++) {
        if (all[i] && !index--)
            return all[i];
    }
    return NULL;
}

static bool prefers_slices(const struct shape *shape)
{
    rank_t size = shape->traits.size;
    if (!has_slices(shape->kind) || size <= 2)
        return shape->kind == COLL_ALLREDUCE && shape->bytes >= PAIR_SLICES_BYTES;
    return shape->bytes > (shape->kind == COLL_ALLREDUCE ? WHOLE_BYTES / (size - 2) : ROOT_BYTES / (size - 1));
}

/* A block makes half of the hops, and should take no more lines for them than the one that it takes alone. */
static bool prefers_bruck(const struct shape *shape)
{
    return shape->kind == COLL_ALLTOALL && shape->bytes <= 2 * CACHE_LINE &&
           shape->bytes * ceil_log(shape->traits.size, 2) <= 2 * CACHE_LINE;
}

static struct choice choose(const struct shape *shape, const struct config *config)
{
    const struct one_host_settings *values = config_values(config, &setting_table);
    bool are_many = shape->traits.size > values->flat_ranks;
    enum reduction_order order = exec_order(shape->reduction);
    size_t bytes = host_whole_bytes(shape->kind, shape->bytes, shape->traits.size);
    if (order == ORDER_EXACT)
        bytes = bytes / shape->reduction->element_size * shape->reduction->wide->element_size;
    bool is_short = bytes <= short_bytes(config, are_many && has_pipeline(shape->kind));
    /* The tree follows the topology, which is no order for these; and their long messages go as slices. */
    if (are_many && is_short && order == ORDER_TREE && has_tree(shape->kind)) {
        struct choice flat = {NULL};
        return cl_basic.offer(shape, config, SCORE_NONE, &flat) ? flat : (struct choice){NULL};
    }
    if (are_many && is_short && has_tree(shape->kind))
        return (struct choice){&tree, .radix = TREE_RADIX};
    if ((are_many || shape->has_domains) && !is_short && !order && has_pipeline(shape->kind))
        return (struct choice){&pipeline, .radix = TREE_RADIX, WIDEST_WINDOW};
    if (are_many && prefers_bruck(shape))
        return (struct choice){&bruck};
    size_t element = shape->reduction ? shape->reduction->element_size : 1;
    if (!prefers_slices(shape) || element > UINT32_MAX)
        return (struct choice){NULL};
    size_t segment = min_size(round_up(values->slice_bytes, element) * shape->traits.size, UINT32_MAX);
    return (struct choice){&slices, (uint32_t)(segment - segment % element)};
}

static int offer(const struct shape *shape, const struct config *config, int to_beat, struct choice *choice)
{
    (void)to_beat;
    if (!shape->shares_memory)
        return SCORE_NONE;
    *choice = choose(shape, config);
    return choice->algorithm ? SCORE_HOST : SCORE_NONE;
}

struct component cl_basic_host = {"cl/basic", NULL, &setting_table, algorithm_at, offer, forget_group};
