#ifndef TUTTI_TL_SHM_ALGORITHMS_H
#define TUTTI_TL_SHM_ALGORITHMS_H

#include "tl/shm/run.h"

/* Every message goes straight to its reader, in one round. For two members it is compiled once for each kind. */
extern const struct algorithm flat_algorithm, pair_algorithms[COLL_KINDS];

/* For a long allreduce or reduce: each member reduces one slice, and then passes that on. */
extern const struct algorithm slices_algorithm;

/* For short messages among many members: up and down a tree that follows the caches. */
extern const struct algorithm tree_algorithm;
bool tree_supports(enum coll_kind kind);

/* The flat algorithms' general path. */
bool flat_begin_step(struct run *run);

/* Moves the parked task to the general path. */
void direct_unpark(struct shm *shm);

#endif
