/* The direct path of the flat algorithms, for messages that fit the rings: it writes them all, and then takes each
 * answer from the head of its ring, with no state and no lookup. If an answer is still to come the task is parked,
 * and progress tries again. Whatever else turns up sends the task to the general path. */
#include "tl/shm/algorithms.h"
#include "tl/shm/pattern.h"

enum {
    MOST_DIRECT_RANKS = 64,
    COPIES_BYTES = 8 * KIB, /* past this, several readers had better share one copy */
};

static ALWAYS_INLINE bool can_send(const struct shm_group *group, const struct task *task, enum coll_kind kind)
{
    struct peers peers = pattern_peers(task, kind, true);
    for (rank_t left = peers.count, to = peers.first; left; left--, to = next_member(task->group, to)) {
        struct channel *channel = group->routes[to].channel;
        size_t bytes = pattern_sent(task, kind, to).bytes;
        if (bytes > CELL_PAYLOAD && (bytes > group->shm->direct_bytes ||
                                     (pattern_is_multicast(kind) && bytes * (peers.count - 1) > COPIES_BYTES)))
            return false;
        if (!channel_has_room(channel, bytes) || (needs_credit(kind, bytes) && !channel_has_credit(channel)))
            return false;
    }
    return true;
}

static ALWAYS_INLINE void send_all(const struct shm_group *group, const struct task *task, enum coll_kind kind)
{
    struct peers peers = pattern_peers(task, kind, true);
    const struct collective *coll = &task->coll;
    for (rank_t left = peers.count, to = peers.first; left; left--, to = next_member(task->group, to)) {
        const struct route *route = &group->routes[to];
        struct block block = pattern_sent(task, kind, to);
        copy_bytes(cell_payload(channel_next(route->channel), block.bytes),
                   buffer_address(buffer_at(coll->src, block.offset)), block.bytes);
        channel_publish(route->channel, CELL_WHOLE, block.bytes, &task->envelope, route->token_to);
    }
    if (!pattern_keeps_block(task, kind))
        return;
    struct block from = pattern_sent(task, kind, task->group->rank);
    struct buffer source = buffer_at(coll->src, from.offset);
    struct buffer target = buffer_at(coll->dst, pattern_received(task, kind, task->group->rank).offset);
    if (source.start != target.start)
        copy_bytes(buffer_address(target), buffer_address(source), from.bytes);
}

static NOINLINE bool has_come_early(const struct shm *shm, const struct task *task, const struct route *route)
{
    struct envelope key = task->envelope;
    key.team = route->token_from;
    return match_find(&shm->early, &key, route->channel->peer);
}

/* With DIRECT_DONE, *data is the member's whole message, still in its ring. */
static ALWAYS_INLINE enum direct peek(const struct shm *shm, const struct task *task, const struct route *route,
                                      size_t bytes, const void **data)
{
    if (unlikely(route->channel->aside_count) && has_come_early(shm, task, route))
        return DIRECT_DIVERT;
    const struct cell *cell = channel_peek(route->channel);
    if (!cell)
        return DIRECT_WAIT;
    /* All of the envelope but its first word, the team, is the same on both sides. */
    if (unlikely(cell->kind != CELL_WHOLE || cell->length != bytes || cell->envelope.team != route->token_from ||
                 memcmp(&cell->envelope.tag, &task->envelope.tag, sizeof task->envelope - sizeof task->envelope.team)))
        return DIRECT_DIVERT;
    *data = cell_payload(cell, bytes);
    return DIRECT_DONE;
}

static ALWAYS_INLINE enum direct copy_answers(struct shm *shm, struct task *task, enum coll_kind kind)
{
    const struct shm_group *group = task->group->tl_state[TL_SHM];
    struct peers peers = pattern_peers(task, kind, false);
    rank_t from = peers.first + shm->parked_step;
    for (from -= from >= task->group->size ? task->group->size : 0; shm->parked_step < peers.count;
         shm->parked_step++, from = next_member(task->group, from)) {
        struct block block = pattern_received(task, kind, from);
        const void *data;
        enum direct found = peek(shm, task, &group->routes[from], block.bytes, &data);
        if (found != DIRECT_DONE)
            return found;
        copy_bytes(buffer_address(buffer_at(task->coll.dst, block.offset)), data, block.bytes);
        channel_consume(group->routes[from].channel, block.bytes);
    }
    return DIRECT_DONE;
}

static ALWAYS_INLINE size_t count_elements(size_t bytes, size_t element_size)
{
    /* Predefined sizes are powers of two, and a division is slow. */
    return bytes >> __builtin_ctzl(element_size);
}

