/* What the files of the CUDA module share. */
#ifndef TUTTI_CUDA_INTERNAL_H
#define TUTTI_CUDA_INTERNAL_H

#include "cuda/kernels.h"
#include "util/base.h"

#include <pthread.h>
#include <stdatomic.h>

enum { QUEUES = 2, BOUNCE_BYTES = 256 * KIB, GATES = 1024 };

struct device_queue {
    struct device *device;
    CUstream stream;
    pthread_mutex_t lock; /* of the rest */
    char *bounce[2];      /* pinned: the host works on one while the device works on the other */
    CUevent bounced[2];
    uint32_t fences, *passed; /* the last is pinned too */
};

/* In pinned memory, which is never freed: a stream may look at a gate after it has been closed. */
struct device_gate {
    _Alignas(CACHE_LINE) uint32_t reached;
    uint32_t lifted, held;
    struct device *device; /* NULL while it is free */
    CUstream stream;
};

/* All that may wait for a held stream is done when a device opens, before it has any gate. */
struct device {
    CUcontext context;
    uint64_t identity; /* the same in every process */
    struct device_queue queues[QUEUES];
    struct device_gate *gates;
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
struct device_queue *thread_queue(struct device *device);

/* Makes the device's context current until `leave`, which returns its argument. */
bool enter(const struct device *device);
bool leave(bool result);

static inline CUdeviceptr device_pointer(const void *address)
{
    return (CUdeviceptr)(uintptr_t)address;
}

bool transfer_read(const struct device_view *view, size_t offset, void *to, size_t bytes);
bool transfer_write(const struct device_view *view, size_t offset, const void *from, size_t bytes);
bool transfer_copy(void *to, const void *from, size_t bytes);

struct device_queue *export_range(const void *address, size_t bytes, struct device_export *result);
char *import_range(struct device_queue *queue, const struct device_export *range, size_t bytes,
                   struct device_mapping **result);
void release_mapping(struct device_mapping *mapping);
void close_idle_mappings(void);

struct device_gate *gate_open(void *stream);
void gate_close(struct device_gate *gate);
bool gate_hold(struct device_gate *gate);
bool gate_reached(const struct device_gate *gate);
void gate_lift(struct device_gate *gate);

/* For calls that wait for every stream. False if one is held; otherwise none will be until gates_allow. */
bool gates_forbid(void);
void gates_allow(void);

#endif
