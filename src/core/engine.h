#ifndef TUTTI_CORE_ENGINE_H
#define TUTTI_CORE_ENGINE_H

#include "core/request.h"

/* Under the context's lock, just before the status of a triggered request is published. */
void engine_request_completed(struct request *request);

#endif
