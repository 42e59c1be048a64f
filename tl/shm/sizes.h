/* The sizes and thresholds that follow from this host's caches. Only the size of a chunk is agreed between ranks. */
#ifndef TUTTI_TL_SHM_SIZES_H
#define TUTTI_TL_SHM_SIZES_H

#include "tl/shm/shm.h"

enum { POOL_BYTES = 2 * MIB, SMALLEST_CHUNK = POOL_BYTES / MOST_CHUNKS, LARGEST_CHUNK = POOL_BYTES / 8 };

uint32_t choose_chunk_bytes(const struct topo *topo, const struct shm_settings *settings);

/* In pull.c: whether the kernel's copy between processes beats two of our own through a chunk. The first call times it.
 */
bool pull_is_quick(void);

/* Once the channels are open, and it is known whether all can pull. */
void choose_thresholds(struct shm *shm, const struct shm_settings *settings);

#endif
