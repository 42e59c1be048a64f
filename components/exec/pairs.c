/* MAXLOC and MINLOC, on C structures of a value and an index. */
#include "exec/exec.h"

#include <string.h>

#define NEVER_NAN(value) false

/* Of equal values the lowest index wins. So does a NaN over any number, lest the order of the operands decide. */
#define DEFINE_KERNEL(name, Value, Index, beats, is_nan)                                                               \
    static void name(void *out, const void *a, const void *b, size_t count)                                            \
    {                                                                                                                  \
        struct {                                                                                                       \
            Value value;                                                                                               \
            Index index;                                                                                               \
        } left, right;                                                                                                 \
        for (size_t at = 0; at < count * sizeof left; at += sizeof left) {                                             \
            memcpy(&left, (const char *)a + at, sizeof left);                                                          \
            memcpy(&right, (const char *)b + at, sizeof left);                                                         \
            bool is_better = (right.value beats left.value) | (is_nan(right.value) > is_nan(left.value));              \
            bool is_equal = (right.value == left.value) | (is_nan(right.value) & is_nan(left.value));                  \
            const char *winner = (is_better | (is_equal & (right.index < left.index))) ? b : a;                        \
            memmove((char *)out + at, winner + at, sizeof left);                                                       \
        }                                                                                                              \
    }

#define IS_NAN(value) ((value) != (value))

/* clang-format off */
#define FOR_EACH_PAIR(apply)                                                                                           \
    apply(INT16, int16_t, INT32, int32_t, NEVER_NAN) apply(INT32, int32_t, INT32, int32_t, NEVER_NAN)                  \
    apply(INT64, int64_t, INT32, int32_t, NEVER_NAN) apply(INT64, int64_t, INT64, int64_t, NEVER_NAN)                  \
    apply(FLOAT32, float, INT32, int32_t, IS_NAN) apply(FLOAT32, float, INT64, int64_t, IS_NAN)                        \
    apply(FLOAT64, double, INT32, int32_t, IS_NAN) apply(FLOAT64, double, INT64, int64_t, IS_NAN)                      \
    apply(FLOAT128, long double, INT32, int32_t, IS_NAN) apply(FLOAT32, float, FLOAT32, float, IS_NAN)                 \
    apply(FLOAT64, double, FLOAT64, double, IS_NAN)
/* clang-format on */

#define DEFINE_KERNELS(VALUE, Value, INDEX, Index, is_nan)                                                             \
    DEFINE_KERNEL(max_##VALUE##_##INDEX, Value, Index, >, is_nan)                                                      \
    DEFINE_KERNEL(min_##VALUE##_##INDEX, Value, Index, <, is_nan)

/* NOLINTBEGIN(misc-redundant-expression): that is the test for a NaN */
FOR_EACH_PAIR(DEFINE_KERNELS)
/* NOLINTEND(misc-redundant-expression) */

/* The order does not matter, so an input that is also the output is taken first. */
static ucc_status_t fold(const struct reduction *self, void *out, const void *const *in, unsigned inputs, size_t count,
                         rank_t divisor)
{
    (void)divisor;
    unsigned first = 0;
    for (unsigned k = 1; k < inputs; k++)
        first = in[k] == out ? k : first;
    const void *so_far = in[first];
    for (unsigned k = 0; k < inputs; k++) {
        if (k != first || inputs == 1) {
            self->pair(out, so_far, in[k], count);
            so_far = out;
        }
    }
    return UCC_OK;
}

#define PAIR_BYTES(Value, Index)                                                                                       \
    sizeof(struct {                                                                                                    \
        Value value;                                                                                                   \
        Index index;                                                                                                   \
    })

#define LIST_KERNELS(VALUE, Value, INDEX, Index, is_nan)                                                               \
    {UCC_DT_##VALUE,                                                                                                   \
     UCC_DT_##INDEX,                                                                                                   \
     {{PAIR_BYTES(Value, Index), max_##VALUE##_##INDEX, fold},                                                         \
      {PAIR_BYTES(Value, Index), min_##VALUE##_##INDEX, fold}}},

const struct reduction *exec_pair_reductions(ucc_datatype_t value, ucc_datatype_t index)
{
    static const struct {
        ucc_datatype_t value, index;
        struct reduction reductions[2];
    } pairs[] = {FOR_EACH_PAIR(LIST_KERNELS)};
    for (size_t i = 0; i < ARRAY_LENGTH(pairs); i++) {
        if (pairs[i].value == value && pairs[i].index == index)
            return pairs[i].reductions;
    }
    return NULL;
}
