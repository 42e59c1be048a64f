/* The steps of a collective: stages on the host, which other transports run, and work on the device in between. */
#include "tl/cuda/direct.h"

#include "core/cl.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/pool.h"

/* See deliver. It is half of what a switch between two processes takes. */
static const double HEAD_START_SECONDS = 70e-6;

static size_t state_bytes(const struct task *task)
{
    return sizeof(struct direct) + 2 * sizeof(struct showing) * task->group->size;
}

static ucc_status_t release(struct direct *self)
{
    permit_revoke(self);
    for (rank_t rank = 0; rank < self->task->group->size; rank++) {
        for (size_t side = 0; side < ARRAY_LENGTH(self->contacts->mappings); side++) {
            if (self->contacts[rank].mappings[side])
                self->cuda->release_mapping(self->contacts[rank].mappings[side]);
        }
    }
    if (self->input.address || self->output.address)
        staging_wait(self->staging);
    scratch_put(&self->input);
    scratch_put(&self->output);
    pool_put(self->task->group->pool, self, state_bytes(self->task));
    return UCC_OK;
}

static void stage_done(struct task *stage);

/* Stages follow each other under the task's own key, and carry its signature. */
static ucc_status_t start_stage(struct direct *self, struct collective coll)
{
    struct task *task = self->task;
    const struct group *group = task->group;
    struct shape shape = {coll.kind, coll.bytes, coll.reduction, group->traits, group->transports & ~(1U << TL_CUDA)};
    self->stage = *task;
    self->stage.coll = coll;
    self->stage.done = stage_done;
    if (choose_algorithm(&shape, group_config(group), &self->stage.choice) == SCORE_NONE) {
        task_fail(task, UCC_ERR_NOT_SUPPORTED, "tl/cuda needs another algorithm for %s", coll_names[coll.kind]);
        return UCC_INPROGRESS;
    }
    ucc_status_t status = task_start(&self->stage);
    self->in_stage = status != UCC_OK;
    return status;
}

static ucc_status_t fall_back(struct direct *self)
{
    if (self->cuda)
        log_message(LOG_DEBUG, "%s: not every rank's buffers can be shared, so device memory goes through the host",
                    coll_names[self->task->coll.kind]);
    self->step = STEP_FINISH;
    return start_stage(self, self->task->coll);
}

static ucc_status_t show(struct direct *self)
{
    work_show(self);
    return start_stage(self, (struct collective){COLL_ALLTOALL, .bytes = sizeof(struct showing),
                                                 buffer_plain(self->shown), buffer_plain(self->seen)});
}

static ucc_status_t map(struct direct *self)
{
    const struct group *group = self->task->group;
    for (rank_t rank = 0; rank < group->size; rank++) {
        if (!self->seen[rank].permit)
            return fall_back(self);
    }
    uint8_t *mine = &self->verdicts[group->rank];
    *mine = work_map(self);
    if (group_failed(group))
        return UCC_INPROGRESS;
    return start_stage(
        self, (struct collective){COLL_ALLGATHER, .bytes = 1, buffer_plain(mine), buffer_plain(self->verdicts)});
}

static ucc_status_t fail_on_device(struct direct *self, ucc_status_t status)
{
    task_fail(self->task, status, "the device has failed");
    return UCC_INPROGRESS;
}

static ucc_status_t test_device(struct direct *self)
{
    if ((self->awaits_errand && !self->cuda->errand_done(self->staging->gate)) ||
        (self->ends_at && clock_now() < self->ends_at))
        return UCC_INPROGRESS;
    self->awaits_errand = false;
    return self->staging ? staging_test(self->staging) : UCC_OK;
}

static ucc_status_t await_device(struct direct *self, ucc_status_t queued)
{
    ucc_status_t status = queued == UCC_OK ? test_device(self) : queued;
    if (status == UCC_INPROGRESS)
        list_append(self->task->group->fabric->tl_state[TL_CUDA], &self->working);
    return status < 0 ? fail_on_device(self, status) : status;
}

/* On one GPU a rank either folds an allreduce or collects it. */
static void send_errand(struct direct *self)
{
    bool collects_later = self->step < STEP_COLLECT && self->task->coll.kind == COLL_ALLREDUCE && !self->one_gpu;
    self->awaits_errand = self->errand.fold.count || self->errand.copies;
    if (self->awaits_errand)
        self->cuda->start_errand(self->staging->gate, &self->errand, !collects_later);
}

