/* One element at a time: for each datatype load_TYPE and store_TYPE, and the operations on what they give. */
#ifndef TUTTI_EXEC_SCALAR_H
#define TUTTI_EXEC_SCALAR_H

#include "exec/formats.h"
#include "util/base.h"

#include <float.h>
#include <math.h>
#include <string.h>

typedef __int128 int128_t;
typedef unsigned __int128 uint128_t;

/* CPUs differ in which NaN an operation gives, so only one NaN is ever stored. */
#define STANDARD_NAN(value) (unlikely(isnan(value)) ? NAN : (value))
#define AS_IT_IS(value) value

#define LOAD_AND_STORE(type, c_type, CLEAN)                                                                            \
    typedef c_type __attribute__((aligned(1), may_alias)) stored_##type;                                               \
    static ALWAYS_INLINE c_type load_##type(const void *base, size_t index)                                            \
    {                                                                                                                  \
        return ((const stored_##type *)base)[index];                                                                   \
    }                                                                                                                  \
    static ALWAYS_INLINE void store_##type(void *base, size_t index, c_type value)                                     \
    {                                                                                                                  \
        ((stored_##type *)base)[index] = CLEAN(value);                                                                 \
    }

LOAD_AND_STORE(INT8, int8_t, AS_IT_IS)
LOAD_AND_STORE(INT16, int16_t, AS_IT_IS)
LOAD_AND_STORE(INT32, int32_t, AS_IT_IS)
LOAD_AND_STORE(INT64, int64_t, AS_IT_IS)
LOAD_AND_STORE(INT128, int128_t, AS_IT_IS)
LOAD_AND_STORE(UINT8, uint8_t, AS_IT_IS)
LOAD_AND_STORE(UINT16, uint16_t, AS_IT_IS)
LOAD_AND_STORE(UINT32, uint32_t, AS_IT_IS)
LOAD_AND_STORE(UINT64, uint64_t, AS_IT_IS)
LOAD_AND_STORE(UINT128, uint128_t, AS_IT_IS)
LOAD_AND_STORE(FLOAT32, float, STANDARD_NAN)
LOAD_AND_STORE(FLOAT64, double, STANDARD_NAN)
LOAD_AND_STORE(LONG_DOUBLE, long double, STANDARD_NAN)

typedef stored_UINT16 stored_FLOAT16, stored_BFLOAT16;
typedef stored_LONG_DOUBLE stored_FLOAT128;

#define load_FLOAT128 load_LONG_DOUBLE

static ALWAYS_INLINE void store_FLOAT128(void *base, size_t index, long double value)
{
    store_LONG_DOUBLE(base, index, value);
    /* The x87 format leaves six bytes unused, and they too must be equal on all ranks. */
    if (LDBL_MANT_DIG == 64)
        memset((char *)base + index * sizeof value + 10, 0, sizeof value - 10);
}

union float_bits {
    float value;
    uint32_t bits;
};

static ALWAYS_INLINE float float_of(uint32_t bits)
{
    return (union float_bits){.bits = bits}.value;
}

static ALWAYS_INLINE uint32_t bits_of(float value)
{
    return (union float_bits){.value = value}.bits;
}

static ALWAYS_INLINE float load_BFLOAT16(const void *base, size_t index)
{
    return float_of((uint32_t)load_UINT16(base, index) << 16);
}

static ALWAYS_INLINE void store_BFLOAT16(void *base, size_t index, float value)
{
    uint32_t bits = bits_of(STANDARD_NAN(value));
    store_UINT16(base, index, SHIFT_ROUNDING(bits, 16));
}

static inline float load_FLOAT16(const void *base, size_t index)
{
    uint32_t half = load_UINT16(base, index), magnitude = half & FLOAT16_MAGNITUDE;
    uint32_t bits = (magnitude << FLOAT16_DROPPED_BITS) + FLOAT16_BIAS_GAP;
    if (unlikely(magnitude < FLOAT16_SMALLEST_NORMAL))
        bits = bits_of((float)magnitude * 0x1p-24F);
    else if (unlikely(magnitude >= FLOAT16_INFINITY))
        bits |= FLOAT32_INFINITY;
    return float_of(bits | (half & FLOAT16_SIGN) << 16);
}

static inline void store_FLOAT16(void *base, size_t index, float value)
{
    uint32_t magnitude = bits_of(value) & FLOAT32_MAGNITUDE, sign = bits_of(value) >> 16 & FLOAT16_SIGN;
    uint32_t half = sign | SHIFT_ROUNDING(magnitude - FLOAT16_BIAS_GAP, FLOAT16_DROPPED_BITS);
    if (unlikely(magnitude < FLOAT16_NORMAL_FROM))
        half = sign | (bits_of(float_of(magnitude) + 0.5F) - FLOAT32_ONE_HALF);
    else if (unlikely(magnitude >= FLOAT16_INFINITE_FROM))
        half = magnitude > FLOAT32_INFINITY ? FLOAT16_NAN : sign | FLOAT16_INFINITY;
    store_UINT16(base, index, half);
}

#define SCALAR_SUM(a, b) ((a) + (b))
#define SCALAR_PROD(a, b) ((a) * (b))
#define SCALAR_MAX(a, b) ((a) > (b) ? (a) : (b))
#define SCALAR_MIN(a, b) ((a) < (b) ? (a) : (b))
#define SCALAR_LAND(a, b) (((a) != 0) & ((b) != 0))
#define SCALAR_LOR(a, b) (((a) | (b)) != 0)
#define SCALAR_LXOR(a, b) (((a) != 0) ^ ((b) != 0))
#define SCALAR_BAND(a, b) ((a) & (b))
#define SCALAR_BOR(a, b) ((a) | (b))
#define SCALAR_BXOR(a, b) ((a) ^ (b))

/* A NaN wins, and -0 is below +0. */
#define SCALAR_REAL_MAX(a, b)                                                                                          \
    (likely(islessgreater(a, b)) ? SCALAR_MAX(a, b) : (a) != (b) ? NAN : signbit(a) ? (b) : (a))
#define SCALAR_REAL_MIN(a, b)                                                                                          \
    (likely(islessgreater(a, b)) ? SCALAR_MIN(a, b) : (a) != (b) ? NAN : signbit(a) ? (a) : (b))

/* Exact for MAX_RANKS values of 32 bits, whose sum has at most 52, and far quicker than a 64-bit division. */
static ALWAYS_INLINE int64_t divide_small_sum(int64_t sum, rank_t divisor)
{
    return (int64_t)((double)sum / divisor);
}

#define DIVIDE(sum, divisor)                                                                                           \
    _Generic(sum, int64_t : divide_small_sum((int64_t)(sum), divisor), default : (sum) / (__typeof__(sum))(divisor))

#endif
