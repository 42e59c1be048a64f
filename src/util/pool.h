/* Recycles blocks by size, so that a repeated call never reaches malloc. Not thread-safe. */
#ifndef TUTTI_UTIL_POOL_H
#define TUTTI_UTIL_POOL_H

#include "util/base.h"

/* Small sizes go in fine steps, since a million requests may wait; larger ones in powers of two. */
enum { POOL_STEP = 32, POOL_FINE_SHIFT = 10, POOL_FINE_CLASSES = (1 << POOL_FINE_SHIFT) / POOL_STEP };
enum { POOL_CLASSES = POOL_FINE_CLASSES + 63 - POOL_FINE_SHIFT };

struct pool_class {
    void *free;  /* each free block begins with a pointer to the next */
    size_t room; /* how many more blocks may be kept */
};

struct pool {
    struct pool_class classes[POOL_CLASSES];
    size_t scratch_bytes; /* how much of what is out serves as scratch, as its users count */
};

void pool_init(struct pool *pool);
void pool_destroy(struct pool *pool);

/* Keeps up to `count` blocks of this size once they have been used, and allocates some of them ahead. */
void pool_reserve(struct pool *pool, size_t size, size_t count);

void *pool_allocate(unsigned class_index) EXPORTED(pool_allocate);
void pool_free(void *block) EXPORTED(pool_free);

static inline unsigned pool_class_of(size_t size)
{
    if (size <= 1U << POOL_FINE_SHIFT)
        return (unsigned)(size - 1) / POOL_STEP;
    return POOL_FINE_CLASSES + 63 - POOL_FINE_SHIFT - (unsigned)__builtin_clzl(size - 1);
}

/* As pool_get, but NULL when none is at hand. */
static inline void *pool_take(struct pool *pool, size_t size)
{
    struct pool_class *sized = &pool->classes[pool_class_of(size)];
    void *block = sized->free;
    if (likely(block)) {
        sized->free = *(void **)block;
        sized->room++;
    }
    return block;
}

/* An uninitialised block of 1 to 2^63 bytes, aligned for any datatype; NULL when memory is short. */
static inline void *pool_get(struct pool *pool, size_t size)
{
    void *block = pool_take(pool, size);
    return likely(block) ? block : pool_allocate(pool_class_of(size));
}

/* `size` is the one that pool_get was given. */
static inline void pool_put(struct pool *pool, void *block, size_t size)
{
    struct pool_class *sized = &pool->classes[pool_class_of(size)];
    if (unlikely(!sized->room)) {
        pool_free(block);
        return;
    }
    *(void **)block = sized->free;
    sized->free = block;
    sized->room--;
}

#endif
