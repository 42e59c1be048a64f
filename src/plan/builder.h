/* What an algorithm uses to describe its steps. No call fails: the builder remembers a lack of memory.
 * Lengths and offsets are given in bytes of the user's elements, and the builder widens them for partial results. */
#ifndef TUTTI_PLAN_BUILDER_H
#define TUTTI_PLAN_BUILDER_H

#include "plan/plan.h"

struct place {
    enum space space;
    size_t offset;
};

#define SRC ((struct place){SPACE_SRC, 0})
#define DST ((struct place){SPACE_DST, 0})

struct builder {
    const struct collective *coll; /* for its kind, lengths and blocks: a plan must not depend on an address */
    rank_t size, rank, root, radix;
    size_t element_size, partial_size;
    bool in_place;
    size_t segment;      /* an algorithm may use its lowest bit if it `alternates`, and all of it in a v collective */
    size_t start, width; /* the segment's stretch of the vector or of each block, which may end sooner */
    size_t bytes;        /* how much of coll->bytes lies in that stretch */

    struct pool *pool;
    struct plan *plan; /* NULL once memory has run short */
    size_t steps;
    uint32_t open_transfers;
};

/* The rank `distance` places after or before this one, around the ring. `distance` is at most the size. */
static inline rank_t rank_after(const struct builder *b, rank_t distance)
{
    rank_t rank = b->rank + distance;
    return rank < b->size ? rank : rank - b->size;
}

static inline rank_t rank_before(const struct builder *b, rank_t distance)
{
    return rank_after(b, b->size - distance);
}

struct place place_at(const struct builder *b, struct place place, size_t offset);

/* New room, for elements as they are or for partial results. */
struct place plan_scratch(struct builder *b, size_t bytes);
struct place plan_partials(struct builder *b, size_t bytes);

/* Transfers of one round with one peer in one direction must be adjacent, and be in one round for that peer too. */
void plan_send(struct builder *b, rank_t peer, struct place from, size_t bytes);
void plan_receive(struct builder *b, rank_t peer, struct place to, size_t bytes);

/* Ends the round, if it has a transfer. The end of a plan does too. */
void plan_wait(struct builder *b);

void plan_copy(struct builder *b, struct place to, struct place from, size_t bytes);

/* Reductions. A result that is not in partials is final: it is divided and rounded. */
void plan_combine(struct builder *b, struct place to, struct place left, struct place right, size_t bytes);

/* The operands are `others` vectors that lie in a row at `arrived`, with `own` after the first `seat` of them. */
void plan_reduce_among(struct builder *b, struct place to, struct place own, rank_t seat, struct place arrived,
                       rank_t others, size_t bytes);

/* Where these elements can be sent from as a partial result: in place, unless they must be widened. */
struct place plan_as_partial(struct builder *b, struct place from, size_t bytes);

/* For lengths that travel with padded data: see STEP_STAMP and STEP_CHECK. */
void plan_stamp(struct builder *b, struct place cell, uint32_t cell_bytes, size_t length);
void plan_check(struct builder *b, struct place cell, rank_t sender, size_t length);

#endif
