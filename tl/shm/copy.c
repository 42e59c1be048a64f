/* A long copy within this rank, in turns with the flows that peers are waiting for. */
#include "tl/shm/copy.h"

struct copy {
    struct shm_flow flow;
    struct buffer to, from;
    size_t bytes, done;
};

static void copy_advance(struct shm *shm, struct shm_flow *flow)
{
    struct copy *copy = (struct copy *)flow;
    /* Less than a transfer moves in its turn, since no peer waits for this. */
    size_t bytes = min_size(copy->bytes - copy->done, shm->chunks.chunk_bytes);
    if (!run_check(flow->run, copy_to_stay(flow->run, buffer_at(copy->to, copy->done),
                                           buffer_at(copy->from, copy->done), bytes, copy->bytes)))
        return;
    copy->done += bytes;
    (copy->done == copy->bytes ? flow_end : flow_wake)(shm, flow);
}

static void copy_visit_awaited(const struct shm_flow *flow, peer_visitor visit, void *argument)
{
    (void)flow;
    (void)visit;
    (void)argument;
}

static void copy_destroy(struct shm *shm, struct shm_flow *flow)
{
    pool_put(shm->pool, flow, sizeof(struct copy));
}

static const struct flow_ops copy_ops = {copy_advance, copy_visit_awaited, copy_destroy};

void run_copy(struct shm_run *run, struct buffer to, struct buffer from, size_t bytes)
{
    struct shm *shm = run->shm;
    if (bytes <= shm->eager_bytes || to.accessor || from.accessor || buffer_same(to, from) ||
        run->task->coll.caller == CALLER_OVERLAPS) {
        run_check(run, copy_to_stay(run, to, from, bytes, bytes));
        return;
    }
    struct copy *copy = flow_new(run, &copy_ops, sizeof *copy);
    if (!copy)
        return;
    copy->to = to;
    copy->from = from;
    copy->bytes = bytes;
    copy->done = 0;
    flow_wake(shm, &copy->flow);
}
