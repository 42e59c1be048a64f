/* The table of the CUDA module. Any thread may call it, and its own CUDA context is left as it was. After an error,
 * `last_error` names the cause. */
#ifndef TUTTI_CUDA_MODULE_H
#define TUTTI_CUDA_MODULE_H

#include <stdbool.h>
#include <ucc/api/tutti/view.h>

enum { DEVICE_MOST_RANKS = 16, MAILBOX_BLOCKS = 64 };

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
    bool goes_up_tree; /* of an ordered reduction, instead */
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

/* Pinned words, by which the host follows and stops what a team has enqueued. */
struct device_watch {
    uint32_t is_waiting; /* for a peer: a stream writes 1 and 0 */
    uint32_t error;      /* enum device_error, with a rank above its low byte */
    uint32_t is_aborted; /* the host's */
    uint32_t finished;   /* a count, for the caller's own use */
    uint32_t is_open;
};

enum device_error { DEVICE_FINE, DEVICE_RANKS_DISAGREE, DEVICE_OUT_OF_ORDER };

/* One rank's, in host memory that all map. Each rank writes the low half of its words, and only an abort the high. */
struct device_gate {
    uint64_t arrived[DEVICE_MOST_RANKS], passed[DEVICE_MOST_RANKS];
};

/* Device memory into which the ranks of a team write for one of them. */
struct device_mailbox {
    char *address;
    size_t bytes;
    unsigned users; /* ranks of this process */
};

/* One rank's view of its team's mailboxes. */
struct device_mailboxes {
    struct device *device;
    struct device_watch *watch;
    unsigned rank, size;
    unsigned blocks;           /* of a kernel, at most */
    bool is_one_gpu;           /* so that no fence need reach further */
    struct device_gate *gates; /* at which streams wait for each other; NULL if kernels may spin */
    size_t bytes;
    char *addresses[DEVICE_MOST_RANKS];
    struct device_mailbox *own[DEVICE_MOST_RANKS]; /* of the ranks in this process */
    struct device_mapping *mappings[DEVICE_MOST_RANKS];
    void *last_stream;
    uint32_t blocks_launched; /* outside graphs */
};

/* What a rank sends to each, and gets from each. A fold goes to to[0]. */
struct device_exchange {
    const char *from[DEVICE_MOST_RANKS];
    char *to[DEVICE_MOST_RANKS];
    size_t sent[DEVICE_MOST_RANKS], received[DEVICE_MOST_RANKS];
    size_t longest; /* the same on all ranks, like the signature */
    uint32_t signature;
    struct device_fold fold; /* only up to `divisor`, and with no inputs if it folds nothing */
};

/* Orders the collectives of a team within a graph, whatever streams they are captured on. */
struct device_order {
    void *event;
    uint64_t capture;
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
    /* False if peers cannot reach the range, if it is on another device, or if it is a small part of a large
     * allocation: peers would keep all of that alive. */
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
    void (*announce_hold)(struct device_semaphore *semaphore);
    bool (*enqueue_semaphore)(const struct device_semaphore *semaphore, void *stream, bool marks);
    bool (*reached)(const struct device_semaphore *semaphore);
    void (*signal)(const struct device_semaphore *semaphore, bool was_enqueued);

    /* A stream that stands at a semaphore may run two batches meanwhile. Only one stream may be given the semaphore
     * with its `prelaunch`. */
    bool (*takes_batch)(const struct device_semaphore *semaphore);
    void (*start_batch)(const struct device_semaphore *semaphore, const struct device_batch *batch, bool is_last);
    bool (*batch_done)(const struct device_semaphore *semaphore);

    /* Whether work can go on while a stream of the device is held: see queue.c. */
    bool (*has_own_context)(struct device *device, bool is_allowed);

    /* The rest puts work on a given stream. Like `enqueue_semaphore`, it may wait for one that is held. */
    bool (*is_capturing)(struct device *device, void *stream);
    bool (*follow)(struct device *device, const struct device_order *order, void *stream, bool always);
    bool (*lead)(struct device *device, struct device_order *order, void *stream);
    bool (*copy_on)(struct device *device, void *stream, const struct device_copy *copy);
    bool (*write_on)(struct device *device, void *stream, uint32_t *word, uint32_t value);
    void *(*create_stream)(struct device *device);
    void (*destroy_stream)(struct device *device, void *stream);
    unsigned (*multiprocessors)(const struct device *device);

    /* NULL if there are too many. A watch is closed by clearing `is_open`, and its memory stays. */
    struct device_watch *(*open_watch)(struct device *device);

    /* The first makes this rank's mailbox, and the second lets the device reach the gates. Closing releases all that
     * the structure holds once the device has finished with it, and frees the structure. */
    bool (*open_mailbox)(struct device_mailboxes *boxes);
    bool (*open_gates)(struct device_mailboxes *boxes, struct device_gate *gates);
    bool (*enqueue_exchange)(struct device_mailboxes *boxes, const struct device_exchange *exchange, void *stream);
    void (*close_mailboxes)(struct device_mailboxes *boxes);
};

#endif
