/* UCC's one-sided alltoallv, in which a dst displacement says where this rank's block goes in that peer's buffer, and
 * the dst counts mean nothing. The ranks tell each other those places, and then run an ordinary alltoallv. */
#include "cl/basic/basic.h"
#include "plan/builder.h"

static bool tell_places(struct task *task, void *here, struct task *sub)
{
    sub->coll = (struct collective){COLL_ALLTOALL, 0, sizeof(struct block), buffer_plain(task->coll.dst_blocks),
                                    buffer_plain(here)};
    return true;
}

static bool move_data(struct task *task, void *here, struct task *sub)
{
    (void)task;
    sub->coll.dst_blocks = here;
    return true;
}

static void build(struct builder *b)
{
    plan_scratch(b, b->size * sizeof(struct block));
    plan_call(b, tell_places);
    plan_call(b, move_data);
}

const struct algorithm onesided_alltoallv = PLAN("cl/basic", "onesided", build, .is_onesided = true);
