/* On a large host a rank polls only the rings that it waits on. Its peers knock for what it must read all the same: a
 * notice, or a ring that is full. */
#ifndef TUTTI_TL_SHM_KNOCK_H
#define TUTTI_TL_SHM_KNOCK_H

#include "util/base.h"

#include <stdatomic.h>

enum { KNOCKS_PER_WORD = 64 };

/* A bit for each rank of the host, in the reader's area. Unlike other lines, these have many writers. */
struct knocks {
    _Alignas(2 * CACHE_LINE) _Atomic uint64_t words[2 * (size_t)CACHE_LINE / sizeof(uint64_t)];
};

/* One sender's bit at one reader. */
struct knocker {
    _Atomic uint64_t *word;
    uint64_t bit;
};

static inline struct knocker knocker_at(struct knocks *reader, rank_t sender)
{
    return (struct knocker){&reader->words[sender / KNOCKS_PER_WORD], UINT64_C(1) << sender % KNOCKS_PER_WORD};
}

/* Release: the reader that takes the bit sees what is in the ring. */
static inline void knock(struct knocker knocker)
{
    atomic_fetch_or_explicit(knocker.word, knocker.bit, memory_order_release);
}

/* For a sender that goes on polling, and so may miss one turn. */
static inline void knock_unless_pending(struct knocker knocker)
{
    if (!(atomic_load_explicit(knocker.word, memory_order_relaxed) & knocker.bit))
        knock(knocker);
}

static inline uint64_t knocks_take(struct knocks *own, size_t index)
{
    _Atomic uint64_t *word = &own->words[index];
    return atomic_load_explicit(word, memory_order_relaxed) ? atomic_exchange_explicit(word, 0, memory_order_acquire)
                                                            : 0;
}

#endif
