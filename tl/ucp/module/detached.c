/* Sends and flushes that go on with no help from the caller of the wire. */
#include "tl/ucp/module/worker.h"

#include <stdlib.h>
#include <string.h>

enum { QUESTION_ID = 0 };

void detached_free(struct list *ops)
{
    while (!list_empty(ops))
        free(container_of(list_pop(ops), struct detached_op, op.node));
}

/* Not freed here: it holds the request, which UCX may look at again. */
static void on_ended(void *request, ucs_status_t status, void *argument)
{
    (void)request;
    struct detached_op *detached = argument;
    struct connection *connection = detached->op.connection;
    list_remove(&detached->op.node);
    list_append(&detached->op.worker->spent_detached, &detached->op.node);
    if (!connection)
        return;
    connection->is_broken |= status != UCS_OK;
    connection->has_worked |= status == UCS_OK;
    connection->expected += detached->op.bytes + connection->overhead;
    if (detached->ended)
        detached->ended(connection);
}

static struct detached_op *detached_new(struct wire_worker *worker, struct connection *connection, const void *bytes,
                                        size_t length, void (*ended)(struct connection *connection),
                                        ucp_request_param_t *param)
{
    struct detached_op *detached = malloc(sizeof *detached + length);
    if (!detached)
        return NULL;
    *detached = (struct detached_op){{.bytes = length, .worker = worker, .connection = connection}, ended};
    if (connection)
        connection->has_detached = true;
    if (length)
        worker->needs.copy(detached->bytes, bytes, length);
    list_append(&worker->detached, &detached->op.node);
    *param = (ucp_request_param_t){.op_attr_mask = UCP_OP_ATTR_FIELD_REQUEST | UCP_OP_ATTR_FIELD_CALLBACK |
                                                   UCP_OP_ATTR_FIELD_USER_DATA,
                                   .request = request_of(&detached->op),
                                   .cb.send = on_ended,
                                   .user_data = detached};
    return detached;
}

static void launched(struct detached_op *detached, ucs_status_ptr_t result)
{
    if (!UCS_PTR_IS_PTR(result))
        on_ended(NULL, UCS_PTR_STATUS(result), detached);
}

static void launch_tagged(struct detached_op *detached, ucp_ep_h ep, uint64_t tag, ucp_request_param_t *param)
{
    param->op_attr_mask |= detached->op.worker->on_host;
    launched(detached, ucp_tag_send_nbx(ep, detached->bytes, detached->op.bytes, tag, param));
}

bool detached_send(struct connection *connection, uint64_t tag, const void *bytes, size_t length,
                   void (*ended)(struct connection *connection))
{
    ucp_request_param_t param;
    struct detached_op *detached = detached_new(connection->endpoint->worker, connection, bytes, length, ended, &param);
    if (detached)
        launch_tagged(detached, connection->ep, tag, &param);
    return detached;
}

static void flushed(struct connection *connection)
{
    connection->is_flushing = false;
    connection->endpoint->worker->flushes--;
    connection->watch = connection->transmit_check == CHECK_FLUSH ? WATCH_OVER : connection->watch;
}

bool detached_flush(struct connection *connection)
{
    ucp_request_param_t param;
    struct detached_op *detached = detached_new(connection->endpoint->worker, connection, NULL, 0, flushed, &param);
    if (!detached)
        return false;
    connection->is_flushing = true;
    connection->endpoint->worker->flushes++;
    launched(detached, ucp_ep_flush_nbx(connection->ep, &param));
    return true;
}

static void pinged(struct connection *connection)
{
    connection->is_pinging = false;
    connection->endpoint->worker->flushes--;
}

bool detached_ping(struct connection *connection)
{
    struct wire_worker *worker = connection->endpoint->worker;
    if (connection->is_pinging || connection->is_broken)
        return false;
    ucp_request_param_t param;
    struct detached_op *flush = detached_send(connection, worker->needs.filler_tag, NULL, 0, NULL)
                                    ? detached_new(worker, connection, NULL, 0, pinged, &param)
                                    : NULL;
    if (flush) {
        connection->is_pinging = true;
        worker->flushes++;
        launched(flush, ucp_ep_flush_nbx(connection->ep, &param));
    }
    return true;
}

static void asked(struct connection *connection)
{
    connection->is_asking = false;
}

/* An active message, since its handler runs in the async thread's progress too, and is given an endpoint for the
 * answer. */
void detached_ask(struct connection *connection, const void *bytes, size_t length)
{
    ucp_request_param_t param;
    struct detached_op *detached =
        connection->is_asking ? NULL
                              : detached_new(connection->endpoint->worker, connection, bytes, length, asked, &param);
    if (!detached)
        return;
    connection->is_asking = true;
    param.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
    param.flags = UCP_AM_SEND_FLAG_REPLY | UCP_AM_SEND_FLAG_EAGER;
    launched(detached, ucp_am_send_nbx(connection->ep, QUESTION_ID, detached->bytes, length, NULL, 0, &param));
}

static ucs_status_t on_question(void *argument, const void *question, size_t length, void *data, size_t data_length,
                                const ucp_am_recv_param_t *origin)
{
    (void)data, (void)data_length;
    struct wire_worker *worker = argument;
    if (!(origin->recv_attr & UCP_AM_RECV_ATTR_FIELD_REPLY_EP) || !origin->reply_ep)
        return UCS_OK;
    ucp_request_param_t param;
    struct detached_op *detached = detached_new(worker, NULL, question, length, NULL, &param);
    if (detached && worker->needs.answer(worker->needs.argument, detached->bytes, length))
        launch_tagged(detached, origin->reply_ep, worker->needs.answer_tag, &param);
    else if (detached)
        launched(detached, NULL);
    return UCS_OK;
}

ucs_status_t worker_answer_questions(struct wire_worker *worker)
{
    ucp_am_handler_param_t param = {.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB |
                                                  UCP_AM_HANDLER_PARAM_FIELD_ARG,
                                    .id = QUESTION_ID,
                                    .cb = on_question,
                                    .arg = worker};
    return ucp_worker_set_am_recv_handler(worker->worker, &param);
}
