/* The few definitions that every internal file needs. */
#ifndef TUTTI_UTIL_BASE_H
#define TUTTI_UTIL_BASE_H

#include <assert.h>
#include <stdbool.h>
#include <ucc/api/tutti/pucc.h>

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define container_of(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define ARRAY_LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))
#define COLD __attribute__((cold))

/* Returns the status of a call that fails. */
#define TRY(call)                                                                                                      \
    do {                                                                                                               \
        ucc_status_t tried = (call);                                                                                   \
        if (unlikely(tried != UCC_OK))                                                                                 \
            return tried;                                                                                              \
    } while (0)

/* A function that outside components call too. Its symbol has the library's prefix, like all that it exports. */
#define EXPORTED(name) __asm__("tutti_component_" #name) __attribute__((visibility("default")))

enum { CACHE_LINE = 64, KIB = 1024, MIB = 1024 * 1024 };

typedef uint32_t rank_t;
#define NO_RANK UINT32_MAX
/* An active set's start, stride and size must fit one word of the wire key. */
#define MAX_RANKS (1U << 20)

/* Starts to take a line from the other cores. x86 compilers only emit this for some -march, though all 64-bit
 * processors accept it. */
static ALWAYS_INLINE void prefetch_to_write(const void *address)
{
#ifdef __x86_64__
    __asm__("prefetchw %a0" : : "r"(address));
#else
    __builtin_prefetch(address, 1);
#endif
}

static inline size_t min_size(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t max_size(size_t a, size_t b)
{
    return a > b ? a : b;
}

static inline size_t divide_up(size_t value, size_t divisor)
{
    return (value + divisor - 1) / divisor;
}

static inline size_t round_up(size_t value, size_t multiple)
{
    return divide_up(value, multiple) * multiple;
}

static inline unsigned ceil_log(size_t size, size_t radix)
{
    unsigned levels = 0;
    for (size_t span = 1; span < size; span *= radix)
        levels++;
    return levels;
}

/* Folds one more word into a hash. Not for secrets. */
static inline uint64_t hash_word(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
    return hash ^ (hash >> 32);
}

static inline uint64_t hash_text(uint64_t hash, const char *text)
{
    for (; *text; text++)
        hash = hash_word(hash, (unsigned char)*text);
    return hash_word(hash, 0);
}

#endif
