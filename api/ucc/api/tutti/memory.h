/* Host memory that the other ranks of the host map, so that a collective reads long operands where they lie. */
#ifndef TUTTI_API_MEMORY_H
#define TUTTI_API_MEMORY_H

#include <stddef.h>
#include <ucc/api/ucc.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

#define TUTTI_MEMORY_MOST_ALIGNMENT (1U << 21)

/* As malloc: local, from any thread, and tied to no library or context. The address is a multiple of 64, and of every
 * power of two up to `bytes` and TUTTI_MEMORY_MOST_ALIGNMENT. A child of fork gets a copy. */
ucc_status_t tutti_memory_alloc(size_t bytes, void **address);

/* No request that uses the memory may be in progress on this rank. NULL does nothing. */
ucc_status_t tutti_memory_free(void *address);

/* Whether the address lies in the ranges that tutti_memory_alloc gives out. */
int tutti_memory_contains(const void *address);

/* What UCC_MEMORY_TYPE_UNKNOWN stands for at this address. */
ucc_memory_type_t tutti_memory_type(const void *address);

/* Of the long messages that lay in such memory and stayed on the host, over the life of this process. */
typedef struct tutti_memory_counts {
    uint64_t mapped_bytes; /* that it read where they lay */
    uint64_t staged_bytes; /* that it had to send or take as if the memory were ordinary */
} tutti_memory_counts_t;

tutti_memory_counts_t tutti_memory_get_counts(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
