/* What the parts of the protocol share. A channel is all that a rank knows of one peer. */
#ifndef TUTTI_TL_UCP_CHANNEL_H
#define TUTTI_TL_UCP_CHANNEL_H

#include "memory/scratch.h"
#include "tl/ucp/message.h"
#include "tl/ucp/protocol.h"
#include "util/pool.h"

/* Something that waits for its turn to be sent. The message is built only then, so UCX never has more than one send
 * for a peer, and a queue costs no memory of its own. */
struct queue_entry {
    struct list node;
    uint8_t kind; /* enum message_kind; MESSAGE_OFFER also for what may turn out to be eager */
};

/* The link's state in a transfer. */
struct ucp_transfer {
    struct match_entry entry;
    struct queue_entry queued; /* in its channel's queue or other lists, in `completed`, or nowhere */
    struct match_table *table; /* that holds the entry, or NULL */
    size_t assigned;           /* bytes that have moved, or that a flow will move */
    uint8_t flows;
    bool offered;                   /* ends with DONE */
    bool finished;                  /* in `completed` */
    bool on_device;                 /* here, and in a receive that has met its offer, at the sender too */
    bool is_readable, is_cancelled; /* by RDMA; and waits for the end of its read */
};

/* What a flow does next. A lease that is read goes through the last three in turn, or back to chunks. */
enum stage {
    STAGE_CHUNKS,
    STAGE_KEY,     /* the sender sends the key to its bytes */
    STAGE_READ,    /* the receiver reads them, and says READ */
    STAGE_VERDICT, /* the sender says whether it has kept them until then */
};

/* A run of a transfer's bytes that travels in data messages: its push, or the segment of one lease. */
struct flow {
    struct list in_channel;
    struct queue_entry queued;
    struct ucp_transfer *transfer; /* NULL once it has been cancelled */
    size_t offset, end;
    uint32_t id, chunks; /* the id is 0 in a push */
    bool on_device;
    uint8_t stage;              /* enum stage */
    struct wire_region *region; /* that a sender has lent */
};

/* A flow on its way in, with a receive posted for its next message, or a read under way. It outlives a cancelled
 * transfer, and drops what still comes: only then is its id free. */
struct inflow {
    struct wire_op op;
    struct flow flow;
    struct channel *channel;
    struct envelope envelope; /* for the GRANT */
    struct early *early;      /* while a push waits for its receive */
    char *staging;            /* for such a push, and for a destination that has an accessor */
    size_t staging_bytes;
    char *key;              /* LONGEST_KEY bytes, in a lease that was to be read */
    struct scratch scratch; /* in place of staging, for a flow on the device */
    bool ended;             /* and kept for `early`, or on the device, ended well */
};

enum role { ROLE_OUTGOING, ROLE_INFLOW, ROLE_ARRIVAL };

/* A control message on its way in. */
struct arrival {
    struct wire_op op;
    struct list in_channel;
    uint64_t tag;
    bool complete, is_stale;
    struct header header;
    char payload[INLINE_BYTES];
};

enum channel_state { CHANNEL_UNUSED, CHANNEL_OPEN, CHANNEL_LOST, CHANNEL_GONE };

struct channel {
    struct protocol *protocol;
    rank_t peer;
    uint8_t state; /* enum channel_state */
    bool in_touch; /* a message has come or gone */
    bool may_connect_back;
    bool is_slow; /* as has been reported */
    bool deaf;    /* drops all control messages */
    struct wire_endpoint endpoint;
    struct list in_used, in_busy, in_quiet, in_transmitting;

    /* Outbound. Costs are bytes plus MESSAGE_COST. */
    struct list queue, outflows;
    struct outgoing *outgoing;    /* the one send that the wire has */
    struct list transmitting;     /* transfers that are complete once their last message has left this process */
    struct list next_to_transmit; /* the same, sent since the wire began to watch those */
    uint32_t sent, confirmed;     /* headers, and of how many the peer has said that they arrived */
    uint32_t before_last;         /* when so many have, so has all but the last message */
    bool last_was_data;
    uint64_t credit_taken;
    struct queue_entry update;

    /* Inbound. */
    struct list arrivals, inflows;
    struct list unleased; /* matched receives that wait for an id */
    uint32_t leases, last_id;
    uint32_t last_echo;    /* which of the rank's messages to itself is behind all of a lost peer's, or 0 */
    uint64_t heard, freed; /* for the next header */
    uint64_t credit_held;
    double lost_at;
};

