/* Sends and flushes that go on with no help from the caller of the wire. */
#include "tl/ucp/module/worker.h"

#include <stdlib.h>
#include <string.h>

enum { QUESTION_ID = 0 };

void parcels_free(struct list *parcels)
{
    while (!list_empty(parcels))
        free(container_of(list_pop(parcels), struct parcel, op.node));
}

/* Not freed here: it holds the request, which UCX may look at again. */
static void on_ended(void *request, ucs_status_t status, void *argument)
{
    (void)request;
    struct parcel *parcel = argument;
    struct way *way = parcel->op.way;
    list_remove(&parcel->op.node);
    list_append(&parcel->op.worker->spent_parcels, &parcel->op.node);
    if (!way)
        return;
    way->is_broken |= status != UCS_OK;
    way->has_worked |= status == UCS_OK;
    way->expected += parcel->op.bytes + way->overhead;
    if (parcel->ended)
        parcel->ended(way);
}

static struct parcel *parcel_new(struct wire_worker *worker, struct way *way, const void *bytes, size_t length,
                                 void (*ended)(struct way *way), ucp_request_param_t *param)
{
    struct parcel *parcel = malloc(sizeof *parcel + length);
    if (!parcel)
        return NULL;
    *parcel = (struct parcel){{.bytes = length, .worker = worker, .way = way}, ended};
    if (way)
        way->has_parcels = true;
    if (length)
        memcpy(parcel->bytes, bytes, length);
    list_append(&worker->parcels, &parcel->op.node);
    *param = (ucp_request_param_t){.op_attr_mask = UCP_OP_ATTR_FIELD_REQUEST | UCP_OP_ATTR_FIELD_CALLBACK |
                                                   UCP_OP_ATTR_FIELD_USER_DATA,
                                   .request = request_of(&parcel->op),
                                   .cb.send = on_ended,
                                   .user_data = parcel};
    return parcel;
}

static void launched(struct parcel *parcel, ucs_status_ptr_t result)
{
    if (!UCS_PTR_IS_PTR(result))
        on_ended(NULL, UCS_PTR_STATUS(result), parcel);
}

static void launch_tagged(struct parcel *parcel, ucp_ep_h ep, uint64_t tag, ucp_request_param_t *param)
{
    param->op_attr_mask |= parcel->op.worker->on_host;
    launched(parcel, ucp_tag_send_nbx(ep, parcel->bytes, parcel->op.bytes, tag, param));
}

bool parcel_send(struct way *way, uint64_t tag, const void *bytes, size_t length, void (*ended)(struct way *way))
{
    ucp_request_param_t param;
    struct parcel *parcel = parcel_new(way->endpoint->worker, way, bytes, length, ended, &param);
    if (parcel)
        launch_tagged(parcel, way->ep, tag, &param);
    return parcel;
}

static void flushed(struct way *way)
{
    way->is_flushing = false;
    way->endpoint->worker->flushes--;
    way->watch = way->proof == PROOF_FLUSH ? WATCH_OVER : way->watch;
}

bool parcel_flush(struct way *way)
{
    ucp_request_param_t param;
    struct parcel *parcel = parcel_new(way->endpoint->worker, way, NULL, 0, flushed, &param);
    if (!parcel)
        return false;
    way->is_flushing = true;
    way->endpoint->worker->flushes++;
    launched(parcel, ucp_ep_flush_nbx(way->ep, &param));
    return true;
}

static void asked(struct way *way)
{
    way->is_asking = false;
}

/* An active message, since its handler runs in the keeper's progress too, and is given an endpoint for the answer. */
void parcel_ask(struct way *way, const void *bytes, size_t length)
{
    ucp_request_param_t param;
    struct parcel *parcel =
        way->is_asking ? NULL : parcel_new(way->endpoint->worker, way, bytes, length, asked, &param);
    if (!parcel)
        return;
    way->is_asking = true;
    param.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
    param.flags = UCP_AM_SEND_FLAG_REPLY | UCP_AM_SEND_FLAG_EAGER;
    launched(parcel, ucp_am_send_nbx(way->ep, QUESTION_ID, parcel->bytes, length, NULL, 0, &param));
}

static ucs_status_t on_question(void *argument, const void *question, size_t length, void *data, size_t data_length,
                                const ucp_am_recv_param_t *origin)
{
    (void)data, (void)data_length;
    struct wire_worker *worker = argument;
    if (!(origin->recv_attr & UCP_AM_RECV_ATTR_FIELD_REPLY_EP) || !origin->reply_ep)
        return UCS_OK;
    ucp_request_param_t param;
    struct parcel *parcel = parcel_new(worker, NULL, question, length, NULL, &param);
    if (parcel && worker->needs.answer(worker->needs.argument, parcel->bytes, length))
        launch_tagged(parcel, origin->reply_ep, worker->needs.answer_tag, &param);
    else if (parcel)
        launched(parcel, NULL);
    return UCS_OK;
}

ucs_status_t parcels_answer_questions(struct wire_worker *worker)
{
    ucp_am_handler_param_t param = {.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB |
                                                  UCP_AM_HANDLER_PARAM_FIELD_ARG,
                                    .id = QUESTION_ID,
                                    .cb = on_question,
                                    .arg = worker};
    return ucp_worker_set_am_recv_handler(worker->worker, &param);
}
