/* A stream that is held for a short collective copies the buffers to pinned memory and back by itself. The collective
 * is then one of host memory, and needs no switch to a context of ours. */
#ifndef TUTTI_REQUEST_STREAM_COPY_H
#define TUTTI_REQUEST_STREAM_COPY_H

#include "memory/scratch.h"
#include "request/request.h"

struct stream_copy {
    struct scratch pinned; /* none if the stream does not copy */
    struct device_semaphore copied_back;
    struct buffer src, dst;     /* the request's own */
    struct block read, written; /* by device address */
    char *read_copy, *written_copy;
};

/* Takes the pinned memory, unless the request has gaps, host memory or more than `most_bytes`. */
bool stream_copy_open(struct stream_copy *self, const struct request *request, struct device *device,
                      size_t most_bytes);

/* What comes before the stream's hold, and after it. */
bool stream_copy_enqueue_before(const struct stream_copy *self, void *stream);
bool stream_copy_enqueue_after(const struct stream_copy *self, void *stream);

/* Points the task at the pinned memory, and gives its algorithm for that. */
struct choice stream_copy_begin(const struct stream_copy *self, struct request *request);
void stream_copy_end(struct stream_copy *self, struct request *request);

#endif
