/* Which device holds an address, and what the module keeps on each device until the process ends. */
#include "cuda/internal.h"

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
static bool prepare_queue(struct device_queue *queue)
{
    int least, greatest;
    return succeeded(kernels_load()) && succeeded(cuCtxGetStreamPriorityRange(&least, &greatest)) &&
           succeeded(cuStreamCreateWithPriority(&queue->stream, CU_STREAM_NON_BLOCKING, greatest));
}

static bool allocate_words(struct device *device)
{
    void *pinned;
    if (!device->fetched && !succeeded(cuMemAlloc(&device->fetched, PRELAUNCHES * sizeof(struct batch_args))))
        return false;
    if (!succeeded(cuMemHostAlloc(&pinned, sizeof(struct words), CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP)))
        return false;
    device->words = memset(pinned, 0, sizeof(struct words));
    return true;
}

static bool start(struct device *device, int ordinal)
{
    CUuuid uuid;
    struct device_queue *queue = device->queue = &device->shared;
    if (!succeeded(cuDeviceGet(&device->handle, ordinal)) || !succeeded(cuDeviceGetUuid(&uuid, device->handle)) ||
        (!queue->context && !succeeded(cuDevicePrimaryCtxRetain(&queue->context, device->handle))))
        return false;
    int mode = CU_COMPUTEMODE_DEFAULT;
    if (!succeeded(cuDeviceGetAttribute(&mode, CU_DEVICE_ATTRIBUTE_COMPUTE_MODE, device->handle)) ||
        !succeeded(
            cuDeviceGetAttribute(&device->multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device->handle)))
        return false;
    device->lacks_own_queue = mode != CU_COMPUTEMODE_DEFAULT;
    memcpy(&device->identity, uuid.bytes, sizeof device->identity);
    pthread_mutex_init(&device->lock, NULL);
    return enter(queue->context) && leave((queue->stream || prepare_queue(queue)) && allocate_words(device));
}

/* CUDA does not promise that a context reaches another's memory, but can be asked whether it does. */
static bool reaches_shared_memory(const struct device *device)
{
    CUdeviceptr seen = 0;
    return succeeded(cuPointerGetAttribute(&seen, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, device->fetched)) &&
           seen == device->fetched;
}

/* Half of a context's memory is stacks, which the driver grows again as far as our kernels need. */
static bool create_own_queue(struct device *device)
{
    struct device_queue queue = {0};
#if CUDA_VERSION >= 13000
    CUresult created = cuCtxCreate(&queue.context, NULL, 0, device->handle);
#else
    CUresult created = cuCtxCreate(&queue.context, 0, device->handle);
#endif
    if (!succeeded(created))
        return false;
    bool serves =
        reaches_shared_memory(device) && succeeded(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 0)) && prepare_queue(&queue);
    cuCtxPopCurrent(&queue.context);
    if (serves)
        device->own = queue;
    else
        cuCtxDestroy(queue.context);
    return serves;
}

bool open_own_queue(struct device *device)
{
    if (!device->own.stream && !device->lacks_own_queue)
        device->lacks_own_queue = !enter(device->shared.context) || !leave(create_own_queue(device));
    return device->own.stream;
}

bool has_own_context(struct device *device, bool is_allowed)
{
    if (!is_allowed)
        device->lacks_own_queue = true;
    return !device->lacks_own_queue;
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
