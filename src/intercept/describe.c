/* What tools may know about a request. All of it is fixed at init, so no lock is needed. */
#include "core/group.h"
#include "core/request.h"
#include "intercept/intercept.h"

static uint64_t sum_of(const struct block *blocks, rank_t count)
{
    uint64_t bytes = 0;
    for (rank_t i = 0; i < count; i++)
        bytes += blocks[i].bytes;
    return bytes;
}

/* See the table in core/collective.h. */
static uint64_t larger_side(const struct collective *coll, const struct group *group)
{
    bool is_root = coll->root == group->rank;
    switch (coll->kind) {
    case COLL_ALLGATHER:
    case COLL_ALLTOALL: return coll->bytes * group->size;
    case COLL_GATHER:
    case COLL_SCATTER: return is_root ? coll->bytes * group->size : coll->bytes;
    case COLL_ALLTOALLV: return max_size(sum_of(coll->src_blocks, group->size), sum_of(coll->dst_blocks, group->size));
    case COLL_GATHERV: return is_root ? sum_of(coll->dst_blocks, group->size) : coll->own_bytes;
    case COLL_SCATTERV: return is_root ? sum_of(coll->src_blocks, group->size) : coll->own_bytes;
    default: return coll->bytes;
    }
}

void intercept_describe_request(ucc_coll_req_h request, tutti_request_info_t *info)
{
    const struct task *task = &request_of(request)->task;
    const struct group *group = task->group;
    *info = (tutti_request_info_t){.collective = coll_names[task->coll.kind],
                                   .component = task->choice.algorithm->component,
                                   .algorithm = task->choice.algorithm->name,
                                   .coll_type = (ucc_coll_type_t)(1U << task->coll.kind),
                                   .bytes = larger_side(&task->coll, group),
                                   .rank = group->rank,
                                   .size = group->size,
                                   .context_rank = group->members[group->rank].peer,
                                   .members = group->members_hash};
}
