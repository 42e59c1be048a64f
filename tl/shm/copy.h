/* Copies `bytes` of a message of `whole_bytes`, whose length tells how far from the core its ends will be. */
#ifndef TUTTI_TL_SHM_COPY_H
#define TUTTI_TL_SHM_COPY_H

#include "tl/shm/run.h"

/* Into a ring or a chunk, which its reader should find in a cache. */
static inline ucc_status_t copy_to_share(struct shm *shm, void *to, struct buffer from, size_t bytes,
                                         size_t whole_bytes, bool is_cold)
{
    if (bytes < COPY_KERNEL_FROM || from.accessor)
        return buffer_read(from, to, bytes);
    copy_function *cached = copy_policy.kernels[copy_reach_of(whole_bytes) == COPY_NEAR ? COPY_NEAR : COPY_FAR];
    if (is_cold)
        streaming_copy(&shm->streaming, cached, exec_copy_kernels()[COPY_STREAMING], to, buffer_address(from), bytes);
    else
        cached(to, buffer_address(from), bytes);
    return UCC_OK;
}

/* Into the user's buffer, all of whose blocks compete for the cache. */
static inline ucc_status_t copy_to_stay(const struct shm_run *run, struct buffer to, struct buffer from, size_t bytes,
                                        size_t whole_bytes)
{
    if (bytes < COPY_KERNEL_FROM || from.accessor || to.accessor || from.start == to.start)
        return buffer_copy(to, from, bytes);
    enum copy_reach reach = copy_reach_of(whole_bytes * (1 + (size_t)run->other_blocks));
    copy_policy.kernels[reach](buffer_address(to), buffer_address(from), bytes);
    return UCC_OK;
}

#endif
