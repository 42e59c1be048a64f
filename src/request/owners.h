/* What this folder keeps of a context and a team. */
#ifndef TUTTI_REQUEST_OWNERS_H
#define TUTTI_REQUEST_OWNERS_H

#include "health/health.h"
#include "request/sleep.h"

struct context_requests {
    struct context_health health;
    atomic_uint idle_calls;
    unsigned polls, fruitless_polls;
    struct list completed; /* requests whose status is still to be published */
    struct list streams;   /* of the requests that are ordered with a stream */
    struct list unmatched; /* see message.h */
    struct progress_thread *thread;
    unsigned thread_holds;
    size_t engines, enqueuing_teams;
    size_t charged, scratch_limit; /* see admission.h */
    struct context_sleep sleep;
};

struct team_requests {
    struct team_health health;
    unsigned request_flags; /* that each of its requests starts with */
    bool is_freed;          /* by an MPI: it ends with its last request */
    size_t charged;
    struct enqueued *enqueued;
    rank_t next_source;                             /* that a receive from any source prefers */
    struct cached_args *cached_args[COLL_KINDS][2]; /* for a root, and for any other rank */
};

static inline struct context_requests *context_requests(const struct ucc_context *context)
{
    return (struct context_requests *)context;
}

static inline struct team_requests *team_requests(const struct team *team)
{
    return (struct team_requests *)team;
}

/* Under the lock. Closes the team unless it is closed, and frees it unless a request still points at it. */
void team_release(struct team *team);

#endif
