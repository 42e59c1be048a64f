#ifdef __x86_64__
#define VECTOR_BYTES 32
#include "exec/vector.h"

#include <immintrin.h>

static ALWAYS_INLINE lanes_UINT32 load_halves(const uint16_t *base, size_t index)
{
    return (lanes_UINT32)_mm256_cvtepu16_epi32(_mm_loadu_si128((const void *)(base + index)));
}

static ALWAYS_INLINE void store_halves(uint16_t *base, size_t index, lanes_UINT32 value)
{
    __m128i low = _mm256_castsi256_si128((__m256i)value), high = _mm256_extracti128_si256((__m256i)value, 1);
    _mm_storeu_si128((void *)(base + index), _mm_packus_epi32(low, high));
}

static ALWAYS_INLINE lanes_FLOAT32 load_FLOAT16(const uint16_t *base, size_t index)
{
    return _mm256_cvtph_ps(_mm_loadu_si128((const void *)(base + index)));
}

static ALWAYS_INLINE void store_float16(uint16_t *base, size_t index, lanes_FLOAT32 value)
{
    _mm_storeu_si128((void *)(base + index), _mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
}

static ALWAYS_INLINE void stream_line(void *to, const void *from)
{
    _mm256_stream_si256((__m256i *)to, _mm256_loadu_si256((const __m256i_u *)from));
    _mm256_stream_si256((__m256i *)to + 1, _mm256_loadu_si256((const __m256i_u *)from + 1));
}

#define stream_fence _mm_sfence

static ALWAYS_INLINE lanes_FLOAT64 doubles_of(lanes_FLOAT32 floats, bool is_upper)
{
    return _mm256_cvtps_pd(is_upper ? _mm256_extractf128_ps(floats, 1) : _mm256_castps256_ps128(floats));
}

static ALWAYS_INLINE lanes_FLOAT32 floats_of(lanes_FLOAT64 lower, lanes_FLOAT64 upper)
{
    return _mm256_insertf128_ps(_mm256_castps128_ps256(_mm256_cvtpd_ps(lower)), _mm256_cvtpd_ps(upper), 1);
}

#include "exec/vector_kernels.h"

DEFINE_VARIANT(avx2);
#endif
