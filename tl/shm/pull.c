/* The single copy from one process to another, and when it pays. */
#include "exec/calibration.h"
#include "tl/shm/pattern.h"
#include "tl/shm/run.h"
#include "tl/shm/single_copy.h"
#include "tl/shm/sizes.h"

#include <errno.h>
#include <pthread.h>
#include <sys/uio.h>
#include <unistd.h>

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
        ssize_t copied = process_vm_readv(channel->pid, here, 2, there, 2, 0);
        if (copied < 0 && errno == EPERM)
            single_copy_lost(EPERM, true);
        if (copied != (ssize_t)(piece + sizeof seen) || seen != guard)
            return false;
        done += piece;
    } while (done < bytes);
    return true;
}

int pull_probe(const struct shm_channel *channel, uint64_t guard)
{
    uint64_t seen = ~guard;
    struct iovec here = {&seen, sizeof seen},
                 there = {buffer_address((struct buffer){channel->guard_address}), sizeof seen};
    return process_vm_readv(channel->pid, &here, 1, &there, 1, 0) < 0 ? errno : seen == guard ? 0 : ESRCH;
}

static bool is_quick;

static void pull_from_self(void *to, const void *from, size_t bytes)
{
    struct iovec here = {to, bytes}, there = {(void *)from, bytes};
    is_quick &= process_vm_readv(getpid(), &here, 1, &there, 1, 0) == (ssize_t)bytes;
}

static void time_pulling(void)
{
    is_quick = true;
    double ratio = calibration_ratio(pull_from_self, exec_copy_kernels()[calibration_get().kernels[COPY_FAR]]);
    /* The copy that it saves has only one end outside the cache. */
    is_quick &= ratio < 1.5;
}

bool pull_is_quick(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, time_pulling);
    return is_quick;
}

/* Two ranks that pass the same chunks to and fro beat the kernel. In an alltoall each then makes three copies for the
 * kernel's two, which pays where those are slow, or the data is so far away that our prefetching counts. */
static bool chunks_are_faster(const struct shm_run *run, size_t bytes)
{
    if (!run->partner || !run->shm->pairs_pass_chunks || !run->partner->channel->most_spares)
        return false;
    return !pattern_swaps(run->task->coll.kind) || !run->shm->pull_is_quick || copy_reach_of(bytes) != COPY_NEAR;
}

static bool pull_would_pay(const struct shm_run *run, enum send_mode mode, rank_t readers, size_t bytes)
{
    if (mode == SEND_GATE || mode == SEND_KEEP)
        return false;
    if (run->shm->always_pulls)
        return true;
    /* Three readers of one chunk copy less than three that each call the kernel. */
    return readers < 3 &&
           (run->task->coll.caller == CALLER_OVERLAPS || (mode == SEND_BUSY && !chunks_are_faster(run, bytes)));
}

bool prefers_pull(const struct shm_run *run, enum send_mode mode, rank_t readers, size_t bytes)
{
    return run->shm->can_pull && pull_would_pay(run, mode, readers, bytes);
}

void count_if_pull_is_lost(const struct shm_run *run, enum send_mode mode, rank_t readers, size_t bytes)
{
    const struct shm *shm = run->shm;
    if (bytes > shm->eager_bytes && pull_would_pay(run, mode, readers, bytes))
        single_copy_lost(shm->pull_error, shm->host_rank == 0);
}
