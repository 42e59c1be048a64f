/* CUDA IPC. Making a handle and mapping one are slow, so both are kept.
 *
 * A mapping keeps its owner's allocation alive, and the owner does not say when it frees one, so idle ones are closed.
 * CUDA lets only one context of a process map another process's memory: that is the application's. */
#include "cuda/internal.h"
#include "util/clock.h"
#include "util/list.h"
#include "util/random.h"
#include "util/thread.h"

#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

enum { KEPT_HANDLES = 256, KEPT_MAPPINGS = 128 };

/* Mapping takes about a millisecond, so doing it again after such a pause costs a thousandth of the time. */
static const double IDLE_SECONDS = 1;
/* A mapping that takes longer has met an application that waits inside the driver. */
static const double MAPPING_SECONDS = 0.05;

/* An allocation above this size is shown only for at least such a part of it. */
enum { LARGE_ALLOCATION = 1024 * MIB, LEAST_PART = 64 };

struct device_mapping {
    struct list link; /* the least recently used first */
    struct device *device;
    struct device_export range;
    CUdeviceptr address;
    unsigned users;
    double idle_since;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct list mappings = {&mappings, &mappings};
static size_t mapping_count;
static bool has_sweeper;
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
        (allocation.size > LARGE_ALLOCATION && bytes < allocation.size / LEAST_PART) || !allocation.context ||
        (allocation.context != device->shared.context && allocation.context != device->own.context))
        return false;
    pthread_mutex_lock(&lock);
    *result = (struct device_export){home_of(device), allocation.base, allocation.size, allocation.id, offset};
    bool found = find_handle(device, &allocation, result);
    pthread_mutex_unlock(&lock);
    return found;
}

static void unmap(struct device_mapping *mapping)
{
    if (mapping->address && enter(mapping->device->shared.context))
        leave(succeeded(cuIpcCloseMemHandle(mapping->address)));
    free(mapping);
}

/* Closing waits for the device, so it is done without the lock. */
static void close_mappings(bool (*is_due)(const struct device_mapping *, const void *), const void *argument)
{
    struct list due;
    list_init(&due);
    if (!semaphores_forbid())
        return;
    pthread_mutex_lock(&lock);
    list_for_each_item (struct device_mapping, mapping, &mappings, link) {
        if (!mapping->users && is_due(mapping, argument)) {
            list_remove(&mapping->link);
            list_append(&due, &mapping->link);
            mapping_count--;
        }
    }
    pthread_mutex_unlock(&lock);
    list_for_each_item (struct device_mapping, mapping, &due, link)
        unmap(mapping);
    semaphores_allow();
}

static bool has_been_idle(const struct device_mapping *mapping, const void *since)
{
    return mapping->idle_since <= *(const double *)since;
}

static void *sweep(void *unused)
{
    for (bool goes_on = true; goes_on;) {
        struct timespec pause = timespec_of(IDLE_SECONDS / 4);
        nanosleep(&pause, NULL);
        close_mappings(has_been_idle, &(double){clock_now() - IDLE_SECONDS});
        pthread_mutex_lock(&lock);
        goes_on = has_sweeper = mapping_count;
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

/* Two allocations of a process overlap only if the older has been freed. */
static bool must_make_way(const struct device_mapping *mapping, const void *newcomer)
{
    const struct device_export *old = &mapping->range, *range = newcomer;
    return mapping_count >= KEPT_MAPPINGS ||
           (old->home.process == range->home.process && old->allocation != range->allocation &&
            old->base < range->base + range->size && range->base < old->base + old->size);
}

/* Takes one use of it. */
static struct device_mapping *find_mapping(struct device *device, const struct device_export *range)
{
    struct device_mapping *found = NULL;
    pthread_mutex_lock(&lock);
    for (struct list *node = mappings.prev; node != &mappings && !found; node = node->prev) {
        struct device_mapping *mapping = container_of(node, struct device_mapping, link);
        if (mapping->device == device && mapping->range.home.process == range->home.process &&
            mapping->range.allocation == range->allocation && mapping->range.size == range->size)
            found = mapping;
    }
    if (found) {
        found->users++;
        list_remove(&found->link);
        list_append(&mappings, &found->link);
    }
    pthread_mutex_unlock(&lock);
    return found;
}

/* Shared by the thread that maps and the one that waits for that, either of which may be the last. */
struct mapping_job {
    struct device_mapping *mapping;
    sem_t done;
    atomic_uint users;
};

static void leave_job(struct mapping_job *job)
{
    if (!--job->users)
        free(job);
}

static void map(struct device_mapping *mapping)
{
    struct device *device = mapping->device;
    CUipcMemHandle handle;
    memcpy(&handle, mapping->range.handle, sizeof handle);
    if (!enter(device->shared.context) ||
        !leave(succeeded(cuIpcOpenMemHandle(&mapping->address, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS)))) {
        free(mapping);
        return;
    }
    if (mapping->range.home.gpu == device->identity)
        device->has_other_process = true;
    pthread_mutex_lock(&lock);
    mapping->idle_since = clock_now();
    list_append(&mappings, &mapping->link);
    mapping_count++;
    has_sweeper = has_sweeper || thread_start_detached(sweep, NULL);
    pthread_mutex_unlock(&lock);
}

static void *run_job(void *argument)
{
    struct mapping_job *job = argument;
    map(job->mapping);
    sem_post(&job->done);
    leave_job(job);
    return NULL;
}

/* While a stream is held, the application may keep its context locked until this thread has released that. */
static void map_with_patience(struct device_mapping *mapping)
{
    struct mapping_job *job = malloc(sizeof *job);
    if (job)
        *job = (struct mapping_job){mapping, .users = 2};
    if (!job || sem_init(&job->done, 0, 0) || !thread_start_detached(run_job, job)) {
        free(job);
        free(mapping);
        return;
    }
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    struct timespec end = timespec_of((double)now.tv_sec + (double)now.tv_nsec * 1e-9 + MAPPING_SECONDS);
    while (sem_timedwait(&job->done, &end) && errno == EINTR)
        continue;
    leave_job(job);
}

static struct device_mapping *open_mapping(struct device *device, const struct device_export *range)
{
    close_mappings(must_make_way, range);
    struct device_mapping *mapping = malloc(sizeof *mapping);
    if (!mapping)
        return NULL;
    *mapping = (struct device_mapping){.device = device, .range = *range};
    if (device->holds || !semaphores_forbid()) {
        map_with_patience(mapping);
    } else {
        map(mapping);
        semaphores_allow();
    }
    return find_mapping(device, range);
}

char *import_range(struct device *device, const struct device_export *range, size_t bytes,
                   struct device_mapping **result)
{
    if (range->offset > range->size || bytes > range->size - range->offset)
        return NULL;
    CUdeviceptr base = range->home.gpu == device->identity ? range->base : 0;
    if (range->home.process != home_of(device).process) {
        struct device_mapping *mapping = find_mapping(device, range);
        *result = mapping = mapping ? mapping : open_mapping(device, range);
        base = mapping ? mapping->address : 0;
    }
    return base ? (char *)(uintptr_t)(base + range->offset) : NULL; // NOLINT(performance-no-int-to-ptr)
}

void release_mapping(struct device_mapping *mapping)
{
    pthread_mutex_lock(&lock);
    mapping->users--;
    mapping->idle_since = clock_now();
    pthread_mutex_unlock(&lock);
}

void close_idle_mappings(void)
{
    close_mappings(has_been_idle, &(double){clock_now()});
}
