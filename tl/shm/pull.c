/* The single copy from one process to another, and when it pays. */
#include "tl/shm/pattern.h"
#include "tl/shm/run.h"

#include <sys/uio.h>

/* The kernel moves less than 2 GiB in one call. */
enum { MOST_AT_ONCE = 1024 * MIB };

bool shm_pull(const struct shm_channel *channel, void *to, uint64_t address, size_t bytes, uint64_t guard)
{
    size_t done = 0;
    do {
        size_t piece = min_size(bytes - done, MOST_AT_ONCE);
        uint64_t seen = ~guard;
        struct iovec here[] = {{(char *)to + done, piece}, {&seen, sizeof seen}};
        struct iovec there[] = {{buffer_address((struct buffer){address + done}), piece},
                                {buffer_address((struct buffer){channel->guard_address}), sizeof seen}};
        if (process_vm_readv(channel->pid, here, 2, there, 2, 0) != (ssize_t)(piece + sizeof seen) || seen != guard)
            return false;
        done += piece;
    } while (done < bytes);
    return true;
}

/* Two ranks that pass the same chunks to and fro beat the kernel. In an alltoall each then makes three copies for the
 * kernel's two, which only pays where the data is so far away that our prefetching counts. */
static bool chunks_are_faster(const struct shm_run *run, size_t bytes)
{
    if (!run->partner || !run->partner->channel->most_spares)
        return false;
    return !pattern_swaps(run->task->coll.kind) || bytes >= run->shm->far_from_bytes;
}

bool prefers_pull(const struct shm_run *run, enum send_mode mode, rank_t readers, size_t bytes)
{
    const struct shm *shm = run->shm;
    if (!shm->can_pull || mode == SEND_GATE || mode == SEND_KEEP)
        return false;
    if (!shm->pull_from_bytes)
        return true;
    /* Three readers of one chunk copy less than three that each call the kernel. */
    return readers < 3 &&
           (run->task->coll.caller == CALLER_OVERLAPS || (mode == SEND_BUSY && !chunks_are_faster(run, bytes)));
}
