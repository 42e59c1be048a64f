/* The general path. A run is a set of flows that start together: those of a collective, or of one transfer.
 *
 * A flow that waits for a peer holds neither ring nor pool. Its data goes out unasked only while that is small and
 * there is credit; otherwise it sends ASK, and the reader, once it has posted, answers GO or copies the data by
 * itself. A reader that has not posted moves the message aside. When the pool stays full, data takes the rings. */
#ifndef TUTTI_TL_SHM_RUN_H
#define TUTTI_TL_SHM_RUN_H

#include "tl/shm/shm.h"

struct shm_run {
    struct task *task;
    struct shm *shm;
    const struct route *routes;  /* by the ranks that its flows name */
    const struct route *partner; /* if it has only one */
    struct list flows;
    struct list ripe;                   /* in shm->ripe once the last flow has ended */
    void (*ended)(struct shm_run *run); /* from progress, unless the team has failed; NULL while it is starting */
    rank_t other_blocks;                /* that its destination has beside the one that a flow fills */
    uint16_t label;
    bool is_answered; /* every member waits for every other, so small messages need no credit */
};

struct shm_flow;

struct flow_ops {
    /* Does what it can now. Having been taken off its queue, it joins one again if it is held up. */
    void (*advance)(struct shm *shm, struct shm_flow *flow);
    void (*visit_awaited)(const struct shm_flow *flow, peer_visitor visit, void *argument);
    void (*destroy)(struct shm *shm, struct shm_flow *flow);
};

struct shm_flow {
    const struct flow_ops *ops;
    struct shm_run *run; /* NULL for a notice */
    struct list in_run;
    struct list queue; /* in shm->ready, shm->starved or a channel's `blocked` */
};

/* A flow's interest in the messages with one key from one channel. */
struct claim {
    struct match_entry entry;
    struct shm_flow *flow;
    const struct route *route;
    bool is_filed;
};

static inline struct envelope run_envelope(const struct shm_run *run)
{
    struct envelope envelope = run->task->envelope;
    envelope.label = run->label;
    return envelope;
}

/* For a run whose other members are set. Its flows follow. */
void run_open(struct shm_run *run);

/* UCC_OK if they have all ended well. Else `ended` follows, or a cancel. */
ucc_status_t run_await(struct shm_run *run, void (*ended)(struct shm_run *run));

void run_cancel(struct shm_run *run);
void run_visit_awaited(const struct shm_run *run, peer_visitor visit, void *argument);

/* These fail the task when they fail. */
void *run_allocate(struct shm_run *run, size_t bytes);
bool run_check(struct shm_run *run, ucc_status_t status);

/* `bytes` is the size of the whole flow, which the caller then fills in. NULL when memory is short. */
void *flow_new(struct shm_run *run, const struct flow_ops *ops, size_t bytes);
void flow_end(struct shm *shm, struct shm_flow *flow);
void flow_wake(struct shm *shm, struct shm_flow *flow);
void flow_block(struct shm *shm, struct shm_flow *flow, struct shm_channel *channel);

void claim_init(struct claim *claim, struct shm_flow *flow, rank_t rank);
void claim_file(struct shm *shm, struct match_table *table, struct claim *claim);
void claim_withdraw(struct match_table *table, struct claim *claim);

enum send_mode {
    SEND_IDLE, /* two copies beat one by the kernel: the sender has nothing else to do, or that one is slow */
    SEND_BUSY, /* it has data to take in too, so the reader had better do all the work */
    SEND_GATE, /* the buffer is being overwritten, so it is read once, in order */
    SEND_KEEP, /* reading it is dear, so each part also goes to the sender's own block of dst */
};

/* In pull.c: whether data had better be copied by its readers, straight from the sender, if it is long enough. */
bool prefers_pull(const struct shm_run *run, enum send_mode mode, rank_t readers, size_t bytes);
void count_if_pull_is_lost(const struct shm_run *run, enum send_mode mode, rank_t readers, size_t bytes) COLD;

/* In send.c. NO_RANK stands for all other members. Gives the flow, or NULL if everything has gone out. */
struct outflow *run_send(struct shm_run *run, rank_t rank, struct buffer from, size_t bytes, enum send_mode mode);

/* Has `follower` woken as the gate moves on, and *passed kept at the number of bytes that it has read,
 * and in the end at SIZE_MAX. */
void outflow_lead(struct outflow *gate, struct shm_flow *follower, size_t *passed);
void outflow_hear(struct shm *shm, struct claim *claim, enum cell_kind kind, struct go go);

/* Long messages go round a few chunks, which so stay in the cache. If those are held for long, by readers that do not
 * progress, this says yes all the same: then the rest of the pool serves, and after that the rings. */
bool window_is_open(struct shm *shm);

/* In buffered.c: one message that fits the ring, now or as soon as there is room. `run` is NULL for a notice. */
void send_buffered(struct shm *shm, struct shm_run *run, struct shm_channel *channel, enum cell_kind kind,
                   const struct envelope *envelope, const void *payload, size_t length);

/* In copy.c. */
void run_copy(struct shm_run *run, struct buffer to, struct buffer from, size_t bytes);

/* In receive.c. */
void run_receive(struct shm_run *run, rank_t rank, struct buffer to, size_t bytes);

/* In merge.c: `out` becomes the reduction, in rank order, of `own` and what all other members send. With `only`
 * other than NO_RANK it becomes a copy of what that member sends. No byte is written before `gate` has read it. */
void run_merge(struct shm_run *run, rank_t only, struct buffer own, struct buffer out, size_t bytes,
               struct outflow *gate);

static inline bool needs_credit(bool is_answered, size_t bytes)
{
    return !is_answered || bytes > 4 * (size_t)CACHE_LINE;
}

#endif
