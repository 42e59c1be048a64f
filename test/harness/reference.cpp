#include "harness/reference.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace harness
{

using Bits = unsigned __int128;
using Wide = __int128;

const std::vector<Datatype> &datatypes()
{
    static const std::vector<Datatype> all = {
        {UCC_DT_INT8, "int8", 1, Family::signed_integer},
        {UCC_DT_INT16, "int16", 2, Family::signed_integer},
        {UCC_DT_INT32, "int32", 4, Family::signed_integer},
        {UCC_DT_INT64, "int64", 8, Family::signed_integer},
        {UCC_DT_INT128, "int128", 16, Family::signed_integer},
        {UCC_DT_UINT8, "uint8", 1, Family::unsigned_integer},
        {UCC_DT_UINT16, "uint16", 2, Family::unsigned_integer},
        {UCC_DT_UINT32, "uint32", 4, Family::unsigned_integer},
        {UCC_DT_UINT64, "uint64", 8, Family::unsigned_integer},
        {UCC_DT_UINT128, "uint128", 16, Family::unsigned_integer},
        {UCC_DT_FLOAT16, "float16", 2, Family::real},
        {UCC_DT_FLOAT32, "float32", 4, Family::real},
        {UCC_DT_FLOAT64, "float64", 8, Family::real},
        {UCC_DT_BFLOAT16, "bfloat16", 2, Family::real},
        {UCC_DT_FLOAT128, "float128", 16, Family::real},
        {UCC_DT_FLOAT32_COMPLEX, "float32_complex", 8, Family::complex},
        {UCC_DT_FLOAT64_COMPLEX, "float64_complex", 16, Family::complex},
        {UCC_DT_FLOAT128_COMPLEX, "float128_complex", 32, Family::complex},
    };
    return all;
}

const Datatype &datatype(ucc_datatype_t id)
{
    return datatypes().at(id >> 3);
}

const char *op_name(ucc_reduction_op_t op)
{
    static const char *const names[] = {"sum",  "prod", "max",  "min",    "land",   "lor", "lxor",
                                        "band", "bor",  "bxor", "maxloc", "minloc", "avg"};
    return names[op];
}

bool has_meaning(ucc_datatype_t type, ucc_reduction_op_t op)
{
    if (op == UCC_OP_SUM || op == UCC_OP_PROD || op == UCC_OP_AVG)
        return true;
    if (op == UCC_OP_MAX || op == UCC_OP_MIN)
        return datatype(type).family != Family::complex;
    return op != UCC_OP_MAXLOC && op != UCC_OP_MINLOC && datatype(type).family < Family::real;
}

template <typename T> static T load(const void *from)
{
    T value;
    memcpy(&value, from, sizeof value);
    return value;
}

template <typename T> static void store(T value, void *to)
{
    memcpy(to, &value, sizeof value);
}

// Both 16-bit formats, for finite values within range.
static uint16_t encode_half(long double value, int fraction_bits)
{
    int bias = (1 << (14 - fraction_bits)) - 1, exponent = value == 0 ? 1 - bias : std::max(ilogbl(value), 1 - bias);
    long fraction = lrintl(ldexpl(fabsl(value), fraction_bits - exponent));
    return static_cast<uint16_t>((value < 0 ? 0x8000 : 0) + ((exponent + bias - 1) << fraction_bits) + fraction);
}

static long double decode_half(uint16_t bits, int fraction_bits)
{
    int bias = (1 << (14 - fraction_bits)) - 1, field = (bits & 0x7fff) >> fraction_bits;
    int fraction = (bits & ((1 << fraction_bits) - 1)) + (field ? 1 << fraction_bits : 0);
    return ldexpl(bits & 0x8000 ? -fraction : fraction, std::max(field, 1) - bias - fraction_bits);
}

void store_real(ucc_datatype_t type, long double value, void *to)
{
    if (type == UCC_DT_FLOAT16 || type == UCC_DT_BFLOAT16)
        store(encode_half(value, type == UCC_DT_FLOAT16 ? 10 : 7), to);
    else if (type == UCC_DT_FLOAT32)
        store(static_cast<float>(value), to);
    else if (type == UCC_DT_FLOAT64)
        store(static_cast<double>(value), to);
    else
        store(value, to);
}

long double load_real(ucc_datatype_t type, const void *from)
{
    if (type == UCC_DT_FLOAT16 || type == UCC_DT_BFLOAT16)
        return decode_half(load<uint16_t>(from), type == UCC_DT_FLOAT16 ? 10 : 7);
    if (type == UCC_DT_FLOAT32)
        return load<float>(from);
    return type == UCC_DT_FLOAT64 ? load<double>(from) : load<long double>(from);
}

// The type of a complex number's parts; a real type itself.
static ucc_datatype_t part_type(const Datatype &type)
{
    if (type.family == Family::real)
        return type.id;
    return type.size == 8 ? UCC_DT_FLOAT32 : type.size == 16 ? UCC_DT_FLOAT64 : UCC_DT_FLOAT128;
}

void fill_stream(uint64_t key, char *to, size_t bytes)
{
    constexpr size_t period = sizeof(uint64_t) * 509;
    size_t done = std::min(bytes, period);
    for (size_t at = 0; at < done; at += sizeof key) {
        key = key * 6364136223846793005 + 1442695040888963407;
        uint64_t word = key ^ key >> 32;
        memcpy(to + at, &word, std::min(sizeof word, done - at));
    }
    for (; done < bytes; done *= 2)
        memcpy(to + done, to, std::min(done, bytes - done));
}

Reduction::Reduction(ucc_datatype_t type, ucc_reduction_op_t op, int members, size_t count, uint64_t seed, int operands)
    : type_(datatype(type)), op_(op), members_(members), operands_(operands ? operands : members), is_scan_(operands),
      period_(std::clamp<size_t>(count, 1, 131)), rows_((members + 1) * period_ * type_.size)
{
    for (size_t index = 0; index < period_; index++) {
        if (type_.family < Family::real)
            reduce_integers(index, mix(seed, index));
        else
            reduce_floats(index, mix(seed, index));
    }
}

char *Reduction::element(int row, size_t index)
{
    return &rows_[(row * period_ + index) * type_.size];
}

// Values that keep the result of many operands from being the same everywhere.
static Bits integer_operand(ucc_reduction_op_t op, uint64_t seed, int member, int members)
{
    uint64_t random = mix(seed, member);
    Bits bits = static_cast<Bits>(mix(random)) << 64 | random, rare = Bits{1} << (random >> 8) % 128 | 1U << random % 8;
    bool is_rare = (random >> 20) % (2 * static_cast<uint64_t>(members)) == 0;
    switch (op) {
    case UCC_OP_PROD: return bits | 1;
    case UCC_OP_LAND: return is_rare ? 0 : rare;
    case UCC_OP_LOR: return is_rare ? rare : 0;
    case UCC_OP_LXOR: return random >> 30 & 1 ? rare : 0;
    case UCC_OP_BAND: return ~rare;
    case UCC_OP_BOR: return rare;
    default: return bits;
    }
}

static Bits combine(ucc_reduction_op_t op, Bits a, Bits b, bool is_signed)
{
    bool less = is_signed ? static_cast<Wide>(a) < static_cast<Wide>(b) : a < b;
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

void Reduction::reduce_integers(size_t index, uint64_t seed)
{
    bool is_signed = type_.family == Family::signed_integer;
    // The sum behind an average must fit in 128 bits here, though not in the type.
    size_t unused = op_ == UCC_OP_AVG && type_.size == 16 ? 16 : 128 - 8 * type_.size;
    Bits total = 0;
    for (int member = 0; member < members_; member++) {
        Bits value = integer_operand(op_, seed, member, members_) << unused;
        value = is_signed ? static_cast<Bits>(static_cast<Wide>(value) >> unused) : value >> unused;
        // With one operand, a logical operation may as well copy it.
        if ((members_ == 1 || (is_scan_ && member == 0)) && op_ >= UCC_OP_LAND && op_ <= UCC_OP_LXOR)
            value = value != 0;
        memcpy(element(member, index), &value, type_.size);
        if (member < operands_)
            total = member ? combine(op_, total, value, is_signed) : value;
    }
    if (op_ == UCC_OP_AVG)
        total = static_cast<Bits>(static_cast<Wide>(total) / operands_);
    memcpy(element(members_, index), &total, type_.size);
}

// Every partial result is exact in bfloat16, the narrowest type.
static double float_operand(ucc_reduction_op_t op, uint64_t random, int member, int members)
{
    static const double factors[] = {1, -1, 2, -2, 0.5, -0.5};
    if (op == UCC_OP_PROD)
        return factors[random % (member < 9 ? 6 : 2)];
    int bound = std::max(1, 128 / members);
    return static_cast<int>(random % (2 * bound + 1)) - bound;
}

void Reduction::reduce_floats(size_t index, uint64_t seed)
{
    bool is_complex = type_.family == Family::complex;
    auto put = [&](int row, double real, double imaginary) {
        store_real(part_type(type_), real, element(row, index));
        if (is_complex)
            store_real(part_type(type_), imaginary, element(row, index) + type_.size / 2);
    };
    double real = 0, imaginary = 0, sum[2] = {};
    for (int member = 0; member < members_; member++) {
        double a = float_operand(op_, mix(seed, member), member, members_);
        double b = is_complex && member < 9 ? float_operand(op_, mix(seed, member, 1), member, members_) : 0;
        if (op_ == UCC_OP_AVG && (is_scan_ || member == members_ - 1)) {
            a -= fmod(sum[0] + a, member + 1);
            b -= fmod(sum[1] + b, member + 1);
        }
        sum[0] += a;
        sum[1] += b;
        put(member, a, b);
        if (member >= operands_)
            continue;
        if (member == 0 || op_ == UCC_OP_SUM || op_ == UCC_OP_AVG) {
            real += a;
            imaginary += b;
        } else if (op_ == UCC_OP_PROD) {
            double product = real * a - imaginary * b;
            imaginary = real * b + imaginary * a;
            real = product;
        } else {
            real = op_ == UCC_OP_MAX ? std::max(real, a) : std::min(real, a);
        }
    }
    int divisor = op_ == UCC_OP_AVG ? operands_ : 1;
    put(members_, real / divisor, imaginary / divisor);
}

void Reduction::repeat(int row, size_t first, char *to, size_t count) const
{
    const char *from = &rows_[row * period_ * type_.size];
    for (size_t at = first % period_; count; at = 0) {
        size_t part = std::min(count, period_ - at);
        memcpy(to, from + at * type_.size, part * type_.size);
        to += part * type_.size;
        count -= part;
    }
}

void Reduction::input(int member, char *to, size_t count) const
{
    repeat(member, 0, to, count);
}

void Reduction::result(size_t first, char *to, size_t count) const
{
    repeat(members_, first, to, count);
}

bool Reduction::same(const char *a, const char *b) const
{
    if (memcmp(a, b, type_.size) == 0)
        return true;
    if (type_.family < Family::real)
        return false;
    ucc_datatype_t part = part_type(type_);
    for (size_t at = 0; at < type_.size; at += datatype(part).size)
        if (load_real(part, a + at) != load_real(part, b + at))
            return false;
    return true;
}

} // namespace harness
