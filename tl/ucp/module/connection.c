/* Opens the endpoint of a connection, and again if that fails before anything has got through. TCP outlasts an outage
 * only once it is connected: a connect ends when ARP gives up, after 3 s. UCX does not tell that from a refusal. */
#include "tl/ucp/module/worker.h"
#include "util/clock.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* As long as Linux retransmits by default, and so the MPI's own connections last. Pauses grow, as UCX logs each try. */
static const double RECONNECT_SECONDS = 15 * 60, LONGEST_PAUSE = 30;

static bool may_reconnect(const struct connection *connection)
{
    return !connection->has_worked && connection->ep && connection->endpoint->worker->needs.reconnects &&
           clock_now() - connection->first_attempt < RECONNECT_SECONDS;
}

static void on_broken(void *argument, ucp_ep_h ep, ucs_status_t status)
{
    (void)ep, (void)status;
    struct connection *connection = argument;
    struct wire_worker *worker = connection->endpoint->worker;
    connection->is_broken = true;
    if (may_reconnect(connection)) {
        double now = clock_now();
        connection->next_attempt = now + fmin(1 + (now - connection->first_attempt) / 4, LONGEST_PAUSE);
        list_remove(&connection->in_reconnects);
        list_append(&worker->reconnects, &connection->in_reconnects);
    } else if (connection->ep && list_empty(&connection->endpoint->node)) {
        list_append(&worker->unseen.broken, &connection->endpoint->node);
    }
}

static void close_by_force(ucp_ep_h ep)
{
    ucp_request_param_t param = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS, .flags = UCP_EP_CLOSE_FLAG_FORCE};
    ucs_status_ptr_t request = ucp_ep_close_nbx(ep, &param);
    if (UCS_PTR_IS_PTR(request))
        ucp_request_free(request);
}

ucs_status_t connection_open(struct connection *connection)
{
    ucp_ep_params_t params = {
        .field_mask =
            UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | UCP_EP_PARAM_FIELD_ERR_HANDLER,
        .address = connection->address,
        .err_mode = UCP_ERR_HANDLING_MODE_PEER,
        .err_handler = {on_broken, connection},
    };
    ucp_ep_h ep = NULL;
    connection->is_broken = false;
    ucs_status_t status = ucp_ep_create(connection->endpoint->worker->worker, &params, &ep);
    if (status == UCS_OK && connection->ep)
        close_by_force(connection->ep);
    connection->ep = status == UCS_OK ? ep : connection->ep;
    connection->is_broken |= status != UCS_OK;
    return status;
}

/* Only this text says which transport does what: "lane[0]: 1:tcp/eth0.0 ... rma_bw#0 am am_bw#0". */
struct lanes lanes_of(ucp_ep_h ep)
{
    struct lanes lanes = {true, false};
    char *text = NULL, *rest = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&text, &length);
    if (!stream)
        return lanes;
    ucp_ep_print_info(ep, stream);
    bool has_others = false;
    for (char *line = fclose(stream) || !text ? NULL : strtok_r(text, "\n", &rest); line;
         line = strtok_r(NULL, "\n", &rest)) {
        if (!strstr(line, "lane["))
            continue;
        bool is_adapter = strstr(line, ":rc_") || strstr(line, ":dc_");
        const char *last_word = strrchr(line, ' ');
        if (strstr(line, " am ") || (last_word && !strcmp(last_word, " am")))
            lanes = (struct lanes){strstr(line, "tcp/"), is_adapter};
        has_others |= !is_adapter && strstr(line, " rma") && !strstr(line, ":cuda_") && !strstr(line, ":rocm_");
    }
    free(text);
    lanes.are_adapters &= !has_others;
    return lanes;
}

void connection_close(struct connection *connection)
{
    ucp_ep_h ep = connection->ep;
    connection->ep = NULL;
    connection->socket = -1;
    list_remove(&connection->in_reconnects);
    list_move_all(&connection->endpoint->worker->unseen.ended, &connection->unsent);
    close_by_force(ep);
}

bool connection_keeps_unsent(struct wire_op *op)
{
    struct connection *connection = op->connection;
    if (!connection || op->on_device || !may_reconnect(connection))
        return false;
    list_append(&connection->unsent, &op->node);
    return true;
}

void worker_reconnect(struct wire_worker *worker)
{
    struct connection *connection = container_of(list_pop(&worker->reconnects), struct connection, in_reconnects);
    if (clock_now() < connection->next_attempt) {
        list_append(&worker->reconnects, &connection->in_reconnects);
        return;
    }
    if (connection_open(connection) != UCS_OK) {
        on_broken(connection, NULL, UCS_ERR_UNREACHABLE);
        return;
    }
    /* The detached sends are lost, and the peer must still hear of this rank. */
    detached_send(connection, worker->needs.filler_tag, NULL, 0, NULL);
    struct list end;
    list_append(&connection->unsent, &end);
    for (struct list *node = NULL; (node = list_pop(&connection->unsent)) != &end;)
        connection_send_again(container_of(node, struct wire_op, node));
}
