/* The kernels of one instruction set. They take whole vectors only; reductions.c does the elements left over. */
#ifndef TUTTI_EXEC_VARIANT_H
#define TUTTI_EXEC_VARIANT_H

#include "exec/exec.h"

#define DT_ID(name) (UCC_DT_##name >> UCC_DATATYPE_SHIFT)

/* A fold whose `count` accumulators fill whole vectors. Sums are divided by `divisor`. */
typedef void vector_kernel(void *out, const void *const *in, unsigned inputs, size_t count, rank_t divisor);

struct variant {
    const char *name;
    /* Where the sign makes no difference only the unsigned type has an entry. AVG uses the one for SUM. */
    vector_kernel *fold[UCC_DT_PREDEFINED_LAST][UCC_OP_LAST];
    vector_kernel *widen[UCC_DT_PREDEFINED_LAST], *narrow[UCC_DT_PREDEFINED_LAST];
    void (*copy_streaming)(void *to, const void *from, size_t bytes);
};

extern const struct variant variant_generic, variant_avx2, variant_avx512, variant_neon;

/* The first 512-bit instruction stalls a Skylake core for microseconds and then lowers its clock, which a short
 * input cannot earn back. So those have a variant of their own, with vectors of at most SHORT_VECTOR bytes. */
enum { LONG_INPUT = 4 * KIB, SHORT_VECTOR = 32, LONG_VECTOR = 64 };

#pragma GCC visibility push(hidden)
extern const struct variant *variant_for_short, *variant_for_long;
#pragma GCC visibility pop

/* How many of `count` accumulators of `size` bytes go to variant_for. */
static ALWAYS_INLINE size_t vector_share(size_t count, size_t size)
{
    if (likely(count <= 4))
        return 0;
    return count * size < LONG_INPUT ? count & -(SHORT_VECTOR / size) : count & -(LONG_VECTOR / size);
}

static ALWAYS_INLINE const struct variant *variant_for(size_t count, size_t size)
{
    return count * size < LONG_INPUT ? variant_for_short : variant_for_long;
}

#endif
