/* The shortcut: a collective in one round, in which every message goes straight to its reader. */
#ifndef TUTTI_TL_SHM_ALGORITHMS_H
#define TUTTI_TL_SHM_ALGORITHMS_H

#include "tl/shm/run.h"

/* For two members it is compiled once for each kind that has a `start`. */
extern const struct algorithm flat_algorithm, pair_algorithms[COLL_KINDS];

/* Its general path. `sent_directly` is 0, or 1 + the number of blocks that the direct path has also received. */
ucc_status_t flat_start_flows(struct task *task, rank_t sent_directly);
ucc_status_t flat_cancel(struct task *task);

/* Moves the parked task to the general path. */
void direct_unpark(struct shm *shm);

#endif
