/* Copies of host memory. Every kernel gives the same bytes, so the choice among them only ever changes the speed.
 * The C library's memcpy is no choice for long ones: it takes `rep movsb`, which on some processors is many times
 * slower at some page offsets. */
#ifndef TUTTI_EXEC_COPY_H
#define TUTTI_EXEC_COPY_H

#include "util/base.h"

#include <string.h>

/* The ends may have any alignment, and must not overlap. */
typedef void copy_function(void *to, const void *from, size_t bytes);

enum copy_kernel {
    COPY_VECTOR,
    COPY_PREFETCHING, /* also past the ends, for a next call that goes on from there */
    COPY_STRING,      /* `rep movsb`; the C library's on other processors than x86 */
    COPY_STREAMING,   /* its stores bypass the cache, and are ordered before any later store */
    COPY_KERNELS
};

/* Where the ends of a copy lie, to judge by the length of their message: in this core's caches, beyond its L2, or in
 * main memory. */
enum copy_reach { COPY_NEAR, COPY_FAR, COPY_MEMORY, COPY_REACHES };

/* Below this the C library only moves vectors. */
enum { COPY_KERNEL_FROM = 512 };

#ifndef __cplusplus /* which has no _Atomic, and needs only copy_bytes */
/* One for the process. Another thread may make a context, and so change it, while copies run. */
struct copy_policy {
    copy_function *_Atomic kernels[COPY_REACHES];
    _Atomic size_t far_bytes, memory_bytes; /* from which a message has that reach */
};

#pragma GCC visibility push(hidden)
extern struct copy_policy copy_policy;
#pragma GCC visibility pop

/* Those of the variant in use, by enum copy_kernel. */
copy_function *const *exec_copy_kernels(void);

static inline enum copy_reach copy_reach_of(size_t message_bytes)
{
    if (message_bytes >= copy_policy.memory_bytes)
        return COPY_MEMORY;
    return message_bytes >= copy_policy.far_bytes ? COPY_FAR : COPY_NEAR;
}
#endif

/* Any length will do, but copy_bytes is quicker for short ones. */
void copy_longer(void *to, const void *from, size_t bytes) EXPORTED(copy_longer);

static ALWAYS_INLINE void copy_bytes(void *to, const void *from, size_t bytes)
{
    /* A call would cost more than a few bytes do. */
    if (bytes >= 8 && bytes <= 16) {
        memcpy(to, from, 8);
        memcpy((char *)to + bytes - 8, (const char *)from + bytes - 8, 8);
    } else if (bytes >= COPY_KERNEL_FROM) {
        copy_longer(to, from, bytes);
    } else if (bytes) {
        memcpy(to, from, bytes);
    }
}

#endif
