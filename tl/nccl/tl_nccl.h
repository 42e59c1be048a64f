/* NCCL, for teams with a GPU for each rank. It needs one order of collectives on all ranks, so tagged ones stay away.
 */
#ifndef TUTTI_TL_NCCL_TL_NCCL_H
#define TUTTI_TL_NCCL_TL_NCCL_H

#include "request/enqueue.h"
#include "team/tl.h"
#include "tl/nccl/module.h"

/* A team's. Posted collectives and enqueued ones each have their own order, and so their own communicator. */
struct nccl_group {
    struct nccl_comm *for_enqueued, *for_posted;

    /* See posted.c. */
    struct device *device;
    struct device_watch *watch;
    void *stream;
    uint32_t tickets, turn;
    bool shares_gpus;
};

extern struct component tl_nccl;
extern const struct algorithm nccl_posted;
extern const struct enqueuer nccl_enqueuer;

/* NULL if the process has not loaded CUDA, or there is no NCCL. */
const struct nccl_module *nccl_module(void);

/* NULL when memory is short. */
struct nccl_group *nccl_group_of(struct group *group);

/* Whether NCCL can run it, and the settings let it. Of `fold` it sets the datatype and the operation. */
bool nccl_serves(const struct shape *shape, const struct config *config, struct device_fold *fold);

static inline struct shape nccl_shape_of(const struct task *task)
{
    struct shape shape = task->group->shape;
    shape.kind = task->coll.kind;
    shape.bytes = task->coll.bytes;
    shape.reduction = task->coll.reduction;
    return shape;
}

/* In posted.c, for the transport's `progress`. */
bool nccl_advance(struct list *all);

#endif
