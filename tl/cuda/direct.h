/* Ranks read each other's device memory. Memory type is each rank's own business, so they first export their buffers
 * to each other; if any cannot be reached, all run the algorithm that they would have run without tl/cuda. */
#ifndef TUTTI_TL_CUDA_DIRECT_H
#define TUTTI_TL_CUDA_DIRECT_H

#include "memory/staging.h"
#include "team/tl.h"

struct cuda_settings {
    uint64_t least_bytes, chunk_bytes, mailbox_bytes;
    bool always;
};

/* What one rank exports to another. */
struct exports {
    struct device_export src, dst; /* all of the src that the other reads, and the dst of an allreduce */
    uint64_t bytes;                /* of that src */
    uint64_t access_key;           /* 0 if this rank cannot take part */
    struct device_home home;
    double arrival;
};

struct peer_buffers {
    char *src, *dst;
    struct device_mapping *mappings[2];
};

struct cuda_task {
    struct task *task;
    struct task *waiter; /* the sub-task that waits for the device */
    rank_t latest;
    bool fell_back, has_collected, one_process, one_gpu;

    const struct device_module *cuda;
    struct staging *staging; /* NULL unless this rank can take part */
    struct list working;     /* in the fabric's list while it waits for the device */

    /* Stand in for a src that peers cannot read where it is, and for a dst that a fold cannot write or share. */
    struct scratch input, output;
    char *result; /* where a fold goes */

    struct list in_keys;
    uint64_t access_key;

    struct device_batch batch; /* its fold serves without a batch too */
    bool by_batch, awaits_batch;
    double ends_at; /* at the earliest, or 0 */
    uint8_t ready[DEVICE_MOST_RANKS];
    struct peer_buffers peers[DEVICE_MOST_RANKS];
    struct exports *imported, exported[]; /* one for each rank, in both */
};

extern struct component tl_cuda;
extern const struct algorithm cuda_direct, cuda_chunks;

/* The part of this rank's src that `reader` needs, and the part of its dst that `sender` has a share in. */
static inline struct block task_sent_to(const struct task *task, rank_t reader)
{
    return collective_exchanged(&task->coll, SIDE_SRC, task->group->size, task->group->rank, reader);
}

static inline struct block task_received_from(const struct task *task, rank_t sender)
{
    return collective_exchanged(&task->coll, SIDE_DST, task->group->size, task->group->rank, sender);
}

/* Goes on if the device has done its work. */
bool direct_test(struct cuda_task *self);

/* work.c. Those with a status queue work on the device; with `by_batch`, the two in the middle only describe it. */
ucc_status_t work_prepare(struct cuda_task *self);
void work_export(struct cuda_task *self);
bool work_map(struct cuda_task *self); /* whether this rank can go on */
ucc_status_t work_enqueue(struct cuda_task *self);
ucc_status_t work_collect(struct cuda_task *self);
ucc_status_t work_deliver(struct cuda_task *self);

/* access_keys.c. No mapping keeps the memory of a rank in the same process alive, so work is queued only while every
 * such rank's key stands, and a rank that gives up revokes its own and then drains the device. */
void access_key_issue(struct cuda_task *self);
void access_key_revoke(struct cuda_task *self);
bool access_keys_lock(const struct cuda_task *self);
void access_keys_unlock(void);

#endif
