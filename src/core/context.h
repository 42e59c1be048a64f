#ifndef TUTTI_CORE_CONTEXT_H
#define TUTTI_CORE_CONTEXT_H

#include "collective/match.h"
#include "core/client.h"
#include "core/lib.h"
#include "core/roster.h"
#include "util/pool.h"

#include <pthread.h>

struct journal;
struct progress_thread;

struct ucc_context {
    /* Read without the lock, by an idle ucc_context_progress. */
    atomic_size_t running; /* requests between post and completion */
    atomic_uint idle_calls;
    atomic_bool abort_requested; /* for one of its teams */

    bool locking;
    atomic_uint lock_waiters;
    pthread_mutex_t lock;

    struct fabric *fabric; /* the one that its own OOB made, or NULL */
    struct list fabrics, teams;
    struct list finished;  /* tasks whose `done` is still to run */
    struct list completed; /* requests whose status is still to be published */
    struct list notices;   /* arrived and not yet read */
    struct list failing;   /* teams whose requests are still to be cancelled */
    struct list streams;   /* of the requests that are ordered with a stream */
    bool peers_left;       /* since the watchdog last looked */

    struct match_table tags; /* tagged or watched requests in progress: the oldest of each key runs */
    struct roster roster;
    struct journal *journal;
    int journal_file;

    double next_deadline; /* no request times out earlier */
    double next_watch, next_leftover_search;
    unsigned polls, fruitless_polls;
    bool crowded; /* in any of its fabrics */
    struct progress_thread *thread;

    struct ucc_lib_info *lib;
    struct config *config;
    unsigned components; /* a bit for the id of each that its settings allow */
    struct client client;
    ucc_context_type_t type;
    ucc_coll_sync_type_t sync_type;
    pid_t process;
    struct list in_process;
    size_t engines;
    uint64_t address; /* tells it from every other context */
    struct pool pool;
};

/* Whether this is a forked child, whose exit handlers must not touch what it shares with its parent. */
bool context_is_inherited(const struct ucc_context *context);

void context_wait_for_lock(struct ucc_context *context);

static inline void context_lock(struct ucc_context *context)
{
    if (context->locking && pthread_mutex_trylock(&context->lock))
        context_wait_for_lock(context);
}

static inline void context_unlock(struct ucc_context *context)
{
    if (context->locking)
        pthread_mutex_unlock(&context->lock);
}

/* Under the lock, so no atomic addition is needed. */
static inline void context_count_running(struct ucc_context *context, int change)
{
    size_t running = atomic_load_explicit(&context->running, memory_order_relaxed);
    atomic_store_explicit(&context->running, running + (size_t)change, memory_order_relaxed);
}

struct poll_result {
    bool moved, timed_out;
};

/* Polls the transports and completes what is ready. Called under the lock, which it drops around callbacks. */
struct poll_result context_poll(struct ucc_context *context);

/* Polls a context that has no lock a fixed, small number of times, or until its requests have completed. */
void context_linger(struct ucc_context *context);

/* Lets other threads and processes run, when waiting has been fruitless for long enough. Called without the lock. */
void context_idle(bool crowded, const void *waiter, unsigned fruitless_polls);

void progress_thread_wake(struct ucc_context *context);
/* A stream waits, or soon will: the thread does without naps for a while. */
void progress_thread_hurry(struct ucc_context *context);
void progress_thread_stop(struct ucc_context *context);

#endif
