/* What the parts of tl/mpi share: see docs/internals/mpi-link.md. */
#ifndef TUTTI_TL_MPI_CARRIER_H
#define TUTTI_TL_MPI_CARRIER_H

#include "collective/match.h"
#include "team/tl.h"
#include "util/pool.h"

#include <ucc/api/tutti/messenger.h>

enum {
    CONTROL_TAG = 0,
    MOST_INLINED = 8 * KIB, /* about where MPIs stop sending eagerly, so that a second message costs little more */
    PIECE_BYTES = 16 * MIB, /* it bounds the staging of a view, and takes a hundred round trips to send */
};

enum control_kind { CONTROL_TRANSFER, CONTROL_NOTICE, CONTROL_QUESTION };

struct control_header {
    struct envelope envelope;
    uint64_t length;
    rank_t source;
    int32_t data_tag; /* CONTROL_TAG if the bytes follow the header */
    uint64_t kind;    /* enum control_kind */
};

/* The link's state in a transfer. */
struct carried {
    struct match_entry entry;
    struct list in_completed;
    struct carrier_message *message; /* or NULL */
    bool is_posted, is_cancelled;
};

/* A control message, or the bytes of a longer transfer in pieces. It outlives a cancelled transfer. */
struct carrier_message {
    struct list node;
    struct carried *transfer; /* or NULL */
    uint64_t handle;
    rank_t peer;
    int tag;
    bool is_send, is_started;
    size_t offset, length;
    size_t piece;  /* that the messenger has */
    char *staging; /* or NULL where the transfer's own buffer serves */
    size_t staging_bytes;
};

struct carrier {
    const tutti_messenger_t *messenger;
    struct fabric *fabric;
    struct match_table posted, early;
    struct list unstarted, active; /* messages; they start in order */
    struct list completed;         /* transfers for transfer_done */
    uint32_t *sent_ahead;          /* by peer: bytes since the last synchronous send */
    int last_tag;
    bool has_wrapped;

    enum { INBOX_IDLE, INBOX_POSTED, INBOX_FULL } inbox_state;
    uint64_t inbox_handle;
    struct control_header inbox;
    char inbox_payload[MOST_INLINED];
};

extern struct component tl_mpi;
extern const struct link mpi_link;

static inline struct carrier *carrier_of(const struct fabric *fabric)
{
    return fabric->tl_state[tl_mpi.id];
}

static inline void carried_complete(struct carrier *carrier, struct carried *transfer)
{
    list_append(&carrier->completed, &transfer->in_completed);
}

/* messages.c. The first two return NULL for want of memory. The payload of a control message follows its header in
 * `staging`, and is the caller's to write. */
struct carrier_message *message_new_control(struct carrier *carrier, rank_t peer, struct control_header header,
                                            size_t payload_bytes);
struct carrier_message *message_new_data(struct carrier *carrier, rank_t peer, int tag, size_t length, bool is_send);
void message_free(struct carrier *carrier, struct carrier_message *message);
void message_submit(struct carrier *carrier, struct carrier_message *message, struct carried *transfer);
/* Returns whether the transfer's buffer is free. */
bool message_cancel(struct carrier_message *message);
bool message_test(struct carrier *carrier, struct carrier_message *message);
bool messages_start(struct carrier *carrier);
void messages_abandon(struct carrier *carrier);
/* CONTROL_TAG if all are in use. */
int messages_choose_tag(struct carrier *carrier);

/* link.c. The first returns false for want of memory, and is then called again. */
bool link_take_header(struct carrier *carrier, const struct control_header *header);
void link_drop_early(struct carrier *carrier, bool all);

#endif