static ucc_status_t run_on_device(struct direct *self, ucc_status_t (*enqueue)(struct direct *))
{
    const struct collective *coll = &self->task->coll;
    const struct device_gate *gate = self->staging->gate;
    self->errand.fold.count = self->errand.copies = 0;
    self->by_errand = gate && gate->device == self->staging->device &&
                      (coll->reduction || staged_is_plain(coll->dst)) && self->cuda->takes_errand(gate);
    /* That rank has given up, so it will not confirm. */
    if (!permits_lock(self))
        return UCC_OK;
    ucc_status_t queued = enqueue(self);
    if (self->by_errand)
        send_errand(self);
    self->by_errand = false;
    permits_unlock();
    return await_device(self, queued);
}

/* Processes take turns on one GPU, and after an allreduce it is the turn of one that has collected. If its stream is
 * released a little before that of the one that has folded, its next kernels need no switch. */
static ucc_status_t deliver(struct direct *self)
{
    const struct task *task = self->task;
    if (self->staging->gate && self->staging->gate->holds && task->coll.kind == COLL_ALLREDUCE && self->one_gpu &&
        !self->one_process && self->latest == task->group->rank)
        self->ends_at = clock_now() + HEAD_START_SECONDS;
    return await_device(self, work_deliver(self));
}

/* At the end ranks meet twice: to learn that all have read, and that none had given up its buffers before that. */
static ucc_status_t meet(struct direct *self)
{
    if (self->step == STEP_COLLECT && (self->task->coll.kind != COLL_ALLREDUCE || self->one_process))
        self->step = STEP_CONFIRM;
    return start_stage(self, (struct collective){COLL_BARRIER});
}

static ucc_status_t take_step(struct direct *self, enum step step)
{
    switch (step) {
    case STEP_PREPARE: return await_device(self, work_prepare(self));
    case STEP_SHOW: return show(self);
    case STEP_MAP: return map(self);
    case STEP_WORK:
        return memchr(self->verdicts, false, self->task->group->size) ? fall_back(self)
                                                                      : run_on_device(self, work_enqueue);
    case STEP_COLLECT: return run_on_device(self, work_collect);
    case STEP_DELIVER: return deliver(self);
    default: return meet(self);
    }
}

static ucc_status_t advance(struct direct *self)
{
    while (self->step != STEP_FINISH) {
        if (group_failed(self->task->group) || take_step(self, self->step++) != UCC_OK)
            return UCC_INPROGRESS;
    }
    return release(self);
}

static void resume(struct direct *self)
{
    struct task *task = self->task;
    if ((self->cancelled ? release(self) : advance(self)) == UCC_OK)
        task_finish(task);
}

static void stage_done(struct task *stage)
{
    struct direct *self = container_of(stage, struct direct, stage);
    self->in_stage = false;
    resume(self);
}

bool direct_test(struct direct *self)
{
    ucc_status_t status = test_device(self);
    if (status == UCC_INPROGRESS)
        return false;
    list_remove(&self->working);
    if (status == UCC_OK)
        resume(self);
    else
        fail_on_device(self, status);
    return true;
}

static ucc_status_t direct_start(struct task *task)
{
    struct direct *self = task->state = pool_get(task->group->pool, state_bytes(task));
    if (!self) {
        task_fail(task, UCC_ERR_NO_MEMORY, "no memory for tl/cuda");
        return UCC_INPROGRESS;
    }
    memset(self, 0, state_bytes(task));
    self->task = task;
    list_init(&self->working);
    self->seen = self->shown + task->group->size;
    return advance(self);
}

static ucc_status_t direct_cancel(struct task *task)
{
    struct direct *self = task->state;
    if (!self)
        return UCC_OK;
    self->cancelled = true;
    permit_revoke(self);
    if (self->staging)
        self->cuda->drain(self->staging->device);
    list_remove(&self->working);
    return self->in_stage && task_cancel(&self->stage) != UCC_OK ? UCC_INPROGRESS : release(self);
}

static void direct_visit_awaited(struct task *task, peer_visitor visit, void *argument)
{
    struct direct *self = task->state;
    if (self && self->in_stage)
        task_visit_awaited(&self->stage, visit, argument);
}

const struct algorithm cuda_direct = {"tl/cuda", "direct", direct_start, direct_cancel, direct_visit_awaited};
