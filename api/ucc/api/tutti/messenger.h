/* A client's own point-to-point messages, as the link of tl/mpi. They are an MPI's in all but name: see
 * docs/internals/mpi-link.md. */
#ifndef TUTTI_API_MESSENGER_H
#define TUTTI_API_MESSENGER_H

#include <ucc/api/ucc.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

#define TUTTI_ANY_PEER UINT32_MAX

/* Peers are the ranks of the context's OOB. Messages from one peer with one tag match in the order sent. No function
 * waits, and an error says that the peer is lost. */
typedef struct tutti_messenger {
    int most_tag;
    int outruns_tcp; /* so it is used where UCX has no RDMA; the same on all ranks */

    /* Whether this thread may call the functions below now. Without such calls no message moves. */
    int (*is_available)(void);

    /* A synchronous send ends only once its receive has been posted. */
    ucc_status_t (*send)(const void *data, size_t bytes, uint32_t peer, int tag, int is_synchronous, uint64_t *handle);
    ucc_status_t (*receive)(void *data, size_t room, uint32_t peer, int tag, uint64_t *handle);

    /* UCC_INPROGRESS, or else the handle is spent. `received` is NULL for a send. */
    ucc_status_t (*test)(uint64_t *handle, size_t *received);

    /* Spends the handle, and returns whether its memory is free. */
    int (*abandon)(uint64_t *handle, int is_send);
    int (*is_lost)(uint32_t peer);
} tutti_messenger_t;

/* For the one context with an OOB that is made next, on all of its ranks. The table must outlast that. */
ucc_status_t tutti_lib_set_messenger(ucc_lib_h lib, const tutti_messenger_t *messenger);

/* Whether the team's collectives need the messenger, which is so on all of its ranks or on none. */
int tutti_team_uses_messenger(ucc_team_h team);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
