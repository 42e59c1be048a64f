/* The two halves of a triggered post on a CUDA stream, for a caller that overlaps a collective with computation.
 * `stream` is a cudaStream_t. Neither call waits for the stream or for a peer. */
#ifndef TUTTI_API_STREAM_H
#define TUTTI_API_STREAM_H

#include <ucc/api/ucc.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* As ucc_collective_post, but the buffers are left alone until the stream has finished the work that it has now. Its
 * later work goes on. Starts the context's progress thread. */
ucc_status_t tutti_collective_post_after(ucc_coll_req_h handle, void *stream);

/* Holds back the later work of any stream of the same device until such a request has completed, or failed. The
 * request must not be finalized during the call. */
ucc_status_t tutti_stream_wait(void *stream, ucc_coll_req_h handle);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
