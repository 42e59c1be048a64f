/* The part of a context that its teams and fabrics need. Each folder above wraps it in a struct with its own part. */
#ifndef TUTTI_TEAM_CONTEXT_H
#define TUTTI_TEAM_CONTEXT_H

#include "team/host_settings.h"
#include "team/team_table.h"
#include "util/list.h"
#include "util/pool.h"

#include <pthread.h>
#include <stdatomic.h>

enum { SLEEPER_THREAD = 1, SLEEPER_LOOP = 2 };

struct ucc_context {
    bool locking;
    bool is_multithreaded;  /* its user may call from several threads at once */
    bool peers_left;        /* since the watchdog last looked */
    atomic_uint owed_votes; /* splits that this rank has stayed out of, and has not seen to end */
    bool crowded;           /* in any of its fabrics */
    atomic_uint lock_waiters;
    struct list fabrics, teams;
    struct list finished; /* tasks whose `done` is still to run */
    struct list notices;  /* arrived and not yet read */
    struct list failing;  /* teams whose requests are still to be cancelled */
    pthread_mutex_t lock;

    struct fabric *fabric;                   /* the one that its own OOB made, or NULL */
    const struct tutti_messenger *messenger; /* the client's own messages in that fabric, or NULL */
    struct team_table team_table;
    struct config *config;
    const struct host_settings *host;
    unsigned components, outside_components; /* bits by id: those that it may use, and those that were loaded */
    struct pool pool;

    atomic_uint sleepers;         /* that a change must wake */
    int thread_event, loop_timer; /* the descriptors that do so, or -1 */
};

static inline void context_lock(struct ucc_context *context)
{
    if (context->locking && unlikely(pthread_mutex_trylock(&context->lock))) {
        atomic_fetch_add_explicit(&context->lock_waiters, 1, memory_order_relaxed);
        pthread_mutex_lock(&context->lock);
        atomic_fetch_sub_explicit(&context->lock_waiters, 1, memory_order_relaxed);
    }
}

void context_wake_sleepers(struct ucc_context *context) COLD;

/* Under the lock. */
static inline void context_changed(struct ucc_context *context)
{
    if (unlikely(atomic_load_explicit(&context->sleepers, memory_order_relaxed)))
        context_wake_sleepers(context);
}

/* For a change made without the lock, on any thread or in a signal handler. */
static inline void context_wake(struct ucc_context *context)
{
    atomic_thread_fence(memory_order_seq_cst);
    context_changed(context);
}

/* Whatever was done under the lock may be what a sleeper waits for, or may have left it work. */
static inline void context_unlock(struct ucc_context *context)
{
    if (context->locking) {
        context_changed(context);
        pthread_mutex_unlock(&context->lock);
    }
}

static inline void context_unlock_unchanged(struct ucc_context *context)
{
    if (context->locking)
        pthread_mutex_unlock(&context->lock);
}

#endif
