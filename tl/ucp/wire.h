/* Tagged messages between workers: all that the protocol needs of UCX. The module implements it, and so do tests.
 * Messages from one endpoint with one tag match in the order sent, but may complete in any order. The wire moves
 * messages even while its caller is away, on a thread of its own. */
#ifndef TUTTI_TL_UCP_WIRE_H
#define TUTTI_TL_UCP_WIRE_H

#include "exec/copy.h"
#include "team/tl.h"
#include "util/list.h"

enum { WIRE_REQUEST_ROOM = 640, LONGEST_KEY = 512 };

struct wire_worker;
struct wire_region; /* registered memory */

/* A send or a receive. It must stay in place until it has ended, or its worker has closed. */
struct wire_op {
    struct list node; /* on `ended` once it has; until then an empty list */
    char *data;
    size_t bytes; /* when a receive has ended: how many came */
    bool failed, on_device;
    uint8_t role; /* the caller's */
    struct wire_worker *worker;
    void *connection;
    struct wire_region *region; /* of a read */
    uint64_t tag;
    _Alignas(16) char request[WIRE_REQUEST_ROOM]; /* UCX's own, so that it never has to be given back */
};

struct wire_endpoint {
    struct list node; /* on `broken` once the peer is unreachable; until then an empty list */
    void *handle;     /* NULL unless connected */
    struct wire_worker *worker;
    uint64_t goodbye_tag; /* the peer's; the caller sets it */
    bool is_confirmed;    /* `has_left` can tell only by a round trip */
    bool has_rdma;        /* an adapter reads the peer's memory, with no help from its process */
};

/* The wire appends to these lists, in any of its functions. */
struct wire_events {
    struct list ended, broken;
};

/* A message that has arrived and that no receive has matched. */
struct wire_message {
    void *handle;
    uint64_t tag;
    size_t bytes;
    bool is_stale; /* UCX may have seen its connection end since */
};

enum wire_path { PATH_SHARED_MEMORY, PATH_LOOPBACK, PATH_TCP, PATH_RDMA, PATH_KINDS };

/* What UCX has to offer here. */
struct wire_network {
    bool has[PATH_KINDS], has_datagrams, has_cuda;
    bool has_own_probes;      /* the site has set TCP's keepalive times */
    double latency, overhead; /* as in struct link_cost, by UCX's estimate */
    uint64_t bandwidth;
};

struct wire_needs {
    size_t largest;                               /* message to come */
    bool shared_memory;                           /* to the ranks of this host */
    double patience;                              /* seconds that leaving waits for a peer */
    bool reconnects;                              /* a first connection that fails is tried again */
    bool sleeps;                                  /* `arm` will be called */
    uint64_t filler_tag, goodbye_tag, answer_tag; /* of the messages that the wire sends by itself */

    /* Called from any thread. The first says whether a peer's question is to go back to it, for yes. */
    bool (*answer)(void *argument, const void *question, size_t bytes);
    bool (*has_ended)(const struct wire_endpoint *endpoint);
    void *argument;

    copy_function *copy; /* the library's, which a module cannot name */

    rank_t ranks, ranks_here;     /* of the job, and of this host */
    bool estimates;               /* the costs in `network` are wanted */
    struct wire_network *network; /* `open` fills it in, and it outlasts the worker */
};

struct wire {
    /* Those that return text return NULL, or else why they failed. */
    const char *(*open)(struct wire_events *events, struct wire_needs needs, struct wire_worker **worker);
    const void *(*address)(struct wire_worker *worker, bool only_network, size_t *bytes);
    int (*thread_id)(struct wire_worker *worker);
    /* Says goodbye on every endpoint, and waits until the peers have all that was sent. An exit does it too. */
    void (*leave)(struct wire_worker *worker);
    void (*close)(struct wire_worker *worker);

    const char *(*connect)(struct wire_worker *worker, const void *address, size_t bytes,
                           struct wire_endpoint *endpoint);
    /* At once. Sends in progress end as failed. */
    void (*disconnect)(struct wire_endpoint *endpoint);

    /* Returns whether anything moved. */
    bool (*progress)(struct wire_worker *worker);

    /* As in struct tl. */
    enum sleep_kind (*arm)(struct wire_worker *worker, int *descriptor);

    /* True: it has ended already, and is on no list. The bytes of a `movable` send are read through op->data each
     * time. */
    bool (*send)(struct wire_worker *worker, struct wire_endpoint *endpoint, uint64_t tag, struct wire_op *op,
                 bool movable);

    /* Whether the sends that had ended at the first of these calls have left this process, so that they arrive
     * whatever it does next. The call after a true one is a first again. `heard` is 0, unless the peer has said that
     * it has all but the last send: then it is how many bytes have come from the peer, at least. */
    bool (*has_left)(struct wire_endpoint *endpoint, uint64_t heard);

    /* These two copy the bytes, and need no further call. A question is dropped while the last one is unsent. */
    void (*post)(struct wire_endpoint *endpoint, uint64_t tag, const void *bytes, size_t length);
    void (*ask)(struct wire_endpoint *endpoint, const void *bytes, size_t length);

    /* Whether the peer has acknowledged the last ping, if there was one. If so, another sets out. */
    bool (*ping)(struct wire_endpoint *endpoint);

    /* Sets op->data of a movable send or a receive. The old place is free on return. */
    void (*redirect)(struct wire_op *op, char *data);

    /* Always ends through the list. Bytes are written through op->data each time, and dropped while it is NULL. */
    void (*receive)(struct wire_worker *worker, uint64_t tag, struct wire_op *op);
    /* Ends a receive as failed, unless a message has matched it. */
    void (*cancel)(struct wire_op *op);

    /* Claims the oldest message whose tag has none of these bits. `take` must follow, and returns as `send` does. */
    bool (*probe)(struct wire_worker *worker, uint64_t clear_bits, struct wire_message *message);
    bool (*take)(struct wire_worker *worker, const struct wire_message *message, struct wire_op *op);

    /* As `send` and `receive`, for CUDA memory, which the wire keeps until the op has ended. Such a send may wait for
     * its receive. Only if the first returns true. */
    bool (*takes_device_memory)(struct wire_worker *worker);
    bool (*send_device)(struct wire_worker *worker, struct wire_endpoint *endpoint, uint64_t tag, struct wire_op *op);
    void (*receive_device)(struct wire_worker *worker, uint64_t tag, struct wire_op *op);

    /* Registers memory ahead of the calls below, for as long as it stays mapped. May be NULL. */
    void (*preregister)(struct wire_worker *worker, void *address, size_t bytes);

    /* The rest is only for endpoints with RDMA. `lend` writes a key of 2 to LONGEST_KEY bytes, or returns NULL. Until
     * `reclaim` a peer can read those pages with it, even if they are unmapped. */
    struct wire_region *(*lend)(struct wire_worker *worker, void *address, size_t bytes, void *key, size_t *key_bytes);
    void (*reclaim)(struct wire_worker *worker, struct wire_region *region);
    /* False if it cannot begin. Else it ends through the list, and keeps op->data until then. */
    bool (*read)(struct wire_endpoint *endpoint, const void *key, struct wire_op *op);
    /* Sees to it that a read ends in bounded time: if need be, its endpoint is reported broken. */
    void (*hasten)(struct wire_op *op);
};

#endif
