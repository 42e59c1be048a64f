#include "plan/builder.h"

enum { FIRST_ALLOCATION = 512, ELEMENT_ALIGNMENT = 16 };

static bool widens(const struct builder *b, struct place place)
{
    return place.space == SPACE_PARTIAL && b->partial_size != b->element_size;
}

static size_t stored_bytes(const struct builder *b, struct place place, size_t bytes)
{
    return widens(b, place) ? bytes / b->element_size * b->partial_size : bytes;
}

static COLD void grow(struct builder *b)
{
    struct plan *old = b->plan;
    b->plan = pool_get(b->pool, 2 * old->allocated);
    if (b->plan) {
        memcpy(b->plan, old, old->allocated);
        b->plan->allocated *= 2;
    }
    pool_put(b->pool, old, old->allocated);
}

static void append(struct builder *b, enum step_kind kind, struct place place, size_t length, uint32_t number)
{
    if (b->plan && sizeof(struct plan) + (b->steps + 1) * sizeof(struct step) > b->plan->allocated)
        grow(b);
    if (b->plan)
        b->plan->steps[b->steps++] = (struct step){kind, place.space, 0, {number}, place.offset, length};
}

struct place place_at(const struct builder *b, struct place place, size_t offset)
{
    place.offset += stored_bytes(b, place, offset);
    return place;
}

static struct place reserve(struct builder *b, enum space space, size_t bytes)
{
    struct place place = {space, 0};
    if (b->plan) {
        place.offset = round_up(b->plan->scratch_bytes, bytes >= KIB ? CACHE_LINE : ELEMENT_ALIGNMENT);
        b->plan->scratch_bytes = place.offset + stored_bytes(b, place, bytes);
    }
    return place;
}

struct place plan_scratch(struct builder *b, size_t bytes)
{
    return reserve(b, SPACE_SCRATCH, bytes);
}

struct place plan_partials(struct builder *b, size_t bytes)
{
    return reserve(b, SPACE_PARTIAL, bytes);
}

static void append_transfer(struct builder *b, enum step_kind kind, rank_t peer, struct place place, size_t bytes)
{
    append(b, kind, place, stored_bytes(b, place, bytes), peer);
    if (!b->plan)
        return;
    struct step *step = &b->plan->steps[b->steps - 1];
    if (b->open_transfers && step[-1].kind == kind && step[-1].peer == peer)
        step->label = step[-1].label + 1;
    if (++b->open_transfers > b->plan->widest_round)
        b->plan->widest_round = b->open_transfers;
}

void plan_send(struct builder *b, rank_t peer, struct place from, size_t bytes)
{
    append_transfer(b, STEP_SEND, peer, from, bytes);
}

void plan_receive(struct builder *b, rank_t peer, struct place to, size_t bytes)
{
    append_transfer(b, STEP_RECEIVE, peer, to, bytes);
}

void plan_wait(struct builder *b)
{
    if (b->open_transfers)
        append(b, STEP_WAIT, SRC, 0, 0);
    b->open_transfers = 0;
}

void plan_copy(struct builder *b, struct place to, struct place from, size_t bytes)
{
    if (!bytes || (to.space == from.space && to.offset == from.offset))
        return;
    if (widens(b, to)) {
        plan_reduce_among(b, to, from, 0, from, 0, bytes);
        return;
    }
    append(b, STEP_COPY, to, bytes, 1);
    append(b, STEP_OPERAND, from, 0, 0);
}

void plan_reduce_among(struct builder *b, struct place to, struct place own, rank_t seat, struct place arrived,
                       rank_t others, size_t bytes)
{
    if (!bytes)
        return;
    bool wide = widens(b, to) || widens(b, own) || widens(b, arrived);
    append(b, wide ? STEP_WIDE : STEP_REDUCE, to, bytes / b->element_size, others + 1);
    for (rank_t i = 0; i <= others; i++)
        append(b, STEP_OPERAND, i == seat ? own : place_at(b, arrived, (i - (i > seat)) * bytes), 0, 0);
}

void plan_combine(struct builder *b, struct place to, struct place left, struct place right, size_t bytes)
{
    plan_reduce_among(b, to, left, 0, right, 1, bytes);
}

struct place plan_as_partial(struct builder *b, struct place from, size_t bytes)
{
    if (from.space == SPACE_PARTIAL || b->partial_size == b->element_size)
        return from;
    struct place widened = plan_partials(b, bytes);
    plan_copy(b, widened, from, bytes);
    return widened;
}

void plan_stamp(struct builder *b, struct place cell, uint32_t cell_bytes, size_t length)
{
    append(b, STEP_STAMP, cell, length, cell_bytes);
}

void plan_check(struct builder *b, struct place cell, rank_t sender, size_t length)
{
    append(b, STEP_CHECK, cell, length, sender);
}

static size_t longest_block(const struct block *blocks, rank_t size)
{
    size_t longest = 0;
    for (rank_t i = 0; i < size; i++)
        longest = max_size(longest, blocks[i].bytes);
    return longest;
}

size_t plan_count_segments(const struct collective *coll, rank_t size, uint32_t segment_bytes)
{
    if (!segment_bytes)
        return 1;
    /* A block of a v collective always ends with a short piece, if need be an empty one. So two ranks that
     * disagree on its length disagree on the length of some message. */
    switch (coll->kind) {
    case COLL_ALLGATHERV: return longest_block(coll->dst_blocks, size) / segment_bytes + 1;
    case COLL_REDUCE_SCATTERV: return longest_block(coll->src_blocks, size) / segment_bytes + 1;
    case COLL_ALLTOALLV:
        return max_size(longest_block(coll->src_blocks, size), longest_block(coll->dst_blocks, size)) / segment_bytes +
               1;
    case COLL_REDUCE_SCATTER:
        return max_size(
            divide_up(collective_share(coll->bytes, coll->reduction->element_size, size, 0).bytes, segment_bytes), 1);
    default: return max_size(divide_up(coll->bytes, segment_bytes), 1);
    }
}

struct plan *plan_build(const struct segment *segment, struct pool *pool)
{
    struct plan_key key = plan_key_of(segment);
    struct builder b = {.coll = segment->coll,
                        .size = segment->size,
                        .rank = segment->rank,
                        .root = key.root,
                        .radix = key.radix ? key.radix : 2,
                        .element_size = key.element_size,
                        .partial_size = key.partial_size ? key.partial_size : key.element_size,
                        .in_place = key.in_place,
                        .segment = segment->index,
                        .start = segment->index * key.segment_bytes,
                        .width = key.segment_bytes ? key.segment_bytes : SIZE_MAX,
                        .pool = pool,
                        .plan = pool_get(pool, FIRST_ALLOCATION)};
    if (!b.plan)
        return NULL;
    *b.plan = (struct plan){.key = key, .references = 1, .allocated = FIRST_ALLOCATION};
    b.bytes = min_size(key.bytes - min_size(key.bytes, b.start), b.width);

    if (b.size == 1 && b.coll->reduction) {
        plan_reduce_among(&b, DST, SRC, 0, SRC, 0, b.bytes);
    } else {
        key.recipe->build(&b);
    }
    plan_wait(&b);
    append(&b, STEP_END, SRC, 0, 0);
    return b.plan;
}
