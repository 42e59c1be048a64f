/* The shared-memory transport's settings, and its choice of algorithm. */
#include "tl/shm/algorithms.h"
#include "tl/shm/pattern.h"
#include "tl/shm/progress.h"
#include "tl/shm/tree.h"

#include <stdlib.h>

/* All ranks must choose alike, so these cannot come from the local caches. */
enum {
    PAIR_SLICES_BYTES = 256 * KIB, /* from which two members gain by reducing half each */
    TREE_BYTES = 16 * KIB,         /* that a tree forwards whole */
    WHOLE_BYTES = 32 * KIB,        /* that an allreduce may read needlessly, to save a round */
    ROOT_BYTES = 1024 * KIB,       /* that the root of a reduce works through alone */
};

static const char *const single_copy_names[] = {"auto", "always", "never", NULL};

#define MEMBER(name) offsetof(struct shm_settings, name)

static const struct setting settings[] = {
    {"SINGLE_COPY", "auto",
     "Whether a reader copies straight from the sender's memory, where the system allows that. auto: when it pays.",
     SETTING_CHOICE, MEMBER(single_copy), .names = single_copy_names},
    {"EAGER_BYTES", "auto", "The longest message that may be sent before its reader has posted. auto: by the caches.",
     SETTING_BYTES, MEMBER(eager_bytes), .most = UINT32_MAX},
    {"CREDIT_BYTES", "1m", "How much of one sender's early messages a rank keeps before more are only announced.",
     SETTING_BYTES, MEMBER(credit_bytes), .most = UINT32_MAX},
    {"FLAT_RANKS", "16", "Short collectives among more ranks than this go through a tree.", SETTING_COUNT,
     MEMBER(flat_ranks), SETTING_SHARED},
    {"SLICE_BYTES", "256k", "How much of a long allreduce or reduce each rank reduces at a time.", SETTING_BYTES,
     MEMBER(slice_bytes), SETTING_SHARED | SETTING_HIDDEN, .least = 1, .most = 1024 * (uint64_t)MIB},
    {"POOL_CHUNKS", "256", "The most chunks of its pool that a rank uses.", SETTING_COUNT, MEMBER(pool_chunks),
     SETTING_HIDDEN},
    {NULL},
};

const struct setting_table shm_setting_table = {"tl/shm", "TL_SHM_", sizeof(struct shm_settings), settings};

static bool has_slices(enum coll_kind kind)
{
    return kind == COLL_ALLREDUCE || kind == COLL_REDUCE;
}

static const struct algorithm *shm_algorithm_at(enum coll_kind kind, unsigned index)
{
    const struct algorithm *const all[] = {&flat_algorithm, tree_supports(kind) ? &tree_algorithm : NULL,
                                           has_slices(kind) ? &slices_algorithm : NULL};
    return index < ARRAY_LENGTH(all) ? all[index] : NULL;
}

static bool prefers_tree(const struct shape *shape, const struct shm_settings *values)
{
    const struct reduction *reduction = shape->reduction;
    /* A user's callback is applied in rank order, which a tree does not keep. */
    if (!tree_supports(shape->kind) || (reduction && exec_needs_rank_order(reduction)))
        return false;
    size_t most = shape->kind == COLL_ALLGATHER ? TREE_BYTES / shape->traits.size : TREE_BYTES;
    return shape->traits.size > values->flat_ranks && shape->bytes <= most;
}

static bool prefers_slices(const struct shape *shape)
{
    rank_t size = shape->traits.size;
    if (!has_slices(shape->kind) || size <= 2)
        return shape->kind == COLL_ALLREDUCE && shape->bytes >= PAIR_SLICES_BYTES;
    return shape->bytes > (shape->kind == COLL_ALLREDUCE ? WHOLE_BYTES / (size - 2) : ROOT_BYTES / (size - 1));
}

static int shm_offer(const struct shape *shape, const struct config *config, struct choice *choice)
{
    const struct shm_settings *values = config_values(config, &shm_setting_table);
    if (prefers_tree(shape, values))
        *choice = (struct choice){&tree_algorithm, .radix = TREE_RADIX};
    else if (prefers_slices(shape))
        *choice = (struct choice){&slices_algorithm, .segment_bytes = (uint32_t)values->slice_bytes};
    else
        *choice = (struct choice){shape->traits.size == 2 ? &pair_algorithms[shape->kind] : &flat_algorithm};
    return shape->traits.hosts == 1 && shape->traits.size > 1 ? SCORE_SHM : SCORE_NONE;
}

static bool shm_reaches(const struct fabric *fabric, rank_t a, rank_t b)
{
    const struct shm *shm = fabric->tl_state[TL_SHM];
    return fabric->peers[a].host == fabric->peers[b].host && shm->usable_hosts[fabric->peers[a].host];
}

struct shm_group *shm_group_create(struct task *task)
{
    struct group *group = task->group;
    struct shm_group *state = calloc(1, sizeof *state + group->size * sizeof state->routes[0]);
    if (!state) {
        task_fail(task, UCC_ERR_NO_MEMORY, "no memory");
        return NULL;
    }
    state->shm = group->fabric->tl_state[TL_SHM];
    for (rank_t rank = 0; rank < group->size; rank++) {
        struct channel *channel = &state->shm->channels[group->fabric->peers[group->members[rank].peer].host_rank];
        state->routes[rank] = (struct route){channel, group_token_to(group, rank), group_token_from(group, rank)};
    }
    state->partner = &state->routes[next_member(group, group->rank)];
    return group->tl_state[TL_SHM] = state;
}

static void shm_forget_group(struct group *group)
{
    struct shm_group *state = group->tl_state[TL_SHM];
    free(state->tree);
    free(state);
}

const struct tl tl_shm = {
    .name = "shm",
    .settings = &shm_setting_table,
    .algorithm_at = shm_algorithm_at,
    .offer = shm_offer,
    .connect = shm_connect,
    .reaches = shm_reaches,
    .close = shm_close,
    .progress = shm_progress,
    .notify = shm_notify,
    .inquire = shm_inquire,
    .watch = shm_watch,
    .purge = shm_purge,
    .forget_group = shm_forget_group,
};
