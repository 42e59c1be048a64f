/* A team takes in processes that started later. They need only a context, with or without an OOB, and an address. */
#ifndef TUTTI_API_GROWTH_H
#define TUTTI_API_GROWTH_H

#include <ucc/api/tutti/progress.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* A TCP port at which newcomers wait. One thread at a time may use it. */
typedef struct tutti_port *tutti_port_h;

/* `host` is the name or address by which newcomers reach this host; NULL stands for UCC_PORT_HOST. With a numeric
 * address or "localhost" it listens only there. */
ucc_status_t tutti_port_open(ucc_context_h context, const char *host, tutti_port_h *port);

/* What to give to newcomers. It holds a random key, without which nobody is let in, and lives as long as the port. */
const char *tutti_port_address(tutti_port_h port);

/* How many newcomers wait now. It does not block. */
uint32_t tutti_port_waiting(tutti_port_h port);

/* Those that still wait get an error. NULL does nothing. */
void tutti_port_close(tutti_port_h port);

/* When a blocking call gives up, with UCC_ERR_TIMED_OUT. */
typedef struct tutti_patience {
    double seconds;             /* or INFINITY */
    tutti_condition_t gives_up; /* asked at least every 50 ms while it waits; may be NULL */
    void *argument;
} tutti_patience_t;

/* Blocks, and makes a team of the members, with their ranks, followed by `newcomers` of those that wait at the port.
 * All members call it, in the order of an untagged collective; only rank 0's port, count and seconds are read.
 * The old team and its connections stay as they are, also if a newcomer dies or fails to come: then all get an error.
 * Only a member but rank 0 that gives up aborts the old team. */
ucc_status_t tutti_team_grow(ucc_team_h team, tutti_port_h port, uint32_t newcomers, tutti_patience_t patience,
                             ucc_team_h *grown);

/* The newcomer's side. Those that are taken in together are ranked by `order`, and then by their arrival. */
ucc_status_t tutti_team_join(ucc_context_h context, const char *address, uint64_t order, tutti_patience_t patience,
                             ucc_team_h *team);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
