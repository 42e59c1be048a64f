#include "plan/executor.h"

#include "memory/staging.h"
#include "plan/cache.h"
#include "plan/link.h"
#include "plan/operands.h"

enum frame_state { FRAME_RUNNING, FRAME_STALLED, FRAME_CANCELLED };

/* One segment in flight. One block holds it, the slots for its plan's widest round, its sub-task and its scratch.
 * task->state is any of a task's frames. */
struct frame {
    struct list siblings; /* a ring with no head */
    struct task *task;
    struct plan *plan;
    const struct step *next;
    size_t segment, segments, allocated;
    struct buffer spaces[SPACES];
    struct scratch on_device; /* the scratch, if it is there */
    uint32_t used, pending;   /* slots of this round, and how many of them are still in progress */
    uint16_t label;
    uint8_t label_bits;
    uint8_t state; /* enum frame_state */
    bool in_subtask;
};

struct slot {
    struct frame *frame; /* NULL once the transfer is complete */
    struct transfer transfer;
};

struct child {
    struct frame *frame;
    struct task task;
};

static size_t slots_bytes(const struct group *group, size_t count)
{
    return count * (sizeof(struct slot) + group->link_state_bytes);
}

static struct slot *slot_at(struct frame *frame, size_t index)
{
    return (struct slot *)(void *)((char *)(frame + 1) + slots_bytes(frame->task->group, index));
}

static struct child *child_of(struct frame *frame)
{
    return (struct child *)(void *)slot_at(frame, frame->plan->widest_round);
}

static size_t scratch_offset(const struct group *group, const struct plan *plan)
{
    size_t end =
        sizeof(struct frame) + slots_bytes(group, plan->widest_round) + plan->has_subtask * sizeof(struct child);
    return plan->scratch_bytes >= KIB ? round_up(end, CACHE_LINE) : round_up(end, _Alignof(max_align_t));
}

static const struct link *link_to(const struct task *task, rank_t rank)
{
    return group_site(task->group, rank)->link;
}

static unsigned window_of(const struct task *task)
{
    return task->choice.window ? task->choice.window : 1;
}

static struct frame *next_sibling(const struct frame *frame)
{
    return container_of(frame->siblings.next, struct frame, siblings);
}

static bool stays_on_device(const struct task *task, const struct step *step)
{
    if (step->kind != STEP_SEND && step->kind != STEP_RECEIVE)
        return step_runs_on_device(task, step);
    const struct link *link = link_to(task, step->peer);
    return link->stays_on_device && (!step->length || link->stays_on_device(task, task->coll.src, step->length));
}

/* Where every message can stay in device memory, so does what the plan makes of them. */
static COLD void move_scratch_to_device(struct frame *frame)
{
    const struct task *task = frame->task;
    if (!frame->plan->scratch_bytes || !staged_is_plain(task->coll.src) || !staged_is_plain(task->coll.dst))
        return;
    for (const struct step *step = frame->plan->steps; step->kind != STEP_END; step++) {
        if (!stays_on_device(task, step))
            return;
    }
    struct staging *staging = staging_of(task->coll.src);
    if (staging_device(staging))
        frame->on_device = scratch_on_device(staging->device, frame->plan->scratch_bytes);
    if (frame->on_device.address)
        frame->spaces[SPACE_SCRATCH] = frame->spaces[SPACE_PARTIAL] = staging_plain(staging, frame->on_device.address);
}

