/* The wire on UCP. UCX can cancel neither a send nor a matched receive, so those never give it a pointer to the
 * user's memory that it could keep: it reaches the bytes through a generic datatype, which looks at the op each time.
 */
#include "tl/ucp/module/worker.h"
#include "util/clock.h"
#include "util/module.h"

#include <stdlib.h>
#include <string.h>

/* Only the async thread ever contends, and only after the caller has been away. */
static void enter(struct wire_worker *worker)
{
    while (unlikely(!worker_try_lock(worker))) {
        atomic_store_explicit(&worker->used, true, memory_order_relaxed);
        sched_yield();
    }
}

/* Passes `result` through. */
static bool quit(struct wire_worker *worker, bool result)
{
    while (!list_empty(&worker->unseen.ended))
        list_append(&worker->events->ended, list_pop(&worker->unseen.ended));
    while (unlikely(!list_empty(&worker->unseen.broken)))
        list_append(&worker->events->broken, list_pop(&worker->unseen.broken));
    worker_unlock(worker);
    return result;
}

/* False for a send that is to be tried again. */
static bool count_end(struct wire_op *op)
{
    struct connection *connection = op->connection;
    if (unlikely(op->failed) && connection_keeps_unsent(op))
        return false;
    if (connection) {
        connection->expected += op->bytes + connection->overhead;
        connection->has_worked |= !op->failed;
    }
    op->worker->device_ops -= op->on_device;
    return true;
}

static void on_sent(void *request, ucs_status_t status, void *argument)
{
    (void)request;
    struct wire_op *op = argument;
    op->failed = status != UCS_OK;
    if (count_end(op))
        list_append(&op->worker->unseen.ended, &op->node);
}

static void on_received(void *request, ucs_status_t status, const ucp_tag_recv_info_t *info, void *argument)
{
    if (status == UCS_OK)
        ((struct wire_op *)argument)->bytes = info->length;
    on_sent(request, status, argument);
}

/* Sets only the fields that the mask names: clearing the whole structure shows in a small message's time. */
static void prepare(ucp_request_param_t *param, struct wire_worker *worker, struct wire_op *op, uint32_t more)
{
    op->worker = worker;
    op->connection = NULL;
    op->failed = op->on_device = false;
    list_init(&op->node);
    param->op_attr_mask = UCP_OP_ATTR_FIELD_REQUEST | UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA | more;
    param->request = request_of(op);
    param->user_data = op;
    param->datatype = worker->through_op;
}

static bool ended_at_once(struct wire_op *op, ucs_status_ptr_t result)
{
    if (UCS_PTR_IS_PTR(result))
        return false;
    op->failed = result != NULL;
    return count_end(op);
}

static ucs_status_ptr_t send_on(struct connection *connection, struct wire_op *op, const void *buffer, size_t count,
                                uint64_t tag, ucp_request_param_t *param)
{
    op->connection = connection;
    op->tag = tag;
    connection->is_owed = true;
    connection->last_bytes = op->bytes;
    param->cb.send = on_sent;
    return ucp_tag_send_nbx(connection->ep, buffer, count, tag, param);
}

static bool wire_send(struct wire_worker *worker, struct wire_endpoint *endpoint, uint64_t tag, struct wire_op *op,
                      bool movable)
{
    ucp_request_param_t param;
    prepare(&param, worker, op, worker->on_host | (movable ? UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL : 0));
    enter(worker);
    ucs_status_ptr_t result = send_on(endpoint->handle, op, op->data, op->bytes, tag, &param);
    if (movable && UCS_PTR_RAW_STATUS(result) == UCS_ERR_NO_RESOURCE) {
        prepare(&param, worker, op, worker->on_host | UCP_OP_ATTR_FIELD_DATATYPE);
        result = send_on(endpoint->handle, op, op, 1, tag, &param);
    }
    return quit(worker, ended_at_once(op, result));
}

void connection_send_again(struct wire_op *op)
{
    ucp_request_param_t param;
    struct connection *connection = op->connection;
    prepare(&param, op->worker, op, op->worker->on_host | UCP_OP_ATTR_FIELD_DATATYPE);
    if (ended_at_once(op, send_on(connection, op, op, 1, op->tag, &param)))
        list_append(&op->worker->unseen.ended, &op->node);
}

