/* Posted collectives. Ranks may differ in their memory and in the order of their posts, and NCCL allows neither. So
 * rank 0 first hears that all have come with device memory, and then gives the collective a ticket: its place in NCCL's
 * order. Without one, all run what they would have run without this transport. */
#include "memory/staging.h"
#include "plan/builder.h"
#include "tl/nccl/tl_nccl.h"
#include "util/log.h"

#include <stdlib.h>

struct nccl_task {
    struct task *task, *waiter;
    struct list waiting;
    ucc_status_t (*poll)(struct nccl_task *self); /* what the waiter waits for */
    struct nccl_group *shared;
    struct staging *staging; /* NULL unless this rank can take part */
    uint8_t can_take_part;
    bool has_fallen_back, is_queued, is_marked;
    struct {
        uint32_t ticket; /* from 1 */
        struct nccl_id id;
    } verdict;
    struct gpu_seat seat, *seats;
};

/* NCCL works in the application's context, which a held stream may lock. */
static struct staging *find_staging(const struct task *task, const struct nccl_group *shared)
{
    const struct collective *coll = &task->coll;
    struct staging *staging = staging_of(coll->src);
    if (!staged_is_plain(coll->src) || !staged_is_plain(coll->dst) || collective_overwrites_blocks(coll) ||
        !staging_device(staging) || device_module()->has_streams(staging->device) ||
        (shared->device && shared->device != staging->device))
        return NULL;
    return staging;
}

/* The sub-task stays the collective itself, and the later steps do nothing. */
static bool fall_back(struct nccl_task *self, struct task *sub)
{
    struct shape shape = nccl_shape_of(self->task);
    shape.components &= ~(1U << tl_nccl.id);
    self->has_fallen_back = true;
    choose_algorithm(&shape, self->task->group->config, &sub->choice);
    return true;
}

static bool report_to_first(struct task *task, void *scratch, struct task *sub)
{
    struct nccl_task *self = scratch;
    *self = (struct nccl_task){task};
    list_init(&self->waiting);
    if (task->envelope.set)
        return fall_back(self, sub);
    self->shared = nccl_group_of(task->group);
    self->staging = self->shared ? find_staging(task, self->shared) : NULL;
    self->can_take_part = self->staging && !self->shared->shares_gpus;
    struct buffer answer = buffer_plain(&self->can_take_part);
    sub->coll =
        (struct collective){COLL_REDUCE, 0, 1, answer, answer, exec_reductions[UCC_DT_UINT8 / 8][UCC_OP_MIN], 1};
    return true;
}

static bool give_ticket(struct task *task, void *scratch, struct task *sub)
{
    struct nccl_task *self = scratch;
    if (self->has_fallen_back)
        return false;
    if (!task->group->rank && self->can_take_part &&
        (self->shared->tickets || nccl_module()->make_id(&self->verdict.id)))
        self->verdict.ticket = ++self->shared->tickets;
    struct buffer verdict = buffer_plain(&self->verdict);
    sub->coll = (struct collective){COLL_BCAST, 0, sizeof self->verdict, verdict, verdict};
    return true;
}

static ucc_status_t start_waiting(struct task *task)
{
    struct nccl_task *self = task->state;
    self->waiter = task;
    list_append(task->group->fabric->tl_state[tl_nccl.id], &self->waiting);
    return UCC_INPROGRESS;
}

/* The buffers are the caller's again only when NCCL's kernel has left. */
static ucc_status_t stop_waiting(struct task *task)
{
    struct nccl_task *self = task->state;
    if (self->shared->for_posted)
        nccl_module()->abort(self->shared->for_posted);
    if (self->is_queued)
        return UCC_INPROGRESS;
    list_remove(&self->waiting);
    return UCC_OK;
}

/* NCCL does not say whom it waits for. Its ring's neighbours will do, since any failure reaches the whole team. */
static void visit_neighbours(struct task *task, peer_visitor visit, void *argument)
{
    const struct group *group = task->group;
    visit(group->members[(group->rank + 1) % group->size].peer, argument);
    visit(group->members[(group->rank + group->size - 1) % group->size].peer, argument);
}

static bool await(struct nccl_task *self, ucc_status_t (*poll)(struct nccl_task *), struct task *sub)
{
    static const struct algorithm waiting = {"tl/nccl", "wait", start_waiting, stop_waiting, visit_neighbours};
    self->poll = poll;
    sub->choice = (struct choice){&waiting};
    sub->state = self;
    return true;
}

bool nccl_advance(struct list *all)
{
    bool moved = false;
    list_for_each_item (struct nccl_task, self, all, waiting) {
        ucc_status_t status = group_failed(self->task->group) && !self->is_queued ? UCC_INPROGRESS : self->poll(self);
        if (status < 0)
            task_fail(self->task, status, "NCCL reports: %s", nccl_module()->last_error());
        if (status != UCC_OK)
            continue;
        list_remove(&self->waiting);
        task_finish(self->waiter);
        moved = true;
    }
    return moved;
}

