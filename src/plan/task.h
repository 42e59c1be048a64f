/* A task is one collective on one group, run by one algorithm. A request is a task, and a step of a plan may be a
 * sub-task. Everything here runs under the context's lock, where it has one, and never waits for a peer. */
#ifndef TUTTI_PLAN_TASK_H
#define TUTTI_PLAN_TASK_H

#include "collective/envelope.h"
#include "util/list.h"

struct builder;
struct group;
struct task;

/* `peer` is a fabric rank. */
typedef void (*peer_visitor)(rank_t peer, void *argument);

/* A plan (see PLAN in builder.h), or a transport's shortcut. */
struct algorithm {
    const char *component; /* under which settings and traces know it: "tl/shm", "cl/hier" */
    const char *name;

    /* UCC_OK: finished, and task_finish is not called. UCC_INPROGRESS: it will be, or the task has failed.
     * There is no other result. State comes from the context's pool here and goes back when the task ends, so a
     * task can be started again and has no destructor. */
    ucc_status_t (*start)(struct task *task);

    /* Called once, for a task in progress whose team has failed, and never from inside a transport. UCC_OK: it has
     * let go of its buffers and its state. UCC_INPROGRESS: it calls task_finish when it has, even if a peer is
     * dead or stopped. NULL if it holds nothing. */
    ucc_status_t (*cancel)(struct task *task);

    /* Names each peer without whose further help the task cannot finish; those that it waits for now at least.
     * NULL if there is never one. */
    void (*visit_awaited)(struct task *task, peer_visitor visit, void *argument);

    /* The rest is a plan's, and only `build` is needed. */
    void (*build)(struct builder *b);
    bool alternates;  /* odd segments have another plan than even ones */
    bool is_onesided; /* it takes dst_blocks for the places at the peers */

    /* For one that cuts the collective by itself. Its places then count from the start of the whole buffers. */
    size_t (*count_segments)(const struct task *task);

    /* For one whose first step is a call that keeps state in scratch: the plan has ended, or is cancelled. */
    void (*release)(struct task *task, void *scratch);

    bool is_direct; /* also of a shortcut: each block goes from its owner to its place, as one message */
};

/* An algorithm, and what it needs to know besides the collective. Each number is 0 where it has none. */
struct choice {
    const struct algorithm *algorithm;
    uint32_t segment_bytes;
    uint16_t radix;
    uint16_t window; /* how many segments are in flight at once; 0 stands for 1 */
};

struct task {
    struct collective coll;
    struct envelope envelope; /* `team` is not set */
    struct group *group;
    struct choice choice;
    void *state;         /* the algorithm's */
    unsigned label_bits; /* that the plans above it have taken of envelope.label */

    /* Runs after task_finish, once the transport has returned, so it may start other tasks. The result is the
     * team's status. */
    void (*done)(struct task *task);
    struct list finished; /* an empty list except between task_finish and `done` */
};

static inline ucc_status_t task_start(struct task *task)
{
    list_init(&task->finished);
    return task->choice.algorithm->start(task);
}

/* As the algorithm's, but also right for a task that has finished and whose `done` is still to run. */
ucc_status_t task_cancel(struct task *task);
void task_visit_awaited(struct task *task, peer_visitor visit, void *argument);

void task_finish(struct task *task) EXPORTED(task_finish);

/* Each fails the task's team on all its ranks, with one message. The task just stays as it is: `cancel` follows.
 * Until then it must take no data for good. Only the first failure of a team counts, so repeats are harmless.
 * `peer` is a fabric rank. */
void task_fail(struct task *task, ucc_status_t status, const char *format, ...) EXPORTED(task_fail) PRINTF_LIKE(3) COLD;
void task_fail_signature(struct task *task, rank_t peer, const struct envelope *theirs) EXPORTED(task_fail_signature);
void task_fail_length(struct task *task, rank_t peer, size_t expected, size_t sent) EXPORTED(task_fail_length);

/* For a message that differs from its receive. Whether the group forgives that, as a block that is only shorter than
 * its room. Then *room becomes `sent`. */
bool task_takes_short(const struct task *task, const struct envelope *theirs, size_t sent, size_t *room) COLD;

/* Whether a whole message may fill a receive of *room bytes. If not, the task has been failed. */
static inline bool task_admits(struct task *task, rank_t peer, const struct envelope *theirs, size_t sent, size_t *room)
{
    bool agrees = envelope_agrees(&task->envelope, theirs);
    if (likely(agrees && sent == *room) || task_takes_short(task, theirs, sent, room))
        return true;
    if (agrees)
        task_fail_length(task, peer, *room, sent);
    else
        task_fail_signature(task, peer, theirs);
    return false;
}

/* Where the three task_fail calls go: to whoever made the group. */
struct failure_hooks {
    void (*cause)(struct task *task, ucc_status_t status, const char *cause);
    void (*signature)(struct task *task, rank_t peer, const struct envelope *theirs);
    void (*length)(struct task *task, rank_t peer, size_t expected, size_t sent);
};

#endif