static ALWAYS_INLINE struct frame *frame_open(struct task *task, size_t index, size_t segments)
{
    struct group *group = task->group;
    struct plan *plan = plan_cache_get((struct segment){task, index, segments});
    size_t scratch_at = plan ? scratch_offset(group, plan) : 0;
    struct frame *frame = plan ? pool_get(group->pool, scratch_at + plan->scratch_bytes) : NULL;
    if (unlikely(!frame)) {
        if (plan)
            plan_release(plan, group->pool);
        task_fail(task, UCC_ERR_NO_MEMORY, "no memory for the steps and scratch of %s", task->choice.algorithm->name);
        return NULL;
    }

    group->pool->scratch_bytes += plan->scratch_bytes;
    frame->task = task;
    frame->plan = plan;
    frame->next = plan->steps;
    frame->segment = index;
    frame->segments = segments;
    frame->allocated = scratch_at + plan->scratch_bytes;
    frame->spaces[SPACE_SRC] = buffer_at(task->coll.src, index * task->choice.segment_bytes);
    frame->spaces[SPACE_DST] = buffer_at(task->coll.dst, index * task->choice.segment_bytes);
    frame->spaces[SPACE_SCRATCH] = frame->spaces[SPACE_PARTIAL] = buffer_plain((char *)frame + scratch_at);
    frame->on_device.address = NULL;
    if (unlikely(task->coll.src.accessor))
        move_scratch_to_device(frame);
    frame->used = frame->pending = 0;
    /* Each plan adds its place in the window above the bits of the plans that it is a step of. */
    frame->label = (uint16_t)(task->envelope.label | index % window_of(task) << task->label_bits);
    frame->label_bits = (uint8_t)(task->label_bits + 31 - (unsigned)__builtin_clz(2 * window_of(task) - 1));
    frame->state = FRAME_RUNNING;
    frame->in_subtask = false;
    list_init(&frame->siblings);
    if (index)
        list_append(&((struct frame *)task->state)->siblings, &frame->siblings);
    else
        task->state = frame;
    return frame;
}

static ALWAYS_INLINE void frame_close(struct frame *frame)
{
    struct task *task = frame->task;
    struct pool *pool = task->group->pool;
    task->state = NULL;
    if (unlikely(!list_empty(&frame->siblings))) {
        task->state = next_sibling(frame);
        list_remove(&frame->siblings);
    }
    if (unlikely(task->choice.algorithm->release))
        task->choice.algorithm->release(task, buffer_address(frame->spaces[SPACE_SCRATCH]));
    if (unlikely(frame->on_device.address))
        staging_put_scratch(staging_of(frame->spaces[SPACE_SCRATCH]), &frame->on_device, frame->plan->scratch_bytes);
    pool->scratch_bytes -= frame->plan->scratch_bytes;
    plan_release(frame->plan, pool);
    pool_put(pool, frame, frame->allocated);
}

static void start_transfer(struct frame *frame, const struct step *step)
{
    struct slot *slot = slot_at(frame, frame->used);
    const struct link *link = link_to(frame->task, step->peer);
    slot->frame = frame;
    uint16_t label = (uint16_t)(frame->label | step->label << frame->label_bits);
    slot->transfer = (struct transfer){frame->task, step_buffer(step, frame->spaces), step->length, step->peer,
                                       label,       step->kind == STEP_SEND};
    if ((step->kind == STEP_SEND ? link->send : link->receive)(&slot->transfer) != UCC_OK) {
        frame->used++;
        frame->pending++;
    }
}

static void describe_subtask(const struct frame *frame, const struct subtask *sub, struct task *task)
{
    struct collective *coll = &task->coll;
    const struct reduction *reduction = !coll_reduces(sub->kind) ? NULL
                                        : sub->is_wide           ? coll->reduction->wide
                                                                 : coll->reduction;
    *coll = (struct collective){sub->kind,
                                sub->root,
                                sub->bytes,
                                buffer_at(frame->spaces[sub->src.space], sub->src.offset),
                                buffer_at(frame->spaces[sub->dst.space], sub->dst.offset),
                                reduction,
                                sub->dst.space == SPACE_PARTIAL ? 1 : coll->divisor,
                                coll->caller,
                                sub->src_blocks,
                                sub->dst_blocks,
                                sub->own_bytes};
    task->group = sub->group;
    task->choice = sub->choice;
}

static void subtask_done(struct task *task);

