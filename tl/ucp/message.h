/* What travels between two ranks: see docs/internals/protocol.md. */
#ifndef TUTTI_TL_UCP_MESSAGE_H
#define TUTTI_TL_UCP_MESSAGE_H

#include "collective/envelope.h"

enum message_kind {
    /* Control messages go on id 0 and begin with a header. */
    MESSAGE_EAGER,  /* opens a transfer, and carries all of it; the argument is how many bytes are pushed */
    MESSAGE_OFFER,  /* the same, but it may carry less, and its sender waits for DONE */
    MESSAGE_GRANT,  /* leases the id in the argument for the next `length` bytes */
    MESSAGE_DONE,   /* all bytes of an offer are in place */
    MESSAGE_UPDATE, /* only the header's counts*/
    MESSAGE_READ,   /* the receiver no longer reads the bytes of the lease in the argument */

    /* These have no header, and do not wait for their turn. */
    MESSAGE_NOTICE,  /* a struct notice */
    MESSAGE_HELLO,   /* empty, and means nothing; but its sender is then told goodbye */
    MESSAGE_GOODBYE, /* empty: the last message of a rank that closes or exits */

    /* Data messages are bare bytes. One that is shorter than expected says that its sender has given up. */
    MESSAGE_PUSH = 16, /* on id 0, right after the message that opened its transfer */
    MESSAGE_CHUNK,     /* on a leased id; the argument counts the chunks of the lease */
};

/* A UCP tag, from the top: kind, message id, source rank, argument. */
enum { TAG_ID_BITS = 15, TAG_SOURCE_BITS = 20, TAG_ARGUMENT_BITS = 24 };
enum { TAG_ID_SHIFT = TAG_SOURCE_BITS + TAG_ARGUMENT_BITS, TAG_KIND_SHIFT = TAG_ID_SHIFT + TAG_ID_BITS };
enum { MOST_MESSAGE_IDS = (1 << TAG_ID_BITS) - 1 };
/* In the argument of an OFFER, alone: its bytes are in device memory, which the sender's UCX can take. In that of a
 * GRANT, besides the id: so is their destination, and the whole lease is to come in one message. */
enum { OFFER_ON_DEVICE = (1 << TAG_ARGUMENT_BITS) - 1, GRANT_ON_DEVICE = 1 << TAG_ID_BITS };
/* Likewise: the sender can lend its bytes to the receiver's adapter, and the receiver means to read them so. With
 * READ_REFUSED it could not, and wants them in chunks. */
enum { OFFER_READABLE = OFFER_ON_DEVICE - 1, GRANT_TO_READ = 2 << TAG_ID_BITS, READ_REFUSED = 1 << TAG_ID_BITS };
#define TAG_IS_DATA ((uint64_t)MESSAGE_PUSH << TAG_KIND_SHIFT)

_Static_assert(MAX_RANKS <= 1U << TAG_SOURCE_BITS, "a tag must hold any rank");

static inline uint64_t make_tag(enum message_kind kind, unsigned id, rank_t source, size_t argument)
{
    return (uint64_t)kind << TAG_KIND_SHIFT | (uint64_t)id << TAG_ID_SHIFT | (uint64_t)source << TAG_ARGUMENT_BITS |
           argument;
}

static inline unsigned tag_kind(uint64_t tag)
{
    return (unsigned)(tag >> TAG_KIND_SHIFT);
}

static inline rank_t tag_source(uint64_t tag)
{
    return (rank_t)(tag >> TAG_ARGUMENT_BITS) & ((1U << TAG_SOURCE_BITS) - 1);
}

static inline uint32_t tag_argument(uint64_t tag)
{
    return (uint32_t)tag & ((1U << TAG_ARGUMENT_BITS) - 1);
}

struct header {
    struct envelope envelope; /* GRANT and DONE repeat the offer's */
    uint64_t length;
    uint32_t heard; /* how many headers have arrived, modulo 2^32 */
    uint32_t freed; /* the credit given back since the last header */
};

enum {
    MESSAGE_COST = 128,     /* what a message counts for besides its bytes: about its record at the receiver */
    TINY_BYTES = 32,        /* so few that announcing them would take as much memory as sending them */
    INLINE_BYTES = 8 * KIB, /* up to here a copy behind the header is cheaper than a second message */
    LONGEST_DEVICE_LEASE = 4 * MIB,
    SIGNAL_BYTES = 1, /* in place of a key: the bytes come in chunks. After a READ: they were good throughout. */
    LONGEST_CONTROL = sizeof(struct header) + INLINE_BYTES,
};

#endif
