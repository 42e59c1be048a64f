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

static struct device *device_at(const void *address)
{
    struct allocation allocation = allocation_at(address);
    return device_open(allocation.type == UCC_MEMORY_TYPE_HOST ? -1 : allocation.ordinal);
}

static char *allocate(struct device *device, bool pinned, size_t bytes)
{
    void *host = NULL;
    CUdeviceptr address = 0;
    if (!device_enter(device) ||
        !device_leave(device, succeeded(pinned ? cuMemHostAlloc(&host, bytes,
                                                                CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP)
                                               : cuMemAlloc(&address, bytes))))
        return NULL;
    return pinned ? host : (char *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
}

static bool release(struct device *device, bool pinned, char *address)
{
    if (!semaphores_forbid())
        return false;
    if (enter(device->shared.context))
        leave(succeeded(pinned ? cuMemFreeHost(address) : cuMemFree(device_pointer(address))));
    semaphores_allow();
    return true;
}

static bool has_streams(const struct device *device)
{
    return device->has_streams;
}

static unsigned multiprocessors(const struct device *device)
{
    return (unsigned)device->multiprocessors;
}

static _Thread_local bool lent;

static void lend_context(struct device *device)
{
    lent = enter(device->shared.context);
}

static void reclaim_context(void)
{
    lent = lent && leave(false);
}

MODULE_EXPORT const struct device_module tutti_module = {
    .last_error = last_error,
    .classify = classify,
    .describe = describe,
    .device_at = device_at,
    .allocate = allocate,
    .release = release,
    .home_of = home_of,
    .export_range = export_range,
    .import_range = import_range,
    .release_mapping = release_mapping,
    .close_idle_mappings = close_idle_mappings,
    .can_fold = kernels_can_fold,
    .enqueue_fold = enqueue_fold,
    .enqueue_copy = enqueue_copy,
    .test_fence = test_fence,
    .drain = drain,
    .has_streams = has_streams,
    .lend_context = lend_context,
    .reclaim_context = reclaim_context,
    .device_of_stream = device_of_stream,
    .open_semaphore = semaphore_open,
    .announce_hold = semaphore_announce_hold,
    .enqueue_semaphore = semaphore_enqueue,
    .reached = semaphore_reached,
    .signal = semaphore_signal,
    .takes_batch = takes_batch,
    .start_batch = start_batch,
    .batch_done = batch_done,
    .has_own_context = has_own_context,
    .is_capturing = is_capturing,
    .follow = order_follow,
    .lead = order_lead,
    .copy_on = copy_on,
    .write_on = write_on,
    .create_stream = create_stream,
    .destroy_stream = destroy_stream,
    .multiprocessors = multiprocessors,
    .open_watch = open_watch,
    .open_mailbox = open_mailbox,
    .open_gates = open_gates,
    .enqueue_exchange = enqueue_exchange,
    .close_mailboxes = close_mailboxes,
};
