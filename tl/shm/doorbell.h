/* How a rank that sleeps is woken. Its doorbell is a word in its own area, and a datagram to its beacon.
 *
 * The sleeper stores to the word and then reads its rings; a peer stores to a ring and then reads the word. One of them
 * sees the other's store if each has a full fence between the two. A peer cannot afford one for every message, so it
 * makes none while the word is DOORBELL_OFF: the sleeper that changes it from that runs membarrier(2), which puts a
 * fence into every running peer. From then on peers fence by themselves, until one has done so in vain for long enough.
 */
#ifndef TUTTI_TL_SHM_DOORBELL_H
#define TUTTI_TL_SHM_DOORBELL_H

#include "tl/shm/beacon.h"

#include <stdatomic.h>

/* Each state asks for all that the earlier ones do. */
enum doorbell_state {
    DOORBELL_OFF,
    DOORBELL_FENCE,   /* awake, but has slept lately */
    DOORBELL_MESSAGE, /* wants to be woken for one */
    DOORBELL_ROOM,    /* also for room in a ring that it writes */
};

/* Two lines, because processors fetch lines in pairs. */
struct doorbell_word {
    _Alignas(2 * CACHE_LINE) _Atomic uint32_t state;
};

/* A peer's. */
struct doorbell {
    struct doorbell_word *word;
    const struct beacon *own_beacon;
    uint64_t beacon;
    unsigned vain_fences;
};

/* Whether the other ranks can put a fence into this process. */
bool doorbell_allow_barriers(void);

/* Then the caller must look at its rings once more. False if a peer's store may still be on its way, for want of a
 * barrier: only a short sleep is safe. */
bool doorbell_arm(struct doorbell_word *own, const struct beacon *beacon, enum doorbell_state state, bool has_barriers);

void doorbell_ring_if_armed(struct doorbell *doorbell, enum doorbell_state news) COLD;

/* Follows every store that a peer may be waiting for. */
static ALWAYS_INLINE void doorbell_ring(struct doorbell *doorbell, enum doorbell_state news)
{
    atomic_signal_fence(memory_order_seq_cst);
    if (unlikely(atomic_load_explicit(&doorbell->word->state, memory_order_relaxed) != DOORBELL_OFF))
        doorbell_ring_if_armed(doorbell, news);
}

#endif
