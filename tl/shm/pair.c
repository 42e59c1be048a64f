/* The direct path for two members, where instructions count most: no loops, and one copy of the code for each kind. */
#include "tl/shm/direct.h"

/* Whether this member sends (or receives) at all. */
static ALWAYS_INLINE bool takes_part(const struct task *task, enum coll_kind kind, bool sending)
{
    return !coll_has_root(kind) || (task->group->rank == task->coll.root) == (starts_at_root(kind) == sending);
}

static ALWAYS_INLINE enum direct take_answer(const struct shm *shm, struct task *task, const struct route *route,
                                             enum coll_kind kind, rank_t rank, struct block own)
{
    if (!coll_reduces(kind))
        return direct_receive(shm, task, route, pattern_received(task, kind, rank ^ 1));
    const void *theirs, *mine = buffer_address(buffer_at(task->coll.src, own.offset));
    enum direct found = direct_peek(shm, task, route, own.bytes, &theirs);
    if (found != DIRECT_DONE)
        return found;
    const void *first = rank ? theirs : mine, *second = rank ? mine : theirs;
    const struct reduction *reduction = task->coll.reduction;
    /* Only predefined types have `pair`, and their sizes are powers of two. */
    if (likely(reduction->pair))
        reduction->pair(buffer_address(task->coll.dst), first, second,
                        own.bytes >> __builtin_ctzl(reduction->element_size));
    else
        found = direct_fold(task, (const void *const[]){first, second}, own.bytes);
    channel_consume(route->channel, own.bytes);
    return found;
}

static ALWAYS_INLINE enum direct pair_resume(struct shm *shm, struct task *task, enum coll_kind kind)
{
    const struct shm_group *group = task->group->state[tl_shm.id];
    const struct route *route = group->partner;
    /* A return to the caller and back takes as long as all these looks. */
    for (unsigned looks = shm->parked_looks; looks && !channel_peek(route->channel); looks--)
        continue;
    rank_t rank = task->group->rank;
    return take_answer(shm, task, route, kind, rank,
                       coll_reduces(kind) ? pattern_sent(task, kind, rank) : (struct block){0, 0});
}

static ALWAYS_INLINE ucc_status_t exchange(const struct shm_group *group, struct task *task, enum coll_kind kind,
                                           rank_t rank, struct block own,
                                           enum direct (*resume)(struct shm *, struct task *))
{
    const struct route *route = group->partner;
    if (unlikely(!direct_can_keep(group->shm, task, kind)))
        return flat_start_flows(task, 0);
    if (takes_part(task, kind, true)) {
        struct block block = pattern_is_multicast(kind) ? own : pattern_sent(task, kind, rank ^ 1);
        if (unlikely(!direct_can_send(group->shm, route->channel, kind, block.bytes)))
            return flat_start_flows(task, 0);
        direct_send(task, route, block);
    }
    direct_keep_block(task, kind);
    if (!takes_part(task, kind, false))
        return UCC_OK;
    enum direct found = take_answer(group->shm, task, route, kind, rank, own);
    return found == DIRECT_DONE ? UCC_OK : direct_await(group->shm, task, found, 0, resume);
}

static ALWAYS_INLINE ucc_status_t pair_start(struct task *task, enum coll_kind kind,
                                             enum direct (*resume)(struct shm *, struct task *))
{
    const struct shm_group *group = task->group->state[tl_shm.id];
    if (unlikely(!group || task->coll.src.accessor || task->coll.dst.accessor))
        return flat_algorithm.start(task);
    rank_t rank = task->group->rank;
    /* Read once: the compiler must assume that any write to a ring changes the task. */
    struct block own =
        pattern_is_multicast(kind) || coll_reduces(kind) ? pattern_sent(task, kind, rank) : (struct block){0, 0};
    /* The same call twice, so that the first is compiled for one cell. */
    if (pattern_is_multicast(kind) && own.bytes <= CELL_PAYLOAD)
        return exchange(group, task, kind, rank, own, resume);
    return exchange(group, task, kind, rank, own, resume);
}

/* clang-format off */
#define FOR_EACH_KIND(apply)                                                                                           \
    apply(ALLGATHER) apply(ALLGATHERV) apply(ALLREDUCE) apply(ALLTOALL) apply(ALLTOALLV) apply(BARRIER) apply(BCAST)   \
    apply(FANIN) apply(FANOUT) apply(GATHER) apply(GATHERV) apply(REDUCE) apply(REDUCE_SCATTER)                        \
    apply(REDUCE_SCATTERV) apply(SCATTER) apply(SCATTERV)
/* clang-format on */

#define DEFINE_FUNCTIONS(KIND)                                                                                         \
    static enum direct resume_##KIND(struct shm *shm, struct task *task)                                               \
    {                                                                                                                  \
        return pair_resume(shm, task, COLL_##KIND);                                                                    \
    }                                                                                                                  \
    static ucc_status_t start_##KIND(struct task *task)                                                                \
    {                                                                                                                  \
        return pair_start(task, COLL_##KIND, resume_##KIND);                                                           \
    }

#define LIST_ALGORITHM(KIND) [COLL_##KIND] = {"tl/shm", "flat", start_##KIND, flat_cancel, direct_visit_awaited},

FOR_EACH_KIND(DEFINE_FUNCTIONS)

const struct algorithm pair_algorithms[COLL_KINDS] = {FOR_EACH_KIND(LIST_ALGORITHM)};
