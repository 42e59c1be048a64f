/* What every message carries: which collective it belongs to, and what its sender takes that collective to be. */
#ifndef TUTTI_COLLECTIVE_ENVELOPE_H
#define TUTTI_COLLECTIVE_ENVELOPE_H

#include "collective/collective.h"

struct envelope {
    /* The key. Messages with equal keys from one sender match first in, first out. */
    uint64_t team;  /* differs by peer: see team_token_to and team_token_from */
    uint64_t tag;   /* the user's tag, or a sequence number */
    uint64_t set;   /* the active set, and which of the two `tag` is */
    uint16_t label; /* tells apart the messages that two ranks have in flight at once for one collective */

    /* The signature: the user's arguments, on which all ranks must agree. A sub-task carries its parent's. */
    uint16_t what;  /* kind, datatype and operation */
    rank_t root;    /* where all ranks have the same counts, a hash of those */
    uint64_t bytes; /* and above them the use: see tag_uses.h */
};

enum { ENVELOPE_BYTES_BITS = 40, USE_UNKNOWN = (1 << (64 - ENVELOPE_BYTES_BITS)) - 1 };
#define ENVELOPE_BYTES_MASK ((UINT64_C(1) << ENVELOPE_BYTES_BITS) - 1)

static inline uint64_t envelope_bytes(const struct envelope *envelope)
{
    return envelope->bytes & ENVELOPE_BYTES_MASK;
}

static inline uint64_t envelope_use(const struct envelope *envelope)
{
    return envelope->bytes >> ENVELOPE_BYTES_BITS;
}

static inline void envelope_set_use(struct envelope *envelope, uint64_t use)
{
    envelope->bytes = envelope_bytes(envelope) | use << ENVELOPE_BYTES_BITS;
}

#define ENVELOPE_TAGGED (UINT64_C(1) << 63)

/* An active set; a size of 0 stands for the whole team. */
struct active_range {
    rank_t start;
    int32_t stride;
    rank_t size;
};

/* A real set of one has the stride 1. The others are the keys of messages that still wait for their other side. */
enum { STRIDE_OF_OWN_SEND = -2, STRIDE_OF_ANY_SOURCE = -1, STRIDE_OF_RANK_0 = 2 };

static inline uint64_t envelope_pack_set(struct active_range set)
{
    return set.start | (uint64_t)((uint32_t)set.stride % (2 * MAX_RANKS)) << 20 | (uint64_t)set.size << 41;
}

static inline struct active_range envelope_unpack_set(uint64_t set)
{
    int32_t stride = (int32_t)((set >> 20) % (2 * (uint64_t)MAX_RANKS));
    return (struct active_range){(rank_t)(set % MAX_RANKS),
                                 stride < (int32_t)MAX_RANKS ? stride : stride - 2 * (int32_t)MAX_RANKS,
                                 (rank_t)((set & ~ENVELOPE_TAGGED) >> 41)};
}

/* Which member of the set a team rank is, or NO_RANK. */
static inline rank_t active_range_index(struct active_range set, rank_t rank)
{
    int32_t distance = (int32_t)rank - (int32_t)set.start;
    return distance % set.stride || (rank_t)(distance / set.stride) >= set.size ? NO_RANK
                                                                                : (rank_t)(distance / set.stride);
}

static inline bool envelope_same_key(const struct envelope *a, const struct envelope *b)
{
    return a->tag == b->tag && a->team == b->team && a->set == b->set && a->label == b->label;
}

/* Within one team. */
static inline bool envelope_same_collective(const struct envelope *a, const struct envelope *b)
{
    return a->tag == b->tag && a->set == b->set;
}

static inline bool envelope_uses_differ(const struct envelope *a, const struct envelope *b)
{
    return envelope_use(a) != envelope_use(b) && envelope_use(a) != USE_UNKNOWN && envelope_use(b) != USE_UNKNOWN;
}

static inline bool envelope_agrees(const struct envelope *a, const struct envelope *b)
{
    return a->root == b->root && a->what == b->what &&
           (likely(a->bytes == b->bytes) || (envelope_bytes(a) == envelope_bytes(b) && !envelope_uses_differ(a, b)));
}

#endif
