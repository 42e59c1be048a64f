#include "plan/cache.h"

struct plan *plan_cache_miss(void **cache, unsigned slot, const struct segment *segment, struct pool *pool)
{
    if (!*cache) {
        *cache = pool_get(pool, sizeof(struct plan_cache));
        if (!*cache)
            return NULL;
        memset(*cache, 0, sizeof(struct plan_cache));
    }
    struct plan *plan = plan_build(segment, pool);
    if (!plan || plan_has_blocks(segment->coll->kind) || plan->allocated > LARGEST_CACHED_PLAN)
        return plan;

    struct plan **kept = &((struct plan_cache *)*cache)->plans[slot];
    if (*kept)
        plan_release(*kept, pool);
    *kept = plan;
    plan->references++;
    return plan;
}

void plan_cache_destroy(void **cache, struct pool *pool)
{
    struct plan_cache *plans = *cache;
    if (!plans)
        return;
    for (size_t i = 0; i < ARRAY_LENGTH(plans->plans); i++)
        if (plans->plans[i])
            plan_release(plans->plans[i], pool);
    pool_put(pool, plans, sizeof *plans);
    *cache = NULL;
}
