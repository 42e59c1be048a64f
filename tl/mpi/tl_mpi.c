/* tl/mpi as the core sees it: set-up, progress and notices. */
#include "team/context.h"
#include "tl/mpi/carrier.h"
#include "util/log.h"

#include <stdlib.h>

enum { MESSAGES_PER_TURN = 64 };

/* Its peers are the ranks of the context's own fabric. */
static const tutti_messenger_t *messenger_of(const struct fabric *fabric)
{
    return fabric == fabric->context->fabric ? fabric->context->messenger : NULL;
}

static bool open_carrier(struct fabric *fabric)
{
    struct carrier *carrier = fabric->tl_state[tl_mpi.id] = calloc(1, sizeof *carrier);
    if (!carrier)
        return false;
    carrier->messenger = messenger_of(fabric);
    carrier->fabric = fabric;
    list_init(&carrier->unstarted);
    list_init(&carrier->active);
    list_init(&carrier->completed);
    carrier->sent_ahead = calloc(fabric->size, sizeof *carrier->sent_ahead);
    return carrier->sent_ahead && match_init(&carrier->posted) == UCC_OK && match_init(&carrier->early) == UCC_OK;
}

static ucc_status_t mpi_connect(struct fabric *fabric, struct exchange *exchange)
{
    static const bool outcomes[] = {false, true};
    if (!messenger_of(fabric))
        return UCC_ERR_NOT_SUPPORTED;
    if (exchange->round == 0) {
        exchange->mine = &outcomes[open_carrier(fabric)];
        exchange->bytes = sizeof *outcomes;
        return UCC_INPROGRESS;
    }
    for (rank_t rank = 0; rank < fabric->size; rank++) {
        if (!*(const bool *)exchange_row(exchange, rank))
            return log_failure(UCC_ERR_NO_MEMORY, "rank %u has no memory for tl/mpi", rank);
    }
    fabric->early[tl_mpi.id] = &carrier_of(fabric)->early;
    fabric->uses_messenger = true;
    if (fabric->rank == 0)
        log_message(LOG_INFO, "tl/mpi joins the ranks, through the MPI's own messages");
    return UCC_OK;
}

static void mpi_close(struct fabric *fabric)
{
    struct carrier *carrier = carrier_of(fabric);
    fabric->tl_state[tl_mpi.id] = NULL;
    if (!carrier)
        return;
    link_drop_early(carrier, true);
    messages_abandon(carrier);
    match_destroy(&carrier->posted);
    match_destroy(&carrier->early);
    free(carrier->sent_ahead);
    if (carrier->inbox_state != INBOX_POSTED || carrier->messenger->abandon(&carrier->inbox_handle, false))
        free(carrier);
}

static void send_notice(struct fabric *fabric, rank_t peer, enum control_kind kind, const struct notice *notice)
{
    struct carrier *carrier = carrier_of(fabric);
    struct control_header header = {.length = sizeof *notice, .kind = kind};
    struct carrier_message *message = message_new_control(carrier, peer, header, sizeof *notice);
    if (!message) {
        log_message(LOG_ERROR, "no memory for a notice to rank %u of the context", peer);
        return;
    }
    memcpy(message->staging + sizeof header, notice, sizeof *notice);
    message_submit(carrier, message, NULL);
    messages_start(carrier);
}

static void mpi_notify(struct fabric *fabric, rank_t peer, const struct notice *notice)
{
    send_notice(fabric, peer, CONTROL_NOTICE, notice);
}

static void mpi_inquire(struct fabric *fabric, rank_t peer, const struct notice *question)
{
    send_notice(fabric, peer, CONTROL_QUESTION, question);
}

static bool take_inbox(struct carrier *carrier)
{
    const struct control_header *header = &carrier->inbox;
    if (header->kind == CONTROL_TRANSFER)
        return link_take_header(carrier, header);
    struct notice notice;
    memcpy(&notice, carrier->inbox_payload, sizeof notice);
    if (header->kind == CONTROL_NOTICE)
        fabric_notice_arrived(carrier->fabric, header->source, &notice);
    else if (tombstones_answer(fabric_tombstones(carrier->fabric), &notice))
        mpi_notify(carrier->fabric, header->source, &notice);
    return true;
}

/* The next receive is posted only by the next call, when no answer waits behind it. */
static bool poll_inbox(struct carrier *carrier)
{
    const tutti_messenger_t *messenger = carrier->messenger;
    if (carrier->inbox_state == INBOX_IDLE &&
        messenger->receive(&carrier->inbox, sizeof carrier->inbox + MOST_INLINED, TUTTI_ANY_PEER, CONTROL_TAG,
                           &carrier->inbox_handle) == UCC_OK)
        carrier->inbox_state = INBOX_POSTED;
    if (carrier->inbox_state == INBOX_POSTED) {
        ucc_status_t status = messenger->test(&carrier->inbox_handle, &(size_t){0});
        carrier->inbox_state = status == UCC_INPROGRESS ? INBOX_POSTED : status == UCC_OK ? INBOX_FULL : INBOX_IDLE;
    }
    if (carrier->inbox_state != INBOX_FULL || !take_inbox(carrier))
        return false;
    carrier->inbox_state = INBOX_IDLE;
    return true;
}

static bool mpi_progress(struct fabric *fabric)
{
    struct carrier *carrier = carrier_of(fabric);
    if (!carrier->messenger->is_available())
        return false;
    bool moved = messages_start(carrier);
    for (int taken = 0; taken < MESSAGES_PER_TURN && list_empty(&carrier->completed) && poll_inbox(carrier); taken++) {
        messages_start(carrier);
        moved = true;
    }
    list_for_each_item (struct carrier_message, message, &carrier->active, node)
        moved |= message_test(carrier, message);
    for (; !list_empty(&carrier->completed); moved = true)
        transfer_done(transfer_of_state(container_of(list_pop(&carrier->completed), struct carried, in_completed)));
    return moved;
}

static void mpi_purge(struct fabric *fabric)
{
    link_drop_early(carrier_of(fabric), false);
    messages_start(carrier_of(fabric));
}

static void mpi_watch(struct fabric *fabric, rank_t peer)
{
    struct carrier *carrier = carrier_of(fabric);
    if (carrier->messenger->is_available() && carrier->messenger->is_lost(peer) && !poll_inbox(carrier))
        fabric_peer_gone(fabric, peer);
}

/* A client that waits for its messenger does not sleep, so a sleeper waits for something else. */
static enum sleep_kind mpi_arm(struct fabric *fabric, int *descriptor)
{
    (void)fabric;
    *descriptor = -1;
    return SLEEP_UNTIL_WOKEN;
}

static bool mpi_outruns_tcp(const struct fabric *fabric)
{
    return messenger_of(fabric) && messenger_of(fabric)->outruns_tcp;
}

static bool mpi_reaches(const struct fabric *fabric, rank_t a, rank_t b)
{
    (void)fabric, (void)a, (void)b;
    return true;
}

static const struct tl tl = {
    .connect = mpi_connect,
    .close = mpi_close,
    .progress = mpi_progress,
    .purge = mpi_purge,
    .notify = mpi_notify,
    .inquire = mpi_inquire,
    .watch = mpi_watch,
    .arm = mpi_arm,
    .outruns_tcp = mpi_outruns_tcp,
};

struct component tl_mpi = {"tl/mpi", "any ranks under libtutti_mpi.so, through the MPI's own messages",
                           .reaches = mpi_reaches, .tl = &tl, .link = &mpi_link};
