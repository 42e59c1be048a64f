/* The general path. A run is a collective in steps; a step starts some flows, and the next begins when all have ended.
 *
 * A flow that waits for a peer holds neither ring nor pool. Its data goes out unasked only while that is small and
 * there is credit; otherwise it sends ASK, and the reader, once it has posted, answers GO or copies the data by
 * itself. A reader that has not posted moves the message aside. When the pool stays full, data takes the rings. */
#ifndef TUTTI_TL_SHM_RUN_H
#define TUTTI_TL_SHM_RUN_H

#include "tl/shm/shm.h"

struct run {
    struct task *task;
    struct list flows;
    struct list ripe;
    /* Starts the flows of step `step`. With none left to do, it starts nothing and returns false. */
    bool (*begin_step)(struct run *run);
    size_t step;
    char *scratch;
    size_t scratch_bytes;
    rank_t sent_directly; /* 0, or 1 + the number of blocks that the direct path has also received */
    bool is_stepping;
};

struct flow;

struct flow_ops {
    /* Does what it can now. Having been taken off its queue, it joins one again if it is held up. */
    void (*advance)(struct shm *shm, struct flow *flow);
    void (*visit_awaited)(const struct flow *flow, peer_visitor visit, void *argument);
    void (*destroy)(struct shm *shm, struct flow *flow);
};

struct flow {
    const struct flow_ops *ops;
    struct run *run; /* NULL for a notice */
    struct list in_run;
    struct list queue; /* in shm->ready, shm->starved or a channel's `blocked` */
};

/* A flow's interest in the messages with one key from one channel. */
struct claim {
    struct match_entry entry;
    struct flow *flow;
    const struct route *route;
    bool is_filed;
};

static inline struct shm_group *run_group(const struct run *run)
{
    return run->task->group->tl_state[TL_SHM];
}

static inline struct envelope run_envelope(const struct run *run, unsigned label)
{
    struct envelope envelope = run->task->envelope;
    envelope.label |= label;
    return envelope;
}

/* For struct algorithm, in run.c. */
ucc_status_t run_start(struct task *task, bool (*begin_step)(struct run *), rank_t sent_directly);
ucc_status_t run_cancel(struct task *task);
void run_visit_awaited(struct task *task, peer_visitor visit, void *argument);

void run_continue(struct run *run);

/* These fail the task when they fail. */
void *run_allocate(struct run *run, size_t bytes);
bool run_reserve_scratch(struct run *run, size_t bytes);
bool run_check(struct run *run, ucc_status_t status);

/* `bytes` is the size of the whole flow, which the caller then fills in. NULL when memory is short. */
void *flow_new(struct run *run, const struct flow_ops *ops, size_t bytes);
void flow_end(struct shm *shm, struct flow *flow);
void flow_wake(struct shm *shm, struct flow *flow);
void flow_block(struct shm *shm, struct flow *flow, struct channel *channel);

void claim_init(struct claim *claim, struct flow *flow, unsigned label, rank_t rank);
void claim_file(struct shm *shm, struct match_table *table, struct claim *claim);
void claim_withdraw(struct match_table *table, struct claim *claim);

enum send_mode {
    SEND_IDLE, /* the sender has nothing else to do, so two copies at once beat one by the kernel */
    SEND_BUSY, /* it has data to take in too, so the reader had better do all the work */
    SEND_GATE, /* the buffer is being overwritten, so it is read once, in order */
    SEND_KEEP, /* reading it is dear, so each part also goes to the sender's own block of dst */
};

/* In pull.c: whether data had better be copied by its readers, straight from the sender, if it is long enough. */
bool prefers_pull(const struct run *run, enum send_mode mode, rank_t readers, size_t bytes);

/* In send.c. `ranks` NULL stands for all other members. Gives the flow, or NULL if everything has gone out. */
struct outflow *run_send(struct run *run, unsigned label, const rank_t *ranks, rank_t count, struct buffer from,
                         size_t bytes, enum send_mode mode);

/* Has `follower` woken as the gate moves on, and *passed kept at the number of bytes that it has read,
 * and in the end at SIZE_MAX. */
void outflow_lead(struct outflow *gate, struct flow *follower, size_t *passed);
void outflow_hear(struct shm *shm, struct claim *claim, enum cell_kind kind, struct go go);

/* Long messages go round a few chunks, which so stay in the cache. If those are held for long, by readers that do not
 * progress, this says yes all the same: then the rest of the pool serves, and after that the rings. */
bool window_is_open(struct shm *shm);

/* In letter.c: one message that fits the ring, now or as soon as there is room. `run` is NULL for a notice. */
void send_letter(struct shm *shm, struct run *run, struct channel *channel, enum cell_kind kind,
                 const struct envelope *envelope, const void *payload, size_t length);

/* In copy.c. */
void run_copy(struct run *run, struct buffer to, struct buffer from, size_t bytes);

/* In receive.c. */
void run_receive(struct run *run, unsigned label, rank_t rank, struct buffer to, size_t bytes);

/* In merge.c: `out` becomes the reduction, in rank order, of `own` and what all other members send. With `only`
 * other than NO_RANK it becomes a copy of what that member sends. No byte is written before `gate` has read it. */
void run_merge(struct run *run, unsigned label, rank_t only, struct buffer own, struct buffer out, size_t bytes,
               struct outflow *gate);

/* All messages of a kind in which every rank waits for every other are answered, so they need no credit if small. */
static inline bool needs_credit(enum coll_kind kind, size_t bytes)
{
    return coll_has_root(kind) || bytes > 4 * (size_t)CACHE_LINE;
}

#endif
