/* A group of one: every collective is at most a copy. */
#include "plan/group.h"

static ucc_status_t self_start(struct task *task)
{
    const struct collective *coll = &task->coll;
    struct block from = collective_exchanged(coll, SIDE_SRC, 1, 0, 0),
                 to = collective_exchanged(coll, SIDE_DST, 1, 0, 0);
    ucc_status_t status = buffer_copy(buffer_at(coll->dst, to.offset), buffer_at(coll->src, from.offset), to.bytes);
    if (status == UCC_OK)
        return status;
    task_fail(task, status, "a buffer could not be copied");
    return UCC_INPROGRESS;
}

static const struct algorithm copy = {"tl/self", "copy", self_start};

static const struct algorithm *self_algorithm_at(enum coll_kind kind, unsigned index)
{
    return index || coll_has_edges(kind) ? NULL : &copy;
}

static int self_offer(const struct shape *shape, const struct config *config, int to_beat, struct choice *choice)
{
    (void)config, (void)to_beat;
    *choice = (struct choice){&copy};
    return shape->traits.size == 1 && !coll_has_edges(shape->kind) ? SCORE_ALONE : SCORE_NONE;
}

struct component tl_self = {"tl/self", "teams of one rank", NULL, self_algorithm_at, self_offer};
