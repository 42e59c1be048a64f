/* cl/hier: for teams that span hosts with several ranks on some of them. */
#include "cl/hier/pipeline.h"

/* Above tl/ucp alone, and below any score that the user forces. */
enum { SCORE_HIER = 2 * SCORE_UCP };

static const struct setting settings[] = {
    {"SEGMENT_SIZE", "256k", "How much of a message goes through the levels at a time.", SETTING_BYTES,
     offsetof(struct hier_settings, segment_size), SETTING_SHARED, 64, 64ULL * MIB},
    {"LANES", "8", "The most ranks of a host that share its network traffic.", SETTING_COUNT,
     offsetof(struct hier_settings, lanes), SETTING_SHARED, 1, MAX_LANES},
    {"SMALL_BLOCK", "512", "The largest block that alltoall(v) gathers into messages between hosts; 0 for none.",
     SETTING_BYTES, offsetof(struct hier_settings, small_block), SETTING_SHARED, 0, 32ULL * KIB},
    {NULL},
};

static const struct setting_table setting_table = {"cl/hier", "CL_HIER_", sizeof(struct hier_settings), settings};

/* gather(v) and scatter(v) send different bytes for each rank, so a hierarchy would save none. */
static const struct route *const routes[COLL_KINDS] = {
    [COLL_ALLGATHER] = &hier_allgather,
    [COLL_ALLGATHERV] = &hier_allgather,
    [COLL_ALLREDUCE] = &hier_allreduce,
    [COLL_ALLTOALL] = &hier_alltoall,
    [COLL_ALLTOALLV] = &hier_alltoallv,
    [COLL_BARRIER] = &hier_barrier,
    [COLL_BCAST] = &hier_bcast,
    [COLL_FANIN] = &hier_fanin,
    [COLL_FANOUT] = &hier_fanout,
    [COLL_REDUCE] = &hier_reduce,
    [COLL_REDUCE_SCATTER] = &hier_reduce_scatter,
    [COLL_REDUCE_SCATTERV] = &hier_reduce_scatter,
};

static const struct algorithm *algorithm_at(enum coll_kind kind, unsigned index)
{
    return index == 0 && routes[kind] ? &routes[kind]->algorithm : NULL;
}

/* Tuning rules may have turned off what the lanes would run. */
static bool lanes_can_run(const struct shape *shape, const struct config *config)
{
    struct shape lane = *shape;
    lane.kind = routes[shape->kind]->across;
    lane.traits = (struct team_traits){shape->traits.hosts, shape->traits.hosts, 1, 1};
    struct choice unused;
    return cl_basic.offer(&lane, config, &unused) != SCORE_NONE;
}

static bool blocks_too_large(const struct shape *shape, const struct hier_settings *values)
{
    return shape->kind == COLL_ALLTOALL ? shape->bytes > values->small_block
                                        : shape->kind == COLL_ALLTOALLV && !values->small_block;
}

static int offer(const struct shape *shape, const struct config *config, struct choice *choice)
{
    if (shape->traits.hosts == 1 || shape->traits.hosts == shape->traits.size || !routes[shape->kind])
        return SCORE_NONE;
    if (blocks_too_large(shape, config_values(config, &setting_table)) || !lanes_can_run(shape, config))
        return SCORE_NONE;
    *choice = (struct choice){&routes[shape->kind]->algorithm};
    return SCORE_HIER;
}

const struct cl cl_hier = {"hier", &setting_table, algorithm_at, offer, hierarchy_forget};
