/* tutti_run is two processes, so that whichever is killed, the other can end the job. The one that the user started
 * only passes on signals. Its child, the supervisor, starts the ranks and serves their exchanges. */
#ifndef TUTTI_RUN_H
#define TUTTI_RUN_H

#include "entry/world/relay.h"
#include "util/base.h"

#include <poll.h>
#include <sched.h>
#include <signal.h>

/* As in the shell, and in env and timeout. */
enum { EXIT_OWN_FAILURE = 125, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127, EXIT_SIGNAL_BASE = 128 };

struct job {
    rank_t size;
    bool bind, keep_going;
    char **command;
    pid_t front;           /* the process that the user started */
    sigset_t handled;      /* blocked in both of our processes */
    sigset_t initial_mask; /* for the ranks */
};

/* ranks.c: runs the job to its end, and returns the exit status. */
int supervise(const struct job *job);

/* descendants.c: kills and reaps all children, and the orphans that fall to this process as they die. */
void end_descendants(void);

/* binding.c: an equal share of our cores for each rank, to be freed. NULL when the ranks outnumber the CPUs. */
cpu_set_t *share_cores(rank_t size);

/* hub.c: the allgather between the ranks. */
struct hub *hub_create(rank_t size);
/* Returns the rank's end of a new socket pair, or -1. */
int hub_connect(struct hub *hub, rank_t rank);
/* Fills, and after poll serves, one entry for each rank. */
void hub_prepare(const struct hub *hub, struct pollfd *polls);
void hub_serve(struct hub *hub, const struct pollfd *polls);
void hub_rank_ended(struct hub *hub, rank_t rank);
void hub_destroy(struct hub *hub);

#endif
