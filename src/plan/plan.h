/* A plan is what one rank does for one segment of a collective: a flat list of steps that name no address.
 *
 * A segment is a stretch of the vector, or the same stretch of every block. The executor moves the source and the
 * destination along, so all segments but the last share a plan, unless the algorithm cuts the collective by itself. */
#ifndef TUTTI_PLAN_PLAN_H
#define TUTTI_PLAN_PLAN_H

#include "plan/task.h"
#include "util/pool.h"

enum space {
    SPACE_SRC,
    SPACE_DST,
    SPACE_SCRATCH,
    SPACE_PARTIAL, /* the same memory as SPACE_SCRATCH, holding partial results in the accumulator type */
    SPACES
};

struct place {
    enum space space;
    size_t offset;
};

/* A collective that is a step of a plan. It has the reduction and the signature of the plan's own. */
struct subtask {
    enum coll_kind kind;
    rank_t root;
    size_t bytes; /* follows from the counts, where there are any */
    struct place src, dst;
    struct block *src_blocks, *dst_blocks; /* from plan_list, and needed on every member */
    size_t whole_bytes;                    /* to choose the algorithm by, if it is one of many like it; or 0 */
    struct choice choice;                  /* unless the best offer is to run it */

    /* Set by the builder. */
    struct group *group;
    size_t own_bytes;
    bool is_wide;
};

/* A step that only code can describe. `sub` is a copy of the task with no choice: returning true runs it, as the call
 * has changed it, before the next step. */
typedef bool step_call(struct task *task, void *scratch, struct task *sub);

enum step_kind {
    STEP_SEND,    /* starts a transfer with `peer` */
    STEP_RECEIVE, /* likewise */
    STEP_WAIT,    /* ends a round: waits for all its transfers */
    STEP_SUBTASK,
    STEP_CALL,
    STEP_COPY,    /* from one operand */
    STEP_GATHER,  /* `count` copies, to consecutive bytes, from places that are the operand's `length` apart */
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
    union {
        size_t offset;
        const struct subtask *subtask;
        step_call *call;
    };
    size_t length;
};

/* All that a plan depends on, besides its group and the blocks of a v collective. */
struct plan_key {
    const struct algorithm *algorithm;
    const struct reduction *reduction;
    size_t bytes, element_size;
    uint32_t segment_bytes;
    rank_t root;
    uint8_t kind, radix, in_place;
    uint8_t phase; /* enum plan_phase */
};

enum plan_phase { PHASE_ODD = 1, PHASE_LAST = 2 };

/* Memory that lives as long as its plan. */
struct attachment {
    struct attachment *next;
    size_t allocated;
};

struct plan {
    struct plan_key key;
    size_t references;
    size_t allocated, attached;
    struct attachment *attachments;
    size_t scratch_bytes;
    uint32_t widest_round; /* in transfers */
    bool has_subtask;
    struct step steps[];
};

/* One segment of one rank's collective. */
struct segment {
    const struct task *task;
    size_t index, count;
};

static inline struct plan_key plan_key_of(struct segment segment)
{
    const struct collective *coll = &segment.task->coll;
    const struct choice *choice = &segment.task->choice;
    /* A sub-task's label begins with its parent's place in the window, so those of one segment each alternate too. */
    size_t turn = segment.index + segment.task->envelope.label;
    size_t phase = (turn & choice->algorithm->alternates) | (segment.index + 1 == segment.count) * PHASE_LAST;
    struct plan_key key;
    key.algorithm = choice->algorithm;
    key.reduction = coll->reduction;
    key.bytes = coll->bytes;
    key.element_size = coll->reduction ? coll->reduction->element_size : 1;
    key.segment_bytes = choice->segment_bytes;
    key.root = coll->root;
    key.kind = (uint8_t)coll->kind;
    key.radix = (uint8_t)choice->radix;
    key.in_place = buffer_same(coll->src, coll->dst);
    key.phase = (uint8_t)phase;
    return key;
}

static inline bool plan_key_equal(const struct plan_key *a, const struct plan_key *b)
{
    return a->algorithm == b->algorithm && a->reduction == b->reduction && a->bytes == b->bytes &&
           a->element_size == b->element_size && a->segment_bytes == b->segment_bytes && a->root == b->root &&
           a->kind == b->kind && a->radix == b->radix && a->in_place == b->in_place && a->phase == b->phase;
}

/* At least 1. Ranks may differ in it where they differ in their counts. */
size_t plan_count_segments(const struct task *task);

/* A plan with one reference, or NULL when memory is short. */
struct plan *plan_build(struct segment segment);
void plan_free(struct plan *plan, struct pool *pool);

static inline void plan_release(struct plan *plan, struct pool *pool)
{
    if (unlikely(!--plan->references))
        plan_free(plan, pool);
}

#endif
