/* A single message that found its ring full, and waits with a copy of its payload. */
#include "tl/shm/run.h"

struct buffered_send {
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
    if (kind == CELL_NOTICE)
        knock(channel->knocker);
}

static void buffered_advance(struct shm *shm, struct shm_flow *flow)
{
    struct buffered_send *buffered = (struct buffered_send *)flow;
    if (!channel_has_room(buffered->channel, buffered->length)) {
        flow_block(shm, flow, buffered->channel);
        return;
    }
    write_cell(buffered->channel, buffered->kind, &buffered->envelope, buffered->payload, buffered->length);
    flow_end(shm, flow);
}

static void buffered_visit_awaited(const struct shm_flow *flow, peer_visitor visit, void *argument)
{
    visit(((const struct buffered_send *)flow)->channel->peer, argument);
}

static void buffered_destroy(struct shm *shm, struct shm_flow *flow)
{
    pool_put(shm->pool, flow, sizeof(struct buffered_send) + ((struct buffered_send *)flow)->length);
}

static const struct flow_ops buffered_ops = {buffered_advance, buffered_visit_awaited, buffered_destroy};

static struct buffered_send *buffered_notice_new(struct shm *shm, size_t bytes)
{
    struct buffered_send *buffered = pool_get(shm->pool, bytes);
    if (buffered) {
        buffered->flow = (struct shm_flow){&buffered_ops};
        list_init(&buffered->flow.in_run);
        list_init(&buffered->flow.queue);
    }
    return buffered;
}

void send_buffered(struct shm *shm, struct shm_run *run, struct shm_channel *channel, enum cell_kind kind,
                   const struct envelope *envelope, const void *payload, size_t length)
{
    /* Buffered sends keep their order. */
    if (list_empty(&channel->blocked) && channel_has_room(channel, length)) {
        write_cell(channel, kind, envelope, payload, length);
        return;
    }
    size_t bytes = sizeof(struct buffered_send) + length;
    struct buffered_send *buffered = run ? flow_new(run, &buffered_ops, bytes) : buffered_notice_new(shm, bytes);
    if (!buffered)
        return;
    buffered->channel = channel;
    buffered->envelope = *envelope;
    buffered->kind = kind;
    buffered->length = (uint16_t)length;
    copy_bytes(buffered->payload, payload, length);
    flow_block(shm, &buffered->flow, channel);
}
