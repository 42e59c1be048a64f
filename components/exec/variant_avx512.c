#ifdef __x86_64__
#define VECTOR_BYTES 64
#include "exec/vector.h"

#include <immintrin.h>

static ALWAYS_INLINE lanes_UINT32 load_halves(const uint16_t *base, size_t index)
{
    return (lanes_UINT32)_mm512_cvtepu16_epi32(_mm256_loadu_si256((const void *)(base + index)));
}

static ALWAYS_INLINE void store_halves(uint16_t *base, size_t index, lanes_UINT32 value)
{
    _mm256_storeu_si256((void *)(base + index), _mm512_cvtepi32_epi16((__m512i)value));
}

static ALWAYS_INLINE lanes_FLOAT32 load_FLOAT16(const uint16_t *base, size_t index)
{
    return _mm512_cvtph_ps(_mm256_loadu_si256((const void *)(base + index)));
}

static ALWAYS_INLINE void store_float16(uint16_t *base, size_t index, lanes_FLOAT32 value)
{
    _mm256_storeu_si256((void *)(base + index), _mm512_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
}

static ALWAYS_INLINE void stream_line(void *to, const void *from)
{
    _mm512_stream_si512(to, _mm512_loadu_si512(from));
}

#define stream_fence _mm_sfence

static ALWAYS_INLINE lanes_FLOAT64 doubles_of(lanes_FLOAT32 floats, bool is_upper)
{
    return _mm512_cvtps_pd(is_upper ? _mm512_extractf32x8_ps(floats, 1) : _mm512_castps512_ps256(floats));
}

static ALWAYS_INLINE lanes_FLOAT32 floats_of(lanes_FLOAT64 lower, lanes_FLOAT64 upper)
{
    return _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(lower)), _mm512_cvtpd_ps(upper), 1);
}

#include "exec/vector_kernels.h"

DEFINE_VARIANT(avx512);
#endif
