/* The shortcut: a collective in one round, in which every message goes straight to its reader. */
#ifndef TUTTI_TL_SHM_ALGORITHMS_H
#define TUTTI_TL_SHM_ALGORITHMS_H

#include "tl/shm/run.h"

/* Operands that together are this small are collected and then reduced, which takes less state than a merge. Only
 * such scans have a shortcut. */
enum { COLLECTED_BYTES = KIB };

/* The shortcut, or NULL for a kind that it does not serve. */
const struct algorithm *flat_algorithm(enum coll_kind kind, rank_t size);

/* Its general path. `sent_directly` is 0, or 1 + the number of blocks that the direct path has also received. */
ucc_status_t flat_start_flows(struct task *task, rank_t sent_directly);
ucc_status_t flat_cancel(struct task *task);

/* Moves the parked task to the general path. */
void direct_unpark(struct shm *shm);

#endif
