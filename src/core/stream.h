/* The side of an execution engine that faces a CUDA stream. */
#ifndef TUTTI_CORE_STREAM_H
#define TUTTI_CORE_STREAM_H

#include "memory/device.h"
#include "util/log.h"

static inline ucc_status_t stream_open(void *stream, struct device_gate **gate)
{
    const struct device_module *cuda = device_module();
    if (!cuda)
        return log_failure(UCC_ERR_NOT_SUPPORTED, "ucc_ee_create: no support for device streams: " NO_CUDA);
    *gate = cuda->open_gate(stream);
    return *gate ? UCC_OK
                 : log_failure(UCC_ERR_INVALID_PARAM, "ucc_ee_create: cannot use the stream: %s", cuda->last_error());
}

static inline ucc_status_t stream_hold(struct device_gate *gate)
{
    if (device_module()->hold(gate))
        return UCC_OK;
    return log_failure(UCC_ERR_NO_RESOURCE, "ucc_collective_triggered_post: cannot hold the stream: %s",
                       device_module()->last_error());
}

#endif
