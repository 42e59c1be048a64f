/* Collectives that are put on a stream whole, and so can be captured into a graph. The host only watches them. */
#ifndef TUTTI_REQUEST_ENQUEUE_H
#define TUTTI_REQUEST_ENQUEUE_H

#include "memory/device.h"
#include "request/request.h"

/* Where a rank's GPU is. */
struct gpu_seat {
    struct device_home home;
    uint64_t host; /* what NCCL is told to take the host for, if anything */
    uint32_t multiprocessors, is_capturing;
};

struct gpu_seat gpu_seat_of(struct device *device);
bool gpu_seats_are_distinct(struct gpu_seat *seats, rank_t size); /* it sorts them */

/* A team's. */
struct enqueued {
    struct device *device;
    struct device_watch *watch;
    const struct gpu_seat *seats; /* by rank, while the transports prepare */
    bool has_gpu_each;
    bool began_in_capture; /* on some rank */

    pthread_mutex_t lock; /* of enqueuing */
    struct device_order order;
    _Atomic double timeout; /* of the last collective, or INFINITY */
    double waiting_since, next_probe;
    bool is_reported;
};

/* A transport's part. It keeps its state in group->state. Only `abort` comes under the context's lock. */
struct enqueuer {
    /* Blocks. Ranks that cannot serve must all come to know that: an error is only for a team that has failed. */
    ucc_status_t (*prepare)(struct group *group, const struct enqueued *enqueued);

    /* The same on all ranks. The highest runs the collective, and 0 declines it. */
    int (*score)(const struct task *task);

    /* Logs its failure, which fails the team. */
    ucc_status_t (*enqueue)(const struct task *task, void *stream);

    /* Frees the streams, now and for good. It may come again, and during `prepare`. */
    void (*abort)(struct group *group);
};

enum { ENQUEUE_LONG_BY_MAILBOX = 1, ENQUEUE_BY_NCCL, ENQUEUE_SHORT_BY_MAILBOX };

/* For `prepare`: blocking collectives of host memory, outside the team's order. Rank 0 is the root. */
ucc_status_t enqueue_gather(const struct group *group, const void *mine, void *all, size_t bytes);
ucc_status_t enqueue_bcast(const struct group *group, void *data, size_t bytes);

/* Logs why the last call of the device module has failed, and returns the status for that. */
ucc_status_t enqueue_report_cuda(void);

/* Without the lock. The first is for a request whose stream is capturing: it completes at once. */
ucc_status_t enqueue_captured(struct request *request, void *stream, const char *function);
ucc_status_t enqueue_follow(const struct request *request, void *stream);

/* Under the lock. */
void enqueued_look(struct ucc_context *context);
void enqueued_release(struct team *team);

#endif
