/* What the parts of the UCX module share. Past `struct wire`, all runs under the worker's lock. */
#ifndef TUTTI_TL_UCP_MODULE_WORKER_H
#define TUTTI_TL_UCP_MODULE_WORKER_H

#include "tl/ucp/wire.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <ucp/api/ucp.h>

struct wire_worker {
    atomic_bool locked, used; /* `used` since the async thread last looked */
    ucp_context_h context;
    ucp_worker_h worker;
    ucp_datatype_t through_op;
    ucp_address_t *addresses[2]; /* the second names only the network */
    size_t address_bytes[2];
    struct wire_needs needs;
    struct wire_events *events;
    struct wire_events unseen; /* the caller's lists are its own, and the async thread may not touch them */
    struct list connections, reconnects, detached, spent_detached;
    bool has_cuda, has_said_goodbye;
    bool has_drained;      /* outside the caller's progress, since no message was last left */
    bool is_armed;         /* and may have a sleeper */
    int events_descriptor; /* UCX's, or -1 */
    uint32_t on_host;      /* flags that keep a send eager: see keep_rendezvous */
    unsigned device_ops;   /* in progress; they need a CUDA context, which only the caller has */
    unsigned flushes;      /* in progress */
    bool is_flushing;      /* as a whole, which is one of them */
    struct wire_op flush;  /* for the request of that */

    size_t maps_to_skip, map_pause; /* after a registration has failed */
    struct list hastened;           /* reads, by deadline */

    struct list in_process;
    pthread_t async_thread;
    atomic_int async_thread_id; /* 0 until it runs */
    pthread_mutex_t nap_lock;
    pthread_cond_t dismissal;
    bool dismissed;
    struct wire_worker *next_abandoned;
};

/* How to tell that a send no longer depends on this process. */
enum transmit_check {
    CHECK_UNKNOWN,
    CHECK_ENDED,  /* it is in the peer's memory, or with a network adapter */
    CHECK_SOCKET, /* the kernel has transmitted it */
    CHECK_FLUSH,  /* the peer's UCX has confirmed it */
};

enum watch { WATCH_NONE, WATCH_UCX, WATCH_KERNEL, WATCH_OVER };

/* The module's side of an endpoint. It lives as long as the worker, since callbacks may outlast a disconnect. */
struct connection {
    ucp_ep_h ep; /* NULL once it is closed */
    struct wire_endpoint *endpoint;
    struct list in_worker;
    bool is_broken, is_owed, is_flushing, is_asking, is_pinging;
    bool has_detached; /* since the socket last had nothing to transmit */
    uint8_t transmit_check, watch, misses;
    int socket;        /* -1 until it is known */
    int segment;       /* its bytes; 0 until known, and -1 if the peer sends through another socket */
    size_t last_bytes; /* of the last send */
    uint32_t overhead; /* that UCX adds to a message */
    uint64_t expected; /* bytes written to the socket, if UCX holds nothing of the sends that have ended */
    uint64_t mark;     /* bytes that the socket must have transmitted */

    /* Until something has got through: see connection.c. */
    bool has_worked;
    const void *address;
    double first_attempt, next_attempt;
    struct list in_reconnects, unsent;
};

/* A send that owns its bytes, or a flush. */
struct detached_op {
    struct wire_op op;
    void (*ended)(struct connection *connection);
    _Alignas(8) char bytes[];
};

static inline bool worker_try_lock(struct wire_worker *worker)
{
    return !atomic_exchange_explicit(&worker->locked, true, memory_order_acquire);
}

static inline void worker_unlock(struct wire_worker *worker)
{
    atomic_store_explicit(&worker->locked, false, memory_order_release);
}

static inline bool worker_has_rdma(const struct wire_worker *worker)
{
    return worker->needs.network->has[PATH_RDMA];
}

/* UCX puts its request before the pointer that it is given. */
static inline void *request_of(struct wire_op *op)
{
    return op->request + WIRE_REQUEST_ROOM;
}

/* detached.c. `ended` may be NULL, and may run before these return. False means that memory is short. */
bool detached_send(struct connection *connection, uint64_t tag, const void *bytes, size_t length,
                   void (*ended)(struct connection *connection));
bool detached_flush(struct connection *connection);
bool detached_ping(struct connection *connection); /* as in struct wire */
void detached_ask(struct connection *connection, const void *bytes, size_t length);
ucs_status_t worker_answer_questions(struct wire_worker *worker);
void detached_free(struct list *ops);

/* Takes in what has arrived. A send to a peer that has exited makes UCX close the socket, read or not. */
bool worker_drain(struct wire_worker *worker);

/* connection.c */
struct lanes {
    bool may_use_tcp;  /* for messages */
    bool are_adapters; /* all that carry messages or reads; with any other a read may run in the peer's process */
};
struct lanes lanes_of(ucp_ep_h ep);
ucs_status_t connection_open(struct connection *connection);
void connection_close(struct connection *connection);
bool connection_keeps_unsent(struct wire_op *op);  /* which has failed */
void worker_reconnect(struct wire_worker *worker); /* gives one of its reconnects a turn */

/* create.c. Makes the context, the worker and its addresses. Returns NULL, or else why it failed. */
const char *worker_create(struct wire_worker *worker);

/* through_op.c */
ucs_status_t datatype_through_op(ucp_datatype_t *datatype);

/* tuning.c. The context has our settings where the user has made none. */
ucs_status_t open_tuned_context(struct wire_needs needs, ucp_context_h *context);
ucs_status_t open_plain_context(struct wire_needs needs, ucp_context_h *context); /* with none for a transport */

/* site.c. Whether UCX_ with these two after it is in the environment or in a ucx.conf. */
bool site_sets(const char *prefix, const char *key);

/* ucx.c */
void connection_send_again(struct wire_op *op);
enum sleep_kind worker_arm(struct wire_worker *worker);

/* regions.c: the functions of `struct wire` for RDMA. */
void region_preregister(struct wire_worker *worker, void *address, size_t bytes);
struct wire_region *region_lend(struct wire_worker *worker, void *address, size_t bytes, void *key, size_t *key_bytes);
void region_free(struct wire_worker *worker, struct wire_region *region);
bool region_read(struct connection *connection, const void *key, struct wire_op *op);
void region_hasten(struct wire_op *op);
void worker_check_hastened(struct wire_worker *worker);

/* transmitted.c */
bool connection_has_left(struct connection *connection, uint64_t heard);

/* async_thread.c. All three are called without the lock. */
bool async_thread_start(struct wire_worker *worker);
void async_thread_stop(struct wire_worker *worker);
void worker_leave(struct wire_worker *worker);

#endif
