/* Signatures, packed for the wire and spelt out for people. */
#ifndef TUTTI_COLLECTIVE_DESCRIBE_H
#define TUTTI_COLLECTIVE_DESCRIBE_H

#include "collective/envelope.h"

enum { WHAT_DATATYPE_SHIFT = 5, WHAT_OP_SHIFT = 10, WHAT_REPRODUCIBLE_SHIFT = 14 };

static_assert(COLL_KINDS <= 1 << WHAT_DATATYPE_SHIFT, "a kind must fit its field");
static_assert(UCC_OP_LAST < 1 << (WHAT_REPRODUCIBLE_SHIFT - WHAT_OP_SHIFT), "so must an operation");

/* For envelope.what. A collective with no reduction has 0 for both; a user's reduction has the id past the last. */
static inline uint16_t what_pack(enum coll_kind kind, unsigned datatype_id, unsigned op)
{
    return (uint16_t)(kind | datatype_id << WHAT_DATATYPE_SHIFT | op << WHAT_OP_SHIFT);
}

/* Always a kind that exists, whatever a peer has sent. */
static inline enum coll_kind what_kind(uint16_t what)
{
    return (enum coll_kind)min_size(what % (1U << WHAT_DATATYPE_SHIFT), COLL_KINDS - 1);
}

static inline unsigned what_datatype_id(uint16_t what)
{
    return (what % (1U << WHAT_OP_SHIFT)) >> WHAT_DATATYPE_SHIFT;
}

struct phrase {
    char text[160];
};

/* "allreduce tag 0x7" or "allreduce number 12", with the active set if there is one. */
struct phrase describe_key(const struct envelope *envelope);

/* The same as one team rank sees it. A bcast between two is UCC's way to send and receive, and is called that:
 * "receive tag 0x7 from rank 0 to rank 1". For any other rank, and in describe_key, it is a "message". */
struct phrase describe_post(const struct envelope *envelope, rank_t rank);

/* "1024 bytes, float32 sum, root 2", or as much of it as applies. */
struct phrase describe_arguments(const struct envelope *envelope);

/* "the root: 1 and 2", for the first field in which two signatures differ. */
struct phrase describe_difference(const struct envelope *a, const struct envelope *b);

#endif
