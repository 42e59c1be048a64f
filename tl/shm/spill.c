#include "tl/shm/spill.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

enum { BLOCK_BYTES = 4 * KIB, NOTICES_PER_BLOCK = BLOCK_BYTES / sizeof(struct notice) };

/* The file is sparse, and has a block for each pair of ranks in turn. */
static off_t place_of(const struct shm *shm, rank_t writer, rank_t reader, uint64_t number)
{
    uint64_t block = (number / NOTICES_PER_BLOCK * shm->host_ranks + writer) * shm->host_ranks + reader;
    return (off_t)(shm->segment_bytes + block * BLOCK_BYTES + number % NOTICES_PER_BLOCK * sizeof(struct notice));
}

bool spill_notice(struct shm *shm, struct shm_channel *channel, const struct notice *notice)
{
    uint64_t number = channel->my_receipt->spilled;
    if (number == channel->their_receipt->unspilled && list_empty(&channel->blocked) &&
        channel_has_room(channel, sizeof *notice))
        return false;
    /* Growing a file past this limit would kill the process. */
    struct rlimit limit;
    off_t place = place_of(shm, shm->host_rank, channel->host_rank, number);
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur < place + sizeof *notice ||
        pwrite(shm->file, notice, sizeof *notice, place) != sizeof *notice)
        return false;
    channel->my_receipt->spilled = number + 1;
    doorbell_ring(&channel->doorbell, DOORBELL_MESSAGE);
    return true;
}

void spill_read(struct shm *shm, struct shm_channel *channel, uint64_t end)
{
    struct notice notice;
    for (uint64_t number = channel->my_receipt->unspilled; number < end; channel->my_receipt->unspilled = ++number) {
        if (pread(shm->file, &notice, sizeof notice, place_of(shm, channel->host_rank, shm->host_rank, number)) !=
            sizeof notice)
            return;
        fabric_notice_arrived(shm->fabric, channel->peer, &notice);
        if ((number + 1) % NOTICES_PER_BLOCK == 0)
            (void)fallocate(shm->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                            place_of(shm, channel->host_rank, shm->host_rank, number + 1 - NOTICES_PER_BLOCK),
                            BLOCK_BYTES);
    }
}
