/* What the files of the CUDA module share. */
#ifndef TUTTI_CUDA_INTERNAL_H
#define TUTTI_CUDA_INTERNAL_H

#include "cuda/kernels.h"
#include "util/base.h"

#include <pthread.h>
#include <stdatomic.h>

enum { SEMAPHORES = 16384, PRELAUNCHES = 256, BATCHES = 2, WATCHES = 4096 };

struct semaphore_words {
    _Alignas(CACHE_LINE) uint32_t reached;
    uint32_t signalled, opened;
};

/* See prelaunch.c. The numbers of this use end with `last`. */
struct prelaunch {
    _Alignas(CACHE_LINE) uint32_t arrived;
    uint32_t released, awaited, last, closed;
    struct batch_args args[BATCHES];
};

/* In pinned memory, which is never freed: a stream may look at a semaphore after it has been closed. */
struct words {
    uint64_t passed; /* the last fence */
    uint64_t ignored;
    struct semaphore_words semaphores[SEMAPHORES];
    struct prelaunch prelaunches[PRELAUNCHES];
    struct device_watch watches[WATCHES];
};

struct device_queue {
    CUcontext context;
    CUstream stream;
};

struct device {
    CUdevice handle;
    uint64_t identity;               /* the same in every process */
    struct device_queue shared, own; /* the application's primary context, and from the first hold on our own */
    struct words *words;
    CUdeviceptr fetched; /* the arguments of a batch, for each prelaunch */
    size_t next_semaphore, next_prelaunch, next_watch;
    int multiprocessors;
    atomic_bool has_streams, has_other_process;
    atomic_bool lacks_own_queue; /* it is not wanted, or the driver allows no second context */

    pthread_mutex_t lock;       /* of the rest */
    atomic_uint holds;          /* falls without the lock */
    struct device_queue *queue; /* of the last work */
    uint64_t fences;
};

struct allocation {
    ucc_memory_type_t type;
    CUcontext context;
    int ordinal;
    CUdeviceptr base;
    size_t size;
    unsigned long long id;
    unsigned exportable;
};

/* Keeps the cause of a failure for last_error. */
bool succeeded(CUresult result);
const char *last_error(void);

struct allocation allocation_at(const void *address);
struct device *device_open(int ordinal);
/* Under the device's lock. Returns whether there is one. */
bool open_own_queue(struct device *device);
bool has_own_context(struct device *device, bool is_allowed);

/* Makes a context current until `leave`, which returns its argument. Meanwhile no call harms a graph that is being
 * captured on some other stream. */
bool enter(CUcontext context);
bool leave(bool result);

/* The same for the context that is safe to use now, and it stays so. */
bool device_enter(struct device *device);
bool device_leave(struct device *device, bool result);

static inline CUdeviceptr device_pointer(const void *address)
{
    return (CUdeviceptr)(uintptr_t)address;
}

bool enqueue_fold(struct device *device, const struct device_fold *fold, uint64_t *fence);
bool enqueue_copy(struct device *device, const struct device_copy *copy, uint64_t *fence);
ucc_status_t test_fence(struct device *device, uint64_t fence);
void drain(struct device *device);

struct device_home home_of(const struct device *device);
bool export_range(struct device *device, const void *address, size_t bytes, struct device_export *result);
char *import_range(struct device *device, const struct device_export *range, size_t bytes,
                   struct device_mapping **result);
void release_mapping(struct device_mapping *mapping);
void close_idle_mappings(void);

struct device *device_of_stream(void *stream);
bool semaphore_open(struct device *device, struct device_semaphore *semaphore);
void semaphore_announce_hold(struct device_semaphore *semaphore);
bool semaphore_enqueue(const struct device_semaphore *semaphore, void *stream, bool marks);
bool semaphore_reached(const struct device_semaphore *semaphore);
void semaphore_signal(const struct device_semaphore *semaphore, bool was_enqueued);

/* Has the stream write a word, and then wait for one. Either may be NULL. */
bool enqueue_signals(CUstream stream, const uint32_t *written, uint32_t value, const uint32_t *awaited, uint32_t least);

/* The first leaves the semaphore without one if the next is busy. */
void prelaunch_open(struct device_semaphore *semaphore);
void prelaunch_close(struct prelaunch *prelaunch);
bool prelaunch_enqueue(const struct device_semaphore *semaphore, CUstream stream);
bool takes_batch(const struct device_semaphore *semaphore);
void start_batch(const struct device_semaphore *semaphore, const struct device_batch *batch, bool is_last);
bool batch_done(const struct device_semaphore *semaphore);
void await_batches(struct device *device);

bool is_capturing(struct device *device, void *stream);
bool order_follow(struct device *device, const struct device_order *order, void *stream, bool always);
bool order_lead(struct device *device, struct device_order *order, void *stream);
bool copy_on(struct device *device, void *stream, const struct device_copy *copy);
bool write_on(struct device *device, void *stream, uint32_t *word, uint32_t value);
void *create_stream(struct device *device);
void destroy_stream(struct device *device, void *stream);
struct device_watch *open_watch(struct device *device);

bool open_mailbox(struct device_mailboxes *boxes);
bool open_gates(struct device_mailboxes *boxes, struct device_gate *gates);
bool enqueue_exchange(struct device_mailboxes *boxes, const struct device_exchange *exchange, void *stream);
void close_mailboxes(struct device_mailboxes *boxes);

/* For calls that wait for every stream. False if one is held; otherwise none will be until semaphores_allow. */
bool semaphores_forbid(void);
void semaphores_allow(void);

#endif
