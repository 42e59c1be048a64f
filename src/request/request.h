#ifndef TUTTI_REQUEST_REQUEST_H
#define TUTTI_REQUEST_REQUEST_H

#include "request/owners.h"

/* Beside enum post_flags, in the same word. */
enum request_flags {
    REQUEST_HAS_CALLBACK = POST_OWNER_FLAG,
    REQUEST_AWAITED = POST_OWNER_FLAG << 1, /* the latency hint: its caller is about to wait for it */
    REQUEST_NUMBERED_AT_POST = POST_OWNER_FLAG << 2,
    REQUEST_STRICT = POST_OWNER_FLAG << 3,
    REQUEST_TRACE_INIT = POST_OWNER_FLAG << 4,
    REQUEST_TRACE_ALL = POST_OWNER_FLAG << 5,
    REQUEST_HAS_LAYOUT = POST_OWNER_FLAG << 6, /* a buffer has an accessor */
    REQUEST_HAS_BLOCKS = POST_OWNER_FLAG << 7,
    REQUEST_USES_SRC = POST_OWNER_FLAG << 8, /* of the arguments */
    REQUEST_USES_DST = POST_OWNER_FLAG << 9,
    REQUEST_UNUSUAL = POST_OWNER_FLAG << 10, /* the same arguments may mean something else next time */

    /* For one run. */
    REQUEST_TRIGGERED = POST_OWNER_FLAG << 11, /* posted through an engine, with `trigger` */
    REQUEST_ON_STREAM = POST_OWNER_FLAG << 12, /* with the last, and `on_stream` in place of `trigger` */
    REQUEST_RECEIVES = POST_OWNER_FLAG << 13,  /* see message.h */
    REQUEST_CAPTURED = POST_OWNER_FLAG << 14,  /* its last post went into a graph */
};

/* The blocks of both sides of a v form. Cached arguments share them with the requests that repeat them. */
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
    struct post post; /* its team is NULL once finalized; its link also serves the context's `completed` */
    ucc_coll_callback_t callback;
    uint64_t journal_number;
    ucc_status_t result;
    union {
        struct trigger *trigger;
        struct stream_post *on_stream;
    };
    size_t charge; /* with POST_LIMITED: the scratch that it is taken to hold */
    union {
        struct list in_held;
        struct list in_unmatched;
    };
    struct block_table *table; /* with REQUEST_HAS_BLOCKS */
    struct buffer bound[2];    /* as datatype_bind gave them */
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

/* Reads arguments into a request that belongs to the caller, takes no place in any order and is never posted. */
ucc_status_t request_describe(struct request *request, struct team *team, ucc_coll_args_t *args);

void request_trace(const struct request *request, const char *event) COLD;

/* Whether it may be posted now; logs why not. */
ucc_status_t request_check_postable(const struct request *request, const char *function);

/* Starts a request on behalf of an engine. Even one that finishes at once is completed by progress. */
void request_start_triggered(struct request *request);

/* A tagged request that runs, and holds nothing, goes on with the group, key, arguments and algorithm of `next`. */
void request_continue_as(struct request *request, const struct task *next);

/* Just before the status of a triggered request is published. */
void engine_request_completed(struct request *request);

/* The `done` of its task. Takes a running request out of its team, for progress to publish the team's status. */
void request_complete(struct task *task);

/* Publishes and calls back the completed requests, dropping the lock for each callback. True if one timed out. */
bool requests_deliver(struct ucc_context *context);

#endif
