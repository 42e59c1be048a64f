/* How one run of a collective reaches its device buffers. Transports read and write them as they do any accessor, in
 * small pieces and in any order. Behind that lie pages of pinned memory, which the device fills ahead of the reader
 * and empties behind the writer. So its copies are large, and overlap the transfer. */
#ifndef TUTTI_MEMORY_STAGING_H
#define TUTTI_MEMORY_STAGING_H

#include "memory/scratch.h"
#include "util/list.h"
#include "util/pool.h"

/* Bytes that the collective uses. No page goes beyond one, since what lies between them may not be mapped. */
struct extent {
    struct staged *staged;
    size_t start, end;
    bool is_source;
};

/* The accessor of one view, or of all plain device memory. */
struct staged {
    struct accessor accessor;
    struct staging *staging;
    struct device_view view;
};

struct staging {
    struct pool *pool;
    struct staged plain, views[2];
    struct extent *extents;
    size_t extent_count;
    struct list pages; /* the last used first */
    size_t page_count, page_bytes;
    struct device *device; /* see staging_device */
    bool has_sought_device;
    bool is_counted;                          /* by a shortcut, for its own path */
    const struct device_semaphore *semaphore; /* of a request that is ordered with a stream, or NULL */
    uint64_t fence;                           /* after its last work on that device, apart from the pages */
};

/* `extents` is room for all that staging_add will bring. */
void staging_init(struct staging *self, struct pool *pool, struct extent *extents);

/* What to use in place of a device buffer. `side` is 0 or 1, and tells two views apart. */
struct buffer staging_adopt(struct staging *self, struct buffer buffer, unsigned side);
void staging_add(struct buffer staged, size_t bytes, bool is_source);

/* Returns when all that was written is on the device, or with `abandons`, when no more of it will get there. */
ucc_status_t staging_end(struct staging *self, bool abandons);

/* NULL for any other buffer. */
struct staging *staging_of(struct buffer buffer);

/* The device that holds all the extents, or NULL. The rest needs one. Errors have been logged. */
struct device *staging_device(struct staging *self);

static inline bool staged_is_plain(struct buffer buffer)
{
    return staging_of(buffer) && buffer.accessor == &staging_of(buffer)->plain.accessor;
}

static inline struct buffer staging_plain(struct staging *self, const void *address)
{
    return (struct buffer){(uintptr_t)address, &self->plain.accessor};
}

/* Each queues work on the device, in order with the reads and writes. One of the two buffers must be plain. */
ucc_status_t staging_copy(struct buffer to, struct buffer from, size_t bytes);
ucc_status_t staging_fold(struct staging *self, const struct device_fold *fold, size_t bytes);

/* Whether that work has been done, and the same with a wait. */
ucc_status_t staging_test(struct staging *self);
ucc_status_t staging_wait(struct staging *self);

/* Gives back scratch that has been used through `self`. */
void staging_put_scratch(struct staging *self, struct scratch *scratch, size_t bytes);

#endif
