/* The worker addresses of all ranks. They differ in a few numbers, so only their differences from one are kept. */
#ifndef TUTTI_TL_UCP_ADDRESSES_H
#define TUTTI_TL_UCP_ADDRESSES_H

#include "util/base.h"

struct addresses {
    size_t bytes; /* of each, with its padding */
    rank_t count;
    size_t *ends;   /* in `differences`, by rank */
    uint8_t *model; /* the first address, and room for one that is looked up */
    uint8_t *differences;
};

/* Takes room for the worst case, so that adding cannot fail. Forgets what the table held. */
ucc_status_t addresses_reserve(struct addresses *addresses, rank_t ranks, size_t bytes);

/* In the order of the ranks. */
void addresses_add(struct addresses *addresses, const void *address);
void addresses_trim(struct addresses *addresses);

/* Valid until the next call. */
const void *addresses_at(struct addresses *addresses, rank_t rank);

void addresses_destroy(struct addresses *addresses);

#endif
