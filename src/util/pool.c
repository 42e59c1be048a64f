#include "util/pool.h"

#include <stdlib.h>

#ifdef __SANITIZE_ADDRESS__
static const bool recycle = false; /* a recycled block would hide a use after free */
#else
static const bool recycle = true;
#endif

/* What a burst leaves behind in each class; the rest goes back to malloc. */
enum { KEPT_BYTES = 4 * MIB, KEPT_LARGE_BLOCKS = 8, LARGEST_KEPT = 16 * MIB, PAGE = 4096 };

static size_t class_size(unsigned class_index)
{
    if (class_index < POOL_FINE_CLASSES)
        return (size_t)(class_index + 1) * POOL_STEP;
    return (size_t)2 << (class_index - POOL_FINE_CLASSES + POOL_FINE_SHIFT);
}

void pool_init(struct pool *pool)
{
    for (unsigned i = 0; i < POOL_CLASSES; i++) {
        bool kept = recycle && class_size(i) <= LARGEST_KEPT;
        pool->classes[i] =
            (struct pool_class){NULL, kept ? max_size(KEPT_BYTES / class_size(i), KEPT_LARGE_BLOCKS) : 0};
    }
}

void pool_reserve(struct pool *pool, size_t size, size_t count)
{
    enum { MOST_AHEAD = 4096 };
    struct pool_class *sized = &pool->classes[pool_class_of(size)];
    if (recycle)
        sized->room = max_size(sized->room, min_size(count, SIZE_MAX / 2));
    count = min_size(count, MOST_AHEAD);
    void *taken = NULL;
    for (void *block; count && (block = pool_get(pool, size)); count--) {
        *(void **)block = taken;
        taken = block;
    }
    for (void *next; taken; taken = next) {
        next = *(void **)taken;
        pool_put(pool, taken, size);
    }
}

void pool_destroy(struct pool *pool)
{
    for (unsigned i = 0; i < POOL_CLASSES; i++) {
        while (pool->classes[i].free) {
            void *block = pool->classes[i].free;
            pool->classes[i].free = *(void **)block;
            free(block);
        }
    }
}

void *pool_allocate(unsigned class_index)
{
    size_t size = class_size(class_index);
    /* Vector kernels like whole lines; for small blocks the padding would cost more than it gains. */
    return size >= PAGE ? aligned_alloc(CACHE_LINE, size) : malloc(size);
}

void pool_free(void *block)
{
    free(block);
}
