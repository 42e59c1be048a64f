#include "plan/cache.h"

static bool can_be_reused(const struct plan *plan, struct segment segment)
{
    return !coll_has_counts(segment.task->coll.kind) && plan->allocated + plan->attached <= LARGEST_CACHED_PLAN &&
           !(plan->key.algorithm->count_segments && segment.count > 1);
}

struct plan *plan_cache_miss(struct segment segment, unsigned slot)
{
    struct group *group = segment.task->group;
    struct plan *plan = plan_build(segment);
    if (!plan || !can_be_reused(plan, segment))
        return plan;

    struct plan **kept = &group->plans[slot];
    if (*kept)
        plan_release(*kept, group->pool);
    *kept = plan;
    plan->references++;
    return plan;
}

void plan_cache_destroy(struct group *group)
{
    for (size_t i = 0; i < ARRAY_LENGTH(group->plans); i++)
        if (group->plans[i])
            plan_release(group->plans[i], group->pool);
}
