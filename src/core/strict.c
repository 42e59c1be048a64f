#include "core/strict.h"

#include "core/cl.h"
#include "core/failure.h"
#include "util/pool.h"

/* What one rank tells another. */
struct claim {
    struct envelope signature;
    uint64_t sends, expects; /* bytes of a v form, to and from that other rank */
};

enum step { STEP_EXCHANGE, STEP_COMPARE, STEP_RUN, STEP_FINISH };

struct check {
    struct task *parent;
    struct task stage;
    enum step step; /* the next */
    bool running, cancelled;
    struct claim claims[]; /* mine for each rank, then each rank's for me */
};

static size_t check_bytes(const struct task *task)
{
    return sizeof(struct check) + 2 * sizeof(struct claim) * task->group->size;
}

static ucc_status_t release(struct task *task)
{
    pool_put(task->group->pool, task->state, check_bytes(task));
    return UCC_OK;
}

static void write_claims(const struct task *task, struct claim *claims)
{
    const struct collective *coll = &task->coll;
    rank_t size = task->group->size;
    for (rank_t rank = 0; rank < size; rank++) {
        struct claim *claim = &claims[rank];
        *claim = (struct claim){task->envelope, coll->src_blocks ? coll->src_blocks[rank].bytes : 0,
                                coll->dst_blocks ? coll->dst_blocks[rank].bytes : 0};
        if (coll->kind == COLL_ALLGATHERV || (coll->kind == COLL_GATHERV && rank == coll->root))
            claim->sends = coll->own_bytes;
        if (coll->kind == COLL_REDUCE_SCATTERV || (coll->kind == COLL_SCATTERV && rank == coll->root))
            claim->expects = coll->own_bytes;
    }
}

static void compare_claims(struct task *task, const struct claim *claims)
{
    const struct group *group = task->group;
    for (rank_t rank = 0; rank < group->size; rank++) {
        const struct claim *mine = &claims[rank], *theirs = &claims[group->size + rank];
        rank_t peer = group->members[rank].peer;
        if (!envelope_agrees(&mine->signature, &theirs->signature))
            task_fail_signature(task, peer, &theirs->signature);
        else if (mine->expects != theirs->sends)
            task_fail_length(task, peer, mine->expects, theirs->sends);
    }
}

static void stage_done(struct task *stage);

static ucc_status_t start_stage(struct check *check, const struct collective *coll, const struct envelope *envelope)
{
    struct task *task = check->parent;
    check->stage = *task;
    check->stage.coll = *coll;
    check->stage.envelope = *envelope;
    check->stage.done = stage_done;
    ucc_status_t status = task_choose(&check->stage);
    if (status != UCC_OK) {
        task_fail(task, status, "the strict check needs an algorithm for %s", coll_names[coll->kind]);
        return UCC_INPROGRESS;
    }
    status = task_start(&check->stage);
    check->running = status != UCC_OK;
    return status;
}

/* Its own signature is the same on all ranks, whatever their arguments are. */
static ucc_status_t start_check_stage(struct check *check, enum coll_kind kind)
{
    const struct task *task = check->parent;
    struct collective coll = {.kind = kind,
                              .bytes = kind == COLL_ALLTOALL ? sizeof(struct claim) : 0,
                              .src = buffer_plain(check->claims),
                              .dst = buffer_plain(check->claims + task->group->size)};
    struct envelope envelope = {.tag = task->envelope.tag, .set = task->envelope.set, .what = kind};
    return start_stage(check, &coll, &envelope);
}

/* A rank only learns of its own pairs, so a barrier then waits for everybody's approval. */
static ucc_status_t advance(struct check *check)
{
    struct task *task = check->parent;
    ucc_status_t status = UCC_OK;
    while (status == UCC_OK) {
        enum step step = check->step++;
        if (step == STEP_COMPARE)
            compare_claims(task, check->claims);
        if (step == STEP_FINISH)
            return release(task);
        if (group_failed(task->group))
            return UCC_INPROGRESS;
        if (step == STEP_RUN)
            status = start_stage(check, &task->coll, &task->envelope);
        else
            status = start_check_stage(check, step == STEP_EXCHANGE ? COLL_ALLTOALL : COLL_BARRIER);
    }
    return status;
}

static void stage_done(struct task *stage)
{
    struct check *check = container_of(stage, struct check, stage);
    struct task *task = check->parent;
    check->running = false;
    if ((check->cancelled ? release(task) : advance(check)) == UCC_OK)
        task_finish(task);
}

static ucc_status_t strict_start(struct task *task)
{
    struct check *check = task->state = pool_get(task->group->pool, check_bytes(task));
    if (!check) {
        task_fail(task, UCC_ERR_NO_MEMORY, "no memory for the strict check");
        return UCC_INPROGRESS;
    }
    *check = (struct check){.parent = task};
    write_claims(task, check->claims);
    return advance(check);
}

static ucc_status_t strict_cancel(struct task *task)
{
    struct check *check = task->state;
    if (!check)
        return UCC_OK;
    check->cancelled = true;
    return check->running && task_cancel(&check->stage) != UCC_OK ? UCC_INPROGRESS : release(task);
}

static void strict_visit_awaited(struct task *task, peer_visitor visit, void *argument)
{
    struct check *check = task->state;
    if (check && check->running)
        task_visit_awaited(&check->stage, visit, argument);
}

const struct algorithm strict_algorithm = {"core", "strict", strict_start, strict_cancel, strict_visit_awaited};
