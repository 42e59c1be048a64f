/* The real protocol between ranks of one process, with a mock wire below it and a mock core above. All state but the
 * protocol's own allocations is in `mock`, so that a test can save and restore it. */
#ifndef TUTTI_TEST_UCP_MOCK_H
#define TUTTI_TEST_UCP_MOCK_H

#include "tl/ucp/channel.h"

enum { MOCK_RANKS = 3, MOCK_TEAMS = 2, MOCK_QUEUE = 12, MOCK_PAYLOAD = 8 };

struct packet {
    uint64_t tag;
    size_t bytes;
    char data[sizeof(struct header) + MOCK_PAYLOAD];
};

struct packets {
    size_t count;
    struct packet at[MOCK_QUEUE];
};

struct waiting_op {
    struct wire_op *op;
    uint64_t tag;
};

/* One direction of a connection that behaves as UCX's on TCP: it takes one message more than the kernel has room
 * for, which then moves only when the sender makes progress, and leaves a further send in progress. */
struct pipe {
    struct packets in_kernel;
    bool holding;
    bool is_watched, holds_watched; /* by has_left */
    struct packet held;
    struct waiting_op sending;
};

struct mock_read {
    struct wire_op *op;
    const char *from;
};

struct wire_worker {
    rank_t rank;
    size_t regions;
    struct mock_read read;
    struct packets unexpected;
    struct packet claimed;
    struct waiting_op posted[MOCK_QUEUE];
    size_t posted_count;
    struct pipe to[MOCK_RANKS];
};

struct mock_rank {
    struct protocol protocol;
    struct wire_worker worker;
    bool ended[MOCK_TEAMS];
    bool failed, lost_a_peer;
};

/* A transfer with all that it points to. */
struct mock_transfer {
    struct task task;
    struct accessor accessor;
    char *data;
    bool pending, done, is_cancelled;
    struct transfer transfer;
    struct ucp_transfer state;
};

/* The last two stand for memory that cannot be registered. Only between two ranks. */
enum mock_rdma { RDMA_NONE, RDMA_WORKS, RDMA_NOT_LENT, RDMA_NOT_READ };

extern struct mock {
    enum mock_rdma rdma;
    struct mock_rank ranks[MOCK_RANKS];
    size_t kernel_room; /* in message costs */
    const char *fault;  /* the first rule of the wire that the protocol broke */
} mock;

void mock_start(rank_t ranks, const struct limits *limits, size_t kernel_room, struct pool *pool);
void mock_stop(rank_t ranks);

/* Transfers with this tag count as being in device memory. */
enum { MOCK_DEVICE_TAG = 9 };

struct mock_post {
    bool sends, through_accessor;
    rank_t peer;
    unsigned team;
    uint64_t tag;
    size_t bytes;
};

void mock_post(rank_t rank, struct mock_transfer *transfer, const struct mock_post *post, char *data);
void mock_cancel(struct mock_transfer *transfer);

/* A message reaches a rank's worker. Its protocol sees it in its next progress. */
void mock_inject(rank_t rank, const struct packet *packet);
/* The same for the oldest message in the kernel. */
void mock_deliver(rank_t from, rank_t to);

#endif
