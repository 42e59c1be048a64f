/* What an algorithm uses to describe its steps. Few calls fail: the builder remembers a lack of memory.
 * Lengths and offsets are given in bytes of the user's elements, and the builder widens them for partial results. */
#ifndef TUTTI_PLAN_BUILDER_H
#define TUTTI_PLAN_BUILDER_H

#include "plan/executor.h"
#include "plan/plan.h"

/* A struct algorithm that runs as a plan: its component and name, its `build`, and any further members. */
/* clang-format off */
#define PLAN(component, name, ...)                                                                                     \
    {component, name, executor_start, executor_cancel, executor_visit_awaited, __VA_ARGS__}
/* clang-format on */

#define SRC ((struct place){SPACE_SRC, 0})
#define DST ((struct place){SPACE_DST, 0})

struct builder {
    const struct collective *coll; /* for its kind, lengths and blocks: a plan must not depend on an address */
    struct group *group;
    rank_t size, rank, root, radix;
    size_t element_size, partial_size; /* an algorithm may begin by making them equal, to travel narrow */
    bool in_place;
    bool is_odd; /* which form an algorithm that `alternates` is to take */
    /* An algorithm may use these two in a v collective, or if it cuts by itself. */
    size_t segment, segments;
    size_t start, width; /* the segment's stretch of the vector or of each block, which may end sooner; 0 for all */
    size_t bytes;        /* how much of coll->bytes lies in that stretch */

    struct plan *plan;      /* NULL once memory has run short */
    struct plan *abandoned; /* kept to the end then, as the algorithm may hold its lists */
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

struct place place_at(const struct builder *b, struct place place, size_t offset) EXPORTED(place_at);

/* New room, for elements as they are or for partial results. */
struct place plan_scratch(struct builder *b, size_t bytes) EXPORTED(plan_scratch);
struct place plan_partials(struct builder *b, size_t bytes) EXPORTED(plan_partials);

/* Transfers of one round with one peer in one direction must be adjacent, and be in one round for that peer too. */
void plan_send(struct builder *b, rank_t peer, struct place from, size_t bytes) EXPORTED(plan_send);
void plan_receive(struct builder *b, rank_t peer, struct place to, size_t bytes) EXPORTED(plan_receive);

/* Ends the round, if it has a transfer. So do a sub-task, a call and the end of a plan. */
void plan_wait(struct builder *b) EXPORTED(plan_wait);

/* Runs a collective on a group that lives as long as the plan's own. Only its members have that step. */
void plan_subtask(struct builder *b, struct group *group, struct subtask subtask) EXPORTED(plan_subtask);
void plan_call(struct builder *b, step_call *call) EXPORTED(plan_call);

/* Empty blocks that live as long as the plan. NULL when memory is short. */
struct block *plan_list(struct builder *b, size_t count) EXPORTED(plan_list);

/* Says that memory has run short. */
void plan_abandon(struct builder *b) EXPORTED(plan_abandon);

void plan_copy(struct builder *b, struct place to, struct place from, size_t bytes) EXPORTED(plan_copy);

/* Copies `count` pieces that begin `stride` bytes apart to consecutive bytes, all within scratch. */
void plan_copy_strided(struct builder *b, struct place to, struct place from, size_t bytes, size_t stride,
                       uint32_t count) EXPORTED(plan_copy_strided);

/* Reductions. A result that is not in partials is final: it is divided and rounded. */
void plan_combine(struct builder *b, struct place to, struct place left, struct place right, size_t bytes)
    EXPORTED(plan_combine);

/* The operands are `others` vectors that lie in a row at `arrived`, with `own` after the first `lower` of them. */
void plan_reduce_among(struct builder *b, struct place to, struct place own, rank_t lower, struct place arrived,
                       rank_t others, size_t bytes) EXPORTED(plan_reduce_among);

/* Makes a final result of a partial one. */
static inline void plan_conclude(struct builder *b, struct place to, struct place partial, size_t bytes)
{
    plan_reduce_among(b, to, partial, 0, partial, 0, bytes);
}

/* Where these elements can be sent from as a partial result: in place, unless they must be widened. */
struct place plan_as_partial(struct builder *b, struct place from, size_t bytes) EXPORTED(plan_as_partial);

/* For lengths that travel with padded data: see STEP_STAMP and STEP_CHECK. */
void plan_stamp(struct builder *b, struct place cell, uint32_t cell_bytes, size_t length) EXPORTED(plan_stamp);
void plan_check(struct builder *b, struct place cell, rank_t sender, size_t length) EXPORTED(plan_check);

/* This segment of each block of one side. */
static inline struct blocks plan_blocks(const struct builder *b, enum side side)
{
    struct blocks blocks = collective_blocks(b->coll, b->coll->kind, side, b->size);
    blocks.start = b->start;
    blocks.width = b->width;
    return blocks;
}

/* This segment of a vector, shared out among the ranks. */
static inline struct blocks plan_shares(const struct builder *b)
{
    struct blocks shares = {BLOCKS_SHARES, b->size, NULL, b->bytes, b->element_size};
    return shares;
}

static inline struct place place_of_block(const struct builder *b, struct place buffer, const struct blocks *blocks,
                                          rank_t index)
{
    return place_at(b, buffer, blocks_at(blocks, index).offset);
}

/* Copy a range of blocks between their places in `buffer` and consecutive bytes. */
void plan_pack(struct builder *b, struct place packed, struct place buffer, const struct blocks *blocks, rank_t first,
               rank_t count) EXPORTED(plan_pack);
void plan_unpack(struct builder *b, struct place packed, struct place buffer, const struct blocks *blocks, rank_t first,
                 rank_t count) EXPORTED(plan_unpack);

/* Unpacks all blocks into DST, but for block `own`, which comes from `mine`: in place it must not be written. */
void plan_unpack_around(struct builder *b, struct place packed, const struct blocks *blocks, rank_t own,
                        struct place mine) EXPORTED(plan_unpack_around);

/* Transfer one block from or to its place in `buffer`. */
static inline void plan_send_block(struct builder *b, rank_t peer, struct place buffer, const struct blocks *blocks,
                                   rank_t index)
{
    plan_send(b, peer, place_of_block(b, buffer, blocks, index), blocks_at(blocks, index).bytes);
}

static inline void plan_receive_block(struct builder *b, rank_t peer, struct place buffer, const struct blocks *blocks,
                                      rank_t index)
{
    plan_receive(b, peer, place_of_block(b, buffer, blocks, index), blocks_at(blocks, index).bytes);
}

#endif
