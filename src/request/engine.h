#ifndef TUTTI_REQUEST_ENGINE_H
#define TUTTI_REQUEST_ENGINE_H

#include "request/request.h"

/* Under the context's lock, just before the status of a triggered request is published. */
void engine_request_completed(struct request *request);

#endif
