/* Algorithms for ranks that all share memory. Settings and traces know them as those of tl/shm. */
#include "cl/basic/basic.h"
#include "cl/basic/host_tree.h"
#include "plan/builder.h"

#include <stdlib.h>

/* All ranks must choose alike, so these cannot come from the local caches. */
enum {
    PAIR_SLICES_BYTES = 256 * KIB, /* from which two members gain by reducing half each */
    TREE_BYTES = 16 * KIB,         /* that a tree forwards whole */
    WHOLE_BYTES = 32 * KIB,        /* that an allreduce may read needlessly, to save a round */
    ROOT_BYTES = 1024 * KIB,       /* that the root of a reduce works through alone */
};

struct one_host_settings {
    uint64_t flat_ranks, slice_bytes;
};

static const struct setting settings[] = {
    {"FLAT_RANKS", "16", "Short collectives among more ranks than this go through a tree.", SETTING_COUNT,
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
    /* Chosen for the whole vector, so that a short last segment is reduced in the same order as the others. */
    plan_subtask(b, b->group,
                 (struct subtask){COLL_REDUCE_SCATTER, 0, b->bytes, SRC, result, .whole_bytes = b->coll->bytes});
    plan_subtask(b, b->group,
                 (struct subtask){has_root ? COLL_GATHERV : COLL_ALLGATHERV, b->root, 0, result, DST, NULL, slices});
}

/* For short messages among many members: data goes in towards a centre and out again, so that each member talks to a
 * logarithmic number of others. The centre is the root where there is one; the tree is the same for all roots. */

/* A member's neighbours, as seen from the centre. */
struct neighbours {
    rank_t inner; /* NO_RANK at the centre */
    rank_t outer_count;
    rank_t outer[MOST_CHILDREN + 1];
};

static bool contains(struct subtree subtree, rank_t position)
{
    return position >= subtree.first && position < subtree.end;
}

static struct neighbours find_neighbours(const struct builder *b, const struct host_tree *tree)
{
    rank_t centre = coll_has_root(b->coll->kind) ? tree->position_of[b->root] : 0;
    struct neighbours found = {contains(tree->own, centre) ? NO_RANK : tree->parent};
    for (rank_t i = 0; i < tree->child_count; i++) {
        rank_t child = tree->order[tree->children[i].first];
        if (contains(tree->children[i], centre))
            found.inner = child;
        else
            found.outer[found.outer_count++] = child;
    }
    if (tree->parent != NO_RANK && found.inner != tree->parent)
        found.outer[found.outer_count++] = tree->parent;
    return found;
}

static void pass_out(struct builder *b, const struct neighbours *neighbours, struct place message, size_t bytes)
{
    plan_wait(b);
    if (neighbours->inner != NO_RANK)
        plan_receive(b, neighbours->inner, message, bytes);
    plan_wait(b);
    for (rank_t i = 0; i < neighbours->outer_count; i++)
        plan_send(b, neighbours->outer[i], message, bytes);
}

/* With no data it is a fanin. */
static void reduce_in(struct builder *b, const struct neighbours *neighbours, struct place result)
{
    struct place arrived = plan_partials(b, neighbours->outer_count * b->bytes), sum = SRC;
    for (rank_t i = 0; i < neighbours->outer_count; i++)
        plan_receive(b, neighbours->outer[i], place_at(b, arrived, i * b->bytes), b->bytes);
    plan_wait(b);
    if (neighbours->outer_count) {
        sum = neighbours->inner == NO_RANK ? result : arrived;
        plan_reduce_among(b, sum, SRC, 0, arrived, neighbours->outer_count, b->bytes);
    }
    if (neighbours->inner != NO_RANK)
        plan_send(b, neighbours->inner, plan_as_partial(b, sum, b->bytes), b->bytes);
}

/* The blocks lie in scratch in the tree's order, so that those of a subtree are together. */
static void allgather_by_tree(struct builder *b, const struct host_tree *tree, const struct neighbours *neighbours)
{
    struct block *list = plan_list(b, b->size);
    struct blocks all = plan_blocks(b, SIDE_DST), ordered = blocks_listed(list, b->size);
    if (!list)
        return;
    for (rank_t position = 0; position < b->size; position++)
        list[position] = blocks_at(&all, tree->order[position]);
    rank_t own = tree->own.first;
    size_t total = blocks_bytes(&ordered, 0, b->size);
    struct place held = plan_scratch(b, total), mine = place_at(b, held, blocks_bytes(&ordered, 0, own));
    plan_copy(b, mine, SRC, ordered.list[own].bytes);
    for (const struct subtree *child = tree->children; child < tree->children + tree->child_count; child++)
        plan_receive(b, tree->order[child->first], place_at(b, mine, blocks_bytes(&ordered, own, child->first - own)),
                     blocks_bytes(&ordered, child->first, child->end - child->first));
    plan_wait(b);
    if (neighbours->inner != NO_RANK)
        plan_send(b, neighbours->inner, mine, blocks_bytes(&ordered, own, tree->own.end - own));
    pass_out(b, neighbours, held, total);
    plan_unpack_around(b, held, &ordered, own, SRC);
}

static void build_tree(struct builder *b)
{
    void **tree = &b->group->state[cl_basic_host.id];
    if (!*tree && !(*tree = host_tree_create(b->group))) {
        plan_abandon(b);
        return;
    }
    const struct coll_traits *kind = &coll_kinds[b->coll->kind];
    struct neighbours neighbours = find_neighbours(b, *tree);
    if (form_has_blocks(kind->dst)) {
        allgather_by_tree(b, *tree, &neighbours);
        return;
    }
    struct place result = form_has_blocks(kind->src) ? plan_scratch(b, b->bytes) : DST;
    if (kind->pattern != FROM_ROOT)
        reduce_in(b, &neighbours, result);
    if (kind->pattern != TO_ROOT)
        pass_out(b, &neighbours, result, b->bytes);
    struct blocks shares = plan_blocks(b, SIDE_SRC);
    if (form_has_blocks(kind->src))
        plan_pack(b, DST, result, &shares, b->rank, 1);
}

static const struct algorithm slices = PLAN("tl/shm", "slices", build_slices),
                              tree = PLAN("tl/shm", "tree", build_tree);

static bool has_slices(enum coll_kind kind)
{
    return kind == COLL_ALLREDUCE || kind == COLL_REDUCE;
}

/* Each rank's data must be for all, or else be reduced on the way. */
static bool has_tree(enum coll_kind kind)
{
    const struct coll_traits *traits = &coll_kinds[kind];
    if (traits->pattern == ALL_TO_ALL)
        return traits->reduces || !form_has_blocks(traits->src);
    return coll_has_root(kind) && !form_has_blocks(traits->src) && !form_has_blocks(traits->dst);
}

static const struct algorithm *algorithm_at(enum coll_kind kind, unsigned index)
{
    return index == 0 && has_tree(kind) ? &tree : index == 1 && has_slices(kind) ? &slices : NULL;
}

static bool prefers_tree(const struct shape *shape, const struct one_host_settings *values)
{
    size_t most = coll_counts_one_block(shape->kind) ? TREE_BYTES / shape->traits.size : TREE_BYTES;
    /* A user's callback is applied in rank order, which a tree does not keep. */
    return shape->traits.size > values->flat_ranks && shape->bytes <= most && has_tree(shape->kind) &&
           !exec_needs_rank_order(shape->reduction);
}

static bool prefers_slices(const struct shape *shape)
{
    rank_t size = shape->traits.size;
    if (!has_slices(shape->kind) || size <= 2)
        return shape->kind == COLL_ALLREDUCE && shape->bytes >= PAIR_SLICES_BYTES;
    return shape->bytes > (shape->kind == COLL_ALLREDUCE ? WHOLE_BYTES / (size - 2) : ROOT_BYTES / (size - 1));
}

static int offer(const struct shape *shape, const struct config *config, int to_beat, struct choice *choice)
{
    (void)to_beat;
    if (!shape->shares_memory)
        return SCORE_NONE;
    const struct one_host_settings *values = config_values(config, &setting_table);
    if (prefers_tree(shape, values)) {
        *choice = (struct choice){&tree, .radix = TREE_RADIX};
        return SCORE_HOST;
    }
    size_t element = shape->reduction ? shape->reduction->element_size : 1;
    if (!prefers_slices(shape) || element > UINT32_MAX)
        return SCORE_NONE;
    size_t segment = min_size(round_up(values->slice_bytes, element) * shape->traits.size, UINT32_MAX);
    *choice = (struct choice){&slices, (uint32_t)(segment - segment % element)};
    return SCORE_HOST;
}

static void forget_group(struct group *group)
{
    free(group->state[cl_basic_host.id]);
}

struct component cl_basic_host = {"cl/basic", NULL, &setting_table, algorithm_at, offer, forget_group};
