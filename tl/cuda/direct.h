/* Ranks read each other's device memory. Memory type is each rank's own business, so they first show each other
 * their buffers; if any cannot be reached, all run the algorithm that they would have run without tl/cuda. */
#ifndef TUTTI_TL_CUDA_DIRECT_H
#define TUTTI_TL_CUDA_DIRECT_H

#include "core/tl.h"
#include "cuda/module.h"

/* What one rank shows another. */
struct showing {
    struct device_export src, dst; /* all of the src that the other reads, and the dst of an allreduce */
    uint64_t bytes;                /* of that src */
    uint64_t permit;               /* 0 if this rank cannot take part */
    uint64_t process, gpu;
    double arrival;
};

struct contact {
    char *src, *dst;
    struct device_mapping *mappings[2];
};

enum step { STEP_SHOW, STEP_MAP, STEP_WORK, STEP_MEET, STEP_COLLECT, STEP_PART, STEP_CONFIRM, STEP_FINISH };

struct direct {
    struct task *task;
    struct task stage;
    rank_t latest;
    enum step step; /* the next */
    bool staging, cancelled, has_queued, one_process, one_gpu;

    const struct device_module *cuda;
    struct device_queue *queue;
    uint32_t fence;
    struct list working; /* in the fabric's list until the device has passed the fence */

    struct list permitted;
    uint64_t permit;

    ucc_datatype_t datatype;
    ucc_reduction_op_t op;
    uint8_t verdicts[DEVICE_MOST_RANKS];
    struct contact contacts[DEVICE_MOST_RANKS];
    struct showing *seen, shown[]; /* one for each rank, in both */
};

extern const struct algorithm cuda_direct;

/* Goes on if the device has passed the fence. */
bool direct_test(struct direct *self);

/* work.c. The first two say whether this rank can go on, and the others whether the device took the work. */
bool work_show(struct direct *self);
bool work_map(struct direct *self);
bool work_enqueue(struct direct *self);
bool work_collect(struct direct *self);

/* permits.c. No mapping keeps the memory of a rank in the same process alive, so work is queued only while every
 * such rank's permit stands, and a rank that gives up revokes its own and then drains the device. */
void permit_grant(struct direct *self);
void permit_revoke(struct direct *self);
bool permits_lock(const struct direct *self);
void permits_unlock(void);

#endif
