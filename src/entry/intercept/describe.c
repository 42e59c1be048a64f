/* What tools may know about a request. All of it is fixed at init, so no lock is needed. */
#include "entry/intercept/intercept.h"
#include "request/request.h"

static uint64_t side_bytes(const struct collective *coll, const struct group *group, enum side side)
{
    struct blocks blocks = collective_blocks(coll, coll->kind, side, group_blocks(group, coll->kind, side));
    if (!form_has_blocks(blocks.form))
        return blocks.bytes;
    return coll_has_root(coll->kind) && coll->root != group->rank ? 0 : blocks_bytes(&blocks, 0, blocks.count);
}

void intercept_describe_request(ucc_coll_req_h request, tutti_request_info_t *info)
{
    const struct task *task = &request_of(request)->post.task;
    const struct group *group = task->group;
    *info = (tutti_request_info_t){
        .collective = coll_name(task->coll.kind),
        .component = task->choice.algorithm->component,
        .algorithm = task->choice.algorithm->name,
        .coll_type = (ucc_coll_type_t)(1U << task->coll.kind),
        .bytes = max_size(side_bytes(&task->coll, group, SIDE_SRC), side_bytes(&task->coll, group, SIDE_DST)),
        .rank = group->rank,
        .size = group->size,
        .context_rank = group->members[group->rank].peer,
        .members = group->members_hash};
}
