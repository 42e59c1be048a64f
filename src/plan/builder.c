#include "plan/builder.h"

#include "plan/group.h"

enum { FIRST_ALLOCATION = 512, ELEMENT_ALIGNMENT = 16 };

static bool widens(const struct builder *b, struct place place)
{
    return place.space == SPACE_PARTIAL && b->partial_size != b->element_size;
}

static size_t stored_bytes(const struct builder *b, struct place place, size_t bytes)
{
    return widens(b, place) ? bytes / b->element_size * b->partial_size : bytes;
}

void plan_free(struct plan *plan, struct pool *pool)
{
    for (struct attachment *each = plan->attachments, *next; each; each = next) {
        next = each->next;
        pool_put(pool, each, each->allocated);
    }
    pool_put(pool, plan, plan->allocated);
}

void plan_abandon(struct builder *b)
{
    if (b->plan)
        b->abandoned = b->plan;
    b->plan = NULL;
}

static COLD void grow(struct builder *b)
{
    struct plan *old = b->plan, *larger = pool_get(b->group->pool, 2 * old->allocated);
    if (!larger) {
        plan_abandon(b);
        return;
    }
    b->plan = memcpy(larger, old, old->allocated);
    b->plan->allocated *= 2;
    pool_put(b->group->pool, old, old->allocated);
}

static void append_step(struct builder *b, struct step step)
{
    if (b->plan && sizeof(struct plan) + (b->steps + 1) * sizeof step > b->plan->allocated)
        grow(b);
    if (b->plan) {
        b->plan->steps[b->steps++] = step;
        b->plan->has_subtask |= step.kind == STEP_SUBTASK || step.kind == STEP_CALL;
    }
}

static void append(struct builder *b, enum step_kind kind, struct place place, size_t length, uint32_t number)
{
    append_step(b, (struct step){kind, place.space, 0, {number}, {place.offset}, length});
}

static void *attach(struct builder *b, size_t bytes)
{
    struct attachment *attachment = b->plan ? pool_get(b->group->pool, sizeof *attachment + bytes) : NULL;
    if (!attachment) {
        plan_abandon(b);
        return NULL;
    }
    *attachment = (struct attachment){b->plan->attachments, sizeof *attachment + bytes};
    b->plan->attachments = attachment;
    b->plan->attached += bytes;
    return memset(attachment + 1, 0, bytes);
}

