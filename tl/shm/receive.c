/* Copies what one member sends into a buffer. */
#include "tl/shm/receive.h"

#include "tl/shm/copy.h"
#include "tl/shm/mapped.h"

struct shm_inflow {
    struct shm_flow flow;
    struct inlet inlet;
    struct buffer to;
    struct mapped_message mapped;
};

static void inflow_take(struct shm *shm, struct inlet *inlet, const struct message_part *part)
{
    struct shm_inflow *in = container_of(inlet, struct shm_inflow, inlet);
    struct buffer to = buffer_at(in->to, inlet->received - part->bytes);
    run_check(in->flow.run, copy_to_stay(in->flow.run, to, buffer_plain(part->data), part->bytes, inlet->bytes));
    part_release(shm, inlet->claim.route->channel, part);
    if (part->is_last)
        flow_end(shm, &in->flow);
}

static void inflow_advance(struct shm *shm, struct shm_flow *flow)
{
    struct shm_inflow *in = (struct shm_inflow *)flow;
    struct inlet *inlet = &in->inlet;
    size_t done = inlet->received, bytes = min_size(inlet->bytes - done, in->mapped.piece_bytes);
    enum cell_kind reply;
    if (mapped_goes_on(shm, &in->mapped, inlet, done, &reply)) {
        run_check(flow->run, copy_to_stay(flow->run, buffer_at(in->to, done), buffer_plain(in->mapped.data + done),
                                          bytes, inlet->bytes));
        inlet->received += bytes;
        flow_wake(shm, flow);
        return;
    }
    inlet_reply(shm, inlet, reply, (struct go){done, SIZE_MAX});
    if (reply == CELL_TAKEN)
        flow_end(shm, flow);
}

static void inflow_asked(struct shm *shm, struct inlet *inlet, const struct ask *ask)
{
    struct shm_inflow *in = container_of(inlet, struct shm_inflow, inlet);
    if (mapped_open(shm, &in->mapped, inlet->claim.route->channel, ask, !in->to.accessor)) {
        flow_wake(shm, &in->flow);
        return;
    }
    bool pulled = ask->address && shm->can_pull && !in->to.accessor &&
                  shm_pull(inlet->claim.route->channel, buffer_address(in->to), ask->address, inlet->bytes, ask->guard);
    inlet_reply(shm, inlet, pulled ? CELL_TAKEN : CELL_GO, (struct go){0, SIZE_MAX});
    if (pulled)
        flow_end(shm, &in->flow);
}

static void inflow_visit_awaited(const struct shm_flow *flow, peer_visitor visit, void *argument)
{
    visit(((const struct shm_inflow *)flow)->inlet.claim.entry.peer, argument);
}

static void inflow_destroy(struct shm *shm, struct shm_flow *flow)
{
    claim_withdraw(&shm->readers, &((struct shm_inflow *)flow)->inlet.claim);
    pool_put(shm->pool, flow, sizeof(struct shm_inflow));
}

static const struct inlet_ops inflow_inlet_ops = {inflow_take, inflow_asked};
static const struct flow_ops inflow_ops = {inflow_advance, inflow_visit_awaited, inflow_destroy};

void run_receive(struct shm_run *run, rank_t rank, struct buffer to, size_t bytes)
{
    struct shm_inflow *in = flow_new(run, &inflow_ops, sizeof *in);
    if (!in)
        return;
    claim_init(&in->inlet.claim, &in->flow, rank);
    in->inlet.ops = &inflow_inlet_ops;
    in->inlet.bytes = bytes;
    in->inlet.received = 0;
    in->to = to;
    inlet_open(run->shm, &in->inlet);
}
