#ifdef __aarch64__
#define VECTOR_BYTES 16
#include "exec/vector.h"

#include <arm_neon.h>

static ALWAYS_INLINE lanes_UINT32 load_halves(const uint16_t *base, size_t index)
{
    return (lanes_UINT32)vmovl_u16(vreinterpret_u16_u8(vld1_u8((const void *)(base + index))));
}

static ALWAYS_INLINE void store_halves(uint16_t *base, size_t index, lanes_UINT32 value)
{
    vst1_u8((void *)(base + index), vreinterpret_u8_u16(vmovn_u32((uint32x4_t)value)));
}

static ALWAYS_INLINE lanes_FLOAT32 load_FLOAT16(const uint16_t *base, size_t index)
{
    return (lanes_FLOAT32)vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8((const void *)(base + index))));
}

static ALWAYS_INLINE void store_float16(uint16_t *base, size_t index, lanes_FLOAT32 value)
{
    vst1_u8((void *)(base + index), vreinterpret_u8_f16(vcvt_f16_f32((float32x4_t)value)));
}

static ALWAYS_INLINE void stream_line(void *to, const void *from)
{
    uint8x16x4_t line = vld1q_u8_x4(from);
    __asm__ volatile("stnp %q1, %q2, [%0]\n\tstnp %q3, %q4, [%0, 32]"
                     :
                     : "r"(to), "w"(line.val[0]), "w"(line.val[1]), "w"(line.val[2]), "w"(line.val[3])
                     : "memory");
}

#define stream_fence() __atomic_thread_fence(__ATOMIC_RELEASE)

static ALWAYS_INLINE lanes_FLOAT64 doubles_of(lanes_FLOAT32 floats, bool is_upper)
{
    return (lanes_FLOAT64)vcvt_f64_f32(is_upper ? vget_high_f32((float32x4_t)floats)
                                                : vget_low_f32((float32x4_t)floats));
}

static ALWAYS_INLINE lanes_FLOAT32 floats_of(lanes_FLOAT64 lower, lanes_FLOAT64 upper)
{
    return (lanes_FLOAT32)vcvt_high_f32_f64(vcvt_f32_f64((float64x2_t)lower), (float64x2_t)upper);
}

#include "exec/vector_kernels.h"

DEFINE_VARIANT(neon);
#endif
