/* What each reduction must give, worked out from the definitions and with none of the library's code. */
#ifndef TUTTI_TEST_EXEC_REFERENCE_H
#define TUTTI_TEST_EXEC_REFERENCE_H

#include "util/base.h"

enum family { SIGNED, UNSIGNED, REAL, COMPLEX };

struct type {
    const char *name;
    enum family family;
    size_t size;
    int exponent_bits; /* of a 16-bit float */
};

extern const struct type reference_types[UCC_DT_PREDEFINED_LAST];

bool reference_has_meaning(const struct type *type, ucc_reduction_op_t op);

void reference_fold(const struct type *type, ucc_reduction_op_t op, void *out, const void *const *in, unsigned inputs,
                    size_t count, rank_t divisor);

/* Seeded values: random bits, ordinary numbers, and the extremes and special values of the type. */
void reference_fill(const struct type *type, void *data, size_t count);

double reference_decode_half(const struct type *type, uint16_t bits);
uint16_t reference_encode_half(const struct type *type, double value);

#endif
