/* The direct path for any number of members. It is compiled for each kind, and again for two members, where its loops
 * fold away. */
#include "tl/shm/direct.h"
#include "util/log.h"

/* Past this, several readers had better share one copy. */
enum { COPIES_BYTES = 8 * KIB };

/* Those that a member sends to or hears from: as in pattern_peers. */
struct routes {
    const struct route *first, *end;
};

/* What one copy of the code takes for constant. */
struct specialization {
    enum coll_kind kind;
    bool is_pair;
    bool rings_once; /* taking an answer rings the doorbell for the message to that member too */
};

static ALWAYS_INLINE void ring_for_answer(const struct route *route, struct specialization fixed)
{
    doorbell_ring(&route->channel->doorbell, fixed.rings_once ? DOORBELL_MESSAGE : DOORBELL_ROOM);
}

static ALWAYS_INLINE struct routes routes_of(const struct shm_group *group, const struct task *task,
                                             struct specialization fixed, bool sending)
{
    struct routes others = {group->others, fixed.is_pair ? group->others + 1 : group->others_end};
    if (others.first == others.end)
        __builtin_unreachable();
    if (coll_is_prefix(fixed.kind)) {
        const struct route *lowest = others.end - task->group->rank;
        return sending ? (struct routes){others.first, lowest} : (struct routes){lowest, others.end};
    }
    if (!coll_has_root(fixed.kind))
        return others;
    if ((task->group->rank == task->coll.root) != (starts_at_root(fixed.kind) == sending))
        return (struct routes){others.first, others.first};
    if (fixed.is_pair || starts_at_root(fixed.kind) == sending)
        return others;
    return (struct routes){group->routes + task->coll.root, group->routes + task->coll.root + 1};
}

bool direct_has_come_early(const struct shm *shm, const struct task *task, const struct route *route)
{
    struct envelope key = task->envelope;
    key.team = route->token_from;
    return match_find(&shm->early, &key, route->channel->peer);
}

void direct_unpark(struct shm *shm)
{
    struct task *task = shm->parked;
    shm->parked = NULL;
    if (flat_start_flows(task, 1 + shm->parked_step) == UCC_OK)
        task_finish(task);
}

/* For a task that has sent everything, and has taken `taken` answers before it `found` the next missing. */
static NOINLINE ucc_status_t await(struct shm *shm, struct task *task, enum direct found, rank_t taken,
                                   enum direct (*resume)(struct shm *, struct task *))
{
    if (found == DIRECT_DIVERT)
        return flat_start_flows(task, 1 + taken);
    if (unlikely(shm->parked))
        direct_unpark(shm);
    shm->parked_step = taken;
    /* An answer that comes during post saves the whole way through progress. */
    for (unsigned tries = task->coll.caller == CALLER_WAITS ? shm->awaited_tries : 0; tries; tries--) {
        found = resume(shm, task);
        if (found != DIRECT_WAIT)
            return found == DIRECT_DONE ? UCC_OK : flat_start_flows(task, 1 + shm->parked_step);
    }
    task->state = NULL;
    shm->parked = task;
    shm->resume = resume;
    return UCC_INPROGRESS;
}

static void visit_awaited(struct task *task, peer_visitor visit, void *argument)
{
    struct shm *shm = shm_of(task->group->fabric);
    if (shm->parked != task) {
        if (task->state)
            run_visit_awaited(task->state, visit, argument);
        return;
    }
    struct routes from =
        routes_of(task->group->state[tl_shm.id], task, (struct specialization){task->coll.kind}, false);
    for (const struct route *route = from.first + shm->parked_step; route != from.end; route++) {
        if (!channel_peek(route->channel) && !direct_has_come_early(shm, task, route))
            visit(route->channel->peer, argument);
    }
}

