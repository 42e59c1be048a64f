/* Single steps on a stream that the caller names, which may be capturing a graph. */
#include "cuda/internal.h"

static bool capture_of(CUstream stream, cuuint64_t *capture)
{
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
#if CUDA_VERSION >= 13000
    CUresult result = cuStreamGetCaptureInfo(stream, &status, capture, NULL, NULL, NULL, NULL);
#else
    CUresult result = cuStreamGetCaptureInfo(stream, &status, capture, NULL, NULL, NULL);
#endif
    return result == CUDA_SUCCESS && status != CU_STREAM_CAPTURE_STATUS_NONE;
}

bool is_capturing(struct device *device, void *stream)
{
    return enter(device->shared.context) && leave(capture_of(stream, &(cuuint64_t){0}));
}

bool order_follow(struct device *device, const struct device_order *order, void *stream, bool always)
{
    cuuint64_t capture = 0;
    if (!order->event || !enter(device->shared.context))
        return !order->event;
    bool must_wait = always || (capture_of(stream, &capture) && capture == order->capture);
    return leave(!must_wait || succeeded(cuStreamWaitEvent(stream, order->event, 0)));
}

/* The event lasts as long as the process, since a graph that is still being captured may need it. */
bool order_lead(struct device *device, struct device_order *order, void *stream)
{
    cuuint64_t capture = 0;
    if (!enter(device->shared.context))
        return false;
    if (!capture_of(stream, &capture))
        return leave(true);
    order->capture = capture;
    return leave((order->event || succeeded(cuEventCreate((CUevent *)&order->event, CU_EVENT_DISABLE_TIMING))) &&
                 succeeded(cuEventRecord(order->event, stream)));
}

/* By a kernel: streams share the copy engines' queues, so a copy behind a hold could stop those of other streams. */
bool copy_on(struct device *device, void *stream, const struct device_copy *copy)
{
    return enter(device->shared.context) && leave(succeeded(kernels_copy(stream, copy)));
}

bool write_on(struct device *device, void *stream, uint32_t *word, uint32_t value)
{
    return enter(device->shared.context) && leave(enqueue_signals(stream, word, value, NULL, 0));
}

void *create_stream(struct device *device)
{
    CUstream stream = NULL;
    if (enter(device->shared.context))
        leave(succeeded(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING)));
    return stream;
}

void destroy_stream(struct device *device, void *stream)
{
    if (enter(device->shared.context))
        leave(succeeded(cuStreamDestroy(stream)));
}

/* In turn, so that what an aborted stream still writes is long past when the words are used again. */
struct device_watch *open_watch(struct device *device)
{
    struct device_watch *found = NULL;
    pthread_mutex_lock(&device->lock);
    for (size_t tried = 0; tried < WATCHES && !found; tried++) {
        struct device_watch *watch = &device->words->watches[device->next_watch++ % WATCHES];
        found = __atomic_load_n(&watch->is_open, __ATOMIC_ACQUIRE) ? NULL : watch;
    }
    if (succeeded(found ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY))
        *found = (struct device_watch){.is_open = true};
    pthread_mutex_unlock(&device->lock);
    return found;
}
