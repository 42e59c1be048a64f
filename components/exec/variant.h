/* The kernels of one instruction set. They take whole vectors only; reductions.c does the elements left over. */
#ifndef TUTTI_EXEC_VARIANT_H
#define TUTTI_EXEC_VARIANT_H

#include "exec/copy.h"
#include "exec/exec.h"

#define DT_ID(name) (UCC_DT_##name >> UCC_DATATYPE_SHIFT)

/* A fold whose `count` accumulators fill whole vectors. Sums are divided by `divisor`. */
typedef void vector_kernel(void *out, const void *const *in, unsigned inputs, size_t count, rank_t divisor);

struct variant {
    const char *name;
    unsigned bits; /* of a vector */
    /* Where the sign makes no difference only the unsigned type has an entry. AVG uses the one for SUM. */
    vector_kernel *fold[UCC_DT_PREDEFINED_LAST][UCC_OP_LAST];
    vector_kernel *widen[UCC_DT_PREDEFINED_LAST], *narrow[UCC_DT_PREDEFINED_LAST];
    vector_kernel *tree_sum[UCC_DT_PREDEFINED_LAST], *exact_sum[UCC_DT_PREDEFINED_LAST]; /* these take any count */
    copy_function *copy[COPY_KERNELS];
};

extern const struct variant variant_generic, variant_avx2, variant_avx512, variant_neon;

enum { MOST_VECTOR_BITS = 512 };

/* The widest that this processor has, with vectors of at most so many bits. */
const struct variant *variant_up_to(unsigned bits);

/* All variants give the same bits, so kernels may be running. */
void variant_use(const struct variant *variant);

/* 512-bit code may lower a core's clock for the code around it too, which only a long input earns back; a
 * shorter one will do where conversions take most of the time. Short inputs have a variant of their own. */
enum { LONG_INPUT = 32 * KIB, LONG_CONVERTED_INPUT = 2 * KIB, SHORT_VECTOR = 32, LONG_VECTOR = 64 };

#pragma GCC visibility push(hidden)
extern const struct variant *_Atomic variant_for_short, *_Atomic variant_for_long;
#pragma GCC visibility pop

/* The first `count` elements are for `variant`. */
struct share {
    size_t count;
    const struct variant *variant;
};

static ALWAYS_INLINE struct share vector_share(size_t count, size_t element_size, size_t sum_size)
{
    if (likely(count <= 4))
        return (struct share){0, NULL};
    if (count * element_size < (element_size == sum_size ? LONG_INPUT : LONG_CONVERTED_INPUT))
        return (struct share){count & -(SHORT_VECTOR / sum_size), variant_for_short};
    return (struct share){count & -(LONG_VECTOR / sum_size), variant_for_long};
}

#endif
