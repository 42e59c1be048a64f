/* The wire protocol of tl/ucp: see docs/internals/protocol.md. */
#ifndef TUTTI_TL_UCP_PROTOCOL_H
#define TUTTI_TL_UCP_PROTOCOL_H

#include "collective/match.h"
#include "health/leftover.h"
#include "team/tl.h"
#include "tl/ucp/addresses.h"
#include "tl/ucp/process.h"
#include "tl/ucp/wire.h"

/* The same on all ranks. All but `ids` are in bytes. */
struct limits {
    uint32_t ids;     /* that a rank can lease to one peer */
    uint32_t eager;   /* sent before the receiver has asked; at most `chunk` */
    uint32_t credit;  /* of such bytes that a receiver may have to keep for one peer */
    uint32_t inlined; /* sent behind the header; at most INLINE_BYTES */
    uint32_t chunk;   /* in one data message */
    uint32_t segment; /* under one lease */
};

struct protocol {
    const struct wire *wire;
    struct wire_worker *worker;
    struct wire_events events;
    struct fabric *fabric;
    struct pool *pool;
    struct limits limits;

    struct addresses addresses;
    const struct process *processes; /* by fabric rank */
    struct channel *channels;        /* by fabric rank; all zero until first used */
    rank_t in_touch;                 /* with how many peers a message has passed */
    bool leaving;                    /* the core is told nothing more */

    struct match_table posted; /* receives that wait for their message */
    struct match_table early;  /* messages that wait for their receive */
    struct match_table offers; /* sends that wait for GRANT or DONE */

    struct list used;         /* all channels in use */
    struct list busy;         /* channels with work left for the next progress */
    struct list quiet;        /* channels with work left for when nothing moves */
    struct list transmitting; /* channels whose messages have yet to leave this process */
    struct list completed;    /* transfers for transfer_done */
    struct arrival *spare;
    unsigned echo_calls, transmitting_polls;
    uint32_t echoes;       /* messages to itself that have arrived */
    bool has_shared_queue; /* they pass through the same queue as those of the host's other ranks */
    struct device *device; /* of the last scratch */
    size_t scratches;      /* that the wire may be using */

    size_t rdma_bytes;                 /* from this length on a send is lent, where the endpoint has RDMA */
    uint64_t read_bytes, copied_bytes; /* received by RDMA, and in data messages */
    uint64_t preregistered[16];        /* hashes of a collective and a buffer */
    bool has_refused;                  /* as has been reported */
};

extern struct component tl_ucp;
extern const struct link ucp_link;

/* The transport's state, which begins with a struct protocol. */
static inline void *ucp_of(const struct fabric *fabric)
{
    return fabric->tl_state[tl_ucp.id];
}

size_t ucp_device_bytes(const struct config *config);

/* Nothing else may come first. Then the caller sets `worker`, `limits`, the addresses and the processes. */
ucc_status_t protocol_init(struct protocol *protocol, struct fabric *fabric, const struct wire *wire);

/* Says goodbye to every peer to which it is connected, and waits until they have all that was sent. */
void protocol_leave(struct protocol *protocol);

/* Also closes the worker. No transfer may be in progress. */
void protocol_destroy(struct protocol *protocol);

bool protocol_progress(struct protocol *protocol);
enum sleep_kind ucp_arm(struct fabric *fabric, int *descriptor);
void ucp_preregister(struct fabric *fabric, void *address, size_t bytes);
void ucp_notify(struct fabric *fabric, rank_t peer, const struct notice *notice);
void ucp_inquire(struct fabric *fabric, rank_t peer, const struct notice *question);

/* Sees to it that the peer's end is noticed: by its process, its connection or its goodbye. */
void protocol_watch(struct protocol *protocol, rank_t peer);

/* Sends this rank a message, unless one is under way. Returns how many calls in a row have found it missing. */
unsigned protocol_echo(struct protocol *protocol);

#endif
