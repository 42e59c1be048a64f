#include "core/staged.h"

#include "core/cl.h"
#include "core/request.h"
#include "core/stream.h"
#include "core/strict.h"
#include "memory/staging.h"

struct staged_run {
    struct task *parent;
    struct task stage;
    struct staging staging;
    struct extent extents[];
};

struct block task_sent_to(const struct task *task, rank_t reader)
{
    const struct collective *coll = &task->coll;
    const struct block whole = {0, coll->bytes}, own = {0, coll->own_bytes}, none = {0};
    const struct block block = {reader * coll->bytes, coll->bytes};
    bool is_root = task->group->rank == coll->root;
    switch (coll->kind) {
    case COLL_ALLGATHERV: return own;
    case COLL_ALLTOALL: return block;
    case COLL_ALLTOALLV:
    case COLL_REDUCE_SCATTERV: return coll->src_blocks[reader];
    case COLL_BCAST: return is_root ? whole : none;
    case COLL_GATHER:
    case COLL_REDUCE: return reader == coll->root ? whole : none;
    case COLL_GATHERV: return reader == coll->root ? own : none;
    case COLL_REDUCE_SCATTER:
        return collective_share(coll->bytes, coll->reduction->element_size, task->group->size, reader);
    case COLL_SCATTER: return is_root ? block : none;
    case COLL_SCATTERV: return is_root ? coll->src_blocks[reader] : none;
    default: return whole;
    }
}

struct block task_received_from(const struct task *task, rank_t sender)
{
    const struct collective *coll = &task->coll;
    const struct block none = {0}, block = {sender * coll->bytes, coll->bytes};
    bool is_root = task->group->rank == coll->root;
    if (coll_reduces(coll->kind))
        return (struct block){0, task_sent_to(task, task->group->rank).bytes};
    switch (coll->kind) {
    case COLL_ALLGATHERV:
    case COLL_ALLTOALLV: return coll->dst_blocks[sender];
    case COLL_BCAST:
    case COLL_SCATTER: return sender == coll->root ? (struct block){0, coll->bytes} : none;
    case COLL_GATHER: return is_root ? block : none;
    case COLL_GATHERV: return is_root ? coll->dst_blocks[sender] : none;
    case COLL_SCATTERV: return sender == coll->root ? (struct block){0, coll->own_bytes} : none;
    default: return block;
    }
}

/* Only the blocks of a v form may lie apart. */
static size_t run_bytes(const struct task *task)
{
    size_t extents = task->coll.src_blocks || task->coll.dst_blocks ? 2 * (size_t)task->group->size : 2;
    return sizeof(struct staged_run) + extents * sizeof(struct extent);
}

static void add_extents(const struct task *task, struct buffer buffer, bool is_source)
{
    struct block last = {0};
    for (rank_t rank = 0; staging_of(buffer) && rank < task->group->size; rank++) {
        struct block part = is_source ? task_sent_to(task, rank) : task_received_from(task, rank);
        if (part.offset != last.offset || part.bytes != last.bytes)
            staging_add(buffer_at(buffer, part.offset), part.bytes, is_source);
        last = part;
    }
}

static void stage_buffers(struct staged_run *run)
{
    struct collective *coll = &run->stage.coll;
    bool share_a_view = coll->src.accessor == coll->dst.accessor;
    staging_init(&run->staging, run->stage.group->pool, run->extents);
    if (buffer_on_device(coll->src))
        coll->src = staging_adopt(&run->staging, coll->src, 0);
    if (buffer_on_device(coll->dst))
        coll->dst = staging_adopt(&run->staging, coll->dst, !share_a_view);
    add_extents(&run->stage, coll->src, true);
    add_extents(&run->stage, coll->dst, false);
}

static ucc_status_t end(struct staged_run *run)
{
    struct task *task = run->parent;
    bool failed = group_failed(task->group);
    ucc_status_t status = staging_end(&run->staging, failed);
    pool_put(task->group->pool, run, run_bytes(task));
    task->state = NULL;
    if (status == UCC_OK || failed)
        return UCC_OK;
    task_fail(task, status, "cannot write the destination buffer");
    return UCC_INPROGRESS;
}

static void stage_done(struct task *stage)
{
    struct staged_run *run = container_of(stage, struct staged_run, stage);
    struct task *task = run->parent;
    if (end(run) == UCC_OK)
        task_finish(task);
}

static ucc_status_t staged_start(struct task *task)
{
    struct staged_run *run = task->state = pool_get(task->group->pool, run_bytes(task));
    if (!run) {
        task_fail(task, UCC_ERR_NO_MEMORY, "no memory to stage a CUDA buffer");
        return UCC_INPROGRESS;
    }
    run->parent = task;
    run->stage = *task;
    run->stage.done = stage_done;
    stage_buffers(run);
    run->staging.gate = stream_gate_of(container_of(task, struct request, task));
    /* Init has made the same choice. */
    task_choose(&run->stage);
    if (container_of(task, struct request, task)->flags & REQUEST_STRICT)
        run->stage.choice = (struct choice){&strict_algorithm};
    return task_start(&run->stage) == UCC_OK ? end(run) : UCC_INPROGRESS;
}

static ucc_status_t staged_cancel(struct task *task)
{
    struct staged_run *run = task->state;
    if (!run)
        return UCC_OK;
    return task_cancel(&run->stage) == UCC_OK ? end(run) : UCC_INPROGRESS;
}

static void staged_visit_awaited(struct task *task, peer_visitor visit, void *argument)
{
    struct staged_run *run = task->state;
    if (run)
        task_visit_awaited(&run->stage, visit, argument);
}

const struct algorithm staged_algorithm = {"core", "staged", staged_start, staged_cancel, staged_visit_awaited};
