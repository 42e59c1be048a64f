/* Requests that are ordered with CUDA streams. Such a request is posted at once, with a first step that waits until its
 * stream has come to a semaphore. Streams may in turn wait at that semaphore until the request completes. */
#ifndef TUTTI_REQUEST_STREAM_H
#define TUTTI_REQUEST_STREAM_H

#include "request/request.h"

struct device;
struct device_semaphore;

/* These two log their errors for `function`, and are called without the lock. The first starts the progress thread,
 * since the caller may go on to wait for the stream. */
ucc_status_t stream_attach(struct ucc_context *context, void *stream, const char *function, struct device **device);
/* With `pending`, the stream is also held, and that number counts the request until it completes. */
ucc_status_t stream_post(struct request *request, struct device *device, void *stream, size_t *pending,
                         const char *function);

/* NULL for any other request. */
const struct device_semaphore *stream_semaphore_of(const struct request *request);

/* Under the lock. Goes on with the requests that their streams have come to, and returns whether there was one. */
bool streams_poll(struct ucc_context *context);

/* Under the lock, just before the status of such a request is published. */
void stream_request_completed(struct request *request);

#endif
