/* A group's recent plans. A miss costs about as much as running the plan's steps, so the cache is small and simple. */
#ifndef TUTTI_PLAN_CACHE_H
#define TUTTI_PLAN_CACHE_H

#include "plan/group.h"
#include "plan/plan.h"

enum { LARGEST_CACHED_PLAN = 64 * KIB };

/* Builds the plan, and keeps it if it can be used again. */
struct plan *plan_cache_miss(struct segment segment, unsigned slot);

/* A reference to the segment's plan, or NULL when memory is short. */
static ALWAYS_INLINE struct plan *plan_cache_get(struct segment segment)
{
    struct plan_key key = plan_key_of(segment);
    uint64_t mixed = (uintptr_t)key.algorithm + ((uintptr_t)key.reduction << 20) + (key.bytes << 12) +
                     ((uint64_t)key.root << 32) + key.phase;
    unsigned slot = (unsigned)(hash_word(0, mixed) >> (64 - PLAN_CACHE_BITS));
    struct plan *plan = segment.task->group->plans[slot];
    if (unlikely(!plan || !plan_key_equal(&plan->key, &key)))
        return plan_cache_miss(segment, slot);
    plan->references++;
    return plan;
}

void plan_cache_destroy(struct group *group);

#endif
