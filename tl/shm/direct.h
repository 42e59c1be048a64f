/* The direct path of the flat algorithm, for messages that fit the rings: it writes them all, and then takes each
 * answer from the head of its ring, with no state and no lookup. If an answer is still to come the task is parked,
 * and progress tries again. Whatever else turns up sends the task to the general path. */
#ifndef TUTTI_TL_SHM_DIRECT_H
#define TUTTI_TL_SHM_DIRECT_H

#include "tl/shm/algorithms.h"
#include "tl/shm/pattern.h"
#include "tl/shm/spares.h"

bool direct_has_come_early(const struct shm *shm, const struct task *task, const struct route *route);

static ALWAYS_INLINE bool direct_can_send(const struct shm *shm, struct shm_channel *channel, enum coll_kind kind,
                                          size_t bytes)
{
    return (bytes <= CELL_PAYLOAD || bytes <= shm->direct_bytes) && channel_has_room(channel, bytes) &&
           (!needs_credit(coll_is_mutual(kind), bytes) || channel_has_credit(channel));
}

/* The functions here leave the doorbell to the caller. */
static ALWAYS_INLINE void direct_send(struct shm *shm, const struct task *task, const struct route *route,
                                      struct block block)
{
    struct shm_channel *channel = route->channel;
    const void *data = buffer_address(buffer_at(task->coll.src, block.offset));
    if (block.bytes >= SPARE_FROM_BYTES && spare_send(shm, route, &task->envelope, data, block.bytes))
        return;
    copy_bytes(channel_payload(channel, block.bytes), data, block.bytes);
    channel_publish_quietly(channel, CELL_WHOLE, block.bytes, &task->envelope, route->token_to);
    if (block.bytes >= PREPARED_FROM)
        channel_prepare(channel, block.bytes);
}

/* A long block of one's own is better copied in turns with the transfers. */
static ALWAYS_INLINE bool direct_can_keep(const struct shm *shm, const struct task *task, enum coll_kind kind)
{
    /* Then it is as long as what is sent. */
    if (pattern_is_multicast(kind) || coll_kinds[kind].src == BLOCKS_EQUAL)
        return true;
    return !pattern_keeps_block(task, kind) || pattern_sent(task, kind, task->group->rank).bytes <= shm->eager_bytes;
}

static ALWAYS_INLINE void direct_keep_block(const struct task *task, enum coll_kind kind)
{
    if (!pattern_keeps_block(task, kind))
        return;
    struct block from = pattern_sent(task, kind, task->group->rank);
    struct buffer source = buffer_at(task->coll.src, from.offset);
    struct buffer target = pattern_own_place(task, kind);
    if (source.start != target.start)
        copy_bytes(buffer_address(target), buffer_address(source), from.bytes);
}

/* With DIRECT_DONE, *data is the member's whole message, still in its ring or chunk. */
static ALWAYS_INLINE enum direct direct_peek(const struct shm *shm, const struct task *task, const struct route *route,
                                             size_t bytes, const void **data)
{
    if (unlikely(route->channel->aside_count) && direct_has_come_early(shm, task, route))
        return DIRECT_DIVERT;
    const struct cell *cell = channel_peek(route->channel);
    if (!cell)
        return DIRECT_WAIT;
    const struct envelope *theirs = &cell->envelope, *mine = &task->envelope;
    if (unlikely(
            theirs->team != route->token_from || theirs->tag != mine->tag || theirs->set != mine->set ||
            theirs->bytes != mine->bytes ||
            memcmp(&theirs->label, &mine->label, offsetof(struct envelope, bytes) - offsetof(struct envelope, label))))
        return DIRECT_DIVERT;
    if (likely(cell->kind == CELL_WHOLE && cell->length == bytes)) {
        *data = cell_payload(cell, bytes);
        return DIRECT_DONE;
    }
    *data = bytes >= SPARE_FROM_BYTES ? spare_data(shm, route->channel, cell, bytes) : NULL;
    return *data ? DIRECT_DONE : DIRECT_DIVERT;
}

static ALWAYS_INLINE void direct_consume(struct shm *shm, struct shm_channel *channel, size_t bytes)
{
    if (likely(bytes < SPARE_FROM_BYTES))
        channel_consume_quietly(channel, bytes);
    else
        spare_consume(shm, channel, bytes);
}

static ALWAYS_INLINE enum direct direct_receive(struct shm *shm, const struct task *task, const struct route *route,
                                                struct block block)
{
    const void *data;
    enum direct found = direct_peek(shm, task, route, block.bytes, &data);
    if (found == DIRECT_DONE) {
        copy_bytes(buffer_address(buffer_at(task->coll.dst, block.offset)), data, block.bytes);
        direct_consume(shm, route->channel, block.bytes);
    }
    return found;
}

#endif
