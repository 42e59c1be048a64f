/* A single message that found its ring full, and waits with a copy of its payload. */
#include "tl/shm/run.h"

struct letter {
    struct shm_flow flow;
    struct shm_channel *channel;
    struct envelope envelope;
    uint16_t kind, length;
    char payload[];
};

static void write_cell(struct shm_channel *channel, enum cell_kind kind, const struct envelope *envelope,
                       const void *payload, size_t length)
{
    copy_bytes(channel_payload(channel, length), payload, length);
    channel_publish(channel, kind, length, envelope, envelope->team);
}

static void letter_advance(struct shm *shm, struct shm_flow *flow)
{
    struct letter *letter = (struct letter *)flow;
    if (!channel_has_room(letter->channel, letter->length)) {
        flow_block(shm, flow, letter->channel);
        return;
    }
    write_cell(letter->channel, letter->kind, &letter->envelope, letter->payload, letter->length);
    flow_end(shm, flow);
}

static void letter_visit_awaited(const struct shm_flow *flow, peer_visitor visit, void *argument)
{
    visit(((const struct letter *)flow)->channel->peer, argument);
}

static void letter_destroy(struct shm *shm, struct shm_flow *flow)
{
    pool_put(shm->pool, flow, sizeof(struct letter) + ((struct letter *)flow)->length);
}

static const struct flow_ops letter_ops = {letter_advance, letter_visit_awaited, letter_destroy};

static struct letter *notice_letter_new(struct shm *shm, size_t bytes)
{
    struct letter *letter = pool_get(shm->pool, bytes);
    if (letter) {
        letter->flow = (struct shm_flow){&letter_ops};
        list_init(&letter->flow.in_run);
        list_init(&letter->flow.queue);
    }
    return letter;
}

void send_letter(struct shm *shm, struct shm_run *run, struct shm_channel *channel, enum cell_kind kind,
                 const struct envelope *envelope, const void *payload, size_t length)
{
    /* Letters keep their order. */
    if (list_empty(&channel->blocked) && channel_has_room(channel, length)) {
        write_cell(channel, kind, envelope, payload, length);
        return;
    }
    size_t bytes = sizeof(struct letter) + length;
    struct letter *letter = run ? flow_new(run, &letter_ops, bytes) : notice_letter_new(shm, bytes);
    if (!letter)
        return;
    letter->channel = channel;
    letter->envelope = *envelope;
    letter->kind = kind;
    letter->length = (uint16_t)length;
    copy_bytes(letter->payload, payload, length);
    flow_block(shm, &letter->flow, channel);
}