static ucc_status_t poll_for_turn(struct nccl_task *self)
{
    return self->shared->turn + 1 == self->verdict.ticket ? UCC_OK : UCC_INPROGRESS;
}

static bool await_turn(struct task *task, void *scratch, struct task *sub)
{
    (void)task;
    struct nccl_task *self = scratch;
    return !self->has_fallen_back && (self->verdict.ticket ? await(self, poll_for_turn, sub) : fall_back(self, sub));
}

static bool is_first(const struct nccl_task *self)
{
    return !self->has_fallen_back && self->verdict.ticket == 1;
}

static bool gather_seats(struct task *task, void *scratch, struct task *sub)
{
    struct nccl_task *self = scratch;
    if (!is_first(self))
        return false;
    self->seat = gpu_seat_of(self->staging->device);
    self->seats = malloc(task->group->size * sizeof self->seat);
    if (!self->seats)
        task_fail(task, UCC_ERR_NO_MEMORY, "no memory for the GPUs of the ranks");
    sub->coll =
        (struct collective){COLL_ALLGATHER, 0, sizeof self->seat, buffer_plain(&self->seat), buffer_plain(self->seats)};
    return self->seats;
}

static ucc_status_t poll_for_call(struct nccl_task *self)
{
    return nccl_module()->test(self->shared->for_posted);
}

static bool start_comm(struct task *task, void *scratch, struct task *sub)
{
    struct nccl_task *self = scratch;
    struct nccl_group *shared = self->shared;
    const struct device_module *cuda = device_module();
    if (!is_first(self) || (shared->shares_gpus = !gpu_seats_are_distinct(self->seats, task->group->size)))
        return false;
    shared->device = self->staging->device;
    shared->watch = cuda->open_watch(shared->device);
    shared->stream = cuda->create_stream(shared->device);
    cuda->lend_context(shared->device);
    if (shared->watch && shared->stream)
        shared->for_posted = nccl_module()->start(&self->verdict.id, task->group->rank, task->group->size);
    cuda->reclaim_context();
    if (!shared->for_posted)
        task_fail(task, UCC_ERR_NO_RESOURCE, "cannot start NCCL: %s", nccl_module()->last_error());
    return shared->for_posted && await(self, poll_for_call, sub);
}

static ucc_status_t poll_for_end(struct nccl_task *self)
{
    struct nccl_group *shared = self->shared;
    ucc_status_t status = poll_for_call(self);
    if (status != UCC_INPROGRESS && !self->is_marked) {
        self->is_marked = true;
        if (!device_module()->write_on(shared->device, shared->stream, &shared->watch->finished,
                                       self->verdict.ticket)) {
            shared->watch->finished = self->verdict.ticket;
            status = UCC_ERR_NO_RESOURCE;
        }
    }
    if (status < 0 && !group_failed(self->task->group))
        return status;
    return __atomic_load_n(&shared->watch->finished, __ATOMIC_ACQUIRE) == self->verdict.ticket ? UCC_OK
                                                                                               : UCC_INPROGRESS;
}

static bool launch(struct task *task, void *scratch, struct task *sub)
{
    struct nccl_task *self = scratch;
    struct nccl_group *shared = self->shared;
    if (self->has_fallen_back)
        return false;
    if (shared->shares_gpus) {
        shared->turn++;
        return fall_back(self, sub);
    }
    struct shape shape = nccl_shape_of(task);
    struct device_fold fold = {0};
    nccl_serves(&shape, task->group->config, &fold);
    device_module()->lend_context(shared->device);
    self->is_queued = nccl_module()->enqueue(shared->for_posted, &task->coll, fold.datatype, fold.op, shared->stream);
    device_module()->reclaim_context();
    if (!self->is_queued)
        task_fail(task, UCC_ERR_IO_ERROR, "NCCL reports: %s", nccl_module()->last_error());
    self->staging->is_counted = true;
    device_count(PATH_NCCL);
    return self->is_queued && await(self, poll_for_end, sub);
}

/* Until all are through, a rank's threads of NCCL may still be sending for it. */
static bool pass_turn(struct task *task, void *scratch, struct task *sub)
{
    (void)task;
    struct nccl_task *self = scratch;
    if (self->has_fallen_back)
        return false;
    self->shared->turn++;
    sub->coll = (struct collective){COLL_BARRIER};
    return true;
}

static void release(struct task *task, void *scratch)
{
    struct nccl_task *self = scratch;
    if (group_failed(task->group) && self->shared && self->shared->for_posted)
        nccl_module()->abort(self->shared->for_posted);
    free(self->seats);
}

static void build(struct builder *b)
{
    static step_call *const steps[] = {report_to_first, give_ticket, await_turn, gather_seats,
                                       start_comm,      launch,      pass_turn};
    plan_scratch(b, sizeof(struct nccl_task));
    for (size_t i = 0; i < ARRAY_LENGTH(steps); i++)
        plan_call(b, steps[i]);
}

const struct algorithm nccl_posted = PLAN("tl/nccl", "posted", build, .release = release);
