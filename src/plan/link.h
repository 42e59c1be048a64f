/* A link moves messages between two ranks. Each peer has its own choice of link, so one plan may use several. */
#ifndef TUTTI_PLAN_LINK_H
#define TUTTI_PLAN_LINK_H

#include "plan/task.h"

/* One message. The executor owns it, and sets every field before `send` or `receive`; the link changes none, but
 * `is_leaving` and by task_takes_short.
 *
 * Its key is task->envelope with `label` for its own. Messages with one key between two ranks match first in, first
 * out, and the executor has at most one send and one receive with that key and peer in progress. Any transfer may
 * wait for its partner to be started: nothing relies on a send being buffered. */
struct transfer {
    struct task *task;
    struct buffer buffer; /* may have an accessor */
    size_t bytes;         /* any length, 0 too; the link fails the task if the two sides differ */
    rank_t peer;          /* a rank of task->group, never the caller's */
    uint16_t label;
    bool is_send;
    bool is_leaving; /* it only waits for bytes to leave this process, so the peer may have finished */
};

/* Where the link's own state lies: `state_bytes` of uninitialised room, aligned to 8, right after the transfer. */
static inline void *transfer_state(struct transfer *transfer)
{
    return transfer + 1;
}

static inline struct transfer *transfer_of_state(void *state)
{
    return (struct transfer *)state - 1;
}

struct link {
    size_t state_bytes; /* a multiple of 8, and small: a million collectives may wait, each with two transfers */
    int score;          /* of the links that reach a peer, the one with the highest serves it */
    bool is_shared_memory;

    /* UCC_OK: complete, so the buffer is the executor's again. UCC_INPROGRESS: transfer_done follows, or else the
     * link has called task_fail (now or later) and `cancel` follows. There is no other result. */
    ucc_status_t (*send)(struct transfer *transfer);
    ucc_status_t (*receive)(struct transfer *transfer);

    /* Once for each transfer in progress of a failed task. UCC_OK: the link has let go of the transfer and its
     * buffer. UCC_INPROGRESS: it calls transfer_done when it has. */
    ucc_status_t (*cancel)(struct transfer *transfer);

    /* Whether such a transfer could stay in device memory. May be NULL. */
    bool (*stays_on_device)(const struct task *task, struct buffer buffer, size_t bytes);
};

/* The link calls this from its progress only: never from inside the three calls above, and only where they may be
 * called, since it starts further transfers. The transfer may be reused or freed before it returns. */
void transfer_done(struct transfer *transfer) EXPORTED(transfer_done);

#endif