static bool wire_send_device(struct wire_worker *worker, struct wire_endpoint *endpoint, uint64_t tag,
                             struct wire_op *op)
{
    ucp_request_param_t param;
    prepare(&param, worker, op, UCP_OP_ATTR_FIELD_MEMORY_TYPE);
    param.memory_type = UCS_MEMORY_TYPE_CUDA;
    enter(worker);
    worker->device_ops += op->on_device = true;
    return quit(worker, ended_at_once(op, send_on(endpoint->handle, op, op->data, op->bytes, tag, &param)));
}

static bool wire_takes_device_memory(struct wire_worker *worker)
{
    return worker->has_cuda;
}

static bool wire_has_left(struct wire_endpoint *endpoint, uint64_t heard)
{
    struct connection *connection = endpoint->handle;
    if (connection->transmit_check == CHECK_ENDED)
        return true;
    enter(endpoint->worker);
    return quit(endpoint->worker, connection_has_left(connection, heard));
}

static void wire_post(struct wire_endpoint *endpoint, uint64_t tag, const void *bytes, size_t length)
{
    struct connection *connection = endpoint->handle;
    enter(endpoint->worker);
    worker_drain(endpoint->worker);
    connection->is_owed |= length > 0;
    quit(endpoint->worker, !connection->is_broken && detached_send(connection, tag, bytes, length, NULL));
}

static void wire_ask(struct wire_endpoint *endpoint, const void *bytes, size_t length)
{
    struct connection *connection = endpoint->handle;
    enter(endpoint->worker);
    worker_drain(endpoint->worker);
    if (!connection->is_broken)
        detached_ask(connection, bytes, length);
    quit(endpoint->worker, true);
}

static bool wire_ping(struct wire_endpoint *endpoint)
{
    enter(endpoint->worker);
    worker_drain(endpoint->worker);
    return quit(endpoint->worker, detached_ping(endpoint->handle));
}

static void wire_redirect(struct wire_op *op, char *data)
{
    enter(op->worker);
    op->data = data;
    quit(op->worker, true);
}

static void receive(struct wire_worker *worker, uint64_t tag, struct wire_op *op, bool on_device)
{
    ucp_request_param_t param;
    /* Before 1.16 only the callback tells the length. */
    prepare(&param, worker, op,
            (on_device ? UCP_OP_ATTR_FIELD_MEMORY_TYPE : UCP_OP_ATTR_FIELD_DATATYPE) | UCP_OP_ATTR_FLAG_NO_IMM_CMPL);
    param.cb.recv = on_received;
    param.memory_type = UCS_MEMORY_TYPE_CUDA;
    enter(worker);
    worker->device_ops += op->on_device = on_device;
    ucs_status_ptr_t result = ucp_tag_recv_nbx(worker->worker, on_device ? (void *)op->data : op,
                                               on_device ? op->bytes : 1, tag, UINT64_MAX, &param);
    if (UCS_PTR_IS_ERR(result) && list_empty(&op->node))
        on_sent(NULL, UCS_PTR_STATUS(result), op);
    quit(worker, true);
}

static void wire_receive(struct wire_worker *worker, uint64_t tag, struct wire_op *op)
{
    receive(worker, tag, op, false);
}

static void wire_receive_device(struct wire_worker *worker, uint64_t tag, struct wire_op *op)
{
    receive(worker, tag, op, true);
}

static void wire_preregister(struct wire_worker *worker, void *address, size_t bytes)
{
    enter(worker);
    region_preregister(worker, address, bytes);
    quit(worker, true);
}

static struct wire_region *wire_lend(struct wire_worker *worker, void *address, size_t bytes, void *key,
                                     size_t *key_bytes)
{
    enter(worker);
    struct wire_region *region = region_lend(worker, address, bytes, key, key_bytes);
    quit(worker, true);
    return region;
}

static void wire_reclaim(struct wire_worker *worker, struct wire_region *region)
{
    enter(worker);
    region_free(worker, region);
    quit(worker, true);
}

static bool wire_read(struct wire_endpoint *endpoint, const void *key, struct wire_op *op)
{
    enter(endpoint->worker);
    return quit(endpoint->worker, region_read(endpoint->handle, key, op));
}

static void wire_hasten(struct wire_op *op)
{
    enter(op->worker);
    region_hasten(op);
    quit(op->worker, true);
}

static void wire_cancel(struct wire_op *op)
{
    enter(op->worker);
    if (list_empty(&op->node))
        ucp_request_cancel(op->worker->worker, request_of(op));
    quit(op->worker, true);
}

