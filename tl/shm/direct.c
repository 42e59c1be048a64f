/* The direct path for any number of members. */
#include "tl/shm/direct.h"
#include "util/log.h"

enum {
    MOST_DIRECT_RANKS = 64,
    COPIES_BYTES = 8 * KIB, /* past this, several readers had better share one copy */
};

bool direct_has_come_early(const struct shm *shm, const struct task *task, const struct route *route)
{
    struct envelope key = task->envelope;
    key.team = route->token_from;
    return match_find(&shm->early, &key, route->channel->peer);
}

enum direct direct_fold(struct task *task, const void *const *inputs, size_t bytes)
{
    const struct collective *coll = &task->coll;
    uint32_t count = (uint32_t)bytes / (uint32_t)coll->reduction->element_size;
    ucc_status_t status = UCC_OK;
    if (count)
        status = coll->reduction->fold(coll->reduction, buffer_address(coll->dst), inputs, task->group->size, count,
                                       coll->divisor);
    if (likely(status == UCC_OK))
        return DIRECT_DONE;
    task_fail(task, status, "a datatype's callback failed: %s", status_text(status));
    return DIRECT_DIVERT;
}

void direct_unpark(struct shm *shm)
{
    struct task *task = shm->parked;
    shm->parked = NULL;
    if (flat_start_flows(task, 1 + shm->parked_step) == UCC_OK)
        task_finish(task);
}

ucc_status_t direct_await(struct shm *shm, struct task *task, enum direct found, rank_t taken,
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

void direct_visit_awaited(struct task *task, peer_visitor visit, void *argument)
{
    struct shm *shm = shm_of(task->group->fabric);
    if (shm->parked != task) {
        if (task->state)
            run_visit_awaited(task->state, visit, argument);
        return;
    }
    const struct shm_group *group = task->group->state[tl_shm.id];
    struct peers peers = pattern_peers(task, task->coll.kind, false);
    for (rank_t step = shm->parked_step; step < peers.count; step++) {
        const struct route *route = &group->routes[(peers.first + step) % task->group->size];
        if (!channel_peek(route->channel) && !direct_has_come_early(shm, task, route))
            visit(route->channel->peer, argument);
    }
}

static bool send_all(const struct shm_group *group, const struct task *task)
{
    enum coll_kind kind = task->coll.kind;
    struct peers peers = pattern_peers(task, kind, true);
    struct block blocks[MOST_DIRECT_RANKS];
    if (!direct_can_keep(group->shm, task, kind))
        return false;
    for (rank_t i = 0, to = peers.first; i < peers.count; i++, to = next_member(task->group, to)) {
        blocks[i] = pattern_sent(task, kind, to);
        if ((pattern_is_multicast(kind) && blocks[i].bytes * (peers.count - 1) > COPIES_BYTES) ||
            !direct_can_send(group->shm, group->routes[to].channel, kind, blocks[i].bytes))
            return false;
    }
    for (rank_t i = 0, to = peers.first; i < peers.count; i++, to = next_member(task->group, to))
        direct_send(task, &group->routes[to], blocks[i]);
    direct_keep_block(task, kind);
    return true;
}

static enum direct reduce_answers(const struct shm_group *group, struct task *task)
{
    rank_t rank = task->group->rank;
    struct block own = pattern_sent(task, task->coll.kind, rank);
    const void *inputs[MOST_DIRECT_RANKS];
    for (rank_t from = next_member(task->group, rank); from != rank; from = next_member(task->group, from)) {
        enum direct found = direct_peek(group->shm, task, &group->routes[from], own.bytes, &inputs[from]);
        if (found != DIRECT_DONE)
            return found;
    }
    inputs[rank] = buffer_address(buffer_at(task->coll.src, own.offset));
    enum direct found = direct_fold(task, inputs, own.bytes);
    for (rank_t from = next_member(task->group, rank); from != rank; from = next_member(task->group, from))
        channel_consume(group->routes[from].channel, own.bytes);
    return found;
}

static enum direct take_answers(struct task *task, rank_t *taken)
{
    const struct shm_group *group = task->group->state[tl_shm.id];
    struct peers peers = pattern_peers(task, task->coll.kind, false);
    if (task->coll.reduction && peers.count)
        return reduce_answers(group, task);
    rank_t from = peers.first + *taken;
    from -= from >= task->group->size ? task->group->size : 0;
    for (; *taken < peers.count; ++*taken, from = next_member(task->group, from)) {
        enum direct found =
            direct_receive(group->shm, task, &group->routes[from], pattern_received(task, task->coll.kind, from));
        if (found != DIRECT_DONE)
            return found;
    }
    return DIRECT_DONE;
}

static enum direct flat_resume(struct shm *shm, struct task *task)
{
    return take_answers(task, &shm->parked_step);
}

static ucc_status_t flat_start(struct task *task)
{
    const struct shm_group *group = shm_group_of(task);
    if (!group || task->coll.src.accessor || task->coll.dst.accessor || task->group->size > MOST_DIRECT_RANKS ||
        !send_all(group, task))
        return flat_start_flows(task, 0);
    rank_t taken = 0;
    enum direct found = take_answers(task, &taken);
    return found == DIRECT_DONE ? UCC_OK : direct_await(group->shm, task, found, taken, flat_resume);
}

const struct algorithm flat_algorithm = {"tl/shm", "flat", flat_start, flat_cancel, direct_visit_awaited};
