/* Notices that find their ring full. They cannot wait for room, as their sender may never call again: so they go into
 * the segment's file, past its end. */
#ifndef TUTTI_TL_SHM_SPILL_H
#define TUTTI_TL_SHM_SPILL_H

#include "tl/shm/shm.h"

/* False if the notice is to take the ring: there is room, and none is spilled before it; or the file cannot grow. */
bool spill_notice(struct shm *shm, struct shm_channel *channel, const struct notice *notice);

/* Hands the core those before `end`. */
void spill_read(struct shm *shm, struct shm_channel *channel, uint64_t end);

#endif
