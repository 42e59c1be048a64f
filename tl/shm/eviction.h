/* A buffer that a peer has read where it lies stays in that peer's cache. Between some caches, its owner's next write
 * to it is then many times slower than a write to memory. There the sender evicts it from all caches, behind its
 * reader.
 *
 * A hypervisor may move the cores at any time, so the sender keeps timing both ways on a sample of its own: CELL_SAMPLE
 * asks the reader to read that, and CELL_SAMPLED says that it has. */
#ifndef TUTTI_TL_SHM_EVICTION_H
#define TUTTI_TL_SHM_EVICTION_H

#include "tl/shm/shm.h"

bool eviction_is_possible(void);

/* Before a message of `bytes` is offered to its only reader. */
void eviction_prepare(struct shm *shm, struct shm_channel *channel, size_t bytes);

/* That reader has read the message from offset `from` up to `to`. */
void eviction_follow(const struct shm *shm, const struct shm_channel *channel, const char *message, size_t bytes,
                     size_t from, size_t to);

void eviction_read_sample(struct shm *shm, struct shm_channel *channel, const struct heap_place *place);
void eviction_time_sample(struct shm_channel *channel);
void eviction_forget_peer(struct shm_channel *channel);

#endif
