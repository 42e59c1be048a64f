/* A message is a tagged bcast on a set of two. A receive, and a send to oneself, first wait as a request of this rank
 * alone, until the other side shows. Only then are the set and the length known. */
#ifndef TUTTI_REQUEST_MESSAGE_H
#define TUTTI_REQUEST_MESSAGE_H

#include "request/request.h"

#include <ucc/api/tutti/messages.h>

#define MESSAGE_FLAGS (TUTTI_COLL_ARGS_FLAG_SEND | TUTTI_COLL_ARGS_FLAG_RECEIVE)

/* All under the context's lock. The first two log what they refuse. */

ucc_status_t message_as_bcast(const struct team *team, const ucc_coll_args_t *args, ucc_coll_args_t *bcast);

/* For the request that has been made of that bcast. */
ucc_status_t message_prepare(struct request *request, const ucc_coll_args_t *args);

/* Returns whether any of context_requests(context)->unmatched has found its other side. */
bool messages_match(struct ucc_context *context);

#endif
