/* A plan is what one rank does for one segment of a collective: a flat list of steps that name no address.
 *
 * A segment is a stretch of the vector (allreduce, bcast, reduce), or the same stretch of every block (all other
 * kinds). The executor moves the source and the destination along, so all segments but the last share a plan. */
#ifndef TUTTI_PLAN_PLAN_H
#define TUTTI_PLAN_PLAN_H

#include "core/task.h"
#include "util/pool.h"

struct builder;

enum space {
    SPACE_SRC,
    SPACE_DST,
    SPACE_SCRATCH,
    SPACE_PARTIAL, /* the same memory as SPACE_SCRATCH, holding partial results in the accumulator type */
    SPACES
};

enum step_kind {
    STEP_SEND,    /* starts a transfer with `peer` */
    STEP_RECEIVE, /* likewise */
    STEP_WAIT,    /* ends a round: waits for all its transfers */
    STEP_COPY,    /* from one operand */
    STEP_REDUCE,  /* `count` operands, left to right; `length` is in elements */
    STEP_WIDE,    /* the same, where an operand or the result is in a wider accumulator type */
    STEP_OPERAND, /* follows the step that reads it */
    STEP_STAMP,   /* clears `count` bytes, and then stores `length` in the first eight */
    STEP_CHECK,   /* fails the task unless the stamp, which `peer` made, equals `length` */
    STEP_END
};

struct step {
    uint8_t kind, space;
    uint8_t label; /* tells apart the transfers of one round with one peer */
    union {
        rank_t peer;
        uint32_t count;
    };
    size_t offset, length;
};

/* An algorithm that runs as a plan. */
struct recipe {
    struct algorithm algorithm;
    void (*build)(struct builder *b);
    bool alternates; /* odd segments have another plan than even ones */
};

/* All that a plan depends on, besides its group and the blocks of a v collective. */
struct plan_key {
    const struct recipe *recipe;
    size_t bytes;
    uint32_t segment_bytes, element_size;
    rank_t root;
    uint8_t partial_size; /* 0 unless the accumulator type is wider than the element */
    uint8_t radix;
    uint8_t in_place;
    uint8_t phase; /* enum plan_phase */
};

enum plan_phase { PHASE_ODD = 1, PHASE_LAST = 2 };

struct plan {
    struct plan_key key;
    size_t references;
    size_t allocated;
    size_t scratch_bytes;
    uint32_t widest_round; /* in transfers */
    struct step steps[];
};

/* One segment of one rank's collective. */
struct segment {
    const struct collective *coll;
    struct choice choice;
    rank_t size, rank;
    size_t index, count;
};

static inline bool plan_has_blocks(enum coll_kind kind)
{
    return (1U << kind) & (1U << COLL_ALLGATHERV | 1U << COLL_ALLTOALLV | 1U << COLL_GATHERV |
                           1U << COLL_REDUCE_SCATTERV | 1U << COLL_SCATTERV);
}

static inline struct plan_key plan_key_of(const struct segment *segment)
{
    const struct collective *coll = segment->coll;
    const struct recipe *recipe = container_of(segment->choice.algorithm, const struct recipe, algorithm);
    const struct reduction *reduction = coll->reduction;
    struct plan_key key;
    key.recipe = recipe;
    key.bytes = coll->bytes;
    key.segment_bytes = segment->choice.segment_bytes;
    key.element_size = reduction ? (uint32_t)reduction->element_size : 1;
    key.root = coll->root;
    key.partial_size = reduction && reduction->wide ? (uint8_t)reduction->wide->element_size : 0;
    key.radix = (uint8_t)segment->choice.radix;
    key.in_place = buffer_same(coll->src, coll->dst);
    key.phase = (uint8_t)((segment->index & recipe->alternates) | (segment->index + 1 == segment->count) * PHASE_LAST);
    return key;
}

static inline bool plan_key_equal(const struct plan_key *a, const struct plan_key *b)
{
    return a->recipe == b->recipe && a->bytes == b->bytes && a->segment_bytes == b->segment_bytes &&
           a->element_size == b->element_size && a->root == b->root && a->partial_size == b->partial_size &&
           a->radix == b->radix && a->in_place == b->in_place && a->phase == b->phase;
}

/* At least 1. Only in alltoallv may it differ between ranks. */
size_t plan_count_segments(const struct collective *coll, rank_t size, uint32_t segment_bytes);

/* A plan with one reference, or NULL when memory is short. */
struct plan *plan_build(const struct segment *segment, struct pool *pool);

static inline void plan_release(struct plan *plan, struct pool *pool)
{
    if (unlikely(!--plan->references))
        pool_put(pool, plan, plan->allocated);
}

#endif