struct block *plan_list(struct builder *b, size_t count)
{
    return attach(b, count * sizeof(struct block));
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

/* Turns the counts of a sub-task into bytes as they are stored. */
static void measure_counts(const struct builder *b, struct subtask *sub, struct block *list)
{
    for (rank_t rank = 0; rank < sub->group->size; rank++) {
        list[rank] =
            (struct block){stored_bytes(b, sub->src, list[rank].offset), stored_bytes(b, sub->src, list[rank].bytes)};
        sub->bytes += coll_shares_counts(sub->kind) ? list[rank].bytes : 0;
    }
    sub->own_bytes = list[sub->group->rank].bytes;
}

void plan_subtask(struct builder *b, struct group *group, struct subtask subtask)
{
    plan_wait(b);
    struct subtask *sub = coll_is_empty(subtask.kind, subtask.bytes) ? NULL : attach(b, sizeof *sub);
    if (!sub)
        return;
    *sub = subtask;
    sub->group = group;
    sub->is_wide = widens(b, sub->src);
    sub->bytes = stored_bytes(b, sub->src, sub->bytes);
    if (coll_has_counts(sub->kind))
        measure_counts(b, sub, sub->src_blocks ? sub->src_blocks : sub->dst_blocks);
    else if (coll_kinds[sub->kind].src == BLOCKS_SHARES)
        sub->own_bytes =
            block_share(sub->bytes, stored_bytes(b, sub->src, b->element_size), group->size, group->rank).bytes;
    sub->whole_bytes = sub->whole_bytes ? stored_bytes(b, sub->src, sub->whole_bytes) : sub->bytes;
    append_step(b, (struct step){STEP_SUBTASK, .subtask = sub});
}

void plan_call(struct builder *b, step_call *call)
{
    plan_wait(b);
    append_step(b, (struct step){STEP_CALL, .call = call});
}

void plan_copy(struct builder *b, struct place to, struct place from, size_t bytes)
{
    if (!bytes || (to.space == from.space && to.offset == from.offset))
        return;
    if (widens(b, to)) {
        plan_conclude(b, to, from, bytes); /* which only widens, since the result is partial */
        return;
    }
    append(b, STEP_COPY, to, bytes, 1);
    append(b, STEP_OPERAND, from, 0, 0);
}

void plan_copy_strided(struct builder *b, struct place to, struct place from, size_t bytes, size_t stride,
                       uint32_t count)
{
    if (!bytes || !count)
        return;
    append(b, STEP_GATHER, to, bytes, count);
    append(b, STEP_OPERAND, from, stride, 0);
}

void plan_reduce_among(struct builder *b, struct place to, struct place own, rank_t lower, struct place arrived,
                       rank_t others, size_t bytes)
{
    if (!bytes)
        return;
    bool wide = widens(b, to) || widens(b, own) || widens(b, arrived);
    append(b, wide ? STEP_WIDE : STEP_REDUCE, to, bytes / b->element_size, others + 1);
    for (rank_t i = 0; i <= others; i++)
        append(b, STEP_OPERAND, i == lower ? own : place_at(b, arrived, (i - (i > lower)) * bytes), 0, 0);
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

static void copy_runs(struct builder *b, struct place packed, struct place buffer, const struct blocks *blocks,
                      rank_t first, rank_t count, bool packing)
{
    for (rank_t done = 0; done < count;) {
        struct block_run run = blocks_first_run(blocks, first + done, count - done);
        struct place spread = place_at(b, buffer, run.offset);
        plan_copy(b, packing ? packed : spread, packing ? spread : packed, run.bytes);
        packed = place_at(b, packed, run.bytes);
        done += run.count;
    }
}

void plan_pack(struct builder *b, struct place packed, struct place buffer, const struct blocks *blocks, rank_t first,
               rank_t count)
{
    copy_runs(b, packed, buffer, blocks, first, count, true);
}

void plan_unpack(struct builder *b, struct place packed, struct place buffer, const struct blocks *blocks, rank_t first,
                 rank_t count)
{
    copy_runs(b, packed, buffer, blocks, first, count, false);
}

void plan_unpack_around(struct builder *b, struct place packed, const struct blocks *blocks, rank_t own,
                        struct place mine)
{
    plan_unpack(b, packed, DST, blocks, 0, own);
    plan_unpack(b, mine, DST, blocks, own, 1);
    plan_unpack(b, place_at(b, packed, blocks_bytes(blocks, 0, own + 1)), DST, blocks, own + 1,
                blocks->count - own - 1);
}

size_t plan_count_segments(const struct task *task)
{
    const struct collective *coll = &task->coll;
    size_t width = task->choice.segment_bytes;
    if (task->choice.algorithm->count_segments)
        return task->choice.algorithm->count_segments(task);
    if (!width)
        return 1;
    struct blocks src = collective_blocks(coll, coll->kind, SIDE_SRC, task->group->size);
    struct blocks dst = collective_blocks(coll, coll->kind, SIDE_DST, task->group->size);
    size_t longest = max_size(blocks_longest(&src), blocks_longest(&dst));
    /* A block of a v collective always ends with a short piece, if need be an empty one. So two ranks that
     * disagree on its length disagree on the length of some message. */
    return coll_has_counts(coll->kind) ? longest / width + 1 : max_size(divide_up(longest, width), 1);
}

struct plan *plan_build(struct segment segment)
{
    const struct collective *coll = &segment.task->coll;
    struct group *group = segment.task->group;
    struct plan_key key = plan_key_of(segment);
    struct builder b = {.coll = coll,
                        .group = group,
                        .size = group->size,
                        .rank = group->rank,
                        .root = key.root,
                        .radix = key.radix ? key.radix : 2,
                        .element_size = key.element_size,
                        .partial_size = key.element_size,
                        .in_place = key.in_place,
                        .is_odd = key.phase & PHASE_ODD,
                        .segment = segment.index,
                        .segments = segment.count,
                        .start = segment.index * key.segment_bytes,
                        .width = key.segment_bytes,
                        .bytes = key.bytes,
                        .plan = pool_get(group->pool, FIRST_ALLOCATION)};
    if (!b.plan)
        return NULL;
    *b.plan = (struct plan){.key = key, .references = 1, .allocated = FIRST_ALLOCATION};
    if (coll->reduction && coll->reduction->wide)
        b.partial_size = coll->reduction->wide->element_size;
    if (b.width)
        b.bytes = min_size(key.bytes - min_size(key.bytes, b.start), b.width);
    key.algorithm->build(&b);
    plan_wait(&b);
    append(&b, STEP_END, SRC, 0, 0);
    if (b.abandoned)
        plan_free(b.abandoned, group->pool);
    return b.plan;
}