/* To all or to none. */
static ALWAYS_INLINE bool send_all(const struct shm_group *group, const struct task *task, struct specialization fixed,
                                   struct block own)
{
    enum coll_kind kind = fixed.kind;
    struct routes to = routes_of(group, task, fixed, true);
    bool is_multicast = pattern_is_multicast(kind);
    if (!direct_can_keep(group->shm, task, kind) || (is_multicast && own.bytes > CELL_PAYLOAD && to.first != to.end &&
                                                     own.bytes * (size_t)(to.end - to.first - 1) > COPIES_BYTES))
        return false;
    for (const struct route *route = to.first; route != to.end; route++) {
        size_t bytes = is_multicast ? own.bytes : pattern_sent(task, kind, route->rank).bytes;
        if (unlikely(!direct_can_send(group->shm, route->channel, kind, bytes)))
            return false;
    }
    for (const struct route *route = to.first; route != to.end; route++) {
        direct_send(group->shm, task, route, is_multicast ? own : pattern_sent(task, kind, route->rank));
        if (!fixed.rings_once)
            doorbell_ring(&route->channel->doorbell, DOORBELL_MESSAGE);
    }
    direct_keep_block(task, kind);
    return true;
}

static NOINLINE enum direct fold(struct task *task, const void *const *inputs, rank_t operands, size_t bytes)
{
    const struct collective *coll = &task->coll;
    uint32_t count = (uint32_t)bytes / (uint32_t)coll->reduction->element_size;
    ucc_status_t status = UCC_OK;
    if (count)
        status =
            coll->reduction->fold(coll->reduction, buffer_address(coll->dst), inputs, operands, count, coll->divisor);
    if (likely(status == UCC_OK))
        return DIRECT_DONE;
    task_fail(task, status, "a datatype's callback failed: %s", status_text(status));
    return DIRECT_DIVERT;
}

/* The operands are reduced where they lie, so none is taken before all have come. */
static ALWAYS_INLINE enum direct reduce_answers(const struct shm_group *group, struct task *task,
                                                struct specialization fixed, struct routes from, struct block own)
{
    const void *theirs = NULL, *mine = buffer_address(buffer_at(task->coll.src, own.offset));
    enum direct found = DIRECT_DONE;
    bool is_pair = fixed.is_pair && !coll_is_prefix(fixed.kind);
    for (const struct route *route = from.first; route != from.end; route++) {
        found = direct_peek(group->shm, task, route, own.bytes, &theirs);
        if (found != DIRECT_DONE)
            return found;
        if (!is_pair)
            group->inputs[route->rank] = theirs;
    }
    const struct reduction *reduction = task->coll.reduction;
    rank_t rank = task->group->rank;
    const void *first = rank ? theirs : mine, *second = rank ? mine : theirs;
    if (is_pair && likely(reduction->pair)) {
        /* The types that have `pair` have sizes that are powers of two. */
        reduction->pair(buffer_address(task->coll.dst), first, second,
                        own.bytes >> __builtin_ctzl(reduction->element_size));
    } else if (is_pair) {
        found = fold(task, (const void *const[]){first, second}, 2, own.bytes);
    } else {
        group->inputs[rank] = mine;
        found = fold(task, group->inputs, coll_operands(fixed.kind, task->group->size, rank), own.bytes);
    }
    for (const struct route *route = from.first; route != from.end; route++) {
        direct_consume(group->shm, route->channel, own.bytes);
        ring_for_answer(route, fixed);
    }
    return found;
}

static ALWAYS_INLINE enum direct take_answers(const struct shm_group *group, struct task *task,
                                              struct specialization fixed, struct block own, rank_t *taken)
{
    struct routes from = routes_of(group, task, fixed, false);
    if (coll_reduces(fixed.kind))
        return from.first == from.end && fixed.kind != COLL_SCAN ? DIRECT_DONE
                                                                 : reduce_answers(group, task, fixed, from, own);
    for (const struct route *route = from.first + *taken; route != from.end; route++, ++*taken) {
        enum direct found = direct_receive(group->shm, task, route, pattern_received(task, fixed.kind, route->rank));
        if (found != DIRECT_DONE)
            return found;
        ring_for_answer(route, fixed);
    }
    return DIRECT_DONE;
}

static ALWAYS_INLINE struct block own_block(const struct task *task, enum coll_kind kind)
{
    bool is_needed = pattern_is_multicast(kind) || coll_reduces(kind);
    return is_needed ? pattern_sent(task, kind, task->group->rank) : (struct block){0, 0};
}

