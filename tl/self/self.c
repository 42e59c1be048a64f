/* A group of one: every collective is at most a copy. */
#include "core/tl.h"

static ucc_status_t self_start(struct task *task)
{
    const struct collective *coll = &task->coll;
    struct block from = coll->src_blocks ? coll->src_blocks[0] : (struct block){0, coll->bytes};
    struct block to = coll->dst_blocks ? coll->dst_blocks[0] : (struct block){0, from.bytes};
    ucc_status_t status = buffer_copy(buffer_at(coll->dst, to.offset), buffer_at(coll->src, from.offset), to.bytes);
    if (status == UCC_OK)
        return status;
    task_fail(task, status, "a buffer could not be copied");
    return UCC_INPROGRESS;
}

static ucc_status_t self_cancel(struct task *task)
{
    (void)task;
    return UCC_OK;
}

static void self_visit_awaited(struct task *task, peer_visitor visit, void *argument)
{
    (void)task;
    (void)visit;
    (void)argument;
}

static const struct algorithm copy = {"tl/self", "copy", self_start, self_cancel, self_visit_awaited};

static const struct algorithm *self_algorithm_at(enum coll_kind kind, unsigned index)
{
    (void)kind;
    return index ? NULL : &copy;
}

static int self_offer(const struct shape *shape, const struct config *config, struct choice *choice)
{
    (void)config;
    *choice = (struct choice){&copy};
    return shape->traits.size == 1 ? SCORE_SELF : SCORE_NONE;
}

const struct tl tl_self = {.name = "self", .algorithm_at = self_algorithm_at, .offer = self_offer};
