/* For any CPU: the compiler maps these vectors onto whatever the baseline has. */
#define VECTOR_BYTES 16
#include "exec/vector.h"

#include <string.h>

typedef uint16_t halves __attribute__((vector_size(VECTOR_BYTES / 2)));

/* RHEL 8 has GCC 8. */
#if defined(__clang__) || __GNUC__ >= 9
#define CONVERT __builtin_convertvector
#else
#define CONVERT(lanes, Type) ((Type){(lanes)[0], (lanes)[1], (lanes)[2], (lanes)[3]})
#endif

static ALWAYS_INLINE lanes_UINT32 load_halves(const uint16_t *base, size_t index)
{
    halves value;
    memcpy(&value, (const char *)base + index * sizeof *base, sizeof value);
    return CONVERT(value, lanes_UINT32);
}

static ALWAYS_INLINE void store_halves(uint16_t *base, size_t index, lanes_UINT32 value)
{
    halves packed = CONVERT(value, halves);
    memcpy((char *)base + index * sizeof *base, &packed, sizeof packed);
}

static ALWAYS_INLINE lanes_FLOAT32 load_FLOAT16(const uint16_t *base, size_t index)
{
    lanes_UINT32 half = load_halves(base, index);
    lanes_INT32 magnitude = (lanes_INT32)half & FLOAT16_MAGNITUDE;
    lanes_INT32 normal = (magnitude << FLOAT16_DROPPED_BITS) + FLOAT16_BIAS_GAP;
    normal |= (magnitude >= FLOAT16_INFINITY) & FLOAT32_INFINITY;
    lanes_FLOAT32 subnormal = CONVERT(magnitude, lanes_FLOAT32) * 0x1p-24F;
    lanes_INT32 bits = SELECT(magnitude < FLOAT16_SMALLEST_NORMAL, subnormal, normal);
    return (lanes_FLOAT32)((lanes_UINT32)bits | (half & FLOAT16_SIGN) << 16);
}

static ALWAYS_INLINE void store_float16(uint16_t *base, size_t index, lanes_FLOAT32 value)
{
    lanes_INT32 magnitude = (lanes_INT32)value & FLOAT32_MAGNITUDE;
    lanes_UINT32 normal = SHIFT_ROUNDING((lanes_UINT32)magnitude - FLOAT16_BIAS_GAP, FLOAT16_DROPPED_BITS);
    lanes_INT32 subnormal = (lanes_INT32)((lanes_FLOAT32)magnitude + 0.5F) - FLOAT32_ONE_HALF;
    lanes_INT32 special = ((magnitude > FLOAT32_INFINITY) & FLOAT16_NAN) | FLOAT16_INFINITY;
    lanes_INT32 finite = SELECT(magnitude < FLOAT16_NORMAL_FROM, subnormal, normal);
    lanes_INT32 half = SELECT(magnitude < FLOAT16_INFINITE_FROM, finite, special);
    store_halves(base, index, (lanes_UINT32)half | ((lanes_UINT32)value >> 16 & FLOAT16_SIGN));
}

#define stream_line(to, from) memcpy(to, from, CACHE_LINE)
#define stream_fence() __atomic_thread_fence(__ATOMIC_RELEASE)

static ALWAYS_INLINE lanes_FLOAT64 doubles_of(lanes_FLOAT32 floats, bool is_upper)
{
    return is_upper ? (lanes_FLOAT64){floats[2], floats[3]} : (lanes_FLOAT64){floats[0], floats[1]};
}

static ALWAYS_INLINE lanes_FLOAT32 floats_of(lanes_FLOAT64 lower, lanes_FLOAT64 upper)
{
    return (lanes_FLOAT32){(float)lower[0], (float)lower[1], (float)upper[0], (float)upper[1]};
}

#include "exec/vector_kernels.h"

DEFINE_VARIANT(generic);
