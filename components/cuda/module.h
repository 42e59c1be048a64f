/* The table of the CUDA module. Any thread may call it, and its own CUDA context is left as it was. After an error,
 * `last_error` names the cause. */
#ifndef TUTTI_CUDA_MODULE_H
#define TUTTI_CUDA_MODULE_H

#include <stdbool.h>
#include <ucc/api/tutti/view.h>

enum { DEVICE_MOST_RANKS = 16 };

struct device_facts {
    char name[128];
    int major, minor;
    size_t bytes;
};

/* The runs of a strided view, as in struct layout. */
struct device_view {
    char *address;
    size_t run;
    unsigned dimensions;
    size_t extents[TUTTI_VIEW_MAX_DIMENSIONS];
    ptrdiff_t strides[TUTTI_VIEW_MAX_DIMENSIONS];
};

/* Packs bytes of a view, or unpacks them. Without dimensions the view is plain memory. */
struct device_copy {
    struct device_view view;
    size_t offset, bytes; /* packed */
    char *packed;         /* on the device, or else pinned */
    bool is_pinned, unpacks;
};

/* Every output = ((in[0] op in[1]) op in[2]) ..., with the bits of the host's fold. An output may be an input. */
struct device_fold {
    ucc_datatype_t datatype;
    ucc_reduction_op_t op;
    unsigned inputs, outputs, divisor;
    size_t count;
    const char *in[DEVICE_MOST_RANKS];
    char *out[DEVICE_MOST_RANKS];
};

/* A fold, unless its count is 0, and then plain copies. */
struct device_batch {
    struct device_fold fold;
    unsigned copies;
    struct {
        char *to;
        const char *from;
        size_t bytes;
    } parts[DEVICE_MOST_RANKS];
};

struct device_home {
    uint64_t process, gpu;
};

/* What another rank needs to reach a range of device memory. */
struct device_export {
    struct device_home home;
    uint64_t base, size, allocation; /* the last differs once an address has been freed and reused */
    uint64_t offset;
    char handle[64];
};

/* A GPU, and a peer's mapped allocation. */
struct device;
struct device_mapping;

/* Where one collective meets the application's streams. */
struct device_semaphore {
    struct device *device;
    struct semaphore_words *words;
    uint32_t number;
    bool holds;

    /* For batches, set before the hold is announced: the datatype of their folds, and about how many bytes, or 0. */
    ucc_datatype_t datatype;
    size_t bytes;
    struct prelaunch *prelaunch;
};

struct device_module {
    const char *(*last_error)(void);

    /* HOST for what CUDA does not know, and for pinned memory. Never initialises CUDA. */
    ucc_memory_type_t (*classify)(const void *address);

    /* False past the last device. */
    bool (*describe)(int ordinal, struct device_facts *facts);

    /* NULL for host memory. */
    struct device *(*device_at)(const void *address);

    /* Memory on the device, or pinned for all devices. Releasing is refused while a stream is held. */
    char *(*allocate)(struct device *device, bool pinned, size_t bytes);
    bool (*release)(struct device *device, bool pinned, char *address);

    struct device_home (*home_of)(const struct device *device);
    /* False if peers cannot reach the range, or if it is on another device. */
    bool (*export_range)(struct device *device, const void *address, size_t bytes, struct device_export *result);
    /* NULL if the device cannot reach it. Within a process *mapping stays NULL. */
    char *(*import_range)(struct device *device, const struct device_export *range, size_t bytes,
                          struct device_mapping **mapping);
    void (*release_mapping)(struct device_mapping *mapping);
    void (*close_idle_mappings)(void);

    /* A device works in order, and its fences count from 1. None of this work waits for anything else. */
    bool (*can_fold)(ucc_datatype_t datatype, ucc_reduction_op_t op);
    bool (*enqueue_fold)(struct device *device, const struct device_fold *fold, uint64_t *fence);
    bool (*enqueue_copy)(struct device *device, const struct device_copy *copy, uint64_t *fence);
    ucc_status_t (*test_fence)(struct device *device, uint64_t fence);
    /* Waits for all that this process has given that device, batches too. */
    void (*drain)(struct device *device);

    /* Brackets the calls of another library that uses CUDA in the application's context. That is safe only on a
     * device whose streams we have never been given. */
    bool (*has_streams)(const struct device *device);
    void (*lend_context)(struct device *device);
    void (*reclaim_context)(void);

    /* One stream marks a semaphore when it comes to it. Once a hold is announced, any stream of the device that is
     * given the semaphore waits until it is signalled, which also closes it. `device_of_stream` and `enqueue_semaphore`
     * may wait for a stream that is held, so their caller must hold no lock that progress needs. */
    struct device *(*device_of_stream)(void *stream);
    bool (*open_semaphore)(struct device *device, struct device_semaphore *semaphore);
    bool (*announce_hold)(struct device_semaphore *semaphore);
    bool (*enqueue_semaphore)(const struct device_semaphore *semaphore, void *stream, bool marks);
    bool (*reached)(const struct device_semaphore *semaphore);
    void (*signal)(const struct device_semaphore *semaphore, bool was_enqueued);

    /* A stream that stands at a semaphore may run two batches meanwhile. Only one stream may be given the semaphore
     * with its `prelaunch`. */
    bool (*takes_batch)(const struct device_semaphore *semaphore);
    void (*start_batch)(const struct device_semaphore *semaphore, const struct device_batch *batch, bool is_last);
    bool (*batch_done)(const struct device_semaphore *semaphore);
};

#endif
