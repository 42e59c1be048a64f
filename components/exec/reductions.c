/* Every predefined reduction. Each does a few elements itself, and gives whole vectors to the chosen variant. */
#include "exec/scalar.h"
#include "exec/variant.h"

enum { SCALAR = false, VECTORS = true };

/* Folds elements `first` to `count`, in accumulators of `sum_type`. */
#define FOLD_ELEMENTS(type, sum_type, COMBINE, divides, first, count)                                                  \
    for (size_t index = first; index < (count); index++) {                                                             \
        sum_type sum = load_##type(in[0], index);                                                                      \
        for (unsigned k = 1; k < inputs; k++) {                                                                        \
            sum_type next = load_##type(in[k], index);                                                                 \
            sum = COMBINE(sum, next);                                                                                  \
        }                                                                                                              \
        store_##type(out, index, (divides) && divisor != 1 ? DIVIDE(sum, divisor) : sum);                              \
    }

/* Defines run_TYPE_OP, which `pair` and `fold` both inline. The vectors go last, so that a short input
 * keeps nothing in store for after that call. */
#define RUN(type, op, sum_type, COMBINE, vectors)                                                                      \
    static ALWAYS_INLINE void run_##type##_##op(void *out, const void *const *in, unsigned inputs, size_t count,       \
                                                rank_t divisor)                                                        \
    {                                                                                                                  \
        const bool average = UCC_OP_##op == UCC_OP_AVG;                                                                \
        struct share share = vector_share((vectors) ? count : 0, sizeof(stored_##type), sizeof(sum_type));             \
        FOLD_ELEMENTS(type, sum_type, COMBINE, average, share.count, count)                                            \
        if (share.count)                                                                                               \
            share.variant->fold[DT_ID(type)][average ? UCC_OP_SUM : UCC_OP_##op](out, in, inputs, share.count,         \
                                                                                 average ? divisor : 1);               \
    }

/* Defines the reduction `name` from a `run` that sees each element as `parts` values. The rest are further fields. */
#define REDUCTION(name, op, size, run, parts, ...)                                                                     \
    static void pair_##name(void *out, const void *a, const void *b, size_t count)                                     \
    {                                                                                                                  \
        run(out, (const void *const[]){a, b}, 2, (parts)*count, 1);                                                    \
    }                                                                                                                  \
    static ucc_status_t fold_##name(const struct reduction *self, void *out, const void *const *in, unsigned inputs,   \
                                    size_t count, rank_t divisor)                                                      \
    {                                                                                                                  \
        (void)self;                                                                                                    \
        run(out, in, inputs, (parts)*count, divisor);                                                                  \
        return UCC_OK;                                                                                                 \
    }                                                                                                                  \
    const struct reduction reduce_##name = {size, UCC_OP_##op == UCC_OP_AVG ? NULL : pair_##name, fold_##name,         \
                                            __VA_ARGS__};

