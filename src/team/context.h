/* The part of a context that its teams and fabrics need. Each folder above wraps it in a struct with its own part. */
#ifndef TUTTI_TEAM_CONTEXT_H
#define TUTTI_TEAM_CONTEXT_H

#include "team/host_settings.h"
#include "team/team_table.h"
#include "util/list.h"
#include "util/pool.h"

#include <pthread.h>
#include <stdatomic.h>

struct ucc_context {
    bool locking;
    bool is_multithreaded; /* its user may call from several threads at once */
    bool peers_left;       /* since the watchdog last looked */
    bool crowded;          /* in any of its fabrics */
    atomic_uint lock_waiters;
    struct list fabrics, teams;
    struct list finished; /* tasks whose `done` is still to run */
    struct list notices;  /* arrived and not yet read */
    struct list failing;  /* teams whose requests are still to be cancelled */
    pthread_mutex_t lock;

    struct fabric *fabric; /* the one that its own OOB made, or NULL */
    struct team_table team_table;
    struct config *config;
    const struct host_settings *host;
    unsigned components, outside_components; /* bits by id: those that it may use, and those that were loaded */
    struct pool pool;
};

static inline void context_lock(struct ucc_context *context)
{
    if (context->locking && unlikely(pthread_mutex_trylock(&context->lock))) {
        atomic_fetch_add_explicit(&context->lock_waiters, 1, memory_order_relaxed);
        pthread_mutex_lock(&context->lock);
        atomic_fetch_sub_explicit(&context->lock_waiters, 1, memory_order_relaxed);
    }
}

static inline void context_unlock(struct ucc_context *context)
{
    if (context->locking)
        pthread_mutex_unlock(&context->lock);
}

#endif
