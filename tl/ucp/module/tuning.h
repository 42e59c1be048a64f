#ifndef TUTTI_TL_UCP_MODULE_TUNING_H
#define TUTTI_TL_UCP_MODULE_TUNING_H

#include "tl/ucp/wire.h"

#include <ucp/api/ucp.h>

/* A UCP context for tagged messages of up to `largest` bytes, with our settings where the user has made none. */
ucs_status_t open_tuned_context(struct wire_needs needs, ucp_context_h *context);

bool supports_cuda(ucp_context_h context);

#endif
