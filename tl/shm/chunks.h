/* This rank's pool of chunks, for data that is too large for a ring or has several readers. Each chunk has one
 * flag for each rank of the host: the owner sets it, and that rank clears it when it has read the chunk. */
#ifndef TUTTI_TL_SHM_CHUNKS_H
#define TUTTI_TL_SHM_CHUNKS_H

#include "util/base.h"

#include <stdatomic.h>

enum { MOST_CHUNKS = 256 };
#define NO_CHUNK UINT32_MAX

struct chunks {
    char *data;
    _Atomic uint8_t *holds;
    size_t chunk_bytes, holds_stride;
    uint32_t count;
    rank_t host_ranks;

    uint32_t free_count, first_lent, lent_count;
    uint16_t free[MOST_CHUNKS];      /* a stack, so that a warm chunk comes first */
    uint16_t lent[MOST_CHUNKS];      /* a queue, oldest first */
    rank_t only_reader[MOST_CHUNKS]; /* or NO_RANK */
};

/* The caller has set the fields above `free_count`. */
void chunks_init(struct chunks *chunks);

/* Whether so many are free, after taking back what has been read. */
bool chunks_available(struct chunks *chunks, size_t count);

/* NO_CHUNK when none is free. A chunk that nobody is made to hold comes back by itself. */
uint32_t chunks_take(struct chunks *chunks);
void chunks_hold(struct chunks *chunks, uint32_t index, rank_t reader, bool is_only_reader);

/* For a rank that will never read again. */
void chunks_forget_reader(struct chunks *chunks, rank_t reader);

#endif
