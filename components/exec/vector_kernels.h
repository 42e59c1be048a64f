/* The kernels of a variant, written once. Before including this, a variant includes vector.h and defines:
 *   load_halves, store_halves      16-bit values to and from 32-bit lanes
 *   load_FLOAT16, store_float16    the same, converting; the only NaN to store is the standard one
 *   stream_line, stream_fence      a copy of one cache line to an aligned place, past the cache */
#ifndef TUTTI_EXEC_VECTOR_KERNELS_H
#define TUTTI_EXEC_VECTOR_KERNELS_H

#include <math.h>
#include <string.h>

/* CPUs differ in which NaN an operation gives, so only one NaN is ever stored. */
#define STANDARD_NAN(value) (__typeof__(value))SELECT((value) != (value), (__typeof__(value)){0} + NAN, value)
#define AS_IT_IS(value) value

#define LOAD_AND_STORE(type, CLEAN)                                                                                    \
    static ALWAYS_INLINE lanes_##type load_##type(const void *base, size_t index)                                      \
    {                                                                                                                  \
        lanes_##type value;                                                                                            \
        memcpy(&value, (const char *)base + index * sizeof value[0], sizeof value);                                    \
        return value;                                                                                                  \
    }                                                                                                                  \
    static ALWAYS_INLINE void store_##type(void *base, size_t index, lanes_##type value)                               \
    {                                                                                                                  \
        value = CLEAN(value);                                                                                          \
        memcpy((char *)base + index * sizeof value[0], &value, sizeof value);                                          \
    }

LOAD_AND_STORE(FLOAT32, STANDARD_NAN)
LOAD_AND_STORE(FLOAT64, STANDARD_NAN)

static ALWAYS_INLINE void store_FLOAT16(void *base, size_t index, lanes_FLOAT32 value)
{
    store_float16(base, index, STANDARD_NAN(value));
}

static ALWAYS_INLINE lanes_FLOAT32 load_BFLOAT16(const void *base, size_t index)
{
    return (lanes_FLOAT32)(load_halves(base, index) << 16);
}

static ALWAYS_INLINE void store_BFLOAT16(void *base, size_t index, lanes_FLOAT32 value)
{
    lanes_UINT32 bits = (lanes_UINT32)STANDARD_NAN(value);
    store_halves(base, index, SHIFT_ROUNDING(bits, 16));
}

/* A core's own prefetcher stops at each page and follows few streams, so long loops ask ahead for their lines. */
enum { READ_AHEAD = 2 * KIB, WRITE_AHEAD = KIB, FETCHED_FROM = 8 * KIB };

static ALWAYS_INLINE void fetch_to_read(const void *address, size_t bytes)
{
    _Pragma("GCC unroll 4") for (size_t offset = 0; offset < bytes; offset += CACHE_LINE)
        __builtin_prefetch((const char *)address + READ_AHEAD + offset, 0, 2);
}

static ALWAYS_INLINE void fetch_to_write(void *address, size_t bytes)
{
    _Pragma("GCC unroll 4") for (size_t offset = 0; offset < bytes; offset += CACHE_LINE)
        prefetch_to_write((char *)address + WRITE_AHEAD + offset);
}

#define STORED_BYTES(type)                                                                                             \
    (UCC_DT_##type == UCC_DT_FLOAT16 || UCC_DT_##type == UCC_DT_BFLOAT16 ? 2 : sizeof load_##type(NULL, 0)[0])

/* Folds `width` vectors at `index`. Their accumulators stay in registers while the inputs pass. */
#define FOLD_VECTORS(width, from, to, sum, COMBINE, divides)                                                           \
    {                                                                                                                  \
        sum sums[width];                                                                                               \
        _Pragma("GCC unroll 4") for (size_t v = 0; v < (width); v++) sums[v] = load_##from(in[0], index + v * lanes);  \
        for (unsigned k = 1; k < inputs; k++) {                                                                        \
            _Pragma("GCC unroll 4") for (size_t v = 0; v < (width); v++)                                               \
            {                                                                                                          \
                sum next = load_##from(in[k], index + v * lanes);                                                      \
                sums[v] = (sum)COMBINE(sums[v], next);                                                                 \
            }                                                                                                          \
        }                                                                                                              \
        if ((divides) && unlikely(divisor != 1)) {                                                                     \
            _Pragma("GCC unroll 4") for (size_t v = 0; v < (width); v++) sums[v] /= (__typeof__(sums[0][0]))divisor;   \
        }                                                                                                              \
        _Pragma("GCC unroll 4") for (size_t v = 0; v < (width); v++) store_##to(out, index + v * lanes, sums[v]);      \
    }

/* With `is_common`, two inputs get a copy of the loop that keeps their addresses in registers. */
#define KERNEL(name, from, to, sum, COMBINE, divides, is_common)                                                       \
    static ALWAYS_INLINE size_t name##_most(void *out, const void *const *in, unsigned inputs, size_t count,           \
                                            rank_t divisor)                                                            \
    {                                                                                                                  \
        const size_t lanes = sizeof(sum) / sizeof((sum){0}[0]);                                                        \
        bool is_long = count >= FETCHED_FROM / STORED_BYTES(from);                                                     \
        size_t index = 0;                                                                                              \
        for (; index + 4 * lanes <= count; index += 4 * lanes) {                                                       \
            if (is_long) {                                                                                             \
                fetch_to_read((const char *)in[0] + index * STORED_BYTES(from), 4 * lanes * STORED_BYTES(from));       \
                for (unsigned k = 1; k < inputs; k++)                                                                  \
                    fetch_to_read((const char *)in[k] + index * STORED_BYTES(from), 4 * lanes * STORED_BYTES(from));   \
                fetch_to_write((char *)out + index * STORED_BYTES(to), 4 * lanes * STORED_BYTES(to));                  \
            }                                                                                                          \
            FOLD_VECTORS(4, from, to, sum, COMBINE, divides)                                                           \
        }                                                                                                              \
        return index;                                                                                                  \
    }                                                                                                                  \
    static void name(void *out, const void *const *in, unsigned inputs, size_t count, rank_t divisor)                  \
    {                                                                                                                  \
        const size_t lanes = sizeof(sum) / sizeof((sum){0}[0]);                                                        \
        size_t index = (is_common) && inputs == 2 && divisor == 1                                                      \
                           ? name##_most(out, (const void *const[]){in[0], in[1]}, 2, count, 1)                        \
                           : name##_most(out, in, inputs, count, divisor);                                             \
        for (; index < count; index += lanes)                                                                          \
            FOLD_VECTORS(1, from, to, sum, COMBINE, divides)                                                           \
    }

