/* Between a device and the host, in pieces through pinned memory. */
#include "cuda/internal.h"

#include <string.h>

static struct device_queue *take_queue(const void *address)
{
    struct device *device = device_open(allocation_at(address).ordinal);
    if (!enter(device))
        return NULL;
    struct device_queue *queue = thread_queue(device);
    pthread_mutex_lock(&queue->lock);
    return queue;
}

static bool return_queue(struct device_queue *queue, bool result)
{
    result = succeeded(cuStreamSynchronize(queue->stream)) && result;
    pthread_mutex_unlock(&queue->lock);
    return leave(result);
}

static const char *some_address(const struct device_view *view, size_t offset)
{
    return view->dimensions ? view->address : view->address + offset;
}

/* Starts to move a piece between the view and one half of the pinned memory. */
static bool bounce(struct device_queue *queue, unsigned half, const struct device_view *view, size_t offset,
                   size_t bytes, bool writing)
{
    char *pinned = queue->bounce[half];
    CUdeviceptr place = device_pointer(view->address) + offset;
    return succeeded(view->dimensions ? kernels_pack(queue->stream, view, offset, pinned, bytes, writing)
                     : writing        ? cuMemcpyHtoDAsync(place, pinned, bytes, queue->stream)
                                      : cuMemcpyDtoHAsync(pinned, place, bytes, queue->stream));
}

static bool mark(struct device_queue *queue, unsigned half)
{
    return succeeded(cuEventRecord(queue->bounced[half], queue->stream));
}

bool transfer_read(const struct device_view *view, size_t offset, void *to, size_t bytes)
{
    struct device_queue *queue = take_queue(some_address(view, offset));
    if (!queue)
        return false;
    bool good = bounce(queue, 0, view, offset, min_size(bytes, BOUNCE_BYTES), false);
    for (size_t done = 0, half = 0; good && done < bytes; done += BOUNCE_BYTES, half ^= 1) {
        size_t next = done + BOUNCE_BYTES;
        if (next < bytes)
            good = mark(queue, half) &&
                   bounce(queue, half ^ 1, view, offset + next, min_size(bytes - next, BOUNCE_BYTES), false) &&
                   succeeded(cuEventSynchronize(queue->bounced[half]));
        else
            good = succeeded(cuStreamSynchronize(queue->stream));
        if (good)
            memcpy((char *)to + done, queue->bounce[half], min_size(bytes - done, BOUNCE_BYTES));
    }
    return return_queue(queue, good);
}

bool transfer_write(const struct device_view *view, size_t offset, const void *from, size_t bytes)
{
    struct device_queue *queue = take_queue(some_address(view, offset));
    if (!queue)
        return false;
    bool good = true;
    for (size_t done = 0, half = 0; good && done < bytes; done += BOUNCE_BYTES, half ^= 1) {
        size_t piece = min_size(bytes - done, BOUNCE_BYTES);
        if (done > BOUNCE_BYTES && !succeeded(cuEventSynchronize(queue->bounced[half])))
            return return_queue(queue, false);
        memcpy(queue->bounce[half], (const char *)from + done, piece);
        good = bounce(queue, half, view, offset + done, piece, true) && (done + piece == bytes || mark(queue, half));
    }
    return return_queue(queue, good);
}

bool transfer_copy(void *to, const void *from, size_t bytes)
{
    struct device_queue *queue = take_queue(to);
    return queue && return_queue(queue, succeeded(cuMemcpyAsync(device_pointer(to), device_pointer(from), bytes,
                                                                queue->stream)));
}
