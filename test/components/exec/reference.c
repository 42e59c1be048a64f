#include "reference.h"

#include <float.h>
#include <math.h>
#include <string.h>

typedef unsigned __int128 word;

const struct type reference_types[UCC_DT_PREDEFINED_LAST] = {
    {"int8", SIGNED, 1},
    {"int16", SIGNED, 2},
    {"int32", SIGNED, 4},
    {"int64", SIGNED, 8},
    {"int128", SIGNED, 16},
    {"uint8", UNSIGNED, 1},
    {"uint16", UNSIGNED, 2},
    {"uint32", UNSIGNED, 4},
    {"uint64", UNSIGNED, 8},
    {"uint128", UNSIGNED, 16},
    {"float16", REAL, 2, 5},
    {"float32", REAL, 4},
    {"float64", REAL, 8},
    {"bfloat16", REAL, 2, 8},
    {"float128", REAL, 16},
    {"float32_complex", COMPLEX, 8},
    {"float64_complex", COMPLEX, 16},
    {"float128_complex", COMPLEX, 32},
};

bool reference_has_meaning(const struct type *type, ucc_reduction_op_t op)
{
    if (op == UCC_OP_SUM || op == UCC_OP_PROD || op == UCC_OP_AVG)
        return true;
    if (op == UCC_OP_MAX || op == UCC_OP_MIN)
        return type->family != COMPLEX;
    return type->family <= UNSIGNED && op != UCC_OP_MAXLOC && op != UCC_OP_MINLOC;
}

static word get_integer(const struct type *type, const char *place)
{
    word value = type->family == SIGNED && (place[type->size - 1] & 0x80) ? ~(word)0 : 0;
    memcpy(&value, place, type->size);
    return value;
}

static word combine_integers(const struct type *type, ucc_reduction_op_t op, word a, word b)
{
    bool less = type->family == SIGNED ? (__int128)a < (__int128)b : a < b;
    switch (op) {
    case UCC_OP_PROD: return a * b;
    case UCC_OP_MAX: return less ? b : a;
    case UCC_OP_MIN: return less ? a : b;
    case UCC_OP_LAND: return a && b;
    case UCC_OP_LOR: return a || b;
    case UCC_OP_LXOR: return !a != !b;
    case UCC_OP_BAND: return a & b;
    case UCC_OP_BOR: return a | b;
    case UCC_OP_BXOR: return a ^ b;
    default: return a + b;
    }
}

static void fold_integer(const struct type *type, ucc_reduction_op_t op, char *out, const void *const *in,
                         unsigned inputs, size_t offset, rank_t divisor)
{
    word sum = get_integer(type, (const char *)in[0] + offset);
    for (unsigned k = 1; k < inputs; k++)
        sum = combine_integers(type, op, sum, get_integer(type, (const char *)in[k] + offset));
    sum = type->family == SIGNED ? (word)((__int128)sum / divisor) : sum / divisor;
    memcpy(out + offset, &sum, type->size);
}

double reference_decode_half(const struct type *type, uint16_t bits)
{
    int fraction_bits = 15 - type->exponent_bits, top = (1 << type->exponent_bits) - 1, one = 1 << fraction_bits;
    int fraction = bits % one, exponent = bits / one & top;
    double value = ldexp(exponent ? one + fraction : fraction, (exponent ? exponent : 1) - top / 2 - fraction_bits);
    if (exponent == top)
        value = fraction ? NAN : INFINITY;
    return bits >> 15 ? -value : value;
}

uint16_t reference_encode_half(const struct type *type, double value)
{
    int fraction_bits = 15 - type->exponent_bits, top = (1 << type->exponent_bits) - 1, one = 1 << fraction_bits;
    if (isnan(value))
        return top * one + one / 2;
    double code = top * one;
    if (isfinite(value)) {
        int lowest = 1 - top / 2, exponent = fabs(value) < ldexp(1, lowest) ? lowest : ilogb(value);
        code = fmin(code, (exponent - lowest) * one + rint(ldexp(fabs(value), fraction_bits - exponent)));
    }
    return (uint16_t)code | (signbit(value) ? 0x8000 : 0);
}

union real {
    uint16_t half;
    float single;
    double twice;
    long double widest;
};

static size_t part_size(const struct type *type)
{
    return type->family == COMPLEX ? type->size / 2 : type->size;
}

static long double get_real(const struct type *type, const char *place)
{
    union real real;
    memcpy(&real, place, part_size(type));
    switch (part_size(type)) {
    case 2: return reference_decode_half(type, real.half);
    case 4: return real.single;
    case 8: return real.twice;
    default: return real.widest;
    }
}