static ALWAYS_INLINE enum direct resume_specialized(struct shm *shm, struct task *task, struct specialization fixed)
{
    const struct shm_group *group = task->group->state[tl_shm.id];
    struct routes from = routes_of(group, task, fixed, false);
    /* A return to the caller and back takes as long as all these looks. */
    unsigned looks = shm->parked_looks;
    for (const struct route *route = from.first + shm->parked_step; route != from.end; route++) {
        while (looks && !channel_peek(route->channel))
            looks--;
    }
    return take_answers(group, task, fixed, own_block(task, fixed.kind), &shm->parked_step);
}

static ALWAYS_INLINE ucc_status_t exchange(const struct shm_group *group, struct task *task,
                                           struct specialization fixed, struct block own,
                                           enum direct (*resume)(struct shm *, struct task *))
{
    fixed.rings_once = coll_is_mutual(fixed.kind);
    if (unlikely(!send_all(group, task, fixed, own)))
        return flat_start_flows(task, 0);
    rank_t taken = 0;
    enum direct found = take_answers(group, task, fixed, own, &taken);
    if (found == DIRECT_DONE)
        return UCC_OK;
    for (const struct route *route = group->others; fixed.rings_once && route != group->others_end; route++)
        doorbell_ring(&route->channel->doorbell, DOORBELL_MESSAGE);
    return await(group->shm, task, found, taken, resume);
}

static COLD NOINLINE ucc_status_t start_unusually(struct task *task)
{
    if (task->coll.src.accessor || task->coll.dst.accessor || !shm_group_create(task))
        return flat_start_flows(task, 0);
    return task->choice.algorithm->start(task);
}

static ALWAYS_INLINE ucc_status_t start_specialized(struct task *task, struct specialization fixed,
                                                    enum direct (*resume)(struct shm *, struct task *))
{
    const struct shm_group *group = task->group->state[tl_shm.id];
    if (unlikely(!group || task->coll.src.accessor || task->coll.dst.accessor))
        return start_unusually(task);
    /* Read once: the compiler must assume that any write to a ring changes the task. */
    struct block own = own_block(task, fixed.kind);
    /* The same call twice, so that the first is compiled for one cell. */
    if (pattern_is_multicast(fixed.kind) && own.bytes <= CELL_PAYLOAD)
        return exchange(group, task, fixed, own, resume);
    return exchange(group, task, fixed, own, resume);
}

/* clang-format off */
#define FOR_EACH_KIND(apply)                                                                                           \
    apply(ALLGATHER) apply(ALLGATHERV) apply(ALLREDUCE) apply(ALLTOALL) apply(ALLTOALLV) apply(BARRIER) apply(BCAST)   \
    apply(FANIN) apply(FANOUT) apply(GATHER) apply(GATHERV) apply(REDUCE) apply(REDUCE_SCATTER)                        \
    apply(REDUCE_SCATTERV) apply(SCATTER) apply(SCATTERV) apply(SCAN) apply(EXSCAN)
/* clang-format on */

#define DEFINE_VARIANT(KIND, is_pair)                                                                                  \
    static enum direct resume_##KIND##_##is_pair(struct shm *shm, struct task *task)                                   \
    {                                                                                                                  \
        return resume_specialized(shm, task, (struct specialization){COLL_##KIND, is_pair});                           \
    }                                                                                                                  \
    static ucc_status_t start_##KIND##_##is_pair(struct task *task)                                                    \
    {                                                                                                                  \
        return start_specialized(task, (struct specialization){COLL_##KIND, is_pair}, resume_##KIND##_##is_pair);      \
    }

#define DEFINE_VARIANTS(KIND) DEFINE_VARIANT(KIND, 0) DEFINE_VARIANT(KIND, 1)
#define LIST_VARIANTS(KIND)                                                                                            \
    [COLL_##KIND] = {{"tl/shm", "flat", start_##KIND##_0, flat_cancel, visit_awaited, .is_direct = true},              \
                     {"tl/shm", "flat", start_##KIND##_1, flat_cancel, visit_awaited, .is_direct = true}},

FOR_EACH_KIND(DEFINE_VARIANTS)

const struct algorithm *flat_algorithm(enum coll_kind kind, rank_t size)
{
    static const struct algorithm variants[COLL_KINDS][2] = {FOR_EACH_KIND(LIST_VARIANTS)};
    return variants[kind][0].start ? &variants[kind][size == 2] : NULL;
}