#define DEFINE(type, op, sum_type, COMBINE, vectors, ...)                                                              \
    RUN(type, op, sum_type, COMBINE, vectors)                                                                          \
    REDUCTION(type##_##op, op, sizeof(stored_##type), run_##type##_##op, 1, __VA_ARGS__)

/* Widening in place must run backwards, which the vector kernels do not. */
#define WIDEN_AND_NARROW(type, wide, sum_type, vectors)                                                                \
    static void widen_##type(void *out, const void *in, size_t count)                                                  \
    {                                                                                                                  \
        struct share share =                                                                                           \
            vector_share((vectors) && out != in ? count : 0, sizeof(stored_##type), sizeof(sum_type));                 \
        for (size_t index = count; index-- > share.count;)                                                             \
            store_##wide(out, index, load_##type(in, index));                                                          \
        if (share.count)                                                                                               \
            share.variant->widen[DT_ID(type)](out, &in, 1, share.count, 1);                                            \
    }                                                                                                                  \
    static void narrow_##type##_AVG(void *out, const void *in, size_t count, rank_t divisor)                           \
    {                                                                                                                  \
        struct share share = vector_share((vectors) ? count : 0, sizeof(stored_##type), sizeof(sum_type));             \
        if (share.count)                                                                                               \
            share.variant->narrow[DT_ID(type)](out, &in, 1, share.count, divisor);                                     \
        for (size_t index = share.count; index < count; index++)                                                       \
            store_##type(out, index, divisor != 1 ? DIVIDE(load_##wide(in, index), divisor) : load_##wide(in, index)); \
    }

/* Integers. Only MAX, MIN and AVG depend on the sign. */

#define INTEGERS(bits, vectors)                                                                                        \
    DEFINE(INT##bits, MAX, int##bits##_t, SCALAR_MAX, vectors, NULL)                                                   \
    DEFINE(INT##bits, MIN, int##bits##_t, SCALAR_MIN, vectors, NULL)                                                   \
    DEFINE(UINT##bits, MAX, uint##bits##_t, SCALAR_MAX, vectors, NULL)                                                 \
    DEFINE(UINT##bits, MIN, uint##bits##_t, SCALAR_MIN, vectors, NULL)                                                 \
    DEFINE(UINT##bits, SUM, uint##bits##_t, SCALAR_SUM, vectors, NULL)                                                 \
    DEFINE(UINT##bits, PROD, uint##bits##_t, SCALAR_PROD, vectors, NULL)                                               \
    DEFINE(UINT##bits, LAND, uint##bits##_t, SCALAR_LAND, vectors, NULL)                                               \
    DEFINE(UINT##bits, LOR, uint##bits##_t, SCALAR_LOR, vectors, NULL)                                                 \
    DEFINE(UINT##bits, LXOR, uint##bits##_t, SCALAR_LXOR, vectors, NULL)                                               \
    DEFINE(UINT##bits, BAND, uint##bits##_t, SCALAR_BAND, vectors, NULL)                                               \
    DEFINE(UINT##bits, BOR, uint##bits##_t, SCALAR_BOR, vectors, NULL)                                                 \
    DEFINE(UINT##bits, BXOR, uint##bits##_t, SCALAR_BXOR, vectors, NULL)

INTEGERS(8, VECTORS)
INTEGERS(16, VECTORS)
INTEGERS(32, VECTORS)
INTEGERS(64, VECTORS)
INTEGERS(128, SCALAR)

/* The accumulators of averages: 64 bits for types of up to 32, and 128 bits for the rest. */
static ALWAYS_INLINE void run_small_sums(void *out, const void *const *in, unsigned inputs, size_t count,
                                         rank_t divisor)
{
    FOLD_ELEMENTS(INT64, int64_t, SCALAR_SUM, true, 0, count)
}
REDUCTION(small_sums, AVG, sizeof(int64_t), run_small_sums, 1, NULL)
DEFINE(INT128, AVG, int128_t, SCALAR_SUM, SCALAR, NULL)
DEFINE(UINT128, AVG, uint128_t, SCALAR_SUM, SCALAR, NULL)

#define INTEGER_AVERAGE(type, wide, sum_type, wide_reduction)                                                          \
    WIDEN_AND_NARROW(type, wide, sum_type, SCALAR)                                                                     \
    DEFINE(type, AVG, sum_type, SCALAR_SUM, SCALAR, &(wide_reduction), widen_##type, narrow_##type##_AVG)

INTEGER_AVERAGE(INT8, INT64, int64_t, reduce_small_sums)
INTEGER_AVERAGE(INT16, INT64, int64_t, reduce_small_sums)
INTEGER_AVERAGE(INT32, INT64, int64_t, reduce_small_sums)
INTEGER_AVERAGE(INT64, INT128, int128_t, reduce_INT128_AVG)
INTEGER_AVERAGE(UINT8, INT64, int64_t, reduce_small_sums)
INTEGER_AVERAGE(UINT16, INT64, int64_t, reduce_small_sums)
INTEGER_AVERAGE(UINT32, INT64, int64_t, reduce_small_sums)
INTEGER_AVERAGE(UINT64, INT128, int128_t, reduce_INT128_AVG)

/* Real and complex numbers. */

#define REALS(type, c_type, vectors)                                                                                   \
    DEFINE(type, SUM, c_type, SCALAR_SUM, vectors, NULL)                                                               \
    DEFINE(type, AVG, c_type, SCALAR_SUM, vectors, NULL)                                                               \
    DEFINE(type, PROD, c_type, SCALAR_PROD, vectors, NULL)                                                             \
    DEFINE(type, MAX, c_type, SCALAR_REAL_MAX, vectors, NULL)                                                          \
    DEFINE(type, MIN, c_type, SCALAR_REAL_MIN, vectors, NULL)

/* The product is the schoolbook one. C's own operator differs between compilers once a part is infinite. */
#define COMPLEXES(type, c_type)                                                                                        \
    static ALWAYS_INLINE void run_##type##_COMPLEX_PROD(void *out, const void *const *in, unsigned inputs,             \
                                                        size_t count, rank_t divisor)                                  \
    {                                                                                                                  \
        (void)divisor;                                                                                                 \
        for (size_t index = 0; index < count; index += 2) {                                                            \
            c_type real = load_##type(in[0], index), imaginary = load_##type(in[0], index + 1);                        \
            for (unsigned k = 1; k < inputs; k++) {                                                                    \
                c_type a = real, b = imaginary, c = load_##type(in[k], index), d = load_##type(in[k], index + 1);      \
                real = a * c - b * d;                                                                                  \
                imaginary = a * d + b * c;                                                                             \
            }                                                                                                          \
            store_##type(out, index, real);                                                                            \
            store_##type(out, index + 1, imaginary);                                                                   \
        }                                                                                                              \
    }                                                                                                                  \
    REDUCTION(type##_COMPLEX_PROD, PROD, 2 * sizeof(c_type), run_##type##_COMPLEX_PROD, 2, NULL)                       \
    REDUCTION(type##_COMPLEX_SUM, SUM, 2 * sizeof(c_type), run_##type##_SUM, 2, NULL)                                  \
    REDUCTION(type##_COMPLEX_AVG, AVG, 2 * sizeof(c_type), run_##type##_AVG, 2, NULL)

REALS(FLOAT32, float, VECTORS)
REALS(FLOAT64, double, VECTORS)
REALS(FLOAT128, long double, SCALAR)
COMPLEXES(FLOAT32, float)
COMPLEXES(FLOAT64, double)
COMPLEXES(FLOAT128, long double)

/* MAX and MIN never round, so their partial results can stay in 16 bits. */
#define HALVES(type)                                                                                                   \
    WIDEN_AND_NARROW(type, FLOAT32, float, VECTORS)                                                                    \
    static void narrow_##type(void *out, const void *in, size_t count, rank_t divisor)                                 \
    {                                                                                                                  \
        (void)divisor;                                                                                                 \
        narrow_##type##_AVG(out, in, count, 1);                                                                        \
    }                                                                                                                  \
    DEFINE(type, SUM, float, SCALAR_SUM, VECTORS, &reduce_FLOAT32_SUM, widen_##type, narrow_##type)                    \
    DEFINE(type, PROD, float, SCALAR_PROD, VECTORS, &reduce_FLOAT32_PROD, widen_##type, narrow_##type)                 \
    DEFINE(type, AVG, float, SCALAR_SUM, VECTORS, &reduce_FLOAT32_AVG, widen_##type, narrow_##type##_AVG)              \
    DEFINE(type, MAX, float, SCALAR_REAL_MAX, VECTORS, NULL)                                                           \
    DEFINE(type, MIN, float, SCALAR_REAL_MIN, VECTORS, NULL)

HALVES(FLOAT16)
HALVES(BFLOAT16)

#define ENTRY(type, op) [UCC_OP_##op] = &reduce_##type##_##op
#define COMPLEX_ROW(type) [DT_ID(type)] = {ENTRY(type, SUM), ENTRY(type, PROD), ENTRY(type, AVG)}
#define REAL_ROW(type)                                                                                                 \
    [DT_ID(type)] = {ENTRY(type, SUM), ENTRY(type, PROD), ENTRY(type, AVG), ENTRY(type, MAX), ENTRY(type, MIN)}
#define INTEGER_ROW(type, bits)                                                                                        \
    [DT_ID(type)] = {ENTRY(type, AVG),  ENTRY(type, MAX),  ENTRY(type, MIN), ENTRY(bits, SUM),                         \
                     ENTRY(bits, PROD), ENTRY(bits, LAND), ENTRY(bits, LOR), ENTRY(bits, LXOR),                        \
                     ENTRY(bits, BAND), ENTRY(bits, BOR),  ENTRY(bits, BXOR)}

const struct reduction *const exec_reductions[UCC_DT_PREDEFINED_LAST][UCC_OP_LAST] = {
    INTEGER_ROW(INT8, UINT8),
    INTEGER_ROW(INT16, UINT16),
    INTEGER_ROW(INT32, UINT32),
    INTEGER_ROW(INT64, UINT64),
    INTEGER_ROW(INT128, UINT128),
    INTEGER_ROW(UINT8, UINT8),
    INTEGER_ROW(UINT16, UINT16),
    INTEGER_ROW(UINT32, UINT32),
    INTEGER_ROW(UINT64, UINT64),
    INTEGER_ROW(UINT128, UINT128),
    REAL_ROW(FLOAT16),
    REAL_ROW(FLOAT32),
    REAL_ROW(FLOAT64),
    REAL_ROW(BFLOAT16),
    REAL_ROW(FLOAT128),
    COMPLEX_ROW(FLOAT32_COMPLEX),
    COMPLEX_ROW(FLOAT64_COMPLEX),
    COMPLEX_ROW(FLOAT128_COMPLEX),
};

const uint8_t exec_element_sizes[UCC_DT_PREDEFINED_LAST] = {1, 2, 4, 8, 16, 1, 2, 4, 8, 16, 2, 4, 8, 2, 16, 8, 16, 32};
_Static_assert(sizeof(long double) == 16, "UCC_DT_FLOAT128 is long double");

const char *const exec_datatype_names[UCC_DT_PREDEFINED_LAST] = {
    "int8",    "int16",    "int32",    "int64",           "int128",          "uint8",
    "uint16",  "uint32",   "uint64",   "uint128",         "float16",         "float32",
    "float64", "bfloat16", "float128", "float32_complex", "float64_complex", "float128_complex",
};

const char *const exec_op_names[UCC_OP_LAST] = {"sum",  "prod", "max",  "min",    "land",   "lor", "lxor",
                                                "band", "bor",  "bxor", "maxloc", "minloc", "avg"};
