/* An optional thread that advances a context while its user does something else. */
#include "request/progress.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/thread.h"

#include <errno.h>
#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <ucc/api/tutti.h>

enum {
    SPINS_BEFORE_NAP = 64,
    NAPS_BEFORE_SLEEP = 20, /* so that a stream of posts needs no system call to wake it */
};

/* In seconds. */
static const double SHORT_NAP = 20e-6, LONG_NAP = 1e-3;
static const double SLEEP = 0.25;           /* it still answers peers that ask after this rank */
static const double SLEEP_BY_WAITER = 0.02; /* which may time out, and leave its requests to this thread */

/* How long it goes on polling for a stream after the last thing that moved. */
static const double HURRY_SECONDS = 0.02;

struct progress_thread {
    pthread_t id;
    pthread_cond_t wake;
    bool asleep, stopping;
    double active_at; /* when something last moved, or a stream began to wait */
};

static void rest(struct ucc_context *context, double seconds)
{
    struct timespec until = timespec_of(clock_now() + seconds);
    pthread_cond_timedwait(&context_requests(context)->thread->wake, &context->lock, &until);
}

static bool may_work(const struct ucc_context *context)
{
    return !context_requests(context)->thread->stopping && !context_requests(context)->thread_holds;
}

/* Until nothing has moved for a while, or somebody else wants the context. */
static bool work(struct ucc_context *context)
{
    bool moved = false;
    for (unsigned spins = 0; spins < SPINS_BEFORE_NAP && may_work(context); spins++) {
        if (context_poll(context).moved) {
            moved = true;
            spins = 0;
        }
        if (!context_running(context) || atomic_load_explicit(&context->lock_waiters, memory_order_relaxed))
            break;
    }
    return moved;
}

static void hurry(struct ucc_context *context)
{
    struct progress_thread *self = context_requests(context)->thread;
    while (!list_empty(&context_requests(context)->streams) && may_work(context) &&
           clock_now() < self->active_at + HURRY_SECONDS) {
        if (work(context))
            self->active_at = clock_now();
        context_unlock_unchanged(context);
        do
            sched_yield();
        while (atomic_load_explicit(&context->lock_waiters, memory_order_relaxed));
        context_lock(context);
    }
}

/* Nobody else looks after the requests, so peers wake this thread. */
static void stand_in(struct ucc_context *context)
{
    struct progress_thread *self = context_requests(context)->thread;
    unsigned interruptions = context_requests(context)->sleep.interruptions;
    context_sleep(context, &(struct sleeper){.most = INFINITY, .nap = nap_after(clock_now() - self->active_at)});
    /* The user is back, and each further call would have to wake this thread again. A stream cannot wait for that. */
    bool interrupted = context_requests(context)->sleep.interruptions != interruptions &&
                       list_empty(&context_requests(context)->streams);
    if (!self->stopping && (interrupted || atomic_load_explicit(&context->lock_waiters, memory_order_relaxed)))
        rest(context, SHORT_NAP);
}

static void *run(void *argument)
{
    struct ucc_context *context = argument;
    struct context_requests *requests = context_requests(context);
    struct progress_thread *self = requests->thread;
    (void)prctl(PR_SET_NAME, "tutti-progress");
    unsigned idle_naps = NAPS_BEFORE_SLEEP;
    context_lock(context);
    for (unsigned seen_polls = requests->polls; !self->stopping;) {
        /* While the user polls or waits, this thread would only take the core and the lock from it. */
        bool unattended = requests->polls == seen_polls && !requests->sleep.threads;
        if (unattended && work(context))
            self->active_at = clock_now();
        hurry(context);
        seen_polls = requests->polls;
        bool has_requests = context_running(context);
        idle_naps = has_requests && !requests->sleep.threads ? 0 : idle_naps + 1;
        self->asleep = idle_naps > NAPS_BEFORE_SLEEP;
        if (self->stopping)
            break;
        if (unattended && !idle_naps && may_work(context))
            stand_in(context);
        else
            rest(context, !self->asleep ? LONG_NAP : has_requests ? SLEEP_BY_WAITER : SLEEP);
    }
    context_unlock_unchanged(context);
    return NULL;
}

void progress_thread_wake(struct ucc_context *context)
{
    if (context_requests(context)->thread->asleep) {
        context_requests(context)->thread->asleep = false;
        pthread_cond_signal(&context_requests(context)->thread->wake);
    }
}

void progress_thread_hurry(struct ucc_context *context)
{
    context_requests(context)->thread->active_at = clock_now();
    pthread_cond_signal(&context_requests(context)->thread->wake);
}

static int spawn(struct ucc_context *context)
{
    struct progress_thread *thread = context_requests(context)->thread;
    condition_init(&thread->wake);
    return thread_start(&thread->id, run, context);
}

ucc_status_t tutti_context_start_progress_thread(ucc_context_h context)
{
    if (!context)
        return log_failure(UCC_ERR_INVALID_PARAM, "tutti_context_start_progress_thread: the context is NULL");
    if (!context->locking)
        context->locking = true;
    ucc_status_t status = UCC_OK;
    context_lock(context);
    if (!context_requests(context)->thread) {
        context_requests(context)->thread = calloc(1, sizeof *context_requests(context)->thread);
        int error = context_requests(context)->thread ? spawn(context) : ENOMEM;
        if (error) {
            status = log_failure(UCC_ERR_NO_RESOURCE, "cannot start the progress thread: %s", strerror(error));
            free(context_requests(context)->thread);
            context_requests(context)->thread = NULL;
        }
    }
    context_unlock(context);
    return status;
}

ucc_status_t tutti_context_hold_progress_thread(ucc_context_h context, int holds)
{
    if (!context)
        return log_failure(UCC_ERR_INVALID_PARAM, "tutti_context_hold_progress_thread: the context is NULL");
    struct context_requests *requests = context_requests(context);
    context_lock(context);
    bool is_unmatched = !holds && !requests->thread_holds;
    requests->thread_holds += is_unmatched ? 0 : holds ? 1 : -1;
    if (!holds && requests->thread && context_running(context))
        progress_thread_wake(context);
    context_unlock(context);
    return is_unmatched ? log_failure(UCC_ERR_INVALID_PARAM, "tutti_context_hold_progress_thread: it is not held")
                        : UCC_OK;
}

void progress_thread_stop(struct ucc_context *context)
{
    struct progress_thread *thread = context_requests(context)->thread;
    if (thread) {
        context_lock(context);
        thread->stopping = true;
        pthread_cond_signal(&thread->wake);
        context_unlock(context);
        pthread_join(thread->id, NULL);
        pthread_cond_destroy(&thread->wake);
    }
    free(thread);
    context_requests(context)->thread = NULL;
}
