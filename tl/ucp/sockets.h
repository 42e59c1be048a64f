/* Care for the TCP sockets of a UCX worker, by which other hosts learn that this process has died. UCX lets children
 * inherit them, and retransmits to a silent host for a quarter of an hour. It does not say which they are, but each
 * has a worker's listening address at one end. */
#ifndef TUTTI_TL_UCP_SOCKETS_H
#define TUTTI_TL_UCP_SOCKETS_H

#include "util/list.h"

enum { MOST_LISTENERS = 8, MOST_FOREIGN_LISTENERS = 256 };

/* The listening addresses of one worker, hashed; 0 in the unused places. Loopback is left out, as it is the same
 * address on every host. */
struct listeners {
    uint64_t addresses[MOST_LISTENERS];
};

/* Those that this process had before the worker was opened. */
struct foreign_listeners {
    uint64_t addresses[MOST_FOREIGN_LISTENERS];
    size_t count;
};

void sockets_find_foreign(struct foreign_listeners *foreign);
void sockets_find_own(struct listeners *own, const struct foreign_listeners *foreign, const void *worker_address,
                      size_t address_bytes);

struct sockets {
    struct list node;
    rank_t self;
    double patience;            /* seconds until a host that does not answer counts as silent */
    struct listener *listeners; /* of all ranks, sorted */
    size_t count;
    bool has_own_probes;      /* the site has set their times */
    double *connecting_since; /* by rank; 0 unless a connection to it has been seen waiting for its first answer */
};

ucc_status_t sockets_init(struct sockets *sockets, rank_t self, rank_t ranks, double patience);
void sockets_add(struct sockets *sockets, rank_t rank, const struct listeners *listeners);

/* The kernel ends the connection if its probes go unanswered. A live host answers even for a stopped process. */
void socket_probe_every(int fd, double seconds);

/* From now on a forked child closes its copies. */
void sockets_guard(struct sockets *sockets);

/* Marks new sockets close-on-exec, and has the kernel probe their hosts. Ends the connections to a silent host: it
 * calls `silent` where it knows the rank, and else lets UCX find the socket shut. */
void sockets_tend(struct sockets *sockets, void (*silent)(rank_t peer, void *argument), void *argument);

/* Also after a failed sockets_init, or for a struct that is all zero. */
void sockets_destroy(struct sockets *sockets);

#endif
