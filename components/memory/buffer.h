/* A buffer is an address, a layout and a memory space. Transports see it as a run of packed bytes. */
#ifndef TUTTI_MEMORY_BUFFER_H
#define TUTTI_MEMORY_BUFFER_H

#include "exec/copy.h"

/* How to reach bytes that are strided, packed by callbacks or on a device. Any byte range may be asked for. */
struct accessor {
    ucc_status_t (*read)(struct accessor *self, size_t offset, void *to, size_t bytes);
    ucc_status_t (*write)(struct accessor *self, size_t offset, const void *from, size_t bytes);
};

struct buffer {
    uintptr_t start;           /* the address of plain host bytes; with an accessor, a packed offset */
    struct accessor *accessor; /* NULL for plain host bytes */
};

static inline struct buffer buffer_plain(const void *address)
{
    return (struct buffer){(uintptr_t)address, NULL};
}

static inline struct buffer buffer_at(struct buffer buffer, size_t offset)
{
    buffer.start += offset;
    return buffer;
}

/* Only for a buffer with no accessor. */
static inline char *buffer_address(struct buffer buffer)
{
    return (char *)buffer.start; // NOLINT(performance-no-int-to-ptr): displacements may be absolute addresses
}

static inline bool buffer_same(struct buffer a, struct buffer b)
{
    return a.start == b.start && a.accessor == b.accessor;
}

static inline ucc_status_t buffer_read(struct buffer buffer, void *to, size_t bytes)
{
    if (unlikely(buffer.accessor))
        return buffer.accessor->read(buffer.accessor, buffer.start, to, bytes);
    copy_bytes(to, buffer_address(buffer), bytes);
    return UCC_OK;
}

static inline ucc_status_t buffer_write(struct buffer buffer, const void *from, size_t bytes)
{
    if (unlikely(buffer.accessor))
        return buffer.accessor->write(buffer.accessor, buffer.start, from, bytes);
    copy_bytes(buffer_address(buffer), from, bytes);
    return UCC_OK;
}

/* Does nothing when both are the same. */
ucc_status_t buffer_copy(struct buffer to, struct buffer from, size_t bytes);

#endif
