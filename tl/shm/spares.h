/* The direct path sends its longer messages in chunks, for the sake of spares (see chunks.h): the lines of a ring were
 * last read by the peer, and fetching them back takes as long as the peer's reading. */
#ifndef TUTTI_TL_SHM_SPARES_H
#define TUTTI_TL_SHM_SPARES_H

#include "tl/shm/shm.h"

/* Fewer lines come along with their cell, since processors fetch a line's neighbours. */
enum { SPARE_FROM_BYTES = 4 * CACHE_LINE };

/* For a ring that has room for the data itself. False if that is where it has to go. */
bool spare_send(struct shm *shm, const struct route *route, const struct envelope *envelope, const void *data,
                size_t bytes);

/* The data of the chunk that `cell` names, if that is a whole message of `bytes`; else NULL. */
const void *spare_data(const struct shm *shm, const struct shm_channel *channel, const struct cell *cell, size_t bytes);

/* Like channel_consume, for a message that may lie in a chunk. */
void spare_consume(struct shm *shm, struct shm_channel *channel, size_t bytes);

#endif
