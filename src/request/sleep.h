/* Sleeping until a context has work. One thread at a time watches its descriptors, and the others follow that one. */
#ifndef TUTTI_REQUEST_SLEEP_H
#define TUTTI_REQUEST_SLEEP_H

#include "team/context.h"

#include <ucc/api/tutti/progress.h>

struct context_sleep {
    unsigned threads; /* of the user's, that sleep or are about to */
    bool is_watched, is_watched_by_progress_thread, has_warned;
    unsigned interruptions;     /* of a watch, by a thread of this process */
    unsigned watches;           /* that have ended */
    pthread_cond_t watch_ended; /* for the followers */
    int loop_descriptor;        /* an epoll set, or -1 */
    tutti_wait_counts_t counts;
};

struct sleeper {
    tutti_condition_t is_done; /* NULL for the progress thread */
    void *argument;
    double most; /* seconds */
    double nap;  /* seconds, where there is work that cannot wake it */
};

enum sleep_end { SLEEP_NOT_BEGUN, SLEEP_WOKEN, SLEEP_TIMED_OUT };

void sleep_init(struct ucc_context *context);
void sleep_destroy(struct ucc_context *context);

/* Under the lock, which it drops meanwhile. */
enum sleep_end context_sleep(struct ucc_context *context, const struct sleeper *sleeper);

/* For work that cannot wake us and has not moved for so long: a nap that adds little to the wait. */
double nap_after(double idle_seconds);

#endif
