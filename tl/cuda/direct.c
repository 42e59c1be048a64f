/* The plan of the shortcut: small collectives on the host, which others run, and work on the device in between. */
#include "tl/cuda/direct.h"

#include "plan/builder.h"
#include "util/clock.h"
#include "util/log.h"

/* See deliver. It is half of what a switch between two processes takes. */
static const double HEAD_START_SECONDS = 70e-6;

static void release(struct task *task, void *scratch)
{
    struct cuda_task *self = scratch;
    access_key_revoke(self);
    if (self->staging && group_failed(task->group))
        self->cuda->drain(self->staging->device);
    list_remove(&self->working);
    for (rank_t rank = 0; rank < self->task->group->size; rank++) {
        for (size_t side = 0; side < ARRAY_LENGTH(self->peers->mappings); side++) {
            if (self->peers[rank].mappings[side])
                self->cuda->release_mapping(self->peers[rank].mappings[side]);
        }
    }
    if (self->input.address || self->output.address)
        staging_wait(self->staging);
    scratch_put(&self->input);
    scratch_put(&self->output);
}

static ucc_status_t test_device(struct cuda_task *self)
{
    if ((self->awaits_batch && !self->cuda->batch_done(self->staging->semaphore)) ||
        (self->ends_at && clock_now() < self->ends_at))
        return UCC_INPROGRESS;
    self->awaits_batch = false;
    return self->staging ? staging_test(self->staging) : UCC_OK;
}

static ucc_status_t start_waiting(struct task *task)
{
    struct cuda_task *self = task->state;
    self->waiter = task;
    list_append(task->group->fabric->tl_state[tl_cuda.id], &self->working);
    return UCC_INPROGRESS;
}

static ucc_status_t check_device(struct cuda_task *self, ucc_status_t status)
{
    if (status < 0)
        task_fail(self->task, status, "the device has failed");
    return status;
}

static bool await_device(struct cuda_task *self, ucc_status_t queued, struct task *sub)
{
    static const struct algorithm waiting = {"tl/cuda", "wait", start_waiting};
    sub->choice = (struct choice){&waiting};
    sub->state = self;
    return check_device(self, queued == UCC_OK ? test_device(self) : queued) == UCC_INPROGRESS;
}

bool direct_test(struct cuda_task *self)
{
    ucc_status_t status = check_device(self, test_device(self));
    if (status != UCC_INPROGRESS)
        list_remove(&self->working);
    if (status == UCC_OK)
        task_finish(self->waiter);
    return status != UCC_INPROGRESS;
}

/* On one GPU a rank either folds an allreduce or collects it. */
static void send_batch(struct cuda_task *self)
{
    bool collects_later = !self->has_collected && self->task->coll.kind == COLL_ALLREDUCE && !self->one_gpu;
    self->awaits_batch = self->batch.fold.count || self->batch.copies;
    if (self->awaits_batch)
        self->cuda->start_batch(self->staging->semaphore, &self->batch, !collects_later);
}

static bool run_on_device(struct cuda_task *self, ucc_status_t (*enqueue)(struct cuda_task *), struct task *sub)
{
    const struct collective *coll = &self->task->coll;
    const struct device_semaphore *semaphore = self->staging->semaphore;
    self->batch.fold.count = self->batch.copies = 0;
    self->by_batch = semaphore && semaphore->device == self->staging->device &&
                     (coll->reduction || staged_is_plain(coll->dst)) && self->cuda->takes_batch(semaphore);
    /* That rank has given up, so it will not confirm. */
    if (!access_keys_lock(self))
        return false;
    ucc_status_t queued = enqueue(self);
    if (self->by_batch)
        send_batch(self);
    self->by_batch = false;
    access_keys_unlock();
    return await_device(self, queued, sub);
}

static size_t state_bytes(rank_t size)
{
    return sizeof(struct cuda_task) + 2 * sizeof(struct exports) * size;
}

