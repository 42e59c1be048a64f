/* A task is one collective on one group, run by one algorithm. A request is a task; so is each stage of cl/hier.
 * Everything here runs under the context's lock, where it has one, and never waits for a peer. */
#ifndef TUTTI_CORE_TASK_H
#define TUTTI_CORE_TASK_H

#include "core/envelope.h"
#include "util/list.h"

struct group;
struct task;

/* `peer` is a fabric rank. */
typedef void (*peer_visitor)(rank_t peer, void *argument);

struct algorithm {
    const char *component; /* "tl/shm", "cl/hier" */
    const char *name;

    /* UCC_OK: finished, and task_finish is not called. UCC_INPROGRESS: it will be, or the task has failed.
     * There is no other result. State comes from the context's pool here and goes back when the task ends, so a
     * task can be started again and has no destructor. */
    ucc_status_t (*start)(struct task *task);

    /* Called once, for a task in progress whose team has failed, and never from inside a transport. UCC_OK: it has
     * let go of its buffers and its state. UCC_INPROGRESS: it calls task_finish when it has, even if a peer is
     * dead or stopped. */
    ucc_status_t (*cancel)(struct task *task);

    /* Names each peer without whose further help the task cannot finish; those that it waits for now at least. */
    void (*visit_awaited)(struct task *task, peer_visitor visit, void *argument);
};

/* An algorithm, and what it needs to know besides the collective. */
struct choice {
    const struct algorithm *algorithm;
    uint32_t radix, segment_bytes; /* the algorithm's own; 0 where it has none */
};

struct task {
    struct collective coll;
    struct envelope envelope; /* `team` is not set, and the transport's bits of `label` are 0 */
    struct group *group;
    struct choice choice;
    void *state; /* the algorithm's */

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

/* As the algorithm's cancel, but also right for a task that has finished and whose `done` is still to run. */
ucc_status_t task_cancel(struct task *task);

/* As the algorithm's visit_awaited, and likewise right for a task that has finished. */
void task_visit_awaited(struct task *task, peer_visitor visit, void *argument);

void task_finish(struct task *task);

/* Each fails the task's team on all its ranks, with one message. The task just stays as it is: `cancel` follows.
 * Until then it must take no data for good. Only the first failure of a team counts, so repeats are harmless.
 * `peer` is a fabric rank. */
void task_fail(struct task *task, ucc_status_t status, const char *format, ...) PRINTF_LIKE(3) COLD;
void task_fail_signature(struct task *task, rank_t peer, const struct envelope *theirs) COLD;
void task_fail_length(struct task *task, rank_t peer, size_t expected, size_t sent) COLD;

#endif
