/* Reduction kernels for host memory. exec_settings.h chooses the vector width. */
#ifndef TUTTI_EXEC_EXEC_H
#define TUTTI_EXEC_EXEC_H

#include "util/base.h"

#include <ucc/api/tutti/reproducible.h>

/* What an algorithm must keep to, for a result that does not depend on it. */
enum reduction_order {
    ORDER_ANY,
    ORDER_TREE,  /* every partial result is a subtree, and `fold` makes that tree of its inputs: see tree_left_size */
    ORDER_EXACT, /* every partial result is in the type of `wide`, which is many times as long as an element */
};

/* The tree of an ordered reduction. Of two or more operands, the left subtree has the largest power of two that is
 * less. So its subtrees are the aligned spans of 1, 2, 4 ... ranks, of which the last may be cut short. */
static inline rank_t tree_left_size(rank_t operands)
{
    return 1U << (31 - __builtin_clz((operands - 1) | 1));
}

/* One operation on one datatype. Buffers may have any alignment, and `out` may equal any input exactly.
 * The bits of a result do not depend on the variant: docs/semantics.md has the rules. */
struct reduction {
    size_t element_size;

    /* out = a op b. NULL where that alone is no step of the answer: for AVG and for a user's callback. */
    void (*pair)(void *out, const void *a, const void *b, size_t count);

    /* out = (((in[0] op in[1]) op in[2]) ...), for one input or more. Partial results stay in the accumulator
     * type, so the result is rounded once. AVG then divides by `divisor`, which is the team size in the last step
     * of a collective and 1 before it; other operations ignore it. Only a user's callback can fail. */
    ucc_status_t (*fold)(const struct reduction *self, void *out, const void *const *in, unsigned inputs, size_t count,
                         rank_t divisor);

    /* The same operation on the accumulator type, where that is wider than the element: float32 for a sum,
     * product or AVG of float16 and bfloat16, a wider integer for an integer AVG. Otherwise these three are NULL.
     * A partial result that is stored or sent must be in that type: widen, fold with `wide`, and narrow at the end. */
    const struct reduction *wide;
    void (*widen)(void *out, const void *in, size_t count);
    void (*narrow)(void *out, const void *in, size_t count, rank_t divisor);

    /* Of a reproducible form, which has no `pair`. */
    const struct reduction *plain;
    enum reduction_order order;
    bool commutes;
};

/* By datatype id (the value >> 3) and operation; NULL where the pair has no meaning. */
extern const struct reduction *const exec_reductions[UCC_DT_PREDEFINED_LAST][UCC_OP_LAST];

/* The same in a reproducible form, where it needs one; and that form of a callback or a pair. */
const struct reduction *exec_reduction(unsigned id, ucc_reduction_op_t op, tutti_reproducible_t reproducible);
struct reduction exec_ordered_reduction(const struct reduction *plain);

/* The same but for being reproducible. */
static inline const struct reduction *exec_plain(const struct reduction *reduction)
{
    return reduction && reduction->plain ? reduction->plain : reduction;
}

static inline enum reduction_order exec_order(const struct reduction *reduction)
{
    return reduction ? reduction->order : ORDER_ANY;
}

/* MAXLOC and then MINLOC on a structure of these two; NULL where there is no such pair. */
const struct reduction *exec_pair_reductions(ucc_datatype_t value, ucc_datatype_t index);

/* Only a user's callback may fail to commute, and an ordered pair whose indices are equal. */
bool exec_needs_rank_order(const struct reduction *reduction) EXPORTED(exec_needs_rank_order);

extern const uint8_t exec_element_sizes[UCC_DT_PREDEFINED_LAST];
extern const char *const exec_datatype_names[UCC_DT_PREDEFINED_LAST]; /* "int8" ... "float128_complex" */
extern const char *const exec_op_names[UCC_OP_LAST];                  /* "sum" ... "avg" */
extern const char *const exec_reproducible_names[];                   /* "no", "ordered", "exact", NULL */

/* "avx512", "avx2", "neon" or "generic". */
const char *exec_variant_name(void);

/* For tests and benchmarks, while no kernel runs. False when this CPU has no such variant. */
bool exec_select_variant(const char *name);

#endif
