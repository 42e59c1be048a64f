/* What the parts of the UCX module share. Past `struct wire`, all runs under the worker's lock. */
#ifndef TUTTI_TL_UCP_MODULE_WORKER_H
#define TUTTI_TL_UCP_MODULE_WORKER_H

#include "tl/ucp/module/tuning.h"
#include "tl/ucp/wire.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

struct wire_worker {
    atomic_bool locked, used; /* `used` since the keeper last looked */
    ucp_context_h context;
    ucp_worker_h worker;
    ucp_datatype_t through_op;
    ucp_address_t *addresses[2]; /* the second names only the network */
    size_t address_bytes[2];
    struct wire_needs needs;
    struct wire_events *events;
    struct wire_events unseen; /* the caller's lists are its own, and the keeper may not touch them */
    struct list ways, redials, parcels, spent_parcels;
    bool has_cuda, has_said_goodbye;
    bool has_drained;     /* outside the caller's progress, since no message was last left */
    uint32_t on_host;     /* flags that keep a send eager: see tune_cuda */
    unsigned device_ops;  /* in progress; they need a CUDA context, which only the caller has */
    unsigned flushes;     /* in progress */
    bool is_flushing;     /* as a whole, which is one of them */
    struct wire_op flush; /* for the request of that */

    struct list in_process;
    pthread_t keeper;
    atomic_int keeper_id; /* 0 until it runs */
    pthread_mutex_t nap_lock;
    pthread_cond_t dismissal;
    bool dismissed;
    struct wire_worker *next_abandoned;
};

/* How to tell that a send no longer depends on this process. */
enum proof {
    PROOF_UNKNOWN,
    PROOF_ENDED,  /* it is in the peer's memory, or with a network adapter */
    PROOF_SOCKET, /* the kernel has transmitted it */
    PROOF_FLUSH,  /* the peer's UCX has confirmed it */
};

enum watch { WATCH_NONE, WATCH_UCX, WATCH_KERNEL, WATCH_OVER };

/* The module's side of an endpoint. It lives as long as the worker, since callbacks may outlast a disconnect. */
struct way {
    ucp_ep_h ep; /* NULL once it is closed */
    struct wire_endpoint *endpoint;
    struct list in_worker;
    bool is_broken, is_owed, is_flushing, is_asking;
    bool has_parcels; /* since the socket last had nothing to transmit */
    uint8_t proof, watch, misses;
    int socket;        /* -1 until it is known */
    int segment;       /* its bytes; 0 until known, and -1 if the peer sends through another socket */
    size_t last_bytes; /* of the last send */
    uint32_t overhead; /* that UCX adds to a message */
    uint64_t expected; /* bytes written to the socket, if UCX holds nothing of the sends that have ended */
    uint64_t mark;     /* bytes that the socket must have transmitted */

    /* Until something has got through: see dial.c. */
    bool has_worked;
    const void *address;
    double first_dial, next_dial;
    struct list in_redials, unsent;
};

/* A send that owns its bytes, or a flush. */
struct parcel {
    struct wire_op op;
    void (*ended)(struct way *way);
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

/* UCX puts its request before the pointer that it is given. */
static inline void *request_of(struct wire_op *op)
{
    return op->request + WIRE_REQUEST_ROOM;
}

/* parcel.c. `ended` may be NULL, and may run before these return. False means that memory is short. */
bool parcel_send(struct way *way, uint64_t tag, const void *bytes, size_t length, void (*ended)(struct way *way));
bool parcel_flush(struct way *way);
void parcel_ask(struct way *way, const void *bytes, size_t length);
ucs_status_t parcels_answer_questions(struct wire_worker *worker);
void parcels_free(struct list *parcels);

/* Takes in what has arrived. A send to a peer that has exited makes UCX close the socket, read or not. */
void worker_drain(struct wire_worker *worker);

/* dial.c */
ucs_status_t way_dial(struct way *way);
void way_hang_up(struct way *way);
bool way_keeps_unsent(struct wire_op *op);      /* which has failed */
void worker_redial(struct wire_worker *worker); /* gives one of its redials a turn */

/* ucx.c */
void way_send_again(struct wire_op *op);

/* departure.c */
bool way_has_left(struct way *way, uint64_t heard);

/* keeper.c. All three are called without the lock. */
bool keeper_start(struct wire_worker *worker);
void keeper_stop(struct wire_worker *worker);
void worker_leave(struct wire_worker *worker);

#endif
