/* Copies `bytes` of a message of `whole_bytes`, whose length tells how far from the core its ends will be. */
#ifndef TUTTI_TL_SHM_COPY_H
#define TUTTI_TL_SHM_COPY_H

#include "tl/shm/shm.h"

/* Into a ring or a chunk. */
static inline ucc_status_t copy_to_share(const struct shm *shm, void *to, struct buffer from, size_t bytes,
                                         size_t whole_bytes)
{
    if (whole_bytes < shm->far_from_bytes || from.accessor)
        return buffer_read(from, to, bytes);
    exec_copy_far(to, buffer_address(from), bytes);
    return UCC_OK;
}

/* Into the user's buffer. */
static inline ucc_status_t copy_to_stay(const struct shm *shm, struct buffer to, struct buffer from, size_t bytes,
                                        size_t whole_bytes)
{
    if (whole_bytes < shm->far_from_bytes || from.accessor || to.accessor || from.start == to.start)
        return buffer_copy(to, from, bytes);
    (whole_bytes < shm->stream_from_bytes ? exec_copy_far : exec_copy_streaming)(buffer_address(to),
                                                                                 buffer_address(from), bytes);
    return UCC_OK;
}

#endif
