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

static struct device_fence *enqueue_fence(struct device_queue *queue)
{
    CUevent event;
    if (!enter(queue->device) || !leave(succeeded(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING))))
        return NULL;
    if (succeeded(cuEventRecord(event, queue->stream)))
        return (struct device_fence *)event;
    cuEventDestroy(event);
    return NULL;
}

static ucc_status_t test_fence(struct device_fence *fence)
{
    CUresult result = cuEventQuery((CUevent)fence);
    if (result == CUDA_ERROR_NOT_READY)
        return UCC_INPROGRESS;
    cuEventDestroy((CUevent)fence);
    return succeeded(result) ? UCC_OK : UCC_ERR_NO_MESSAGE;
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
