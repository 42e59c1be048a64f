/* Tells a stopped rank from a dead one where RDMA cannot: neither acknowledges a datagram. Each rank listens on a TCP
 * port that carries no data, and its kernel takes connections there for as long as the process exists. */
#ifndef TUTTI_TL_UCP_LIFELINE_H
#define TUTTI_TL_UCP_LIFELINE_H

#include "tl/ucp/wire.h"

/* In network byte order, and 0 in the unused places. */
struct lifeline_address {
    uint32_t hosts[3];
    uint16_t port, unused;
};

struct lifelines {
    struct list node;
    struct lifeline_address *addresses; /* by rank; NULL where there are no lifelines */
    struct list lines;                  /* to the peers that have been waited for */
    int listener;
    double patience;
};

/* A rank that cannot listen leaves `own` empty, and then counts as dead once it is stopped for `patience`. */
ucc_status_t lifelines_open(struct lifelines *lifelines, rank_t ranks, double patience, struct lifeline_address *own);

/* Called again and again for a peer that is awaited: whether neither its UCX nor its kernel has answered in time. */
bool lifeline_is_cut(struct lifelines *lifelines, rank_t peer, const struct wire *wire, struct wire_endpoint *endpoint);

/* Also for a struct that is all zero. */
void lifelines_close(struct lifelines *lifelines);

#endif
