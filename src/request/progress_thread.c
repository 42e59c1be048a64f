/* An optional thread that advances a context while its user does something else. */
#include "request/progress.h"
#include "util/clock.h"
#include "util/log.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <ucc/api/tutti.h>

enum {
    SPINS_BEFORE_NAP = 64,
    SHORTEST_NAP_NS = 20 * 1000,
    LONGEST_NAP_NS = 1000 * 1000,
    NAPS_BEFORE_SLEEP = 20,       /* so that a stream of posts needs no system call to wake it */
    SLEEP_NS = 250 * 1000 * 1000, /* it still answers peers that ask after this rank */
};

/* How long it goes on polling for a stream after the last thing that moved. */
static const double HURRY_SECONDS = 0.02;

struct progress_thread {
    pthread_t id;
    pthread_cond_t wake;
    bool asleep, stopping;
    double hurries_until;
};

static void rest(struct ucc_context *context, long nanoseconds)
{
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_nsec += nanoseconds;
    until.tv_sec += until.tv_nsec / 1000000000;
    until.tv_nsec %= 1000000000;
    pthread_cond_timedwait(&context_requests(context)->thread->wake, &context->lock, &until);
}

/* Until nothing has moved for a while, or somebody else wants the context. */
static bool work(struct ucc_context *context)
{
    bool moved = false;
    for (unsigned spins = 0; spins < SPINS_BEFORE_NAP && !context_requests(context)->thread->stopping; spins++) {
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
    while (!list_empty(&context_requests(context)->streams) && !self->stopping && clock_now() < self->hurries_until) {
        if (work(context))
            self->hurries_until = clock_now() + HURRY_SECONDS;
        context_unlock(context);
        do
            sched_yield();
        while (atomic_load_explicit(&context->lock_waiters, memory_order_relaxed));
        context_lock(context);
    }
}

static void *run(void *argument)
{
    struct ucc_context *context = argument;
    struct progress_thread *self = context_requests(context)->thread;
    (void)prctl(PR_SET_NAME, "tutti-progress");
    long nap = LONGEST_NAP_NS;
    unsigned idle_naps = NAPS_BEFORE_SLEEP;
    context_lock(context);
    for (unsigned seen_polls = context_requests(context)->polls; !self->stopping;) {
        /* While the user polls, this thread would only take the core and the lock from it. */
        bool unattended = context_requests(context)->polls == seen_polls;
        if (unattended && work(context)) {
            nap = SHORTEST_NAP_NS;
            self->hurries_until = clock_now() + HURRY_SECONDS;
        } else {
            nap = unattended ? (long)min_size((size_t)nap * 2, LONGEST_NAP_NS) : LONGEST_NAP_NS;
        }
        hurry(context);
        seen_polls = context_requests(context)->polls;
        idle_naps = context_running(context) ? 0 : idle_naps + 1;
        self->asleep = idle_naps > NAPS_BEFORE_SLEEP;
        if (!self->stopping)
            rest(context, self->asleep ? SLEEP_NS : nap);
    }
    context_unlock(context);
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
    context_requests(context)->thread->hurries_until = clock_now() + HURRY_SECONDS;
    pthread_cond_signal(&context_requests(context)->thread->wake);
}

static int spawn(struct ucc_context *context)
{
    struct progress_thread *thread = context_requests(context)->thread;
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&thread->wake, &monotonic);
    pthread_condattr_destroy(&monotonic);

    /* Signals are the application's. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&thread->id, NULL, run, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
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
