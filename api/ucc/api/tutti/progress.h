/* Progress without the caller's help. */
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

/* As ucc_context_progress, for a waiter that wants to sleep: returns nonzero if this call moved or completed anything.
 */
int tutti_context_advance(ucc_context_h context);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
