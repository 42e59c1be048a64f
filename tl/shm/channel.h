/* A channel joins this rank to one other on its host, by a ring in each direction. Every line has one writer.
 *
 * A message is one cell, followed by its payload unless that fits the cell. Its flag is its position in the ring,
 * counted from the start of time, so nothing is ever reset. A message may run past the end of the ring into slack
 * that is there for the purpose, so it is always contiguous. */
#ifndef TUTTI_TL_SHM_CHANNEL_H
#define TUTTI_TL_SHM_CHANNEL_H

#include "collective/envelope.h"
#include "exec/copy.h"
#include "memory/heap.h"
#include "tl/shm/chunks.h"
#include "tl/shm/doorbell.h"
#include "tl/shm/knock.h"
#include "util/list.h"

#include <stdatomic.h>

enum cell_kind {
    CELL_WHOLE,  /* the last or only part of some data */
    CELL_PART,   /* an earlier part */
    CELL_CHUNK,  /* struct chunk_note: a part that lies in a pool */
    CELL_ASK,    /* struct ask: data that waits for its reader */
    CELL_GO,     /* struct go: the reader takes more */
    CELL_TAKEN,  /* the reader has copied it all by itself */
    CELL_NOTICE, /* struct notice */
    CELL_READ,   /* struct go: how much of it the reader has read where it lies */
    CELL_SAMPLE, /* struct heap_place: see eviction.h */
    CELL_SAMPLED,
};

enum chunk_use {
    CHUNK_SHARED,   /* the sender's, which it wants back */
    CHUNK_SOLE,     /* the sender's, and the reader may keep it */
    CHUNK_RETURNED, /* the reader's, which the sender had kept */
};

struct chunk_note {
    uint32_t index, bytes, is_last, use;
};

struct ask {
    uint64_t bytes;
    uint64_t address; /* in the sender, or 0 where it cannot be read from outside */
    uint64_t guard;   /* see struct shm */

    struct heap_place place; /* see mapped.h */
    uint32_t withdrawals;
};

struct go {
    uint64_t from, limit;
};

enum { CELL_PAYLOAD = 16, PREPARED_FROM = 2 * KIB };

struct cell {
    _Atomic uint32_t flag;
    uint16_t length;
    uint16_t kind;
    struct envelope envelope;
    _Alignas(CELL_PAYLOAD) char payload[CELL_PAYLOAD];
};

_Static_assert(sizeof(struct cell) == CACHE_LINE, "a small message and its flag travel in one line");

/* What the reader of a ring tells its writer. Two lines, because processors fetch lines in pairs. */
struct receipt {
    _Alignas(2 * CACHE_LINE) _Atomic uint32_t tail;
    _Atomic uint32_t aside_bytes; /* of messages that came early and were moved out of the way */
    /* Notices that did not fit the rings: written for the peer, and read from it. Apart, since they are polled. */
    _Alignas(2 * CACHE_LINE) _Atomic uint64_t spilled, unspilled;
    _Atomic uint32_t withdrawals, cannot_map; /* see mapped.h */
};

struct shm_channel {
    struct cell *out, *next;
    const struct cell *in;
    uint32_t mask;       /* a ring has mask + 1 cells */
    uint32_t head, room; /* of `out`; the room as last seen */
    uint32_t tail;       /* of `in` */
    struct receipt *my_receipt;
    uint32_t aside_count;
    bool over_credit; /* the reader, as last seen, holds enough early messages */
    bool is_gone;
    struct doorbell doorbell;

    const struct receipt *their_receipt;
    size_t credit, aside_bytes;
    unsigned awaited;    /* flows that wait for a message from it */
    struct list blocked; /* flows that wait for room in `out` */
    struct list active;

    rank_t peer, host_rank;
    struct knocker knocker;
    const struct tombstones *tombstones; /* the peer's */
    char *chunks;                        /* the peer's pool */
    _Atomic uint8_t *holds;              /* my flag for the first chunk of that pool */
    int pid;
    uint64_t guard_address;
    struct mapping *mappings; /* of the peer's heap */
    struct eviction *eviction;

    bool has_sent_last; /* the peer, of the direct path's longer messages */
    uint32_t spare_count, most_spares;
    uint8_t spares[MOST_SPARES]; /* chunks of the peer's pool, the most recently read on top */
};

