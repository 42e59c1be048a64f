#include "util/module.h"

#include "cuda/internal.h"

static ucc_memory_type_t classify(const void *address)
{
    return allocation_at(address).type;
}

static bool describe(int ordinal, struct device_facts *facts)
{
    CUdevice device;
    return succeeded(cuInit(0)) && succeeded(cuDeviceGet(&device, ordinal)) &&
           succeeded(cuDeviceGetName(facts->name, sizeof facts->name, device)) &&
           succeeded(cuDeviceGetAttribute(&facts->major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device)) &&
           succeeded(cuDeviceGetAttribute(&facts->minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device)) &&
           succeeded(cuDeviceTotalMem(&facts->bytes, device));
}

static bool enqueue_fold(struct device_queue *queue, const struct device_fold *fold)
{
    return enter(queue->device) && leave(succeeded(kernels_fold(queue->stream, fold)));
}

static bool enqueue_copy(struct device_queue *queue, void *to, const void *from, size_t bytes)
{
    return enter(queue->device) &&
           leave(succeeded(cuMemcpyDtoDAsync(device_pointer(to), device_pointer(from), bytes, queue->stream)));
}

/* A word that the device writes costs less than an event, and testing it takes none of the driver's locks. */
static bool enqueue_fence(struct device_queue *queue, uint32_t *fence)
{
    pthread_mutex_lock(&queue->lock);
    *fence = ++queue->fences;
    bool queued = enter(queue->device) &&
                  leave(succeeded(cuStreamWriteValue32(queue->stream, device_pointer(queue->passed), *fence, 0)));
    pthread_mutex_unlock(&queue->lock);
    return queued;
}

static ucc_status_t test_fence(struct device_queue *queue, uint32_t fence)
{
    enum { TESTS_PER_QUERY = 1024 };
    static _Thread_local unsigned tests;
    if ((int32_t)(__atomic_load_n(queue->passed, __ATOMIC_ACQUIRE) - fence) >= 0)
        return UCC_OK;
    CUresult result = ++tests % TESTS_PER_QUERY ? CUDA_ERROR_NOT_READY : cuStreamQuery(queue->stream);
    return result == CUDA_ERROR_NOT_READY || succeeded(result) ? UCC_INPROGRESS : UCC_ERR_NO_MESSAGE;
}

static void drain(struct device_queue *queue)
{
    for (size_t i = 0; i < QUEUES; i++)
        cuStreamSynchronize(queue->device->queues[i].stream);
}

MODULE_EXPORT const struct device_module tutti_module = {
    .last_error = last_error,
    .classify = classify,
    .describe = describe,
    .read = transfer_read,
    .write = transfer_write,
    .copy = transfer_copy,
    .export_range = export_range,
    .import_range = import_range,
    .release_mapping = release_mapping,
    .close_idle_mappings = close_idle_mappings,
    .can_fold = kernels_can_fold,
    .enqueue_fold = enqueue_fold,
    .enqueue_copy = enqueue_copy,
    .enqueue_fence = enqueue_fence,
    .test_fence = test_fence,
    .drain = drain,
    .open_gate = gate_open,
    .close_gate = gate_close,
    .hold = gate_hold,
    .reached = gate_reached,
    .lift = gate_lift,
};