/* clang-format off */
#define SIGNED_KERNELS(X, type) X(type, type, MAX, LANES_MAX, false) X(type, type, MIN, LANES_MIN, false)
#define UNSIGNED_KERNELS(X, type) SIGNED_KERNELS(X, type) \
    X(type, type, SUM, LANES_SUM, false)   X(type, type, PROD, LANES_PROD, false) \
    X(type, type, LAND, LANES_LAND, false) X(type, type, BAND, LANES_BAND, false) \
    X(type, type, LOR, LANES_LOR, false)   X(type, type, BOR, LANES_BOR, false) \
    X(type, type, LXOR, LANES_LXOR, false) X(type, type, BXOR, LANES_BXOR, false)
#define REAL_KERNELS(X, type, sum) \
    X(type, sum, SUM, LANES_SUM, true)       X(type, sum, PROD, LANES_PROD, false) \
    X(type, sum, MAX, LANES_REAL_MAX, false) X(type, sum, MIN, LANES_REAL_MIN, false)
#define ALL_KERNELS(X) \
    SIGNED_KERNELS(X, INT8)  UNSIGNED_KERNELS(X, UINT8)  REAL_KERNELS(X, FLOAT16, FLOAT32) \
    SIGNED_KERNELS(X, INT16) UNSIGNED_KERNELS(X, UINT16) REAL_KERNELS(X, BFLOAT16, FLOAT32) \
    SIGNED_KERNELS(X, INT32) UNSIGNED_KERNELS(X, UINT32) REAL_KERNELS(X, FLOAT32, FLOAT32) \
    SIGNED_KERNELS(X, INT64) UNSIGNED_KERNELS(X, UINT64) REAL_KERNELS(X, FLOAT64, FLOAT64)

LOAD_AND_STORE(INT8, AS_IT_IS)  LOAD_AND_STORE(UINT8, AS_IT_IS)
LOAD_AND_STORE(INT16, AS_IT_IS) LOAD_AND_STORE(UINT16, AS_IT_IS)
LOAD_AND_STORE(INT32, AS_IT_IS) LOAD_AND_STORE(UINT32, AS_IT_IS)
LOAD_AND_STORE(INT64, AS_IT_IS) LOAD_AND_STORE(UINT64, AS_IT_IS)

#define DEFINE_FOLD(type, sum, op, COMBINE, divides) \
    KERNEL(fold_##type##_##op, type, type, lanes_##sum, COMBINE, divides, UCC_OP_##op == UCC_OP_SUM)
ALL_KERNELS(DEFINE_FOLD)

KERNEL(widen_FLOAT16, FLOAT16, FLOAT32, lanes_FLOAT32, LANES_SUM, false, false)
KERNEL(widen_BFLOAT16, BFLOAT16, FLOAT32, lanes_FLOAT32, LANES_SUM, false, false)
KERNEL(narrow_FLOAT16, FLOAT32, FLOAT16, lanes_FLOAT32, LANES_SUM, true, false)
KERNEL(narrow_BFLOAT16, FLOAT32, BFLOAT16, lanes_FLOAT32, LANES_SUM, true, false)
/* clang-format on */

#include "exec/vector_copies.h"
#include "exec/vector_sums.h"

#define FOLD_ENTRY(type, sum, op, COMBINE, divides) [DT_ID(type)][UCC_OP_##op] = fold_##type##_##op,

#define DEFINE_VARIANT(variant_name)                                                                                   \
    const struct variant variant_##variant_name = {                                                                    \
        .name = #variant_name,                                                                                         \
        .bits = 8 * VECTOR_BYTES,                                                                                      \
        .fold = {ALL_KERNELS(FOLD_ENTRY)},                                                                             \
        .widen = {[DT_ID(FLOAT16)] = widen_FLOAT16, [DT_ID(BFLOAT16)] = widen_BFLOAT16},                               \
        .narrow = {[DT_ID(FLOAT16)] = narrow_FLOAT16, [DT_ID(BFLOAT16)] = narrow_BFLOAT16},                            \
        SUMMED_TYPES(SUM_ENTRIES).copy = {copy_vector, copy_prefetching, copy_string, copy_streaming},                 \
    }

#endif
