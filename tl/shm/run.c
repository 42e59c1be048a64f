#include "tl/shm/run.h"

void *run_allocate(struct run *run, size_t bytes)
{
    void *block = pool_get(run->task->group->pool, bytes);
    if (unlikely(!block))
        task_fail(run->task, UCC_ERR_NO_MEMORY, "no memory for %zu bytes", bytes);
    return block;
}

bool run_reserve_scratch(struct run *run, size_t bytes)
{
    if (!run->scratch) {
        run->scratch_bytes = max_size(bytes, 1);
        run->scratch = run_allocate(run, run->scratch_bytes);
    }
    return run->scratch;
}

bool run_check(struct run *run, ucc_status_t status)
{
    if (unlikely(status != UCC_OK))
        task_fail(run->task, status, "a datatype's callback or a copy failed: %s", pucc_status_string(status));
    return status == UCC_OK;
}

static void run_free(struct run *run)
{
    struct pool *pool = run->task->group->pool;
    if (run->scratch)
        pool_put(pool, run->scratch, run->scratch_bytes);
    run->task->state = NULL;
    pool_put(pool, run, sizeof *run);
}

/* Returns whether the run has ended. */
static bool take_steps(struct run *run)
{
    bool more = true;
    run->is_stepping = true;
    for (; list_empty(&run->flows) && !group_failed(run->task->group); run->step++) {
        if (!more) {
            run_free(run);
            return true;
        }
        more = run->begin_step(run);
    }
    run->is_stepping = false;
    return false;
}

ucc_status_t run_start(struct task *task, bool (*begin_step)(struct run *), rank_t sent_directly)
{
    struct run *run = task->state = shm_group_of(task) ? pool_get(task->group->pool, sizeof *run) : NULL;
    if (unlikely(!run)) {
        task_fail(task, UCC_ERR_NO_MEMORY, "no memory");
        return UCC_INPROGRESS;
    }
    *run = (struct run){.task = task, .begin_step = begin_step, .sent_directly = sent_directly};
    list_init(&run->flows);
    list_init(&run->ripe);
    return take_steps(run) ? UCC_OK : UCC_INPROGRESS;
}

void run_continue(struct run *run)
{
    struct task *task = run->task;
    if (take_steps(run))
        task_finish(task);
}

ucc_status_t run_cancel(struct task *task)
{
    struct shm *shm = task->group->fabric->tl_state[TL_SHM];
    struct run *run = task->state;
    if (shm->parked == task)
        shm->parked = NULL;
    if (!run)
        return UCC_OK;
    while (!list_empty(&run->flows))
        flow_end(shm, container_of(run->flows.next, struct flow, in_run));
    list_remove(&run->ripe);
    run_free(run);
    return UCC_OK;
}

void run_visit_awaited(struct task *task, peer_visitor visit, void *argument)
{
    const struct run *run = task->state;
    if (!run)
        return;
    list_for_each (node, &run->flows) {
        const struct flow *flow = container_of(node, struct flow, in_run);
        flow->ops->visit_awaited(flow, visit, argument);
    }
}

void *flow_new(struct run *run, const struct flow_ops *ops, size_t bytes)
{
    struct flow *flow = run_allocate(run, bytes);
    if (unlikely(!flow))
        return NULL;
    flow->ops = ops;
    flow->run = run;
    list_append(&run->flows, &flow->in_run);
    list_init(&flow->queue);
    return flow;
}

void flow_end(struct shm *shm, struct flow *flow)
{
    struct run *run = flow->run;
    list_remove(&flow->queue);
    list_remove(&flow->in_run);
    flow->ops->destroy(shm, flow);
    if (run && list_empty(&run->flows) && !run->is_stepping && list_empty(&run->ripe))
        list_append(&shm->ripe, &run->ripe);
}

void flow_wake(struct shm *shm, struct flow *flow)
{
    if (list_empty(&flow->queue))
        list_append(&shm->ready, &flow->queue);
}

static void activate(struct shm *shm, struct channel *channel)
{
    if (list_empty(&channel->active))
        list_append(&shm->active, &channel->active);
}

void flow_block(struct shm *shm, struct flow *flow, struct channel *channel)
{
    list_remove(&flow->queue);
    list_append(&channel->blocked, &flow->queue);
    activate(shm, channel);
}

void claim_init(struct claim *claim, struct flow *flow, unsigned label, rank_t rank)
{
    claim->flow = flow;
    claim->route = &run_group(flow->run)->routes[rank];
    claim->is_filed = false;
    claim->entry.envelope = run_envelope(flow->run, label);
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
