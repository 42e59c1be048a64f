/* A group's recent plans. A miss costs about as much as running the plan's steps, so the cache is small and simple. */
#ifndef TUTTI_PLAN_CACHE_H
#define TUTTI_PLAN_CACHE_H

#include "plan/plan.h"

enum { PLAN_CACHE_BITS = 5, LARGEST_CACHED_PLAN = 64 * KIB };

struct plan_cache {
    struct plan *plans[1 << PLAN_CACHE_BITS];
};

/* Builds the plan, and keeps it if it can be used again. */
struct plan *plan_cache_miss(void **cache, unsigned slot, const struct segment *segment, struct pool *pool);

/* A reference to the segment's plan, or NULL when memory is short. *cache starts as NULL. */
static ALWAYS_INLINE struct plan *plan_cache_get(void **cache, const struct segment *segment, struct pool *pool)
{
    struct plan_key key = plan_key_of(segment);
    uint64_t mixed = (uintptr_t)key.recipe + (key.bytes << 12) + ((uint64_t)key.root << 32) + key.phase;
    unsigned slot = (unsigned)(hash_word(0, mixed) >> (64 - PLAN_CACHE_BITS));
    struct plan *plan = *cache ? ((struct plan_cache *)*cache)->plans[slot] : NULL;
    if (unlikely(!plan || !plan_key_equal(&plan->key, &key))) {
        struct segment copy = *segment; /* lets the caller's stay in registers */
        return plan_cache_miss(cache, slot, &copy, pool);
    }
    plan->references++;
    return plan;
}

void plan_cache_destroy(void **cache, struct pool *pool);

#endif
