/* Keeps the single copy under Yama, and counts the long messages that must do without it. */
#ifndef TUTTI_TL_SHM_SINGLE_COPY_H
#define TUTTI_TL_SHM_SINGLE_COPY_H

#include "tl/shm/shm.h"

/* Whether Yama lets a process read only its descendants, and those that have named it or one of its ancestors. */
bool yama_restricts(void);
bool yama_exempts_us(void);

/* Names the nearest ancestor that all ranks of the host share, which is as a rule their launcher. Does nothing if that
 * is init, whose descendants are everybody. */
void yama_admit_peers(const struct shm *shm);

/* For each message that is copied twice because the system refuses the single copy. */
void single_copy_lost(int error, bool warns) COLD;

/* In this process. */
uint64_t single_copy_losses(void);

#endif
