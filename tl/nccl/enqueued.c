/* Enqueued collectives go to NCCL on the caller's own stream. */
#include "tl/nccl/tl_nccl.h"
#include "util/log.h"

#include <sched.h>
#include <stdlib.h>

static struct nccl_comm *comm_of(const struct group *group)
{
    const struct nccl_group *self = group->state[tl_nccl.id];
    return self ? self->for_enqueued : NULL;
}

/* NCCL connects on first use, and so may wait for a peer here. The watchdog then sees to a lost one. */
static ucc_status_t await_call(const struct group *group, struct nccl_comm *comm, struct device_watch *watch)
{
    ucc_status_t status = nccl_module()->test(comm);
    if (status == UCC_INPROGRESS) {
        __atomic_store_n(&watch->is_waiting, 1, __ATOMIC_RELAXED);
        while ((status = nccl_module()->test(comm)) == UCC_INPROGRESS &&
               __atomic_load_n(group->status, __ATOMIC_RELAXED) == UCC_OK)
            sched_yield();
    }
    return status == UCC_INPROGRESS ? UCC_ERR_IO_ERROR : status;
}

static ucc_status_t report(void)
{
    return log_failure(UCC_ERR_IO_ERROR, "NCCL reports: %s", nccl_module()->last_error());
}

static ucc_status_t share_id(struct group *group, struct nccl_id *id)
{
    if (!group->rank && !nccl_module()->make_id(id))
        return report();
    return enqueue_bcast(group, id, sizeof *id);
}

static ucc_status_t prepare(struct group *group, const struct enqueued *enqueued)
{
    if (!enqueued->has_gpu_each)
        return UCC_OK;
    /* NCCL starts in threads of its own, whose calls would break the capture. */
    if (enqueued->began_in_capture) {
        log_warn_once("a team's first enqueued collective is being captured, so it will do without NCCL. Call "
                      "tutti_team_prepare_enqueue before, or give PyTorch a device_id");
        return UCC_OK;
    }
    context_lock(group->team->context);
    struct nccl_group *self = nccl_group_of(group);
    context_unlock(group->team->context);
    if (!self)
        return log_failure(UCC_ERR_NO_MEMORY, "no memory for NCCL's communicator");
    struct nccl_id id;
    TRY(share_id(group, &id));
    device_module()->lend_context(enqueued->device);
    struct nccl_comm *comm = nccl_module()->start(&id, group->rank, group->size);
    __atomic_store_n(&self->for_enqueued, comm, __ATOMIC_RELEASE);
    ucc_status_t status = comm ? await_call(group, comm, enqueued->watch) : UCC_ERR_IO_ERROR;
    device_module()->reclaim_context();
    __atomic_store_n(&enqueued->watch->is_waiting, 0, __ATOMIC_RELAXED);
    return status == UCC_OK ? UCC_OK : report();
}

static int score(const struct task *task)
{
    struct shape shape = nccl_shape_of(task);
    return comm_of(task->group) && nccl_serves(&shape, task->group->config, &(struct device_fold){0}) ? ENQUEUE_BY_NCCL
                                                                                                      : 0;
}

static ucc_status_t enqueue(const struct task *task, void *stream)
{
    const struct device_module *cuda = device_module();
    const struct enqueued *enqueued = team_requests(task->group->team)->enqueued;
    struct nccl_comm *comm = comm_of(task->group);
    struct shape shape = nccl_shape_of(task);
    struct device_fold fold = {0};
    nccl_serves(&shape, task->group->config, &fold);
    if (collective_overwrites_blocks(&task->coll))
        return log_failure(UCC_ERR_INVALID_PARAM, "NCCL cannot run an enqueued alltoall in place");
    if (!cuda->write_on(enqueued->device, stream, &enqueued->watch->is_waiting, 1))
        return enqueue_report_cuda();
    cuda->lend_context(enqueued->device);
    bool is_queued = nccl_module()->enqueue(comm, &task->coll, fold.datatype, fold.op, stream) &&
                     await_call(task->group, comm, enqueued->watch) == UCC_OK;
    cuda->reclaim_context();
    /* In a capture the stream will not take back what the host has said. */
    if (cuda->is_capturing(enqueued->device, stream))
        __atomic_store_n(&enqueued->watch->is_waiting, 0, __ATOMIC_RELAXED);
    if (!is_queued)
        return report();
    device_count(PATH_NCCL);
    return cuda->write_on(enqueued->device, stream, &enqueued->watch->is_waiting, 0) ? UCC_OK : enqueue_report_cuda();
}

static void abort_comm(struct group *group)
{
    if (comm_of(group))
        nccl_module()->abort(comm_of(group));
}

const struct enqueuer nccl_enqueuer = {prepare, score, enqueue, abort_comm};
