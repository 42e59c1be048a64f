/* Long accumulators: integers that hold any sum of MAX_RANKS floating-point values, in units of the least subnormal.
 * They use no floating-point instruction. */
#ifndef TUTTI_EXEC_ACCUMULATOR_H
#define TUTTI_EXEC_ACCUMULATOR_H

#include "util/base.h"

#include <float.h>

struct float_format {
    unsigned bytes, precision, exponent_bits;
    bool stores_leading_bit; /* as x87 does */
};

#define FORMAT_FLOAT16 2, 11, 5
#define FORMAT_BFLOAT16 2, 8, 8
#define FORMAT_FLOAT32 4, 24, 8
#define FORMAT_FLOAT64 8, 53, 11
#define FORMAT_FLOAT128 16, LDBL_MANT_DIG, 15

/* A word of flags, and then two's complement words from the lowest up. They have room for the carries and a sign. */
enum { ACCUMULATOR_HEADROOM = 21 };
#define WORDS_FOR(bytes, precision, exponent_bits)                                                                     \
    (1 + ((1U << (exponent_bits)) - 3 + (precision) + ACCUMULATOR_HEADROOM + 63) / 64)
#define ACCUMULATOR_WORDS(...) WORDS_FOR(__VA_ARGS__)

extern const struct float_format format_FLOAT16, format_BFLOAT16, format_FLOAT32, format_FLOAT64, format_FLOAT128;

/* Each works on `count` values or accumulators, at any alignment, and `out` may begin where an input does. */
void accumulators_from_values(const struct float_format *format, void *out, const void *in, size_t count);
void accumulators_add(const struct float_format *format, void *out, const void *const *in, unsigned inputs,
                      size_t count);
void accumulators_round(const struct float_format *format, void *out, const void *in, size_t count, rank_t divisor);

/* All three for the values at `index`. The result goes to `out` itself. */
void accumulate_values(const struct float_format *format, void *out, const void *const *in, unsigned inputs,
                       size_t index, rank_t divisor);

/* How many results have been made in accumulators. */
uint64_t accumulators_rounded(void);

#endif
