/* Transfers: a header carries the key, and the bytes follow it or come on a tag of their own. */
#include "health/leftover.h"
#include "tl/mpi/carrier.h"

/* A sender runs no further ahead of its receiver's posts. */
enum { MOST_AHEAD = 256 * KIB };

struct early_header {
    struct match_entry entry;
    struct carrier_message *data; /* or NULL if the bytes follow */
    size_t length;
    char payload[];
};

static struct carried *begin(struct transfer *base, uint64_t token)
{
    struct carried *transfer = transfer_state(base);
    *transfer = (struct carried){{base->task->envelope, base->task->group->members[base->peer].peer}};
    transfer->entry.envelope.team = token;
    transfer->entry.envelope.label = base->label;
    list_init(&transfer->in_completed);
    return transfer;
}

static ucc_status_t result_of(struct carrier *carrier, struct carried *transfer)
{
    messages_start(carrier);
    if (transfer->message && transfer->message->is_started && transfer->message->tag == CONTROL_TAG)
        message_test(carrier, transfer->message);
    if (list_empty(&transfer->in_completed))
        return UCC_INPROGRESS;
    list_remove(&transfer->in_completed);
    return UCC_OK;
}

static ucc_status_t submit_inlined(struct carrier *carrier, struct carried *transfer, struct control_header header)
{
    struct carrier_message *control = message_new_control(carrier, transfer->entry.peer, header, header.length);
    if (!control)
        return UCC_ERR_NO_MEMORY;
    ucc_status_t status =
        buffer_read(transfer_of_state(transfer)->buffer, control->staging + sizeof header, header.length);
    if (status == UCC_OK)
        message_submit(carrier, control, transfer);
    else
        message_free(carrier, control);
    return status;
}

static ucc_status_t submit_apart(struct carrier *carrier, struct carried *transfer, struct control_header header)
{
    if ((header.data_tag = messages_choose_tag(carrier)) == CONTROL_TAG)
        return UCC_ERR_NO_RESOURCE;
    struct carrier_message *data =
        message_new_data(carrier, transfer->entry.peer, header.data_tag, header.length, true);
    struct carrier_message *control = data ? message_new_control(carrier, transfer->entry.peer, header, 0) : NULL;
    if (!control) {
        if (data)
            message_free(carrier, data);
        return UCC_ERR_NO_MEMORY;
    }
    message_submit(carrier, control, NULL);
    message_submit(carrier, data, transfer);
    return UCC_OK;
}

static ucc_status_t link_send(struct transfer *base)
{
    struct carrier *carrier = carrier_of(base->task->group->fabric);
    struct carried *transfer = begin(base, group_token_to(base->task->group, base->peer));
    uint32_t *ahead = &carrier->sent_ahead[transfer->entry.peer];
    bool is_inlined = base->bytes <= MOST_INLINED && *ahead < MOST_AHEAD;
    *ahead = is_inlined ? *ahead + (uint32_t)(sizeof(struct early_header) + base->bytes) : 0;
    struct control_header header = {transfer->entry.envelope, base->bytes, .kind = CONTROL_TRANSFER};
    ucc_status_t status = (is_inlined ? submit_inlined : submit_apart)(carrier, transfer, header);
    if (status != UCC_OK)
        task_fail(base->task, status, "cannot give the MPI a message of %zu bytes", base->bytes);
    return result_of(carrier, transfer);
}

/* A message that is refused is still received, since its sender waits for that. */
static void meet(struct carrier *carrier, struct carried *transfer, const struct early_header *header,
                 const void *payload)
{
    struct transfer *base = transfer_of_state(transfer);
    bool accepts =
        task_admits(base->task, transfer->entry.peer, &header->entry.envelope, header->length, &base->bytes) &&
        !group_failed(base->task->group);
    if (header->data)
        message_submit(carrier, header->data, accepts ? transfer : NULL);
    if (header->data || !accepts)
        return;
    ucc_status_t status = buffer_write(base->buffer, payload, header->length);
    if (status == UCC_OK)
        carried_complete(carrier, transfer);
    else
        task_fail(base->task, status, "cannot unpack a message");
}

static size_t early_bytes(const struct early_header *early)
{
    return sizeof *early + (early->data ? 0 : early->length);
}

static ucc_status_t link_receive(struct transfer *base)
{
    struct carrier *carrier = carrier_of(base->task->group->fabric);
    struct carried *transfer = begin(base, group_token_from(base->task->group, base->peer));
    struct early_header *early =
        (struct early_header *)match_find(&carrier->early, &transfer->entry.envelope, transfer->entry.peer);
    if (!early) {
        match_add(&carrier->posted, &transfer->entry);
        transfer->is_posted = true;
        return UCC_INPROGRESS;
    }
    match_remove(&carrier->early, &early->entry);
    meet(carrier, transfer, early, early->payload);
    pool_put(carrier->fabric->pool, early, early_bytes(early));
    return result_of(carrier, transfer);
}

bool link_take_header(struct carrier *carrier, const struct control_header *header)
{
    struct early_header arrived = {{header->envelope, header->source}, .length = header->length};
    if (header->data_tag != CONTROL_TAG &&
        !(arrived.data = message_new_data(carrier, header->source, header->data_tag, header->length, false)))
        return false;
    struct carried *transfer = (struct carried *)match_find(&carrier->posted, &header->envelope, header->source);
    if (transfer) {
        match_remove(&carrier->posted, &transfer->entry);
        transfer->is_posted = false;
        meet(carrier, transfer, &arrived, header + 1);
    } else if (fabric_keeps_early(carrier->fabric, header->source, &header->envelope)) {
        struct early_header *early = pool_get(carrier->fabric->pool, early_bytes(&arrived));
        if (!early) {
            if (arrived.data)
                message_free(carrier, arrived.data);
            return false;
        }
        *early = arrived;
        memcpy(early->payload, header + 1, early_bytes(early) - sizeof *early);
        match_add(&carrier->early, &early->entry);
    } else if (arrived.data) {
        message_submit(carrier, arrived.data, NULL);
    }
    return true;
}

static bool has_ended(const struct match_entry *entry, void *argument)
{
    return fabric_team_ended(((struct carrier *)argument)->fabric, entry->peer, entry->envelope.team);
}

static bool always(const struct match_entry *entry, void *argument)
{
    (void)entry, (void)argument;
    return true;
}

static void discard(struct match_entry *entry, void *argument)
{
    struct carrier *carrier = argument;
    struct early_header *early = (struct early_header *)entry;
    if (early->data)
        message_submit(carrier, early->data, NULL);
    pool_put(carrier->fabric->pool, early, early_bytes(early));
}

void link_drop_early(struct carrier *carrier, bool all)
{
    match_sweep(&carrier->early, all ? always : has_ended, discard, carrier);
}

static ucc_status_t link_cancel(struct transfer *base)
{
    struct carried *transfer = transfer_state(base);
    if (transfer->is_posted)
        match_remove(&carrier_of(base->task->group->fabric)->posted, &transfer->entry);
    list_remove(&transfer->in_completed);
    return !transfer->message || message_cancel(transfer->message) ? UCC_OK : UCC_INPROGRESS;
}

const struct link mpi_link = {sizeof(struct carried), SCORE_FLAT, false, link_send, link_receive, link_cancel};