static ALWAYS_INLINE enum direct reduce_answers(struct shm *shm, struct task *task, enum coll_kind kind)
{
    const struct shm_group *group = task->group->tl_state[TL_SHM];
    const struct collective *coll = &task->coll;
    rank_t size = task->group->size, rank = task->group->rank;
    if (kind == COLL_REDUCE && rank != coll->root)
        return DIRECT_DONE;
    struct block own = pattern_sent(task, kind, rank);
    const void *inputs[MOST_DIRECT_RANKS];
    for (rank_t from = next_member(task->group, rank); from != rank; from = next_member(task->group, from)) {
        enum direct found = peek(shm, task, &group->routes[from], own.bytes, &inputs[from]);
        if (found != DIRECT_DONE)
            return found;
    }
    inputs[rank] = buffer_address(buffer_at(coll->src, own.offset));
    const struct reduction *reduction = coll->reduction;
    if (size == 2 && reduction->pair) {
        reduction->pair(buffer_address(coll->dst), inputs[0], inputs[1],
                        count_elements(own.bytes, reduction->element_size));
    } else if (own.bytes) {
        ucc_status_t status = reduction->fold(reduction, buffer_address(coll->dst), inputs, size,
                                              (uint32_t)own.bytes / (uint32_t)reduction->element_size, coll->divisor);
        if (unlikely(status != UCC_OK)) {
            task_fail(task, status, "a datatype's callback failed: %s", pucc_status_string(status));
            return DIRECT_DIVERT;
        }
    }
    for (rank_t from = next_member(task->group, rank); from != rank; from = next_member(task->group, from))
        channel_consume(group->routes[from].channel, own.bytes);
    return DIRECT_DONE;
}

static ALWAYS_INLINE enum direct take_answers(struct shm *shm, struct task *task, enum coll_kind kind)
{
    return coll_reduces(kind) ? reduce_answers(shm, task, kind) : copy_answers(shm, task, kind);
}

void direct_unpark(struct shm *shm)
{
    struct task *task = shm->parked;
    shm->parked = NULL;
    if (task && run_start(task, flat_begin_step, 1 + shm->parked_step) == UCC_OK)
        task_finish(task);
}

static ALWAYS_INLINE ucc_status_t flat_start(struct task *task, enum coll_kind kind,
                                             enum direct (*resume)(struct shm *, struct task *))
{
    const struct shm_group *group = shm_group_of(task);
    if (unlikely(!group || task->coll.src.accessor || task->coll.dst.accessor ||
                 task->group->size > MOST_DIRECT_RANKS || !can_send(group, task, kind)))
        return run_start(task, flat_begin_step, 0);
    struct shm *shm = group->shm;
    send_all(group, task, kind);
    if (unlikely(shm->parked))
        direct_unpark(shm);
    shm->parked_step = 0;
    enum direct found = take_answers(shm, task, kind);
    if (found == DIRECT_DONE)
        return UCC_OK;
    if (found == DIRECT_DIVERT)
        return run_start(task, flat_begin_step, 1 + shm->parked_step);
    task->state = NULL;
    shm->parked = task;
    shm->resume = resume;
    return UCC_INPROGRESS;
}

static void flat_visit_awaited(struct task *task, peer_visitor visit, void *argument)
{
    struct shm *shm = task->group->fabric->tl_state[TL_SHM];
    if (shm->parked != task) {
        run_visit_awaited(task, visit, argument);
        return;
    }
    const struct shm_group *group = task->group->tl_state[TL_SHM];
    struct peers peers = pattern_peers(task, task->coll.kind, false);
    for (rank_t step = shm->parked_step; step < peers.count; step++) {
        const struct route *route = &group->routes[(peers.first + step) % task->group->size];
        if (!channel_peek(route->channel) && !has_come_early(shm, task, route))
            visit(route->channel->peer, argument);
    }
}

#define FOR_EACH_KIND(apply)                                                                                           \
    apply(ALLGATHER) apply(ALLGATHERV) apply(ALLREDUCE) apply(ALLTOALL) apply(ALLTOALLV) apply(BARRIER) apply(BCAST)   \
        apply(FANIN) apply(FANOUT) apply(GATHER) apply(GATHERV) apply(REDUCE) apply(REDUCE_SCATTER)                    \
            apply(REDUCE_SCATTERV) apply(SCATTER) apply(SCATTERV)

#define DEFINE_FUNCTIONS(KIND)                                                                                         \
    static enum direct resume_##KIND(struct shm *shm, struct task *task)                                               \
    {                                                                                                                  \
        return take_answers(shm, task, COLL_##KIND);                                                                   \
    }                                                                                                                  \
    static ucc_status_t start_##KIND(struct task *task)                                                                \
    {                                                                                                                  \
        return flat_start(task, COLL_##KIND, resume_##KIND);                                                           \
    }

#define LIST_ALGORITHM(KIND) [COLL_##KIND] = {"tl/shm", "flat", start_##KIND, run_cancel, flat_visit_awaited},

FOR_EACH_KIND(DEFINE_FUNCTIONS)

const struct algorithm flat_algorithms[COLL_KINDS] = {FOR_EACH_KIND(LIST_ALGORITHM)};
