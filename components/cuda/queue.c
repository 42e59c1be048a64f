/* The work of one device, in one order. While one of the application's streams is held, its threads may wait for that
 * stream inside the driver, and keep their context locked meanwhile: in cudaFree, the loading of a kernel, a copy to
 * pageable memory, or a full queue. What releases the stream then has to run in a context of our own. */
#include "cuda/internal.h"

/* A shorter copy to the device travels among its commands, so it waits for this context's turn on a shared GPU. */
enum { LEAST_ENGINE_COPY = 32 * KIB, TESTS_PER_QUERY = 1024 };

static _Thread_local unsigned depth;
static _Thread_local CUstreamCaptureMode callers_mode;

static bool restore_mode(bool result)
{
    if (!--depth)
        cuThreadExchangeStreamCaptureMode(&callers_mode);
    return result;
}

bool enter(CUcontext context)
{
    if (!depth++) {
        callers_mode = CU_STREAM_CAPTURE_MODE_RELAXED;
        cuThreadExchangeStreamCaptureMode(&callers_mode);
    }
    return succeeded(cuCtxPushCurrent(context)) || restore_mode(false);
}

bool leave(bool result)
{
    CUcontext ours;
    cuCtxPopCurrent(&ours);
    return restore_mode(result);
}

bool device_leave(struct device *device, bool result)
{
    leave(result);
    pthread_mutex_unlock(&device->lock);
    return result;
}

static bool enter_locked(struct device *device)
{
    struct device_queue *queue = device->holds && open_own_queue(device) ? &device->own : &device->shared;
    if (!enter(queue->context)) {
        pthread_mutex_unlock(&device->lock);
        return false;
    }
    if (queue != device->queue && !succeeded(cuStreamWaitValue64(queue->stream, device_pointer(&device->words->passed),
                                                                 device->fences, CU_STREAM_WAIT_VALUE_GEQ)))
        return device_leave(device, false);
    device->queue = queue;
    return true;
}

bool device_enter(struct device *device)
{
    pthread_mutex_lock(&device->lock);
    return enter_locked(device);
}

/* A word that the device writes costs less than an event, and testing it takes none of the driver's locks. */
static bool fence_and_leave(struct device *device, CUresult queued, uint64_t *fence)
{
    bool fenced = succeeded(queued) &&
                  succeeded(cuStreamWriteValue64(device->queue->stream, device_pointer(&device->words->passed),
                                                 device->fences + 1, 0));
    *fence = device->fences += fenced;
    return device_leave(device, fenced);
}

bool enqueue_fold(struct device *device, const struct device_fold *fold, uint64_t *fence)
{
    return device_enter(device) && fence_and_leave(device, kernels_fold(device->queue->stream, fold), fence);
}

static CUresult copy_by_driver(CUstream stream, const struct device_copy *copy)
{
    CUdeviceptr place = device_pointer(copy->view.address) + copy->offset, packed = device_pointer(copy->packed);
    if (!copy->unpacks)
        return cuMemcpyAsync(packed, place, copy->bytes, stream);
    if (!copy->is_pinned || copy->bytes >= LEAST_ENGINE_COPY || copy->bytes % 2)
        return cuMemcpyAsync(place, packed, copy->bytes, stream);
    CUDA_MEMCPY2D halves = {.srcMemoryType = CU_MEMORYTYPE_UNIFIED, .srcDevice = packed, .Height = 2};
    halves.dstMemoryType = CU_MEMORYTYPE_UNIFIED;
    halves.dstDevice = place;
    halves.srcPitch = halves.dstPitch = halves.WidthInBytes = copy->bytes / 2;
    return cuMemcpy2DAsync(&halves, stream);
}

static bool spans_allocations(const struct device_copy *copy)
{
    struct allocation first = allocation_at(copy->view.address + copy->offset);
    struct allocation last = allocation_at(copy->view.address + copy->offset + copy->bytes - 1);
    return first.id != last.id && first.type != UCC_MEMORY_TYPE_HOST && last.type != UCC_MEMORY_TYPE_HOST;
}

/* The driver's copy locks the context that owns the memory, and refuses blocks that only happen to lie in a row. */
static CUresult start_copy(struct device *device, const struct device_copy *copy)
{
    if (!copy->view.dimensions && device->queue == &device->shared) {
        CUresult result = copy_by_driver(device->queue->stream, copy);
        if (result != CUDA_ERROR_INVALID_VALUE || !spans_allocations(copy))
            return result;
    }
    return kernels_copy(device->queue->stream, copy);
}

bool enqueue_copy(struct device *device, const struct device_copy *copy, uint64_t *fence)
{
    return device_enter(device) && fence_and_leave(device, start_copy(device, copy), fence);
}

ucc_status_t test_fence(struct device *device, uint64_t fence)
{
    static _Thread_local unsigned tests;
    if (__atomic_load_n(&device->words->passed, __ATOMIC_ACQUIRE) >= fence)
        return UCC_OK;
    if (++tests % TESTS_PER_QUERY || pthread_mutex_trylock(&device->lock))
        return UCC_INPROGRESS;
    if (!enter_locked(device))
        return UCC_ERR_NO_MESSAGE;
    CUresult result = cuStreamQuery(device->queue->stream);
    return device_leave(device, result == CUDA_ERROR_NOT_READY || succeeded(result)) ? UCC_INPROGRESS
                                                                                     : UCC_ERR_NO_MESSAGE;
}

void drain(struct device *device)
{
    pthread_mutex_lock(&device->lock);
    uint64_t fence = device->fences;
    pthread_mutex_unlock(&device->lock);
    while (test_fence(device, fence) == UCC_INPROGRESS)
        continue;
    await_batches(device);
}
