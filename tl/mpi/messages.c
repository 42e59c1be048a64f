/* What the messenger has in hand, or is still to get from a thread that may call it. */
#include "tl/mpi/carrier.h"

static struct carrier_message *message_new(struct carrier *carrier, struct carrier_message model)
{
    struct carrier_message *message = pool_get(carrier->fabric->pool, sizeof *message);
    if (message) {
        *message = model;
        list_init(&message->node);
    }
    return message;
}

static bool has_staging(struct carrier *carrier, struct carrier_message *message)
{
    if (!message->staging) {
        message->staging_bytes = max_size(min_size(message->length, PIECE_BYTES), 1);
        message->staging = pool_get(carrier->fabric->pool, message->staging_bytes);
    }
    return message->staging;
}

struct carrier_message *message_new_data(struct carrier *carrier, rank_t peer, int tag, size_t length, bool is_send)
{
    return message_new(carrier,
                       (struct carrier_message){.peer = peer, .tag = tag, .is_send = is_send, .length = length});
}

struct carrier_message *message_new_control(struct carrier *carrier, rank_t peer, struct control_header header,
                                            size_t payload_bytes)
{
    struct carrier_message *message = message_new_data(carrier, peer, CONTROL_TAG, sizeof header + payload_bytes, true);
    if (message && !has_staging(carrier, message)) {
        message_free(carrier, message);
        return NULL;
    }
    header.source = carrier->fabric->rank;
    if (message)
        memcpy(message->staging, &header, sizeof header);
    return message;
}

static void detach(struct carrier_message *message)
{
    if (message->transfer)
        message->transfer->message = NULL;
    message->transfer = NULL;
}

void message_free(struct carrier *carrier, struct carrier_message *message)
{
    detach(message);
    list_remove(&message->node);
    if (message->staging)
        pool_put(carrier->fabric->pool, message->staging, message->staging_bytes);
    pool_put(carrier->fabric->pool, message, sizeof *message);
}

void message_submit(struct carrier *carrier, struct carrier_message *message, struct carried *transfer)
{
    message->transfer = transfer;
    if (transfer)
        transfer->message = message;
    list_append(&carrier->unstarted, &message->node);
}

bool message_cancel(struct carrier_message *message)
{
    if (message->is_started && !message->staging) {
        message->transfer->is_cancelled = true;
        return false;
    }
    detach(message);
    return true;
}

static struct buffer piece_in_buffer(const struct carrier_message *message)
{
    return buffer_at(transfer_of_state(message->transfer)->buffer, message->offset);
}

static void check_access(struct carrier_message *message, ucc_status_t status)
{
    if (status == UCC_OK)
        return;
    task_fail(transfer_of_state(message->transfer)->task, status, "cannot pack or unpack a message");
    detach(message);
}

static void lose_peer(struct carrier *carrier, struct carrier_message *message)
{
    if (message->transfer && message->transfer->is_cancelled)
        carried_complete(carrier, message->transfer);
    fabric_peer_gone(carrier->fabric, message->peer);
    message_free(carrier, message);
}

/* False for want of memory. A sender that has given up says so with an empty piece. */
static bool start_piece(struct carrier *carrier, struct carrier_message *message)
{
    bool is_data = message->tag != CONTROL_TAG;
    bool is_staged = message->transfer ? piece_in_buffer(message).accessor != NULL : !message->is_send;
    if (is_staged && !has_staging(carrier, message))
        return false;
    message->piece = min_size(message->length - message->offset, PIECE_BYTES);
    if (is_data && message->is_send && is_staged)
        check_access(message, buffer_read(piece_in_buffer(message), message->staging, message->piece));
    if (is_data && message->is_send && !message->transfer)
        message->piece = message->length = message->offset = 0;
    char *data = message->staging || !message->transfer ? message->staging : buffer_address(piece_in_buffer(message));
    const tutti_messenger_t *messenger = carrier->messenger;
    ucc_status_t status =
        message->is_send ? messenger->send(data, message->piece, message->peer, message->tag, is_data, &message->handle)
                         : messenger->receive(data, message->piece, message->peer, message->tag, &message->handle);
    message->is_started = true;
    list_remove(&message->node);
    list_append(&carrier->active, &message->node);
    if (status != UCC_OK)
        lose_peer(carrier, message);
    return true;
}

bool messages_start(struct carrier *carrier)
{
    bool moved = false;
    while (!list_empty(&carrier->unstarted) && carrier->messenger->is_available() &&
           start_piece(carrier, container_of(carrier->unstarted.next, struct carrier_message, node)))
        moved = true;
    return moved;
}

bool message_test(struct carrier *carrier, struct carrier_message *message)
{
    size_t bytes = message->piece;
    ucc_status_t status = carrier->messenger->test(&message->handle, message->is_send ? NULL : &bytes);
    if (status == UCC_INPROGRESS)
        return false;
    if (status != UCC_OK) {
        lose_peer(carrier, message);
        return true;
    }
    struct carried *transfer = message->transfer;
    bool is_whole = bytes == message->piece;
    if (transfer && is_whole && !message->is_send && message->staging)
        check_access(message, buffer_write(piece_in_buffer(message), message->staging, bytes));
    message->offset += bytes;
    bool is_last = message->offset == message->length;
    if (message->transfer && (is_last || transfer->is_cancelled)) {
        carried_complete(carrier, transfer);
        detach(message);
    }
    if (is_last || !is_whole) {
        message_free(carrier, message);
        return true;
    }
    message->is_started = false;
    list_remove(&message->node);
    list_append(&carrier->unstarted, &message->node);
    return true;
}

void messages_abandon(struct carrier *carrier)
{
    list_move_all(&carrier->active, &carrier->unstarted);
    list_for_each_item (struct carrier_message, message, &carrier->active, node) {
        if (message->is_started && !carrier->messenger->abandon(&message->handle, message->is_send))
            message->staging = NULL;
        message_free(carrier, message);
    }
}

static bool sends_with(struct list *messages, int tag)
{
    list_for_each_item (const struct carrier_message, message, messages, node) {
        if (message->is_send && message->tag == tag)
            return true;
    }
    return false;
}

/* A tag is free once its synchronous send has ended. */
int messages_choose_tag(struct carrier *carrier)
{
    for (int tries = 0; tries < carrier->messenger->most_tag; tries++) {
        carrier->has_wrapped |= carrier->last_tag == carrier->messenger->most_tag;
        int tag = carrier->last_tag = carrier->last_tag % carrier->messenger->most_tag + 1;
        if (!carrier->has_wrapped || !(sends_with(&carrier->active, tag) || sends_with(&carrier->unstarted, tag)))
            return tag;
    }
    return CONTROL_TAG;
}