static inline struct transfer *base_of(struct ucp_transfer *transfer)
{
    return transfer_of_state(transfer);
}

static inline struct ucp_transfer *queued_transfer(struct list *node)
{
    return container_of(node, struct ucp_transfer, queued.node);
}

static inline void transfer_enter(struct ucp_transfer *transfer, struct match_table *table)
{
    match_add(table, &transfer->entry);
    transfer->table = table;
}

static inline void transfer_leave_table(struct ucp_transfer *transfer)
{
    if (transfer->table)
        match_remove(transfer->table, &transfer->entry);
    transfer->table = NULL;
}

static inline void transfer_complete(struct protocol *protocol, struct ucp_transfer *transfer)
{
    transfer->finished = true;
    list_append(&protocol->completed, &transfer->queued.node);
}

static inline void list_join(struct list *head, struct list *node)
{
    if (list_empty(node))
        list_append(head, node);
}

static inline size_t flow_next_bytes(const struct channel *channel, const struct flow *flow)
{
    return min_size(flow->end - flow->offset, flow->on_device ? SIZE_MAX : channel->protocol->limits.chunk);
}

static inline void channel_retry(struct channel *channel)
{
    list_join(&channel->protocol->busy, &channel->in_busy);
}

/* How a control message was dealt with. */
enum take_result { TAKE_OK, TAKE_NO_MEMORY, TAKE_MALFORMED };

/* channel.c */
void channel_init(struct protocol *protocol, struct channel *channel, rank_t peer) COLD;
bool channel_connect(struct channel *channel);
/* Sends it nothing more. fabric_peer_gone follows once what it had sent has been taken in. */
void channel_lose(struct channel *channel);
void channel_touched(struct channel *channel);
void channel_owe(struct channel *channel, size_t freed);

static inline struct channel *channel_to(struct protocol *protocol, rank_t peer)
{
    struct channel *channel = &protocol->channels[peer];
    if (unlikely(channel->state == CHANNEL_UNUSED))
        channel_init(protocol, channel, peer);
    return channel;
}

/* device.c. UCX is given only scratch, so that a cancel stays immediate. These fail the task where they return false.
 */
bool device_suits(const struct task *task, struct buffer buffer, size_t bytes);
struct scratch device_scratch(struct protocol *protocol, struct ucp_transfer *transfer, size_t bytes);
bool device_copy(struct ucp_transfer *transfer, size_t offset, struct scratch scratch, size_t bytes, bool stores);
void device_release(struct protocol *protocol, struct scratch *scratch, bool wire_has_let_go);
bool device_send(struct channel *channel, uint64_t tag, struct wire_op *op);
void device_receive(struct protocol *protocol, uint64_t tag, struct wire_op *op);
bool device_progress(struct protocol *protocol);

/* registration.c */
void preregister_around(struct protocol *protocol, const struct transfer *transfer);
void report_refusal(struct protocol *protocol, size_t bytes);

/* rdma.c. The first returns how many bytes of `key` are to be sent. */
size_t rdma_lend(struct channel *channel, struct flow *flow, char *key);
enum take_result rdma_take_read(struct channel *channel, uint32_t argument);
void rdma_advance(struct inflow *inflow);

/* send.c */
void send_enqueue(struct channel *channel, struct queue_entry *queued, enum message_kind kind);
void send_check_transmitted(struct channel *channel);
void send_pump(struct channel *channel);
void send_ended(struct wire_op *op);
enum take_result send_take_grant(struct channel *channel, const struct header *header, uint32_t id);
enum take_result send_take_done(struct channel *channel, const struct header *header);
void send_detach(struct channel *channel, struct ucp_transfer *transfer);
void send_abandon(struct channel *channel);
void send_release(struct channel *channel);

/* receive.c */
void receive_start(struct channel *channel, struct ucp_transfer *transfer);
enum take_result receive_take_opening(struct channel *channel, const struct arrival *arrival, size_t inlined);
void receive_lease(struct channel *channel);
void receive_ended(struct wire_op *op);
void inflow_post(struct inflow *inflow);
/* Frees it. Its transfer goes on only if the flow has reached its end. */
void inflow_end(struct inflow *inflow);
/* False while a read still has the destination: the transfer then completes with that. */
bool receive_detach(struct channel *channel, struct ucp_transfer *transfer);
void receive_purge(struct protocol *protocol);
void receive_abandon(struct channel *channel);
void receive_release(struct channel *channel);

#endif
