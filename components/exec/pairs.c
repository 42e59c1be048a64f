/* MAXLOC and MINLOC, on C structures of a value and an index. */
#include "exec/exec.h"

/* The output is one of the inputs, or apart from both. */
#ifdef __clang__
#define INDEPENDENT_TURNS
#else
#define INDEPENDENT_TURNS _Pragma("GCC ivdep")
#endif

#define NEVER_NAN(value) false

/* Of equal values the lowest index wins. So does a NaN over any number, lest the order of the operands decide. */
#define DEFINE_KERNEL(name, Value, Index, beats, is_nan)                                                               \
    static void name(void *out, const void *a, const void *b, size_t count)                                            \
    {                                                                                                                  \
        typedef struct {                                                                                               \
            Value value;                                                                                               \
            Index index;                                                                                               \
        } __attribute__((may_alias)) pair;                                                                             \
        typedef pair __attribute__((aligned(1))) unaligned;                                                            \
        const unaligned *left = a, *right = b;                                                                         \
        unaligned *result = out;                                                                                       \
        INDEPENDENT_TURNS for (size_t i = 0; i < count; i++)                                                           \
        {                                                                                                              \
            Value x = left[i].value, y = right[i].value;                                                               \
            Index of_x = left[i].index, of_y = right[i].index;                                                         \
            int is_better = (y beats x) | (is_nan(y) & !is_nan(x)), is_equal = (y == x) | (is_nan(y) & is_nan(x));     \
            int y_wins = is_better | (is_equal & (of_y < of_x));                                                       \
            result[i].value = y_wins ? y : x;                                                                          \
            result[i].index = y_wins ? of_y : of_x;                                                                    \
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