static inline uint32_t cell_flag(uint32_t position)
{
    return position | UINT32_C(1) << 31;
}

static inline uint32_t cells_for(size_t length)
{
    return length <= CELL_PAYLOAD ? 1 : 1 + (uint32_t)divide_up(length, CACHE_LINE);
}

static inline void *cell_payload(const struct cell *cell, size_t length)
{
    return (void *)(length <= CELL_PAYLOAD ? cell->payload : (const char *)(cell + 1));
}

static inline void channel_refresh(struct shm_channel *channel)
{
    /* Acquire: the reader has finished with the cells before we write them again. */
    uint32_t used = channel->head - atomic_load_explicit(&channel->their_receipt->tail, memory_order_acquire);
    /* One cell stays free, for channel_publish. */
    channel->room = used < channel->mask ? channel->mask - used : 0;
    channel->over_credit =
        atomic_load_explicit(&channel->their_receipt->aside_bytes, memory_order_relaxed) >= channel->credit;
}

static inline bool channel_has_room(struct shm_channel *channel, size_t length)
{
    if (unlikely(channel->room < cells_for(length)))
        channel_refresh(channel);
    return channel->room >= cells_for(length);
}

static inline bool channel_has_credit(struct shm_channel *channel)
{
    if (unlikely(channel->over_credit))
        channel_refresh(channel);
    return !channel->over_credit;
}

/* Where the next payload goes. It is written first, so that the reader does not pull the line of the flag back and
 * forth meanwhile. */
static ALWAYS_INLINE void *channel_payload(const struct shm_channel *channel, size_t length)
{
    return cell_payload(channel->next, length);
}

/* Leaves the doorbell to the caller. */
static ALWAYS_INLINE void channel_publish_quietly(struct shm_channel *channel, enum cell_kind kind, size_t length,
                                                  const struct envelope *envelope, uint64_t token)
{
    struct cell *cell = channel->next;
    uint32_t position = channel->head, cells = cells_for(length);
    channel->head = position + cells;
    channel->room -= cells;

    /* Old payload may lie where the next flag will, and might look like it. */
    channel->next = &channel->out[(position + cells) & channel->mask];
    _Atomic uint32_t *next_flag = &channel->next->flag;
    if (unlikely(atomic_load_explicit(next_flag, memory_order_relaxed) == cell_flag(position + cells)))
        atomic_store_explicit(next_flag, 0, memory_order_relaxed);

    cell->length = (uint16_t)length;
    cell->kind = kind;
    cell->envelope = *envelope;
    cell->envelope.team = token;
    /* Release: the message, and any chunk that it names, is written before the flag shows. */
    atomic_store_explicit(&cell->flag, cell_flag(position), memory_order_release);
}

static ALWAYS_INLINE void channel_publish(struct shm_channel *channel, enum cell_kind kind, size_t length,
                                          const struct envelope *envelope, uint64_t token)
{
    channel_publish_quietly(channel, kind, length, envelope, token);
    doorbell_ring(&channel->doorbell, DOORBELL_MESSAGE);
}

/* The reader still has the lines that follow in its cache, from the last time round. Taking them now, for a message
 * as long as the last, saves that message the wait. */
static inline void channel_prepare(const struct shm_channel *channel, size_t length)
{
    for (size_t offset = 0; offset < length; offset += CACHE_LINE)
        prefetch_to_write((const char *)(channel->next + 1) + offset);
}

/* The oldest unread message, or NULL. */
static inline const struct cell *channel_peek(const struct shm_channel *channel)
{
    const struct cell *cell = &channel->in[channel->tail & channel->mask];
    return atomic_load_explicit(&cell->flag, memory_order_acquire) == cell_flag(channel->tail) ? cell : NULL;
}

static inline void channel_consume_quietly(struct shm_channel *channel, size_t length)
{
    channel->tail += cells_for(length);
    atomic_store_explicit(&channel->my_receipt->tail, channel->tail, memory_order_release);
}

static inline void channel_consume(struct shm_channel *channel, size_t length)
{
    channel_consume_quietly(channel, length);
    doorbell_ring(&channel->doorbell, DOORBELL_ROOM);
}

#endif
