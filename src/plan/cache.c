#include "plan/cache.h"

static bool can_be_reused(const struct plan *plan, struct segment segment)
{
    return !coll_has_counts(segment.task->coll.kind) && plan->allocated + plan->attached <= LARGEST_CACHED_PLAN &&
           !(plan->key.algorithm->count_segments && segment.count > 1);
}

struct plan *plan_cache_miss(struct segment segment, unsigned slot)
{
    struct group *group = segment.task->group;
    if (!group->plans) {
        group->plans = pool_get(group->pool, sizeof *group->plans);
        if (!group->plans)
            return NULL;
        memset(group->plans, 0, sizeof *group->plans);
    }
    struct plan *plan = plan_build(segment);
    if (!plan || !can_be_reused(plan, segment))
        return plan;

    struct plan **kept = &group->plans->plans[slot];
    if (*kept)
        plan_release(*kept, group->pool);
    *kept = plan;
    plan->references++;
    return plan;
}

void plan_cache_destroy(struct group *group)
{
    struct plan_cache *cache = group->plans;
    if (!cache)
        return;
    for (size_t i = 0; i < ARRAY_LENGTH(cache->plans); i++)
        if (cache->plans[i])
            plan_release(cache->plans[i], group->pool);
    pool_put(group->pool, cache, sizeof *cache);
}
