#include "tl/shm/run.h"
#include "util/log.h"

void *run_allocate(struct shm_run *run, size_t bytes)
{
    void *block = pool_get(run->task->group->pool, bytes);
    if (unlikely(!block))
        task_fail(run->task, UCC_ERR_NO_MEMORY, "no memory for %zu bytes", bytes);
    return block;
}

bool run_check(struct shm_run *run, ucc_status_t status)
{
    if (unlikely(status != UCC_OK))
        task_fail(run->task, status, "a datatype's callback or a copy failed: %s", status_text(status));
    return status == UCC_OK;
}

void run_open(struct shm_run *run)
{
    run->ended = NULL;
    list_init(&run->flows);
    list_init(&run->ripe);
}

ucc_status_t run_await(struct shm_run *run, void (*ended)(struct shm_run *run))
{
    run->ended = ended;
    return list_empty(&run->flows) && !group_failed(run->task->group) ? UCC_OK : UCC_INPROGRESS;
}

void run_cancel(struct shm_run *run)
{
    while (!list_empty(&run->flows))
        flow_end(run->shm, container_of(run->flows.next, struct shm_flow, in_run));
    list_remove(&run->ripe);
}

void run_visit_awaited(const struct shm_run *run, peer_visitor visit, void *argument)
{
    list_for_each (node, &run->flows) {
        const struct shm_flow *flow = container_of(node, struct shm_flow, in_run);
        flow->ops->visit_awaited(flow, visit, argument);
    }
}

void *flow_new(struct shm_run *run, const struct flow_ops *ops, size_t bytes)
{
    struct shm_flow *flow = run_allocate(run, bytes);
    if (unlikely(!flow))
        return NULL;
    flow->ops = ops;
    flow->run = run;
    list_append(&run->flows, &flow->in_run);
    list_init(&flow->queue);
    return flow;
}

void flow_end(struct shm *shm, struct shm_flow *flow)
{
    struct shm_run *run = flow->run;
    list_remove(&flow->queue);
    list_remove(&flow->in_run);
    flow->ops->destroy(shm, flow);
    if (run && list_empty(&run->flows) && run->ended && list_empty(&run->ripe))
        list_append(&shm->ripe, &run->ripe);
}

void flow_wake(struct shm *shm, struct shm_flow *flow)
{
    if (list_empty(&flow->queue))
        list_append(&shm->ready, &flow->queue);
}

static void activate(struct shm *shm, struct shm_channel *channel)
{
    if (list_empty(&channel->active))
        list_append(&shm->active, &channel->active);
}

void flow_block(struct shm *shm, struct shm_flow *flow, struct shm_channel *channel)
{
    list_remove(&flow->queue);
    list_append(&channel->blocked, &flow->queue);
    activate(shm, channel);
}

void claim_init(struct claim *claim, struct shm_flow *flow, rank_t rank)
{
    claim->flow = flow;
    claim->route = &flow->run->routes[rank];
    claim->is_filed = false;
    claim->entry.envelope = run_envelope(flow->run);
    claim->entry.envelope.team = claim->route->token_from;
    claim->entry.peer = claim->route->channel->peer;
}

void claim_file(struct shm *shm, struct match_table *table, struct claim *claim)
{
    claim->is_filed = true;
    claim->route->channel->awaited++;
    match_add(table, &claim->entry);
    activate(shm, claim->route->channel);
}

void claim_withdraw(struct match_table *table, struct claim *claim)
{
    if (!claim->is_filed)
        return;
    claim->is_filed = false;
    claim->route->channel->awaited--;
    match_remove(table, &claim->entry);
}
