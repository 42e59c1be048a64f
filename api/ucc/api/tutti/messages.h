/* Sends and receives, for a receiver that need not know the sender or the length. */
#ifndef TUTTI_API_MESSAGES_H
#define TUTTI_API_MESSAGES_H

#include <ucc/api/ucc.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Flags that make one side of a message of a bcast, with no active set and not persistent. src is the buffer, and
 * `root` is the team rank of the other side. With host memory that may be the caller's own. Without a tag, the tag is
 * 0.
 *
 * Messages from one rank with one tag arrive in the order sent. One that is shorter than its receive leaves the rest of
 * the buffer as it was, and a longer one fails the team. */
#define TUTTI_COLL_ARGS_FLAG_SEND (UINT64_C(1) << 41)
#define TUTTI_COLL_ARGS_FLAG_RECEIVE (UINT64_C(1) << 42)

/* As the `root` of a receive. Senders are served in turn, and it fails only when no other rank is left. */
#define TUTTI_ANY_SOURCE UINT64_MAX

/* For a receive that has completed with UCC_OK. */
ucc_status_t tutti_collective_received(ucc_coll_req_h request, uint32_t *source, size_t *bytes);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
