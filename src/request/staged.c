/* Runs the chosen algorithm of a request with a device buffer on staged buffers. */
#include "memory/staging.h"
#include "plan/builder.h"
#include "request/stream.h"

struct staged_buffers {
    struct staging staging;
    struct extent extents[];
};

static void add_extents(const struct task *task, struct buffer buffer, enum side side)
{
    const struct group *group = task->group;
    struct block last = {0};
    const struct collective *coll = &task->coll;
    for (rank_t i = 0; staging_of(buffer) && i < group_blocks(group, coll->kind, side); i++) {
        struct block part = coll_has_edges(coll->kind) ? collective_block(coll, coll->kind, side, group->size, i)
                                                       : collective_exchanged(coll, side, group->size, group->rank, i);
        if (part.offset != last.offset || part.bytes != last.bytes)
            staging_add(buffer_at(buffer, part.offset), part.bytes, side == SIDE_SRC);
        last = part;
    }
}

static bool run_staged(struct task *task, void *scratch, struct task *sub)
{
    const struct request *request = container_of(task, struct request, post.task);
    struct staged_buffers *staged = scratch;
    struct collective *coll = &sub->coll;
    bool share_a_view = coll->src.accessor == coll->dst.accessor;
    staging_init(&staged->staging, task->group->pool, staged->extents);
    if (buffer_on_device(coll->src))
        coll->src = staging_adopt(&staged->staging, coll->src, 0);
    if (buffer_on_device(coll->dst))
        coll->dst = staging_adopt(&staged->staging, coll->dst, !share_a_view);
    add_extents(sub, coll->src, SIDE_SRC);
    add_extents(sub, coll->dst, SIDE_DST);
    staged->staging.semaphore = stream_semaphore_of(request);
    if (request->post.flags & REQUEST_STRICT)
        sub->choice = (struct choice){&strict_algorithm};
    else
        task_choose(sub, coll->bytes, false); /* as init has */
    return true;
}

static bool write_back(struct task *task, void *staging, struct task *sub)
{
    (void)sub;
    if (!((struct staging *)staging)->is_counted)
        device_count(PATH_STAGED);
    ucc_status_t status = staging_end(staging, false);
    if (status != UCC_OK)
        task_fail(task, status, "cannot write the destination buffer");
    return false;
}

static void abandon(struct task *task, void *staging)
{
    if (group_failed(task->group))
        staging_end(staging, true);
}

static void build(struct builder *b)
{
    /* Only the blocks of a v form may lie apart. */
    enum coll_kind kind = b->coll->kind;
    size_t extents = coll_has_counts(kind)
                         ? (size_t)group_blocks(b->group, kind, SIDE_SRC) + group_blocks(b->group, kind, SIDE_DST)
                         : 2;
    plan_scratch(b, sizeof(struct staged_buffers) + extents * sizeof(struct extent));
    plan_call(b, run_staged);
    plan_call(b, write_back);
}

const struct algorithm staged_algorithm = PLAN("core", "staged", build, .release = abandon);
