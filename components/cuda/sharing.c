/* CUDA IPC. Making a handle and mapping one are slow, so both are kept. */
#include "cuda/internal.h"
#include "util/list.h"
#include "util/random.h"

#include <stdlib.h>
#include <string.h>

enum { KEPT_HANDLES = 256, KEPT_MAPPINGS = 128 };

struct device_mapping {
    struct list link; /* the least recently used first */
    struct device *device;
    CUcontext context; /* that opened it */
    struct device_export range;
    CUdeviceptr address;
    unsigned users;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct list mappings = {&mappings, &mappings};
static size_t mapping_count;
static uint64_t this_process;

static void name_process(void)
{
    this_process = random_word();
}

struct device_home home_of(const struct device *device)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, name_process);
    return (struct device_home){this_process, device->identity};
}

static bool find_handle(struct device *device, const struct allocation *allocation, struct device_export *result)
{
    static struct {
        unsigned long long id;
        CUipcMemHandle handle;
    } kept[KEPT_HANDLES];
    size_t slot = allocation->id % KEPT_HANDLES;
    if (kept[slot].id != allocation->id) {
        kept[slot].id = 0;
        if (!device_enter(device) ||
            !device_leave(device, succeeded(cuIpcGetMemHandle(&kept[slot].handle, allocation->base))))
            return false;
        kept[slot].id = allocation->id;
    }
    _Static_assert(sizeof result->handle == sizeof(CUipcMemHandle), "a handle must fit");
    memcpy(result->handle, &kept[slot].handle, sizeof result->handle);
    return true;
}

bool export_range(struct device *device, const void *address, size_t bytes, struct device_export *result)
{
    struct allocation allocation = allocation_at(address);
    size_t offset = device_pointer(address) - allocation.base;
    if (allocation.type != UCC_MEMORY_TYPE_CUDA || !allocation.exportable || bytes > allocation.size - offset ||
        !allocation.context ||
        (allocation.context != device->shared.context && allocation.context != device->own.context))
        return false;
    pthread_mutex_lock(&lock);
    *result = (struct device_export){home_of(device), allocation.base, allocation.size, allocation.id, offset};
    bool found = find_handle(device, &allocation, result);
    pthread_mutex_unlock(&lock);
    return found;
}

static void try_to_close(struct device_mapping *mapping)
{
    if (mapping->users || !semaphores_forbid())
        return;
    if (enter(mapping->context))
        leave(succeeded(cuIpcCloseMemHandle(mapping->address)));
    semaphores_allow();
    list_remove(&mapping->link);
    mapping_count--;
    free(mapping);
}

/* Two allocations of a process overlap only if the older has been freed. */
static bool is_stale(const struct device_export *old, const struct device_export *range)
{
    return old->home.process == range->home.process && old->allocation != range->allocation &&
           old->base < range->base + range->size && range->base < old->base + old->size;
}

static struct device_mapping *find_mapping(struct device *device, const struct device_export *range)
{
    for (struct list *node = mappings.prev; node != &mappings; node = node->prev) {
        struct device_mapping *mapping = container_of(node, struct device_mapping, link);
        if (mapping->device == device && mapping->range.home.process == range->home.process &&
            mapping->range.allocation == range->allocation && mapping->range.size == range->size) {
            list_remove(node);
            return mapping;
        }
    }
    return NULL;
}

static bool map(struct device_mapping *mapping)
{
    CUipcMemHandle handle;
    memcpy(&handle, mapping->range.handle, sizeof handle);
    if (!device_enter(mapping->device))
        return false;
    mapping->context = mapping->device->queue->context;
    return device_leave(mapping->device,
                        succeeded(cuIpcOpenMemHandle(&mapping->address, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS)));
}

static struct device_mapping *open_mapping(struct device *device, const struct device_export *range)
{
    list_for_each_item (struct device_mapping, old, &mappings, link) {
        if (mapping_count >= KEPT_MAPPINGS || is_stale(&old->range, range))
            try_to_close(old);
    }
    struct device_mapping *mapping = malloc(sizeof *mapping);
    if (!mapping)
        return NULL;
    *mapping = (struct device_mapping){.device = device, .range = *range};
    if (!map(mapping)) {
        free(mapping);
        return NULL;
    }
    mapping_count++;
    if (range->home.gpu == device->identity)
        device->has_other_process = true;
    return mapping;
}

char *import_range(struct device *device, const struct device_export *range, size_t bytes,
                   struct device_mapping **result)
{
    if (range->offset > range->size || bytes > range->size - range->offset)
        return NULL;
    CUdeviceptr base = range->home.gpu == device->identity ? range->base : 0;
    if (range->home.process != home_of(device).process) {
        pthread_mutex_lock(&lock);
        struct device_mapping *mapping = find_mapping(device, range);
        *result = mapping = mapping ? mapping : open_mapping(device, range);
        base = mapping ? mapping->address : 0;
        if (mapping) {
            mapping->users++;
            list_append(&mappings, &mapping->link);
        }
        pthread_mutex_unlock(&lock);
    }
    return base ? (char *)(uintptr_t)(base + range->offset) : NULL; // NOLINT(performance-no-int-to-ptr)
}

void release_mapping(struct device_mapping *mapping)
{
    pthread_mutex_lock(&lock);
    mapping->users--;
    pthread_mutex_unlock(&lock);
}

void close_idle_mappings(void)
{
    pthread_mutex_lock(&lock);
    list_for_each (node, &mappings)
        try_to_close(container_of(node, struct device_mapping, link));
    pthread_mutex_unlock(&lock);
}
