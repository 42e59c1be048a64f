/* Bit patterns of the floating-point formats, shared by the scalar and the vector conversions. */
#ifndef TUTTI_EXEC_FORMATS_H
#define TUTTI_EXEC_FORMATS_H

enum {
    FLOAT32_MAGNITUDE = 0x7fffffff,
    FLOAT32_INFINITY = 0x7f800000,
    FLOAT16_SIGN = 0x8000,
    FLOAT16_MAGNITUDE = 0x7fff,
    FLOAT16_INFINITY = 0x7c00,
    FLOAT16_NAN = 0x7e00,
    FLOAT16_SMALLEST_NORMAL = 0x0400,
    FLOAT16_DROPPED_BITS = 13,
    /* As float32 patterns. */
    FLOAT16_BIAS_GAP = (127 - 15) << 23,
    FLOAT16_NORMAL_FROM = (127 - 14) << 23,
    FLOAT16_INFINITE_FROM = (127 + 16) << 23,
    FLOAT32_ONE_HALF = (127 - 1) << 23, /* its last place is worth one subnormal float16 */
};

/* Drops the low bits, rounding to nearest and ties to even. For scalars and for vectors. */
#define SHIFT_ROUNDING(bits, shift) (((bits) + ((1U << ((shift)-1)) - 1) + (((bits) >> (shift)) & 1)) >> (shift))

#endif
