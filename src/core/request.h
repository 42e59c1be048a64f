#ifndef TUTTI_CORE_REQUEST_H
#define TUTTI_CORE_REQUEST_H

#include "collective/match.h"
#include "plan/task.h"
#include "util/pool.h"

struct team;
struct ucc_context;

enum request_flags {
    REQUEST_PERSISTENT = 1 << 0,
    REQUEST_TAGGED = 1 << 1,
    REQUEST_HAS_CALLBACK = 1 << 2,
    REQUEST_TIMEOUT = 1 << 3,
    REQUEST_AWAITED = 1 << 4, /* the latency hint: its caller is about to wait for it */
    REQUEST_NUMBERED_AT_POST = 1 << 5,
    REQUEST_STRICT = 1 << 6,
    REQUEST_TRACE_INIT = 1 << 7,
    REQUEST_TRACE_ALL = 1 << 8,
    REQUEST_HAS_LAYOUT = 1 << 9, /* a buffer has an accessor */
    REQUEST_HAS_BLOCKS = 1 << 10,
    REQUEST_USES_SRC = 1 << 14, /* of the arguments */
    REQUEST_USES_DST = 1 << 15,
    REQUEST_STANDS_BY = 1 << 24, /* see standby.c */
    REQUEST_UNUSUAL = 1 << 16,   /* the same arguments may mean something else next time */

    /* For one run. */
    REQUEST_QUEUED = 1 << 11,    /* behind another with its key */
    REQUEST_WATCHED = 1 << 12,   /* the watchdog has set `watch` */
    REQUEST_TRIGGERED = 1 << 13, /* posted through an engine, with `trigger` */
    REQUEST_ON_STREAM = 1 << 20, /* with the last, and `crossing` in place of `trigger` */
};

/* The blocks of both sides of a v form. A recipe shares them with the requests that follow it. */
struct block_table {
    size_t users, bytes;
    struct block blocks[];
};

static inline struct block_table *block_table_share(struct block_table *table)
{
    table->users++;
    return table;
}

static inline void block_table_release(struct pool *pool, struct block_table *table)
{
    if (!--table->users)
        pool_put(pool, table, table->bytes);
}

/* A ucc_coll_req_h points at one. */
struct request {
    ucc_coll_req_t handle;
    unsigned flags;
    struct team *team; /* NULL once finalized */
    struct task task;
    struct list link; /* in team->running, then in context->completed */
    ucc_coll_callback_t callback;
    uint64_t journal_number;
    ucc_status_t result;
    union {
        struct trigger *trigger;
        struct crossing *crossing;
    };
    double timeout, deadline;
    struct {
        double since, next_probe, suspected_since;
        double until; /* while it stands by */
    } watch;
    struct block_table *table; /* with REQUEST_HAS_BLOCKS */
    struct buffer bound[2];    /* as datatype_bind gave them */
    struct match_entry key;    /* in context->tags */
};

static inline struct request *request_of(ucc_coll_req_h handle)
{
    return (struct request *)handle;
}

/* Two plans that a request's own algorithm may be a step of. The first is for device buffers, and stages them. The
 * second has every pair of ranks compare their arguments first. */
extern const struct algorithm staged_algorithm, strict_algorithm;

/* All under the context's lock. */

/* Fills in the collective and the signature, given the group. Logs what it refuses. */
ucc_status_t request_read_arguments(struct request *request, ucc_coll_args_t *args, uint64_t flags);
void request_release_arguments(struct request *request);

void request_trace(const struct request *request, const char *event) COLD;

void request_reserve(struct ucc_context *context, uint64_t count);

/* Whether it may be posted now; logs why not. */
ucc_status_t request_check_postable(const struct request *request, const char *function);

/* Starts a request on behalf of an engine. Even one that finishes at once is completed by progress. */
void request_start_triggered(struct request *request);

/* Takes a running request out of its team, for progress to publish `result`. */
void request_complete(struct request *request, ucc_status_t result);

/* Publishes and calls back the completed requests, dropping the lock for each callback. True if one timed out. */
bool requests_deliver(struct ucc_context *context);

#endif