/* Returns whether the frame can go on. */
static NOINLINE bool run_subtask(struct frame *frame, const struct step *step)
{
    struct child *child = child_of(frame);
    struct task *parent = frame->task, *task = &child->task;
    *child = (struct child){frame, {parent->coll, parent->envelope, parent->group, .done = subtask_done}};
    task->envelope.label = frame->label;
    task->label_bits = frame->label_bits;
    bool is_wanted = step->kind == STEP_SUBTASK;
    if (is_wanted)
        describe_subtask(frame, step->subtask, task);
    else
        is_wanted = step->call(parent, buffer_address(frame->spaces[SPACE_SCRATCH]), task);
    if (is_wanted && !task->choice.algorithm &&
        !task_choose(task, step->kind == STEP_SUBTASK ? step->subtask->whole_bytes : task->coll.bytes, true))
        task_fail(parent, UCC_ERR_NOT_SUPPORTED,
                  "%s needs %s among %u ranks, and the settings leave no algorithm for it",
                  parent->choice.algorithm->component, coll_name(task->coll.kind), task->group->size);
    frame->in_subtask = is_wanted && !group_failed(parent->group) && task_start(task) != UCC_OK;
    return !frame->in_subtask && !group_failed(parent->group);
}

/* The commonest reduction needs none of the staging in step_run_local. */
static bool reduce_pair(const struct frame *frame, const struct step *step)
{
    const struct collective *coll = &frame->task->coll;
    if (step->count != 2 || !coll->reduction->pair || coll->src.accessor || coll->dst.accessor)
        return false;
    coll->reduction->pair(buffer_address(step_buffer(step, frame->spaces)),
                          buffer_address(step_buffer(step + 1, frame->spaces)),
                          buffer_address(step_buffer(step + 2, frame->spaces)), step->length);
    return true;
}

/* Returns whether it reached the end of the plan. */
static bool run_steps(struct frame *frame)
{
    const struct step *step = frame->next;
    while (step->kind != STEP_END) {
        if (step->kind == STEP_SEND || step->kind == STEP_RECEIVE) {
            start_transfer(frame, step++);
        } else if (step->kind == STEP_WAIT) {
            frame->next = ++step;
            if (frame->pending)
                return false;
        } else if (step->kind == STEP_REDUCE && reduce_pair(frame, step)) {
            step += 3;
        } else if (step->kind == STEP_SUBTASK || step->kind == STEP_CALL) {
            frame->next = step + 1;
            if (!run_subtask(frame, step++))
                return false;
        } else {
            step = step_run_local(frame->task, step, frame->spaces);
            if (unlikely(!step)) {
                frame->state = FRAME_STALLED;
                return false;
            }
        }
    }
    return true;
}

/* The frame of the segment that follows a finished one, or NULL when the task has failed. */
static NOINLINE struct frame *frame_succeed(struct frame *frame)
{
    struct frame *successor = frame_open(frame->task, frame->segment + window_of(frame->task), frame->segments);
    if (successor)
        frame_close(frame);
    else
        frame->state = FRAME_STALLED;
    return successor;
}

static ALWAYS_INLINE void frame_run(struct frame *frame)
{
    while (frame && run_steps(frame)) {
        if (likely(frame->segment + window_of(frame->task) >= frame->segments)) {
            frame_close(frame);
            return;
        }
        frame = frame_succeed(frame);
    }
}

static NOINLINE ucc_status_t start_segments(struct task *task)
{
    size_t segments = plan_count_segments(task), count = min_size(segments, window_of(task));
    struct frame *frames[WIDEST_WINDOW];
    if (count > WIDEST_WINDOW) {
        task_fail(task, UCC_ERR_INVALID_PARAM, "%s has a window of over %d", task->choice.algorithm->name,
                  WIDEST_WINDOW);
        return UCC_INPROGRESS;
    }
    /* All are opened first, so that one that finishes at once is not taken for the last. */
    for (size_t i = 0; i < count; i++) {
        frames[i] = frame_open(task, i, segments);
        if (!frames[i])
            return UCC_INPROGRESS;
    }
    for (size_t i = 0; i < count; i++)
        frame_run(frames[i]);
    return task->state ? UCC_INPROGRESS : UCC_OK;
}

