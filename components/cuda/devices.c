/* Which device holds an address, and what the module keeps on each device until the process ends. */
#include "cuda/internal.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_DEVICES = 64 };

static _Thread_local CUresult last_result;

bool succeeded(CUresult result)
{
    if (result != CUDA_SUCCESS)
        last_result = result;
    return result == CUDA_SUCCESS;
}

const char *last_error(void)
{
    const char *text;
    return cuGetErrorString(last_result, &text) == CUDA_SUCCESS ? text : "unknown error";
}

bool enter(const struct device *device)
{
    return device && succeeded(cuCtxPushCurrent(device->context));
}

bool leave(bool result)
{
    CUcontext ours;
    cuCtxPopCurrent(&ours);
    return result;
}

struct allocation allocation_at(const void *address)
{
    struct allocation found = {.ordinal = -1};
    unsigned type = 0, managed = 0;
    CUpointer_attribute names[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE,      CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_CONTEXT,          CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE,
        CU_POINTER_ATTRIBUTE_BUFFER_ID,        CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE};
    void *values[] = {&type,       &managed,    &found.context, &found.ordinal,
                      &found.base, &found.size, &found.id,      &found.exportable};
    bool known = cuPointerGetAttributes(ARRAY_LENGTH(names), names, values, device_pointer(address)) == CUDA_SUCCESS;
    found.type = known && managed                        ? UCC_MEMORY_TYPE_CUDA_MANAGED
                 : known && type == CU_MEMORYTYPE_DEVICE ? UCC_MEMORY_TYPE_CUDA
                                                         : UCC_MEMORY_TYPE_HOST;
    return found;
}

/* The highest priority, so that a collective does not queue behind the computation that it overlaps. */
static bool open_queue(struct device *device, struct device_queue *queue, char *bounce)
{
    int least, greatest;
    *queue = (struct device_queue){device, NULL, PTHREAD_MUTEX_INITIALIZER, {bounce, bounce + BOUNCE_BYTES}};
    queue->passed = memset(bounce + 2 * (size_t)BOUNCE_BYTES, 0, sizeof *queue->passed);
    return succeeded(cuCtxGetStreamPriorityRange(&least, &greatest)) &&
           succeeded(cuStreamCreateWithPriority(&queue->stream, CU_STREAM_NON_BLOCKING, greatest)) &&
           succeeded(cuEventCreate(&queue->bounced[0], CU_EVENT_DISABLE_TIMING)) &&
           succeeded(cuEventCreate(&queue->bounced[1], CU_EVENT_DISABLE_TIMING));
}

static bool furnish(struct device *device)
{
    const size_t gate_bytes = GATES * sizeof(struct device_gate), queue_bytes = 2 * BOUNCE_BYTES + 4 * KIB;
    void *pinned;
    if (!succeeded(kernels_load()) || !succeeded(cuMemHostAlloc(&pinned, gate_bytes + QUEUES * queue_bytes,
                                                                CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP)))
        return false;
    for (size_t i = 0; i < QUEUES; i++) {
        if (!open_queue(device, &device->queues[i], (char *)pinned + gate_bytes + i * queue_bytes)) {
            cuMemFreeHost(pinned);
            return false;
        }
    }
    device->gates = memset(pinned, 0, gate_bytes);
    return true;
}

static bool start(struct device *device, int ordinal)
{
    CUdevice handle;
    CUuuid uuid;
    if (!succeeded(cuDeviceGet(&handle, ordinal)) || !succeeded(cuDeviceGetUuid(&uuid, handle)) ||
        (!device->context && !succeeded(cuDevicePrimaryCtxRetain(&device->context, handle))))
        return false;
    memcpy(&device->identity, uuid.bytes, sizeof device->identity);
    return enter(device) && leave(furnish(device));
}

struct device *device_open(int ordinal)
{
    static struct device devices[MOST_DEVICES];
    static atomic_bool ready[MOST_DEVICES];
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (!succeeded(ordinal >= 0 && ordinal < MOST_DEVICES ? CUDA_SUCCESS : CUDA_ERROR_ILLEGAL_ADDRESS))
        return NULL;
    if (!ready[ordinal]) {
        pthread_mutex_lock(&lock);
        ready[ordinal] = ready[ordinal] || start(&devices[ordinal], ordinal);
        pthread_mutex_unlock(&lock);
    }
    return ready[ordinal] ? &devices[ordinal] : NULL;
}

struct device_queue *thread_queue(struct device *device)
{
    static atomic_uint threads;
    static _Thread_local unsigned number;
    if (!number)
        number = ++threads;
    return &device->queues[number % QUEUES];
}
