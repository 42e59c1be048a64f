/* This rank's pool of chunks, for data that is too large for a ring or has several readers. Each chunk has one
 * flag for each rank of the host: the owner sets it, and that rank changes it when it has read the chunk.
 *
 * Writing to lines that another core has just read costs as much as reading them did. So the only reader of a chunk may
 * keep it as a spare, and send its own next data to the owner in it: each of them then writes what is in its cache. */
#ifndef TUTTI_TL_SHM_CHUNKS_H
#define TUTTI_TL_SHM_CHUNKS_H

#include "util/base.h"

#include <stdatomic.h>

enum { MOST_CHUNKS = 256, MOST_SPARES = MOST_CHUNKS / 4 };
#define NO_CHUNK UINT32_MAX

enum hold { HOLD_NONE, HOLD_UNREAD, HOLD_SPARE };

struct chunks {
    char *data;
    _Atomic uint8_t *holds;
    size_t chunk_bytes, holds_stride;
    uint32_t count;
    rank_t host_ranks;

    uint32_t free_count, first_lent, lent_count;
    uint32_t warm_count;    /* at the top of `free`: those that came back with data */
    uint32_t keepable_left; /* how many more may be lent for keeps */
    bool is_keepable[MOST_CHUNKS];
    uint16_t free[MOST_CHUNKS];      /* a stack, so that few chunks go round */
    uint16_t lent[MOST_CHUNKS];      /* a queue, oldest first; one that is seen to be a spare leaves it */
    rank_t only_reader[MOST_CHUNKS]; /* or NO_RANK */
};

/* The caller has set the fields above `free_count`. */
void chunks_init(struct chunks *chunks);

/* Whether so many are free, after taking back what has been read. */
bool chunks_available(struct chunks *chunks, size_t count);

/* The same for data that nobody has asked for. A quarter of the pool is kept for data whose readers have posted. */
static inline bool chunks_available_unasked(struct chunks *chunks, size_t count)
{
    return chunks_available(chunks, count + chunks->count / 4);
}

/* Whether one is free, and fewer than `window` wait for their readers. */
bool chunks_within_window(struct chunks *chunks, uint32_t window);

/* NO_CHUNK when none is free. A chunk that nobody is made to hold comes back by itself. */
uint32_t chunks_take(struct chunks *chunks);
void chunks_hold(struct chunks *chunks, uint32_t index, rank_t reader, bool is_only_reader);

/* Lets the only reader of a chunk just taken keep it, unless readers may have too many already. */
bool chunks_let_keep(struct chunks *chunks, uint32_t index);

/* Whether that rank can have this chunk for a spare. */
bool chunks_lent_to(const struct chunks *chunks, uint32_t index, rank_t reader);

/* Frees a spare whose data this rank has read. */
void chunks_welcome(struct chunks *chunks, uint32_t index);

/* For a rank that will never read again. Its spares stay away, since data may be on its way in them. */
void chunks_forget_reader(struct chunks *chunks, rank_t reader);

#endif
