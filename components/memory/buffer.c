#include "memory/buffer.h"

#include "memory/staging.h"

ucc_status_t buffer_copy(struct buffer to, struct buffer from, size_t bytes)
{
    if (buffer_same(to, from))
        return UCC_OK;
    if (!to.accessor)
        return buffer_read(from, buffer_address(to), bytes);
    if (!from.accessor)
        return buffer_write(to, buffer_address(from), bytes);
    struct staging *staging = staging_of(to);
    if (staging && staging_of(from) && (staged_is_plain(to) || staged_is_plain(from)) && staging_device(staging))
        return staging_copy(to, from, bytes);

    char bounce[16 * KIB];
    ucc_status_t status = UCC_OK;
    for (size_t done = 0; done < bytes && status == UCC_OK; done += sizeof bounce) {
        size_t piece = min_size(sizeof bounce, bytes - done);
        status = buffer_read(buffer_at(from, done), bounce, piece);
        if (status == UCC_OK)
            status = buffer_write(buffer_at(to, done), bounce, piece);
    }
    return status;
}