static bool wire_probe(struct wire_worker *worker, uint64_t clear_bits, struct wire_message *message)
{
    ucp_tag_recv_info_t info;
    enter(worker);
    message->handle = ucp_tag_probe_nb(worker->worker, 0, clear_bits, 1, &info);
    message->is_stale = worker->has_drained;
    worker->has_drained &= message->handle != NULL;
    if (!quit(worker, message->handle))
        return false;
    message->tag = info.sender_tag;
    message->bytes = info.length;
    return true;
}

static bool wire_take(struct wire_worker *worker, const struct wire_message *message, struct wire_op *op)
{
    ucp_request_param_t param;
    prepare(&param, worker, op, 0);
    param.cb.recv = on_received;
    enter(worker);
    ucs_status_ptr_t result = ucp_tag_msg_recv_nbx(worker->worker, op->data, op->bytes, message->handle, &param);
    return quit(worker, ended_at_once(op, result));
}

static bool wire_progress(struct wire_worker *worker)
{
    enter(worker);
    atomic_store_explicit(&worker->used, true, memory_order_relaxed);
    if (unlikely(!list_empty(&worker->reconnects)))
        worker_reconnect(worker);
    if (unlikely(!list_empty(&worker->hastened)))
        worker_check_hastened(worker);
    return quit(worker, ucp_worker_progress(worker->worker));
}

/* UCX signals only new events, and refuses while it has old ones. Its shared memory also refuses while a send waits for
 * room, which is no event. */
enum sleep_kind worker_arm(struct wire_worker *worker)
{
    if (worker->events_descriptor < 0 || worker->device_ops)
        return SLEEP_BRIEFLY;
    for (int tries = 0; tries < 2; tries++) {
        if (ucp_worker_progress(worker->worker))
            return SLEEP_NOT_YET;
        if (ucp_worker_arm(worker->worker) == UCS_OK)
            return SLEEP_UNTIL_WOKEN;
    }
    return SLEEP_BRIEFLY;
}

static enum sleep_kind wire_arm(struct wire_worker *worker, int *descriptor)
{
    enter(worker);
    enum sleep_kind kind = worker->has_drained ? SLEEP_NOT_YET : worker_arm(worker);
    worker->is_armed = kind != SLEEP_NOT_YET && worker->events_descriptor >= 0;
    *descriptor = kind == SLEEP_UNTIL_WOKEN ? worker->events_descriptor : -1;
    quit(worker, true);
    return kind;
}

static const char *wire_connect(struct wire_worker *worker, const void *address, size_t bytes,
                                struct wire_endpoint *endpoint)
{
    struct connection *connection = malloc(sizeof *connection + bytes);
    if (!connection)
        return ucs_status_string(UCS_ERR_NO_MEMORY);
    *connection = (struct connection){.endpoint = endpoint,
                                      .socket = -1,
                                      .address = memcpy(connection + 1, address, bytes),
                                      .first_attempt = clock_now()};
    list_init(&connection->in_reconnects);
    list_init(&connection->unsent);
    endpoint->worker = worker;
    enter(worker);
    list_append(&worker->connections, &connection->in_worker);
    ucs_status_t status = connection_open(connection);
    endpoint->handle = status == UCS_OK ? connection : NULL;
    endpoint->has_rdma = endpoint->handle && worker_has_rdma(worker) && lanes_of(connection->ep).are_adapters;
    return quit(worker, status == UCS_OK) ? NULL : ucs_status_string(status);
}

static void wire_disconnect(struct wire_endpoint *endpoint)
{
    struct connection *connection = endpoint->handle;
    enter(endpoint->worker);
    endpoint->handle = NULL;
    list_remove(&endpoint->node);
    connection_close(connection);
    quit(endpoint->worker, true);
}

/* UCX warns about each message that is left unmatched. A receive with no room takes one and writes nothing. The
 * ops stay until the worker is gone, since a message that its sender left unfinished never ends. */
static void destroy_worker(struct wire_worker *worker)
{
    struct leftover {
        struct wire_op op;
        struct leftover *next;
    } *leftovers = NULL;
    struct wire_message message;
    for (struct leftover *one = NULL; (one = calloc(1, sizeof *one));) {
        one->next = leftovers;
        leftovers = one;
        if (!wire_probe(worker, 0, &message))
            break;
        wire_take(worker, &message, &one->op);
    }
    ucp_worker_destroy(worker->worker);
    while (leftovers) {
        struct leftover *one = leftovers;
        leftovers = one->next;
        free(one);
    }
}

