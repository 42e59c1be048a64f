/* The sequences repeat after a prime number of elements, so filling and checking are copies and comparisons.
 * Operands are small integers, few of them other than neutral, so that results are exact in every type and order. */
#include "perftest.h"

#include <complex.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { PERIOD = 4099, CONTRIBUTORS = 6, LARGEST_OPERAND = 15 };

struct reference {
    const struct datatype *datatype;
    bool reduces;
    double tolerance;
    char *sent, *expected;
};

uint64_t scramble(uint64_t seed, uint64_t a, uint64_t b)
{
    uint64_t bits = (seed + 1) * 0x9e3779b97f4a7c15 + a * 0xc2b2ae3d27d4eb4f + b * 0x165667b19e3779f9;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

/* The 16-bit floats, for values that are not negative. A mantissa that rounds up carries into the exponent. */
static uint16_t to_short_float(double value, int mantissa_bits, int bias)
{
    int exponent = value == 0 || ilogb(value) < 1 - bias ? 1 - bias : ilogb(value);
    return (uint16_t)(((exponent + bias - 1) << mantissa_bits) + lrint(ldexp(value, mantissa_bits - exponent)));
}

static double from_short_float(uint16_t bits, int mantissa_bits, int bias)
{
    int exponent = bits >> mantissa_bits ? bits >> mantissa_bits : 1;
    return ldexp(bits - ((exponent - 1) << mantissa_bits), exponent - bias - mantissa_bits);
}

static void store_real(void *element, size_t size, double value)
{
    if (size == sizeof(float))
        *(float *)element = (float)value;
    else if (size == sizeof(double))
        *(double *)element = value;
    else
        *(long double *)element = value;
}

static double load_real(const void *element, size_t size)
{
    return size == sizeof(float)    ? *(const float *)element
           : size == sizeof(double) ? *(const double *)element
                                    : (double)*(const long double *)element;
}

/* Into zeroed memory. Every integer result fits the lowest byte, which comes first on the machines that we support. */
static void store(const struct datatype *type, void *element, double complex value)
{
    switch (type->number) {
    case INTEGER: *(uint8_t *)element = (uint8_t)creal(value); break;
    case HALF: *(uint16_t *)element = to_short_float(creal(value), 10, 15); break;
    case BRAIN: *(uint16_t *)element = to_short_float(creal(value), 7, 127); break;
    case REAL: store_real(element, type->size, creal(value)); break;
    case COMPLEX:
        store_real(element, type->size / 2, creal(value));
        store_real((char *)element + type->size / 2, type->size / 2, cimag(value));
    }
}

static double complex load_float(const struct datatype *type, const void *element)
{
    switch (type->number) {
    case HALF: return from_short_float(*(const uint16_t *)element, 10, 15);
    case BRAIN: return from_short_float(*(const uint16_t *)element, 7, 127);
    case REAL: return load_real(element, type->size);
    default:
        return load_real(element, type->size / 2) +
               I * load_real((const char *)element + type->size / 2, type->size / 2);
    }
}

static double neutral(ucc_reduction_op_t op)
{
    if (op == UCC_OP_PROD || op == UCC_OP_LAND)
        return 1;
    return op == UCC_OP_MIN || op == UCC_OP_BAND ? LARGEST_OPERAND : 0;
}

static double complex operand(const struct options *options, uint32_t rank, size_t position)
{
    uint64_t bits = scramble(options->seed, rank, position);
    double value = (double)(bits % (LARGEST_OPERAND + 1));
    if (options->op == UCC_OP_PROD)
        value = (double)(1 + bits % 2);
    if (options->op == UCC_OP_LAND || options->op == UCC_OP_LOR || options->op == UCC_OP_LXOR)
        value = (double)(bits % 2);
    return options->datatype->number == COMPLEX && bits >> 63 ? value * I : value;
}

static double complex combine(ucc_reduction_op_t op, double complex left, double complex right)
{
    int a = (int)creal(left), b = (int)creal(right);
    switch (op) {
    case UCC_OP_PROD: return left * right;
    case UCC_OP_MIN: return a < b ? a : b;
    case UCC_OP_MAX: return a > b ? a : b;
    case UCC_OP_LAND:
    case UCC_OP_BAND: return a & b;
    case UCC_OP_LOR:
    case UCC_OP_BOR: return a | b;
    case UCC_OP_LXOR:
    case UCC_OP_BXOR: return a ^ b;
    default: return left + right;
    }
}

static void prepare_reduction(struct reference *reference, const struct options *options, uint32_t rank, uint32_t size)
{
    const struct datatype *type = options->datatype;
    uint32_t stride = (size + CONTRIBUTORS - 1) / CONTRIBUTORS;
    ucc_coll_type_t kind = options->collective->type;
    uint32_t operands = kind == TUTTI_COLL_TYPE_SCAN ? rank + 1 : kind == TUTTI_COLL_TYPE_EXSCAN ? rank : size;
    for (size_t position = 0; position < PERIOD; position++) {
        double complex mine = neutral(options->op), result = mine;
        for (uint32_t peer = position % stride; peer < size; peer += stride) {
            double complex value = operand(options, peer, position);
            result = peer < operands ? combine(options->op, result, value) : result;
            mine = peer == rank ? value : mine;
        }
        store(type, reference->sent + position * type->size, mine);
        store(type, reference->expected + position * type->size,
              options->op == UCC_OP_AVG && operands ? result / operands : result);
    }
    /* An average may be a quotient, or a product with the reciprocal. */
    if (options->op == UCC_OP_AVG)
        reference->tolerance = type->number == BRAIN ? 0x1p-7 : type->number == HALF ? 0x1p-10 : 0x1p-22;
}

struct reference *reference_create(const struct options *options, uint32_t rank, uint32_t size)
{
    size_t element = options->datatype->size;
    struct reference *reference = allocate_zeroed(1, sizeof *reference);
    *reference = (struct reference){options->datatype, options->collective->traits & REDUCES, 0,
                                    allocate_zeroed(PERIOD, element), allocate_zeroed(PERIOD, element)};
    if (reference->reduces)
        prepare_reduction(reference, options, rank, size);
    else
        for (size_t i = 0; i < PERIOD * element; i++)
            reference->sent[i] = reference->expected[i] = (char)scramble(options->seed, 0, i);
    return reference;
}

void reference_destroy(struct reference *reference)
{
    free(reference->sent);
    free(reference->expected);
    free(reference);
}

static size_t run_length(size_t position, size_t left)
{
    return PERIOD - position % PERIOD < left ? PERIOD - position % PERIOD : left;
}

void reference_fill(const struct reference *reference, char *elements, size_t count, size_t position)
{
    size_t size = reference->datatype->size;
    for (size_t done = 0, run; done < count; done += run) {
        run = run_length(position + done, count - done);
        memcpy(elements + done * size, reference->sent + (position + done) % PERIOD * size, run * size);
    }
}

/* Equal floats may differ in their bits: in the sign of zero, or a long double's padding. */
static bool agree(const struct reference *reference, const char *element, const char *expected)
{
    const struct datatype *type = reference->datatype;
    if (!reference->reduces || type->number == INTEGER)
        return memcmp(element, expected, type->size) == 0;
    double complex wanted = load_float(type, expected);
    return cabs(load_float(type, element) - wanted) <= reference->tolerance * cabs(wanted);
}

size_t reference_compare(const struct reference *reference, const char *elements, size_t count, size_t position)
{
    size_t size = reference->datatype->size;
    for (size_t done = 0, run; done < count; done += run) {
        const char *expected = reference->expected + (position + done) % PERIOD * size;
        run = run_length(position + done, count - done);
        if (memcmp(elements + done * size, expected, run * size) == 0)
            continue;
        for (size_t i = 0; i < run; i++)
            if (!agree(reference, elements + (done + i) * size, expected + i * size))
                return done + i;
    }
    return count;
}