ucc_status_t executor_start(struct task *task)
{
    task->state = NULL;
    uint32_t segment_bytes = task->choice.segment_bytes;
    if (segment_bytes ? task->coll.bytes > segment_bytes || coll_has_counts(task->coll.kind)
                      : task->choice.algorithm->count_segments != NULL)
        return start_segments(task);

    struct frame *frame = frame_open(task, 0, 1);
    if (unlikely(!frame) || !run_steps(frame))
        return UCC_INPROGRESS;
    frame_close(frame);
    return UCC_OK;
}

/* All that the frame waited for has ended. */
static void resume(struct frame *frame)
{
    struct task *task = frame->task;
    if (likely(frame->state == FRAME_RUNNING))
        frame_run(frame);
    else if (frame->state == FRAME_CANCELLED)
        frame_close(frame);
    if (!task->state)
        task_finish(task);
}

void transfer_done(struct transfer *transfer)
{
    struct slot *slot = container_of(transfer, struct slot, transfer);
    struct frame *frame = slot->frame;
    slot->frame = NULL;
    if (--frame->pending)
        return;
    frame->used = 0;
    resume(frame);
}

static void subtask_done(struct task *task)
{
    struct frame *frame = container_of(task, struct child, task)->frame;
    frame->in_subtask = false;
    if (!group_failed(task->group) || frame->state == FRAME_CANCELLED)
        resume(frame);
}

const struct task *executor_outermost(const struct task *task)
{
    while (task->done == subtask_done)
        task = container_of(task, struct child, task)->frame->task;
    return task;
}

static size_t collect_frames(const struct task *task, struct frame *frames[WIDEST_WINDOW])
{
    size_t count = 0;
    for (struct frame *frame = task->state; frame && (!count || frame != task->state); frame = next_sibling(frame))
        frames[count++] = frame;
    return count;
}

ucc_status_t executor_cancel(struct task *task)
{
    struct frame *frames[WIDEST_WINDOW];
    size_t count = collect_frames(task, frames);
    for (size_t i = 0; i < count; i++) {
        struct frame *frame = frames[i];
        frame->state = FRAME_CANCELLED;
        for (size_t j = 0; j < frame->used; j++) {
            struct slot *slot = slot_at(frame, j);
            if (slot->frame && link_to(task, slot->transfer.peer)->cancel(&slot->transfer) == UCC_OK) {
                slot->frame = NULL;
                frame->pending--;
            }
        }
        frame->in_subtask = frame->in_subtask && task_cancel(&child_of(frame)->task) != UCC_OK;
        if (!frame->pending && !frame->in_subtask)
            frame_close(frame);
    }
    return task->state ? UCC_INPROGRESS : UCC_OK;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as sub-tasks nest */
static void visit_transfers(struct task *task, peer_visitor visit, void *argument, bool only_needed)
{
    struct frame *frames[WIDEST_WINDOW];
    size_t count = collect_frames(task, frames);
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < frames[i]->used; j++) {
            const struct slot *slot = slot_at(frames[i], j);
            if (slot->frame && !(only_needed && slot->transfer.is_leaving))
                visit(task->group->members[slot->transfer.peer].peer, argument);
        }
        if (frames[i]->in_subtask)
            (only_needed ? executor_visit_needed : task_visit_awaited)(&child_of(frames[i])->task, visit, argument);
    }
}

void executor_visit_awaited(struct task *task, peer_visitor visit, void *argument)
{
    visit_transfers(task, visit, argument, false);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
void executor_visit_needed(struct task *task, peer_visitor visit, void *argument)
{
    if (list_empty(&task->finished) && task->choice.algorithm->visit_awaited == executor_visit_awaited)
        visit_transfers(task, visit, argument, true);
    else
        task_visit_awaited(task, visit, argument);
}
