#include "plan/executor.h"

#include "core/group.h"
#include "memory/staging.h"
#include "plan/cache.h"
#include "plan/operands.h"

enum lane_state { LANE_RUNNING, LANE_STALLED, LANE_CANCELLED };

/* One block holds a lane, the slots for its plan's widest round, and its scratch. task->state is any of its lanes. */
struct lane {
    struct list siblings; /* a ring with no head */
    struct task *task;
    const struct link *link;
    void **cache;
    struct plan *plan;
    const struct step *next;
    size_t segment, segments, allocated;
    struct buffer spaces[SPACES];
    struct scratch on_device; /* the scratch, if it is there */
    uint16_t used, pending;   /* slots of this round, and how many of them are still in progress */
    uint8_t state;            /* enum lane_state */
};

struct slot {
    struct lane *lane; /* NULL once the transfer is complete */
    struct transfer transfer;
};

static size_t slot_size(const struct link *link)
{
    return sizeof(struct slot) + link->state_bytes;
}

static struct slot *slot_at(struct lane *lane, size_t index)
{
    return (struct slot *)(void *)((char *)(lane + 1) + index * slot_size(lane->link));
}

static size_t scratch_offset(const struct link *link, const struct plan *plan)
{
    size_t end = sizeof(struct lane) + plan->widest_round * slot_size(link);
    return plan->scratch_bytes >= KIB ? round_up(end, CACHE_LINE) : round_up(end, _Alignof(max_align_t));
}

static struct lane *next_sibling(const struct lane *lane)
{
    return container_of(lane->siblings.next, struct lane, siblings);
}

/* Where every message can stay in device memory, so does what the plan makes of them. */
static COLD void move_scratch_to_device(struct lane *lane)
{
    const struct task *task = lane->task;
    if (!lane->plan->scratch_bytes || !lane->link->stays_on_device || !staged_is_plain(task->coll.src) ||
        !staged_is_plain(task->coll.dst))
        return;
    for (const struct step *step = lane->plan->steps; step->kind != STEP_END; step++) {
        bool travels = step->kind == STEP_SEND || step->kind == STEP_RECEIVE;
        if (travels ? step->length && !lane->link->stays_on_device(task, task->coll.src, step->length)
                    : !step_runs_on_device(task, step))
            return;
    }
    struct staging *staging = staging_of(task->coll.src);
    if (staging_device(staging))
        lane->on_device = scratch_on_device(staging->device, lane->plan->scratch_bytes);
    if (lane->on_device.address)
        lane->spaces[SPACE_SCRATCH] = lane->spaces[SPACE_PARTIAL] = staging_plain(staging, lane->on_device.address);
}

static ALWAYS_INLINE struct lane *lane_open(struct task *task, const struct link *link, void **cache, size_t index,
                                            size_t segments)
{
    struct group *group = task->group;
    struct segment segment = {&task->coll, task->choice, group->size, group->rank, index, segments};
    struct plan *plan = plan_cache_get(cache, &segment, group->pool);
    size_t scratch_at = plan ? scratch_offset(link, plan) : 0;
    struct lane *lane = plan ? pool_get(group->pool, scratch_at + plan->scratch_bytes) : NULL;
    if (unlikely(!lane)) {
        if (plan)
            plan_release(plan, group->pool);
        task_fail(task, UCC_ERR_NO_MEMORY, "no memory for the steps and scratch of %s", task->choice.algorithm->name);
        return NULL;
    }

    lane->task = task;
    lane->link = link;
    lane->cache = cache;
    lane->plan = plan;
    lane->next = plan->steps;
    lane->segment = index;
    lane->segments = segments;
    lane->allocated = scratch_at + plan->scratch_bytes;
    lane->spaces[SPACE_SRC] = buffer_at(task->coll.src, index * task->choice.segment_bytes);
    lane->spaces[SPACE_DST] = buffer_at(task->coll.dst, index * task->choice.segment_bytes);
    lane->spaces[SPACE_SCRATCH] = lane->spaces[SPACE_PARTIAL] = buffer_plain((char *)lane + scratch_at);
    lane->on_device.address = NULL;
    if (unlikely(task->coll.src.accessor))
        move_scratch_to_device(lane);
    lane->used = lane->pending = 0;
    lane->state = LANE_RUNNING;
    list_init(&lane->siblings);
    if (index)
        list_append(&((struct lane *)task->state)->siblings, &lane->siblings);
    else
        task->state = lane;
    return lane;
}

static ALWAYS_INLINE void lane_close(struct lane *lane)
{
    struct pool *pool = lane->task->group->pool;
    lane->task->state = NULL;
    if (unlikely(!list_empty(&lane->siblings))) {
        lane->task->state = next_sibling(lane);
        list_remove(&lane->siblings);
    }
    if (unlikely(lane->on_device.address))
        staging_put_scratch(staging_of(lane->spaces[SPACE_SCRATCH]), &lane->on_device, lane->plan->scratch_bytes);
    plan_release(lane->plan, pool);
    pool_put(pool, lane, lane->allocated);
}

static void start_transfer(struct lane *lane, const struct step *step)
{
    struct slot *slot = slot_at(lane, lane->used);
    slot->lane = lane;
    slot->transfer = (struct transfer){lane->task, step_buffer(step, lane->spaces), step->length, step->peer,
                                       (uint16_t)((size_t)step->label * PLAN_LANES + lane->segment % PLAN_LANES)};
    if ((step->kind == STEP_SEND ? lane->link->send : lane->link->receive)(&slot->transfer) != UCC_OK) {
        lane->used++;
        lane->pending++;
    }
}

