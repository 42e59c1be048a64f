/* Creates UCX's context and worker. */
#include "tl/ucp/module/worker.h"
#include "util/clock.h"

#include <stdlib.h>
#include <string.h>

/* What UCX takes a TCP device for whose speed the kernel does not know, such as loopback or a virtual one. */
static const double GUESSED_TCP_BANDWIDTH = 100e6 / 8;

/* UCX states no overhead. On TCP a message's time is the kernel's work; an adapter does most of it by itself. */
static const double RDMA_OVERHEAD_SHARE = 0.25;

static bool has_any(const char *resources, const char *const *names)
{
    while (*names && !strstr(resources, *names))
        names++;
    return *names;
}

/* Only this text lists the transports: "resource 1 : md 1 dev 1 flags -- tcp/eth0". */
static ucs_status_t list_transports(ucp_context_h context, struct wire_network *network)
{
    char *text = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&text, &length);
    if (stream)
        ucp_context_print_info(context, stream);
    bool is_listed = stream && fclose(stream) == 0 && text;
    if (is_listed) {
        network->has[PATH_SHARED_MEMORY] = has_any(text, (const char *[]){" posix/", " sysv/", NULL});
        network->has[PATH_RDMA] = has_any(text, (const char *[]){" rc_", " dc_", " ud_", " srd/", " ugni_", NULL});
        network->has_datagrams = strstr(text, " ud_");
        for (const char *at = text; (at = strstr(at, " tcp/")); at++)
            network->has[strncmp(at, " tcp/lo\n", strlen(" tcp/lo\n")) ? PATH_TCP : PATH_LOOPBACK] = true;
    }
    free(text);
    ucp_context_attr_t attributes = {.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES};
    network->has_cuda =
        ucp_context_query(context, &attributes) == UCS_OK && attributes.memory_types >> UCS_MEMORY_TYPE_CUDA & 1;
    return is_listed ? UCS_OK : UCS_ERR_NO_MEMORY;
}

static double estimated_time(ucp_ep_h ep, size_t bytes)
{
    ucp_ep_evaluate_perf_param_t param = {UCP_EP_PERF_PARAM_FIELD_MESSAGE_SIZE, bytes};
    ucp_ep_evaluate_perf_attr_t result = {UCP_EP_PERF_ATTR_FIELD_ESTIMATED_TIME};
    return ucp_ep_evaluate_perf(ep, &param, &result) == UCS_OK ? result.estimated_time : 0;
}

static void estimate_endpoint(ucp_ep_h ep, struct wire_network *network)
{
    double latency = estimated_time(ep, 0), per_byte = (estimated_time(ep, MIB) - latency) / MIB;
    if (!(per_byte > 0) || (!network->has[PATH_RDMA] && 1 / per_byte <= GUESSED_TCP_BANDWIDTH))
        return;
    network->latency = latency;
    network->overhead = network->has[PATH_RDMA] ? RDMA_OVERHEAD_SHARE * latency : latency;
    network->bandwidth = (uint64_t)(1 / per_byte);
}

static void ignore_failure(void *argument, ucp_ep_h ep, ucs_status_t status)
{
    (void)argument, (void)ep, (void)status;
}

/* UCX 1.13 aborts when a worker is destroyed whose endpoint is still connecting. */
static bool finish_connecting(ucp_worker_h worker, ucp_ep_h ep)
{
    const double longest_seconds = 2;
    ucs_status_ptr_t flush = ucp_ep_flush_nbx(ep, &(ucp_request_param_t){0});
    if (!UCS_PTR_IS_PTR(flush))
        return true;
    for (double start = clock_now(); ucp_request_check_status(flush) == UCS_INPROGRESS; ucp_worker_progress(worker)) {
        if (clock_now() - start > longest_seconds)
            return false;
    }
    ucp_request_free(flush);
    return true;
}

/* UCX estimates only for an endpoint. One to the worker's own network address involves no other rank. Returns false
 * if the worker has to stay. */
static bool estimate_network(ucp_context_h context, struct wire_network *network)
{
    ucp_worker_h worker = NULL;
    ucp_worker_attr_t own = {.field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS | UCP_WORKER_ATTR_FIELD_ADDRESS_FLAGS,
                             .address_flags = UCP_WORKER_ADDRESS_FLAG_NET_ONLY};
    if (ucp_worker_create(context, &(ucp_worker_params_t){0}, &worker) != UCS_OK)
        return true;
    ucp_ep_h ep = NULL;
    if (ucp_worker_query(worker, &own) == UCS_OK) {
        ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS |
                                                UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | UCP_EP_PARAM_FIELD_ERR_HANDLER,
                                  .address = own.address,
                                  .err_mode = UCP_ERR_HANDLING_MODE_PEER,
                                  .err_handler = {ignore_failure}};
        if (ucp_ep_create(worker, &params, &ep) == UCS_OK)
            estimate_endpoint(ep, network);
        ucp_worker_release_address(worker, own.address);
    }
    if (ep && !finish_connecting(worker, ep))
        return false;
    ucp_worker_destroy(worker);
    return true;
}

/* Only a context can tell which transports there are, and our settings depend on that. */
static ucs_status_t survey(struct wire_needs needs)
{
    struct wire_network *network = needs.network;
    ucp_context_h trial = NULL;
    ucs_status_t status = open_plain_context(needs, &trial);
    if (status != UCS_OK)
        return status;
    status = list_transports(trial, network);
    network->has_own_probes =
        site_sets("TCP_", "KEEPIDLE") || site_sets("TCP_", "KEEPINTVL") || site_sets("TCP_", "KEEPCNT");
    bool estimates = needs.estimates && (network->has[PATH_RDMA] || network->has[PATH_TCP]);
    if (!estimates || estimate_network(trial, network))
        ucp_cleanup(trial);
    return status;
}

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

    ucs_status_t status = survey(worker->needs);
    if (status == UCS_OK)
        status = open_tuned_context(worker->needs, &worker->context);
    if (status == UCS_OK)
        status = ucp_context_query(worker->context, &attributes);
    worker->has_cuda = worker->needs.network->has_cuda;
    worker->on_host = worker->has_cuda || worker->needs.network->has[PATH_RDMA] ? UCP_OP_ATTR_FLAG_FAST_CMPL : 0;
    if (status == UCS_OK && attributes.request_size > WIRE_REQUEST_ROOM)
        status = UCS_ERR_UNSUPPORTED;
    if (status == UCS_OK)
        status = ucp_worker_create(worker->context, &params, &worker->worker);
    for (size_t i = 0; i < ARRAY_LENGTH(worker->addresses) && status == UCS_OK; i++)
        status = get_address(worker, i);
    return status == UCS_OK ? NULL : ucs_status_string(status);
}
