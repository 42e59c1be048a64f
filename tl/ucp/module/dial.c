/* Opens the endpoint of a way, and again if that fails before anything has got through. TCP outlasts an outage only
 * once it is connected: a connect ends when ARP gives up, after 3 s. UCX does not tell that from a refusal. */
#include "tl/ucp/module/worker.h"
#include "util/clock.h"

#include <math.h>

/* As long as Linux retransmits by default, and so the MPI's own connections last. Pauses grow, as UCX logs each try. */
static const double REDIAL_SECONDS = 15 * 60, LONGEST_PAUSE = 30;

static bool may_redial(const struct way *way)
{
    return !way->has_worked && way->ep && way->endpoint->worker->needs.redials &&
           clock_now() - way->first_dial < REDIAL_SECONDS;
}

static void on_broken(void *argument, ucp_ep_h ep, ucs_status_t status)
{
    (void)ep, (void)status;
    struct way *way = argument;
    struct wire_worker *worker = way->endpoint->worker;
    way->is_broken = true;
    if (may_redial(way)) {
        double now = clock_now();
        way->next_dial = now + fmin(1 + (now - way->first_dial) / 4, LONGEST_PAUSE);
        list_remove(&way->in_redials);
        list_append(&worker->redials, &way->in_redials);
    } else if (way->ep && list_empty(&way->endpoint->node)) {
        list_append(&worker->unseen.broken, &way->endpoint->node);
    }
}

static void close_by_force(ucp_ep_h ep)
{
    ucp_request_param_t param = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS, .flags = UCP_EP_CLOSE_FLAG_FORCE};
    ucs_status_ptr_t request = ucp_ep_close_nbx(ep, &param);
    if (UCS_PTR_IS_PTR(request))
        ucp_request_free(request);
}

ucs_status_t way_dial(struct way *way)
{
    ucp_ep_params_t params = {
        .field_mask =
            UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | UCP_EP_PARAM_FIELD_ERR_HANDLER,
        .address = way->address,
        .err_mode = UCP_ERR_HANDLING_MODE_PEER,
        .err_handler = {on_broken, way},
    };
    ucp_ep_h ep = NULL;
    way->is_broken = false;
    ucs_status_t status = ucp_ep_create(way->endpoint->worker->worker, &params, &ep);
    if (status == UCS_OK && way->ep)
        close_by_force(way->ep);
    way->ep = status == UCS_OK ? ep : way->ep;
    way->is_broken |= status != UCS_OK;
    return status;
}

void way_hang_up(struct way *way)
{
    ucp_ep_h ep = way->ep;
    way->ep = NULL;
    way->socket = -1;
    list_remove(&way->in_redials);
    while (!list_empty(&way->unsent))
        list_append(&way->endpoint->worker->unseen.ended, list_pop(&way->unsent));
    close_by_force(ep);
}

bool way_keeps_unsent(struct wire_op *op)
{
    struct way *way = op->way;
    if (!way || op->on_device || !may_redial(way))
        return false;
    list_append(&way->unsent, &op->node);
    return true;
}

void worker_redial(struct wire_worker *worker)
{
    struct way *way = container_of(list_pop(&worker->redials), struct way, in_redials);
    if (clock_now() < way->next_dial) {
        list_append(&worker->redials, &way->in_redials);
        return;
    }
    if (way_dial(way) != UCS_OK) {
        on_broken(way, NULL, UCS_ERR_UNREACHABLE);
        return;
    }
    /* The parcels are lost, and the peer must still hear of this rank. */
    parcel_send(way, worker->needs.filler_tag, NULL, 0, NULL);
    struct list end;
    list_append(&way->unsent, &end);
    for (struct list *node = NULL; (node = list_pop(&way->unsent)) != &end;)
        way_send_again(container_of(node, struct wire_op, node));
}
