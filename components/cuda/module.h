/* The table of the CUDA module. Any thread may call it, and its own CUDA context is left as it was. After an error,
 * `last_error` names the cause. */
#ifndef TUTTI_CUDA_MODULE_H
#define TUTTI_CUDA_MODULE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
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

/* Every output = ((in[0] op in[1]) op in[2]) ..., with the bits of the host's fold. An output may be an input. */
struct device_fold {
    ucc_datatype_t datatype;
    ucc_reduction_op_t op;
    unsigned inputs, outputs, divisor;
    size_t count;
    const char *in[DEVICE_MOST_RANKS];
    char *out[DEVICE_MOST_RANKS];
};

/* What another rank needs to reach a range of device memory. */
struct device_export {
    uint64_t process, gpu;
    uint64_t base, size, allocation; /* the last differs once an address has been freed and reused */
    uint64_t offset;
    char handle[64];
};

/* A queue of one device's kernels and copies, a peer's mapped allocation, and a user's stream. */
struct device_queue;
struct device_mapping;
struct device_gate;

struct device_module {
    const char *(*last_error)(void);

    /* HOST for what CUDA does not know, and for pinned memory. Never initialises CUDA. */
    ucc_memory_type_t (*classify)(const void *address);

    /* False past the last device. */
    bool (*describe)(int ordinal, struct device_facts *facts);

    /* Each is complete on return. `offset` counts packed bytes. */
    bool (*read)(const struct device_view *view, size_t offset, void *to, size_t bytes);
    bool (*write)(const struct device_view *view, size_t offset, const void *from, size_t bytes);
    bool (*copy)(void *to, const void *from, size_t bytes);

    /* The queue of the device that holds the range, or NULL if peers cannot reach it. */
    struct device_queue *(*export_range)(const void *address, size_t bytes, struct device_export *result);
    /* NULL if the queue's device cannot reach it. Within a process *mapping stays NULL. */
    char *(*import_range)(struct device_queue *queue, const struct device_export *range, size_t bytes,
                          struct device_mapping **mapping);
    void (*release_mapping)(struct device_mapping *mapping);
    void (*close_idle_mappings)(void);

    bool (*can_fold)(ucc_datatype_t datatype, ucc_reduction_op_t op);
    bool (*enqueue_fold)(struct device_queue *queue, const struct device_fold *fold);
    bool (*enqueue_copy)(struct device_queue *queue, void *to, const void *from, size_t bytes);
    bool (*enqueue_fence)(struct device_queue *queue, uint32_t *fence);
    ucc_status_t (*test_fence)(struct device_queue *queue, uint32_t fence);
    /* Waits for all that this process has queued on that device. No kernel of ours waits for anything. */
    void (*drain)(struct device_queue *queue);

    /* A stream reaches the holds of a gate in the order in which they were made, and stays at each until it is lifted.
     */
    struct device_gate *(*open_gate)(void *stream);
    void (*close_gate)(struct device_gate *gate);
    bool (*hold)(struct device_gate *gate);
    bool (*reached)(const struct device_gate *gate);
    void (*lift)(struct device_gate *gate);
};

#endif
