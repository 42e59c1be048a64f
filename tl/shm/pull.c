#include "tl/shm/shm.h"

#include <sys/uio.h>

/* The kernel moves less than 2 GiB in one call. */
enum { MOST_AT_ONCE = 1024 * MIB };

bool shm_pull(const struct channel *channel, void *to, uint64_t address, size_t bytes, uint64_t guard)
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
