#include "cl/hier/hier.h"

static const struct setting settings[] = {
    {"SEGMENT_SIZE", "256k", "How much of a message goes through the levels at a time.", SETTING_BYTES,
     offsetof(struct hier_settings, segment_size), SETTING_SHARED, 64, 64ULL * MIB},
    {"LANES", "8", "The most ranks of a host that share its network traffic.", SETTING_COUNT,
     offsetof(struct hier_settings, lanes), SETTING_SHARED, 1, MAX_LANES},
    {"SMALL_BLOCK", "512",
     "The largest block that alltoall(v), gather and scatter collect into messages between hosts; 0 for none.",
     SETTING_BYTES, offsetof(struct hier_settings, small_block), SETTING_SHARED, 0, 32ULL * KIB},
    {NULL},
};

static const struct setting_table setting_table = {"cl/hier", "CL_HIER_", sizeof(struct hier_settings), settings};

static const struct two_level *find_in(const struct two_level *entry, enum coll_kind kind)
{
    while (entry->algorithm.name && entry->kind != kind)
        entry++;
    return entry->algorithm.name ? entry : NULL;
}

/* NULL for gatherv and scatterv, whose leaders do not know the lengths. */
static const struct two_level *find(enum coll_kind kind)
{
    static const struct two_level *const tables[] = {vector_algorithms, block_algorithms, gathered_algorithms,
                                                     rooted_block_algorithms};
    const struct two_level *entry = NULL;
    for (size_t i = 0; i < ARRAY_LENGTH(tables) && !entry; i++)
        entry = find_in(tables[i], kind);
    return entry;
}

static const struct algorithm *algorithm_at(enum coll_kind kind, unsigned index)
{
    static const struct two_level *const ordered[] = {ordered_algorithms, short_ordered_algorithms};
    if (index > ARRAY_LENGTH(ordered))
        return NULL;
    const struct two_level *entry = index ? find_in(ordered[index - 1], kind) : find(kind);
    return entry ? &entry->algorithm : NULL;
}

/* Two segments for each lane: while one of them is on the host, the other can be on the network. */
static struct choice choice_for(const struct algorithm *algorithm, const struct team_traits *traits,
                                const struct config *config)
{
    _Static_assert(2 * MAX_LANES <= WIDEST_WINDOW, "the executor must have room for them");
    size_t lanes = min_size(traits->ranks_per_host, hier_settings(config)->lanes);
    return (struct choice){algorithm, .window = algorithm->count_segments ? 2 * max_size(lanes, 2) : 0};
}

struct choice hier_choice(const struct group *group, const struct algorithm *algorithm)
{
    return choice_for(algorithm, &group->shape.traits, group->config);
}

/* Tuning rules may have turned off what the lanes would run. */
static bool lanes_can_run(const struct two_level *entry, const struct shape *shape, const struct config *config)
{
    struct shape lane = *shape;
    lane.kind = entry->across;
    lane.reduction = coll_reduces(lane.kind) ? shape->reduction : NULL;
    lane.traits = (struct team_traits){shape->traits.hosts, shape->traits.hosts, 1, 1};
    lane.is_subtask = true;
    return choose_algorithm(&lane, config, &(struct choice){0}) != SCORE_NONE;
}

static bool blocks_too_large(const struct shape *shape, const struct hier_settings *values)
{
    bool is_rooted = coll_has_root(shape->kind) && coll_counts_one_block(shape->kind);
    if (is_rooted && (size_t)shape->traits.hosts * shape->traits.ranks_per_host > 2 * (size_t)shape->traits.size)
        return true; /* once they are padded */
    return (is_rooted || find(shape->kind)->across == COLL_ALLTOALLV) &&
           (!values->small_block || shape->bytes > values->small_block);
}

/* Reducing host by host would reorder the operands of a user's callback, and mix up those of a partial reduction. */
static bool needs_rank_order(const struct shape *shape)
{
    return exec_needs_rank_order(shape->reduction) || coll_is_prefix(shape->kind) ||
           exec_order(shape->reduction) == ORDER_TREE;
}

/* A long accumulator for each host may be more than the operands of all its ranks. */
static bool accumulators_too_large(const struct shape *shape)
{
    enum { LATENCY_BOUND_BYTES = 16 * KIB };
    if (exec_order(shape->reduction) != ORDER_EXACT)
        return false;
    size_t growth = shape->reduction->wide->element_size / shape->reduction->element_size;
    return growth > shape->traits.ranks_per_host && shape->bytes > LATENCY_BOUND_BYTES / growth;
}

static bool hosts_are_subtrees(const struct team_traits *traits)
{
    return __builtin_popcount(traits->ranks_per_host) == 1 &&
           (size_t)traits->hosts * traits->ranks_per_host == traits->size;
}

/* Gathering the pieces saves a message into each span and one out. That pays while their bytes cost less than one. */
static bool pieces_are_short(const struct shape *shape, const struct config *config)
{
    /* A lane gathers from so many in as few rounds as it reduces in. */
    enum { MOST_HOSTS = 16 };
    const struct link_cost *link = &shape->cost;
    double pieces = (double)shape->traits.hosts * ceil_log(shape->traits.ranks_per_host, 2);
    double bytes = pieces * (double)shape->bytes;
    return shape->traits.hosts <= MOST_HOSTS && bytes <= (double)hier_settings(config)->segment_size &&
           bytes <= (link->latency + link->overhead) * (double)link->bandwidth;
}

static const struct two_level *find_ordered(const struct shape *shape, const struct config *config)
{
    const struct two_level *entry = find_in(short_ordered_algorithms, shape->kind);
    bool is_short = entry && !hosts_are_subtrees(&shape->traits) && pieces_are_short(shape, config) &&
                    lanes_can_run(entry, shape, config);
    return is_short ? entry : find_in(ordered_algorithms, shape->kind);
}

static int offer(const struct shape *shape, const struct config *config, int to_beat, struct choice *choice)
{
    if (to_beat >= SCORE_LEVELS || shape->is_subtask || shape->traits.hosts == 1 ||
        shape->traits.hosts == shape->traits.size || !find(shape->kind))
        return SCORE_NONE;
    if ((shape->is_interleaved && needs_rank_order(shape)) || blocks_too_large(shape, hier_settings(config)) ||
        accumulators_too_large(shape) || !lanes_can_run(find(shape->kind), shape, config))
        return SCORE_NONE;
    const struct two_level *entry =
        exec_order(shape->reduction) == ORDER_TREE ? find_ordered(shape, config) : find(shape->kind);
    *choice = choice_for(&entry->algorithm, &shape->traits, config);
    return SCORE_LEVELS;
}

struct component cl_hier = {"cl/hier",    "within hosts and between them", &setting_table, algorithm_at, offer,
                            levels_forget};