/* The commonest reduction needs none of the staging in step_run_local. */
static bool reduce_pair(const struct lane *lane, const struct step *step)
{
    const struct collective *coll = &lane->task->coll;
    if (step->count != 2 || !coll->reduction->pair || coll->src.accessor || coll->dst.accessor)
        return false;
    coll->reduction->pair(buffer_address(step_buffer(step, lane->spaces)),
                          buffer_address(step_buffer(step + 1, lane->spaces)),
                          buffer_address(step_buffer(step + 2, lane->spaces)), step->length);
    return true;
}

/* Returns whether it reached the end of the plan. */
static bool run_steps(struct lane *lane)
{
    const struct step *step = lane->next;
    while (step->kind != STEP_END) {
        if (step->kind == STEP_SEND || step->kind == STEP_RECEIVE) {
            start_transfer(lane, step++);
        } else if (step->kind == STEP_WAIT) {
            lane->next = ++step;
            if (lane->pending)
                return false;
        } else if (step->kind == STEP_REDUCE && reduce_pair(lane, step)) {
            step += 3;
        } else {
            step = step_run_local(lane->task, step, lane->spaces);
            if (unlikely(!step)) {
                lane->state = LANE_STALLED;
                return false;
            }
        }
    }
    return true;
}

/* The lane of the segment that follows a finished one, or NULL when the task has failed. */
static NOINLINE struct lane *lane_succeed(struct lane *lane)
{
    struct lane *successor = lane_open(lane->task, lane->link, lane->cache, lane->segment + PLAN_LANES, lane->segments);
    if (successor)
        lane_close(lane);
    else
        lane->state = LANE_STALLED;
    return successor;
}

static ALWAYS_INLINE void lane_run(struct lane *lane)
{
    while (lane && run_steps(lane)) {
        if (likely(lane->segment + PLAN_LANES >= lane->segments)) {
            lane_close(lane);
            return;
        }
        lane = lane_succeed(lane);
    }
}

static NOINLINE ucc_status_t start_segments(struct task *task, const struct link *link, void **cache)
{
    size_t segments = plan_count_segments(&task->coll, task->group->size, task->choice.segment_bytes);
    size_t count = min_size(segments, PLAN_LANES);
    struct lane *lanes[PLAN_LANES];
    /* All are opened first, so that one that finishes at once is not taken for the last. */
    for (size_t i = 0; i < count; i++) {
        lanes[i] = lane_open(task, link, cache, i, segments);
        if (!lanes[i])
            return UCC_INPROGRESS;
    }
    for (size_t i = 0; i < count; i++)
        lane_run(lanes[i]);
    return task->state ? UCC_INPROGRESS : UCC_OK;
}

ucc_status_t executor_start(struct task *task, const struct link *link, void **cache)
{
    task->state = NULL;
    uint32_t segment_bytes = task->choice.segment_bytes;
    if (segment_bytes && (task->coll.bytes > segment_bytes || plan_has_blocks(task->coll.kind)))
        return start_segments(task, link, cache);

    struct lane *lane = lane_open(task, link, cache, 0, 1);
    if (unlikely(!lane) || !run_steps(lane))
        return UCC_INPROGRESS;
    lane_close(lane);
    return UCC_OK;
}

void transfer_done(struct transfer *transfer)
{
    struct slot *slot = container_of(transfer, struct slot, transfer);
    struct lane *lane = slot->lane;
    struct task *task = lane->task;
    slot->lane = NULL;
    if (--lane->pending)
        return;
    lane->used = 0;
    if (likely(lane->state == LANE_RUNNING))
        lane_run(lane);
    else if (lane->state == LANE_CANCELLED)
        lane_close(lane);
    if (!task->state)
        task_finish(task);
}

static size_t collect_lanes(const struct task *task, struct lane *lanes[PLAN_LANES])
{
    size_t count = 0;
    for (struct lane *lane = task->state; lane && (!count || lane != task->state); lane = next_sibling(lane))
        lanes[count++] = lane;
    return count;
}

ucc_status_t executor_cancel(struct task *task)
{
    struct lane *lanes[PLAN_LANES];
    size_t count = collect_lanes(task, lanes);
    for (size_t i = 0; i < count; i++) {
        struct lane *lane = lanes[i];
        lane->state = LANE_CANCELLED;
        for (size_t j = 0; j < lane->used; j++) {
            struct slot *slot = slot_at(lane, j);
            if (slot->lane && lane->link->cancel(&slot->transfer) == UCC_OK) {
                slot->lane = NULL;
                lane->pending--;
            }
        }
        if (!lane->pending)
            lane_close(lane);
    }
    return task->state ? UCC_INPROGRESS : UCC_OK;
}

void executor_visit_awaited(struct task *task, peer_visitor visit, void *argument)
{
    struct lane *lanes[PLAN_LANES];
    size_t count = collect_lanes(task, lanes);
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < lanes[i]->used; j++) {
            const struct slot *slot = slot_at(lanes[i], j);
            if (slot->lane)
                visit(task->group->members[slot->transfer.peer].peer, argument);
        }
    }
}
