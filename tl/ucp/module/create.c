/* Creates UCX's context and worker. */
#include "tl/ucp/module/worker.h"

static ucs_status_t get_address(struct wire_worker *worker, bool only_network)
{
    ucp_worker_attr_t attributes = {.field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS | UCP_WORKER_ATTR_FIELD_ADDRESS_FLAGS,
                                    .address_flags = only_network ? UCP_WORKER_ADDRESS_FLAG_NET_ONLY : 0};
    ucs_status_t status = ucp_worker_query(worker->worker, &attributes);
    worker->addresses[only_network] = status == UCS_OK ? attributes.address : NULL;
    worker->address_bytes[only_network] = attributes.address_length;
    return status;
}

const char *worker_create(struct wire_worker *worker)
{
    ucp_context_attr_t attributes = {.field_mask = UCP_ATTR_FIELD_REQUEST_SIZE};
    /* Our lock serialises all calls, so this also works on a UCX built without threads. */
    ucp_worker_params_t params = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                  .thread_mode = UCS_THREAD_MODE_SERIALIZED};

    ucs_status_t status = open_tuned_context(worker->needs, &worker->context);
    if (status == UCS_OK)
        status = ucp_context_query(worker->context, &attributes);
    worker->has_cuda = status == UCS_OK && supports_cuda(worker->context);
    worker->on_host = worker->has_cuda ? UCP_OP_ATTR_FLAG_FAST_CMPL : 0;
    if (status == UCS_OK && attributes.request_size > WIRE_REQUEST_ROOM)
        status = UCS_ERR_UNSUPPORTED;
    if (status == UCS_OK)
        status = ucp_worker_create(worker->context, &params, &worker->worker);
    for (size_t i = 0; i < ARRAY_LENGTH(worker->addresses) && status == UCS_OK; i++)
        status = get_address(worker, i);
    return status == UCS_OK ? NULL : ucs_status_string(status);
}