static bool prepare(struct task *task, void *scratch, struct task *sub)
{
    struct cuda_task *self = memset(scratch, 0, state_bytes(task->group->size));
    self->task = task;
    list_init(&self->working);
    self->imported = self->exported + task->group->size;
    return await_device(self, work_prepare(self), sub);
}

static bool exchange_exports(struct task *task, void *scratch, struct task *sub)
{
    (void)task;
    struct cuda_task *self = scratch;
    work_export(self);
    sub->coll = (struct collective){COLL_ALLTOALL, 0, sizeof *self->exported, buffer_plain(self->exported),
                                    buffer_plain(self->imported)};
    return true;
}

/* The sub-task stays the collective itself, and the later steps do nothing. */
static bool fall_back(struct cuda_task *self)
{
    if (self->cuda) {
        device_count(PATH_FALLBACK);
        log_warn_once("a long collective on device memory goes through the host, which is much slower: not every rank "
                      "has device memory that the others can map, or a kernel for its datatype and operation");
    }
    self->fell_back = true;
    return true;
}

static bool map(struct task *task, void *scratch, struct task *sub)
{
    struct cuda_task *self = scratch;
    for (rank_t rank = 0; rank < task->group->size; rank++) {
        if (!self->imported[rank].access_key)
            return fall_back(self);
    }
    uint8_t *mine = &self->ready[task->group->rank];
    *mine = work_map(self);
    sub->coll = (struct collective){COLL_ALLGATHER, 0, 1, buffer_plain(mine), buffer_plain(self->ready)};
    return true;
}

static bool work(struct task *task, void *scratch, struct task *sub)
{
    struct cuda_task *self = scratch;
    if (self->fell_back)
        return false;
    return memchr(self->ready, false, task->group->size) ? fall_back(self) : run_on_device(self, work_enqueue, sub);
}

static bool barrier(struct task *task, void *scratch, struct task *sub)
{
    (void)task;
    sub->coll = (struct collective){COLL_BARRIER};
    return !((struct cuda_task *)scratch)->fell_back;
}

/* Within a process the folds have written every rank's result. */
static bool barrier_before_collect(struct task *task, void *scratch, struct task *sub)
{
    return barrier(task, scratch, sub) && !((struct cuda_task *)scratch)->one_process;
}

static bool collect(struct task *task, void *scratch, struct task *sub)
{
    (void)task;
    struct cuda_task *self = scratch;
    self->has_collected = true;
    return !self->fell_back && !self->one_process && run_on_device(self, work_collect, sub);
}

/* Processes take turns on one GPU, and after an allreduce it is the turn of one that has collected. If its stream is
 * released a little before that of the one that has folded, its next kernels need no switch. */
static bool deliver(struct task *task, void *scratch, struct task *sub)
{
    struct cuda_task *self = scratch;
    if (self->fell_back)
        return false;
    if (!self->staging->is_counted)
        device_count(PATH_DIRECT);
    self->staging->is_counted = true;
    if (self->staging->semaphore && self->staging->semaphore->holds && task->coll.kind == COLL_ALLREDUCE &&
        self->one_gpu && !self->one_process && self->latest == task->group->rank)
        self->ends_at = clock_now() + HEAD_START_SECONDS;
    return await_device(self, work_deliver(self), sub);
}

static void build(struct builder *b)
{
    plan_scratch(b, state_bytes(b->size));
    plan_call(b, prepare);
    plan_call(b, exchange_exports);
    plan_call(b, map);
    plan_call(b, work);
    if (b->coll->kind == COLL_ALLREDUCE) {
        plan_call(b, barrier_before_collect);
        plan_call(b, collect);
    }
    /* Ranks meet twice: to learn that all have read, and that none had given up its buffers before that. */
    plan_call(b, barrier);
    plan_call(b, barrier);
    plan_call(b, deliver);
}

const struct algorithm cuda_direct = PLAN("tl/cuda", "direct", build, .release = release);