/* After a peer's death a flush may never end. It holds on to a closed endpoint, and UCX 1.13 aborts when asked to
 * destroy such a worker. Nothing can cancel it, so the worker stays, unused, until the process exits. */
static bool abandon_if_stuck(struct wire_worker *worker)
{
    enum { MOST_ROUNDS = 256 };
    static struct wire_worker *_Atomic abandoned;
    for (int round = 0; round < MOST_ROUNDS && (wire_progress(worker) || worker->flushes); round++)
        continue;
    if (worker->flushes)
        worker->next_abandoned = atomic_exchange(&abandoned, worker);
    return worker->flushes;
}

static void wire_close(struct wire_worker *worker)
{
    async_thread_stop(worker);
    if (worker->worker && abandon_if_stuck(worker))
        return;
    for (size_t i = 0; i < ARRAY_LENGTH(worker->addresses) && worker->addresses[i]; i++)
        ucp_worker_release_address(worker->worker, worker->addresses[i]);
    if (worker->worker)
        destroy_worker(worker);
    if (worker->through_op)
        ucp_dt_destroy(worker->through_op);
    if (worker->context)
        ucp_cleanup(worker->context);
    detached_free(&worker->detached);
    detached_free(&worker->spent_detached);
    while (!list_empty(&worker->connections))
        free(container_of(list_pop(&worker->connections), struct connection, in_worker));
    free(worker);
}

static ucs_status_t start_worker(struct wire_worker *worker)
{
    ucs_status_t status = datatype_through_op(&worker->through_op);
    if (status == UCS_OK && worker->needs.sleeps)
        status = ucp_worker_get_efd(worker->worker, &worker->events_descriptor);
    if (status == UCS_OK)
        status = worker_answer_questions(worker);
    return status == UCS_OK && !async_thread_start(worker) ? UCS_ERR_NO_RESOURCE : status;
}

static const char *wire_open(struct wire_events *events, struct wire_needs needs, struct wire_worker **result)
{
    struct wire_worker *worker = calloc(1, sizeof *worker);
    if (!worker)
        return ucs_status_string(UCS_ERR_NO_MEMORY);
    worker->events = events;
    worker->needs = needs;
    worker->events_descriptor = -1;
    struct list *lists[] = {&worker->unseen.ended,   &worker->unseen.broken, &worker->connections, &worker->detached,
                            &worker->spent_detached, &worker->in_process,    &worker->reconnects,  &worker->hastened};
    for (size_t i = 0; i < ARRAY_LENGTH(lists); i++)
        list_init(lists[i]);
    const char *failure = worker_create(worker);
    ucs_status_t status = failure ? UCS_OK : start_worker(worker);
    if (status != UCS_OK)
        failure = ucs_status_string(status);
    if (failure)
        wire_close(worker);
    else
        *result = worker;
    return failure;
}

static const void *wire_address(struct wire_worker *worker, bool only_network, size_t *bytes)
{
    *bytes = worker->address_bytes[only_network];
    return worker->addresses[only_network];
}

static int wire_thread_id(struct wire_worker *worker)
{
    while (!worker->async_thread_id)
        sched_yield();
    return worker->async_thread_id;
}

MODULE_EXPORT const struct wire tutti_module = {
    .open = wire_open,
    .address = wire_address,
    .thread_id = wire_thread_id,
    .leave = worker_leave,
    .close = wire_close,
    .connect = wire_connect,
    .disconnect = wire_disconnect,
    .progress = wire_progress,
    .arm = wire_arm,
    .send = wire_send,
    .has_left = wire_has_left,
    .post = wire_post,
    .ask = wire_ask,
    .ping = wire_ping,
    .redirect = wire_redirect,
    .receive = wire_receive,
    .cancel = wire_cancel,
    .probe = wire_probe,
    .take = wire_take,
    .takes_device_memory = wire_takes_device_memory,
    .send_device = wire_send_device,
    .receive_device = wire_receive_device,
    .preregister = wire_preregister,
    .lend = wire_lend,
    .reclaim = wire_reclaim,
    .read = wire_read,
    .hasten = wire_hasten,
};
