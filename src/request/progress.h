#ifndef TUTTI_REQUEST_PROGRESS_H
#define TUTTI_REQUEST_PROGRESS_H

#include "request/owners.h"

struct poll_result {
    bool moved, timed_out;
};

/* Polls the transports and completes what is ready. Called under the lock, which it drops around callbacks. */
struct poll_result context_poll(struct ucc_context *context);

struct turn {
    bool has_polled; /* or else another thread had the lock, or was in line for it */
    bool moved, crowded;
};

/* One turn of a wait, without the lock. One that `spins` also yields as ucc_context_progress does. */
struct turn context_turn(struct ucc_context *context, bool spins);

/* Polls a context that has no lock a fixed, small number of times, or until its requests have completed. */
void context_linger(struct ucc_context *context);

/* Lets other threads and processes run, when waiting has been fruitless for long enough. Called without the lock. */
void context_idle(bool crowded, const void *waiter, unsigned fruitless_polls);

void progress_thread_wake(struct ucc_context *context);
/* A stream waits, or soon will: the thread does without naps for a while. */
void progress_thread_hurry(struct ucc_context *context);
void progress_thread_stop(struct ucc_context *context);

#endif
