/* Collectives in the order of CUDA streams. `stream` is a cudaStream_t. */
#ifndef TUTTI_API_STREAM_H
#define TUTTI_API_STREAM_H

#include <ucc/api/ucc.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* The two halves of a triggered post, for a caller that overlaps a collective with computation. Neither waits for the
 * stream or for a peer.
 *
 * As ucc_collective_post, but the buffers are left alone until the stream has finished the work that it has now. Its
 * later work goes on. Starts the context's progress thread. */
ucc_status_t tutti_collective_post_after(ucc_coll_req_h handle, void *stream);

/* Holds back the later work of any stream of the same device until such a request has completed, or failed. The
 * request must not be finalized during the call. */
ucc_status_t tutti_stream_wait(void *stream, ucc_coll_req_h handle);

/* Puts a whole collective on the stream, which may be capturing a graph. It then runs with no help from the host, and
 * has no request: a failure frees the stream, and shows in tutti_team_failure. All ranks enqueue, in one order, with
 * contiguous memory of the stream's GPU and no tag. UCC_ERR_NOT_SUPPORTED is the same on all ranks, and is not logged.
 * A triggered post, or a post after a stream, is enqueued too if the stream is capturing. */
ucc_status_t tutti_collective_enqueue(ucc_coll_args_t *args, ucc_team_h team, void *stream);

/* Blocks until all ranks have called it, and gives this rank the GPU of the stream for good. The first enqueue does
 * that by itself, but within a capture it cannot start NCCL. *has_gpu_each, unless NULL, says that no two ranks share a
 * GPU. */
ucc_status_t tutti_team_prepare_enqueue(ucc_team_h team, void *stream, int *has_gpu_each);

/* How many collectives on device memory have taken each path, over the life of this process. */
typedef struct tutti_device_counts {
    uint64_t direct;    /* ranks read each other's memory */
    uint64_t mailbox;   /* enqueued kernels; replays of a graph are not counted */
    uint64_t nccl;      /* enqueued or posted */
    uint64_t staged;    /* through the host, or handed to UCX */
    uint64_t fallbacks; /* those of the staged that should have been direct */
} tutti_device_counts_t;

tutti_device_counts_t tutti_device_get_counts(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
