/* Progress without the caller's help, and waiting without spinning. */
#ifndef TUTTI_API_PROGRESS_H
#define TUTTI_API_PROGRESS_H

#include <ucc/api/ucc.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Starts a thread that advances the context's requests whenever nobody else calls ucc_context_progress, and sleeps
 * when there are none. Callbacks may then run on that thread. It ends with the context; a second call does nothing.
 * A post with UCC_COLL_ARGS_HINT_OPTIMIZE_LATENCY does not wake it, since that caller is taken to wait by itself.
 * The setting UCC_PROGRESS_THREAD=y does the same for every context. */
ucc_status_t tutti_context_start_progress_thread(ucc_context_h context);

/* As ucc_context_progress, but returns nonzero if this call moved or completed anything. */
int tutti_context_advance(ucc_context_h context);

/* While more calls have held it than have not, the thread leaves the context alone, so that a datatype's callbacks run
 * only inside the caller's own calls. It need not have been started. */
ucc_status_t tutti_context_hold_progress_thread(ucc_context_h context, int holds);

/* Advances the request's context until the request has ended, and returns its status: UCC_INPROGRESS if `seconds` have
 * passed, which does the request no harm. INFINITY is no limit, and on a busy core it may return a few milliseconds
 * late. While nothing moves it spins briefly, and then sleeps until a peer wakes it. Nobody may finalize the request
 * meanwhile, not even its callback. */
ucc_status_t tutti_collective_wait_for(ucc_coll_req_h request, double seconds);

/* The same for any condition: UCC_OK once it returns nonzero, or UCC_INPROGRESS after `seconds`. It is called without
 * any lock, and again whenever the context has moved or run a callback from progress, on whichever thread. Whoever
 * else makes it true then calls tutti_context_wake, which any thread and a signal handler may do in any thread mode. */
typedef int (*tutti_condition_t)(void *argument);
ucc_status_t tutti_context_wait(ucc_context_h context, tutti_condition_t is_done, void *argument, double seconds);
ucc_status_t tutti_context_wake(ucc_context_h context);

/* For an event loop: a descriptor to watch for reading. It is the context's, so neither read nor close it. */
ucc_status_t tutti_context_descriptor(ucc_context_h context, int *descriptor);

/* Advances the context, and is the loop's last call to the library before it sleeps. UCC_OK: nothing moved, and the
 * descriptor becomes readable when there is work, or when it is time to look for timeouts and dead peers.
 * UCC_INPROGRESS: do not sleep, but test your requests and call this again. Where another thread may complete them,
 * test them after UCC_OK too. */
ucc_status_t tutti_context_arm(ucc_context_h context);

/* Since the context was made. */
typedef struct tutti_wait_counts {
    uint64_t sleeps;  /* that a wait, the progress thread or tutti_context_arm has prepared */
    uint64_t naps;    /* those that were kept short, for the sake of work that cannot wake a sleeper */
    uint64_t wakeups; /* those of the first two that a peer or another thread has ended, and not a timer */
} tutti_wait_counts_t;

ucc_status_t tutti_context_wait_counts(ucc_context_h context, tutti_wait_counts_t *counts);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