static void put_real(const struct type *type, char *place, long double value)
{
    union real real;
    value = isnan(value) ? NAN : value;
    switch (part_size(type)) {
    case 2: real.half = reference_encode_half(type, (double)value); break;
    case 4: real.single = (float)value; break;
    case 8: real.twice = (double)value; break;
    default: real.widest = value;
    }
    memset(place, 0, part_size(type));
    memcpy(place, &real, min_size(part_size(type), LDBL_MANT_DIG == 64 ? 10 : 16));
}

#define ARITHMETIC(a, sign, b) ((sign) == '+' ? (a) + (b) : (sign) == '*' ? (a) * (b) : (a) / (b))

/* One operation in the precision of the type's accumulator. */
static long double compute(const struct type *type, long double a, char sign, long double b)
{
    if (part_size(type) <= 4)
        return ARITHMETIC((float)a, sign, (float)b);
    if (part_size(type) == 8)
        return ARITHMETIC((double)a, sign, (double)b);
    return ARITHMETIC(a, sign, b);
}

static long double combine_reals(const struct type *type, ucc_reduction_op_t op, long double a, long double b)
{
    if (op != UCC_OP_MAX && op != UCC_OP_MIN)
        return compute(type, a, op == UCC_OP_PROD ? '*' : '+', b);
    if (isnan(a) || isnan(b))
        return NAN;
    bool less = a < b || (signbit(a) && !signbit(b));
    return less == (op == UCC_OP_MIN) ? a : b;
}

static void fold_real(const struct type *type, ucc_reduction_op_t op, char *out, const void *const *in, unsigned inputs,
                      size_t offset, rank_t divisor)
{
    /* A real number is read as both parts of a complex one. */
    size_t second = offset + type->size - part_size(type);
    long double a = get_real(type, (const char *)in[0] + offset), b = get_real(type, (const char *)in[0] + second);
    for (unsigned k = 1; k < inputs; k++) {
        long double c = get_real(type, (const char *)in[k] + offset), d = get_real(type, (const char *)in[k] + second);
        long double first_part = combine_reals(type, op, a, c), second_part = combine_reals(type, op, b, d);
        if (type->family == COMPLEX && op == UCC_OP_PROD) {
            first_part = compute(type, first_part, '+', -second_part);
            second_part = compute(type, compute(type, a, '*', d), '+', compute(type, b, '*', c));
        }
        a = first_part;
        b = second_part;
    }
    put_real(type, out + offset, compute(type, a, '/', divisor));
    put_real(type, out + second, compute(type, b, '/', divisor));
}

void reference_fold(const struct type *type, ucc_reduction_op_t op, void *out, const void *const *in, unsigned inputs,
                    size_t count, rank_t divisor)
{
    for (size_t i = 0; i < count; i++)
        (type->family <= UNSIGNED ? fold_integer : fold_real)(type, op, out, in, inputs, i * type->size,
                                                              op == UCC_OP_AVG ? divisor : 1);
}

static uint64_t random_word(void)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return state ^ (state >> 29);
}

void reference_fill(const struct type *type, void *data, size_t count)
{
    static const long double reals[] = {0.0L,         -0.0L,     0.0L,         -0.0L,   1,        -1,
                                        INFINITY,     -INFINITY, NAN,          65504,   0x1p-24L, FLT_MAX,
                                        FLT_TRUE_MIN, DBL_MAX,   DBL_TRUE_MIN, LDBL_MAX};
    size_t size = part_size(type);
    word top = (word)1 << (8 * size - 1);
    const word integers[] = {0, 0, 1, 2, ~(word)0, top, top - 1};
    for (char *place = data; place < (char *)data + count * type->size; place += size) {
        uint64_t choice = random_word() >> 32;
        word bits = (word)random_word() << 64 | random_word();
        if (type->family <= UNSIGNED && choice % 2)
            bits = integers[choice / 2 % ARRAY_LENGTH(integers)];
        memcpy(place, &bits, size);
        if (type->family <= UNSIGNED)
            continue;
        if (choice % 4 == 0)
            put_real(type, place, reals[choice / 4 % ARRAY_LENGTH(reals)]);
        else if (choice % 4 != 1 || size == 16) /* random bits are often no valid x87 number */
            put_real(type, place, (long double)(int64_t)bits * 0x1p-60L);
        if (size == 16 && LDBL_MANT_DIG == 64)
            memset(place + 10, (int)choice, 6);
    }
}
