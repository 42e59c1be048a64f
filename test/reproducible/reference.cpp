#include "reference.h"

#include <algorithm>
#include <cfenv>
#include <cfloat>
#include <cmath>
#include <cstring>
#include <mpfr.h>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace reproducible
{

namespace
{

// A long double holds every value of every format.
using Real = long double;
struct Complex {
    Real real, imaginary;
};

const Format half{2, 11, 16}, brain{2, 8, 128}, single{4, 24, 128}, twice{8, 53, 1024},
    longest{16, LDBL_MANT_DIG, LDBL_MAX_EXP};

int least_place(const Format &format)
{
    return 3 - format.most_exponent - format.precision;
}

template <typename T> Real read_as(const char *from)
{
    T value;
    std::memcpy(&value, from, sizeof value);
    return value;
}

template <typename T> void write_as(char *to, T value, size_t bytes = sizeof(T))
{
    std::memcpy(to, &value, bytes);
}

Real read(const Format &format, const char *from)
{
    if (format.bytes > 2)
        return format.bytes == 4   ? read_as<float>(from)
               : format.bytes == 8 ? read_as<double>(from)
                                   : read_as<Real>(from);
    int bits = static_cast<int>(read_as<uint16_t>(from)), one = 1 << (format.precision - 1);
    int exponent = (bits & 0x7fff) / one, digits = bits % one;
    Real size = exponent == 0x7fff / one ? (digits ? NAN : INFINITY)
                                         : std::ldexp(Real(exponent ? one + digits : digits),
                                                      least_place(format) + std::max(exponent - 1, 0));
    return bits >> 15 ? -size : size;
}

// The value is one of the format's.
void write(const Format &format, char *to, Real value)
{
    std::memset(to, 0, format.bytes);
    if (format.bytes == 4)
        return write_as(to, static_cast<float>(value));
    if (format.bytes == 8)
        return write_as(to, static_cast<double>(value));
    if (format.bytes == 16)
        return write_as(to, value, LDBL_MANT_DIG == 64 ? 10 : 16);
    int one = 1 << (format.precision - 1), bits = 0x7fff / one * one + (std::isnan(value) ? one / 2 : 0);
    if (std::isfinite(value)) {
        int place =
            value ? std::max(std::ilogb(value) + 1 - format.precision, least_place(format)) : least_place(format);
        bits = (place - least_place(format)) * one + static_cast<int>(std::ldexp(std::fabs(value), -place));
    }
    write_as(to, static_cast<uint16_t>(bits | std::signbit(value) << 15));
}

class Number
{
public:
    explicit Number(Real start, mpfr_prec_t precision = LDBL_MANT_DIG)
    {
        mpfr_init2(value, precision);
        mpfr_set_ld(value, start, MPFR_RNDN);
    }
    ~Number()
    {
        mpfr_clear(value);
    }
    Number(const Number &) = delete;

    mpfr_t value;
};

using Operation = int (*)(mpfr_ptr, mpfr_srcptr, mpfr_srcptr, mpfr_rnd_t);

// With one rounding, into the format.
Real apply(const Format &format, Operation operation, const Number &a, const Number &b)
{
    Number result(0, format.precision);
    int side = operation(result.value, a.value, b.value, MPFR_RNDN);
    mpfr_exp_t least = mpfr_get_emin(), most = mpfr_get_emax();
    mpfr_set_emin(least_place(format) + 1);
    mpfr_set_emax(format.most_exponent);
    mpfr_subnormalize(result.value, mpfr_check_range(result.value, side, MPFR_RNDN), MPFR_RNDN);
    mpfr_set_emin(least);
    mpfr_set_emax(most);
    return mpfr_nan_p(result.value) ? NAN : mpfr_get_ld(result.value, MPFR_RNDN);
}

Real apply(const Format &format, Operation operation, Real a, Real b)
{
    return apply(format, operation, Number(a), Number(b));
}

Real rounded(const Format &format, Real value)
{
    return apply(format, mpfr_mul, value, 1);
}

Complex combine(const Type &type, const Format &format, ucc_reduction_op_t op, Complex a, Complex b)
{
    auto times = [&](Real x, Real y) { return apply(format, mpfr_mul, x, y); };
    if (op == UCC_OP_PROD && type.parts == 2)
        return {apply(format, mpfr_sub, times(a.real, b.real), times(a.imaginary, b.imaginary)),
                apply(format, mpfr_add, times(a.real, b.imaginary), times(a.imaginary, b.real))};
    if (op == UCC_OP_PROD)
        return {times(a.real, b.real), 0};
    if (op == UCC_OP_MAX || op == UCC_OP_MIN)
        return {std::isunordered(a.real, b.real)
                    ? NAN
                    : apply(format, op == UCC_OP_MAX ? mpfr_max : mpfr_min, a.real, b.real),
                0};
    return {apply(format, mpfr_add, a.real, b.real), apply(format, mpfr_add, a.imaginary, b.imaginary)};
}

// Neighbours pair up, level by level, and an odd one at the end goes up alone.
Complex ordered(const Type &type, ucc_reduction_op_t op, std::vector<Complex> level)
{
    const Format &format = type.format.bytes == 2 ? single : type.format;
    Real divisor = op == UCC_OP_AVG ? static_cast<Real>(level.size()) : 1;
    for (; level.size() > 1; level.resize((level.size() + 1) / 2)) {
        for (size_t i = 0; i < level.size(); i += 2)
            level[i / 2] = i + 1 < level.size() ? combine(type, format, op, level[i], level[i + 1]) : level[i];
    }
    return {rounded(type.format, apply(format, mpfr_div, level[0].real, divisor)),
            rounded(type.format, apply(format, mpfr_div, level[0].imaginary, divisor))};
}

Real exact(const Format &format, ucc_reduction_op_t op, const std::vector<Complex> &values, Real Complex::*part)
{
    Number sum(values[0].*part, format.most_exponent - least_place(format) + 64);
    for (size_t i = 1; i < values.size(); i++)
        mpfr_add(sum.value, sum.value, Number(values[i].*part).value, MPFR_RNDN);
    return apply(format, mpfr_div, sum, Number(op == UCC_OP_AVG ? static_cast<Real>(values.size()) : 1));
}

std::vector<Real> hard_values(const Format &format, size_t ranks, std::mt19937_64 &random)
{
    auto between = [&](int least, int most) { return std::uniform_int_distribution(least, most)(random); };
    auto with_sign = [&](Real size) { return random() % 2 ? size : -size; };
    auto near = [&](int exponent) {
        return with_sign(std::ldexp(static_cast<Real>(random() | 1ULL << 63), exponent - 63));
    };
    int least = least_place(format), most = format.most_exponent - 1, base = between(least, most);
    const Real specials[] = {0, 0, INFINITY, NAN, std::ldexp(1.0L, least), 1};
    std::vector<Real> values(ranks);
    uint64_t kind = random() % 11;
    for (size_t i = 0; i < ranks; i++) {
        switch (kind) {
        case 0: values[i] = near(between(-1, 0)); break;
        case 1: values[i] = near(between(least, most)); break;
        case 2: values[i] = near(between(most - 2, most)); break;
        case 3: values[i] = near(between(least, least + format.precision)); break;
        case 4: values[i] = i % 3 == 1 ? -values[i - 1] : near(between(least, most)); break;
        case 5: values[i] = random() % ranks ? -0.0L : with_sign(0); break;
        case 6: values[i] = random() % ranks > 1 ? near(0) : with_sign(specials[random() % std::size(specials)]); break;
        case 7: values[i] = near(base - between(0, 2 * format.precision)); break;
        case 8: values[i] = with_sign(std::ldexp(1.0L, base - between(0, 3) * format.precision)); break;
        // A tie, of the sum or of the average, which only a tiny operand breaks.
        default:
            values[i] = i == 0 ? near(base)
                        : i == 1
                            ? with_sign(std::ldexp(kind == 9 ? 1 : static_cast<Real>(ranks), base - format.precision))
                        : i == 2 && random() % 4 ? near(between(least, base))
                                                 : 0;
        }
        values[i] = std::isnan(values[i]) ? values[i] : rounded(format, values[i]);
    }
    std::shuffle(values.begin(), values.end(), random);
    return values;
}

} // namespace

const std::vector<Type> &types()
{
    static const std::vector<Type> all = {{"float32", UCC_DT_FLOAT32, single, 1},
                                          {"float64", UCC_DT_FLOAT64, twice, 1},
                                          {"float16", UCC_DT_FLOAT16, half, 1},
                                          {"bfloat16", UCC_DT_BFLOAT16, brain, 1},
                                          {"float128", UCC_DT_FLOAT128, longest, 1},
                                          {"float32_complex", UCC_DT_FLOAT32_COMPLEX, single, 2},
                                          {"float64_complex", UCC_DT_FLOAT64_COMPLEX, twice, 2},
                                          {"float128_complex", UCC_DT_FLOAT128_COMPLEX, longest, 2}};
    return all;
}

const Type &type_of(ucc_datatype_t datatype)
{
    return *std::find_if(types().begin(), types().end(), [&](const Type &type) { return type.datatype == datatype; });
}

std::vector<ucc_reduction_op_t> operations(const Type &type)
{
    if (type.parts == 2)
        return {UCC_OP_SUM, UCC_OP_AVG, UCC_OP_PROD};
    return {UCC_OP_SUM, UCC_OP_AVG, UCC_OP_PROD, UCC_OP_MAX, UCC_OP_MIN};
}

std::vector<Bytes> hard_operands(const Type &type, size_t ranks, size_t count, std::mt19937_64 &random)
{
    std::vector<Bytes> operands(ranks, Bytes(count * type.size()));
    for (size_t i = 0; i < count * type.parts; i++) {
        std::vector<Real> values = hard_values(type.format, ranks, random);
        for (size_t rank = 0; rank < ranks; rank++)
            write(type.format, &operands[rank][i * type.format.bytes], values[rank]);
    }
    return operands;
}

Bytes expected(const Type &type, ucc_reduction_op_t op, tutti_reproducible_t reproducible,
               const std::vector<Bytes> &operands, size_t ranks)
{
    const Format &format = type.format;
    Bytes result(operands[0].size());
    for (size_t at = 0; at < result.size(); at += type.size()) {
        std::vector<Complex> values(ranks);
        for (size_t rank = 0; rank < ranks; rank++)
            values[rank] = {read(format, &operands[rank][at]),
                            type.parts == 2 ? read(format, &operands[rank][at + format.bytes]) : 0};
        Complex value =
            reproducible == TUTTI_REPRODUCIBLE_EXACT && (op == UCC_OP_SUM || op == UCC_OP_AVG)
                ? Complex{exact(format, op, values, &Complex::real), exact(format, op, values, &Complex::imaginary)}
                : ordered(type, op, values);
        write(format, &result[at], value.real);
        if (type.parts == 2)
            write(format, &result[at + format.bytes], value.imaginary);
    }
    return result;
}

std::string difference(const Type &type, const Bytes &wanted, size_t first, const char *found, size_t count)
{
    size_t size = type.format.bytes;
    for (size_t i = 0; i < count * type.parts; i++) {
        const char *right = &wanted[(first * type.parts + i) * size % wanted.size()];
        if (!std::memcmp(right, found + i * size, size))
            continue;
        char text[200];
        (void)snprintf(text, sizeof text, "%s: value %zu is %La, and not %La", type.name, i,
                       read(type.format, found + i * size), read(type.format, right));
        return text;
    }
    return "";
}

OddFloatMode::OddFloatMode(int direction) : direction_(direction)
{
    std::fesetround(direction);
#ifdef __x86_64__
    _mm_setcsr(_mm_getcsr() | 0x8040);
#endif
}

OddFloatMode::~OddFloatMode()
{
    std::fesetenv(FE_DFL_ENV);
}

bool OddFloatMode::still_holds() const
{
#ifdef __x86_64__
    if ((_mm_getcsr() & 0x8040) != 0x8040)
        return false;
#endif
    return std::fegetround() == direction_;
}

} // namespace reproducible
