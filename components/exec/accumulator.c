#include "exec/accumulator.h"

#include <stdatomic.h>
#include <string.h>

typedef unsigned __int128 uint128_t;
typedef uint64_t __attribute__((aligned(1), may_alias)) word_t;

_Static_assert(MAX_RANKS <= 1 << (ACCUMULATOR_HEADROOM - 1), "a sum must fit");
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a value is read as the low bytes of an integer");

const struct float_format format_FLOAT16 = {FORMAT_FLOAT16}, format_BFLOAT16 = {FORMAT_BFLOAT16},
                          format_FLOAT32 = {FORMAT_FLOAT32}, format_FLOAT64 = {FORMAT_FLOAT64},
                          format_FLOAT128 = {FORMAT_FLOAT128, LDBL_MANT_DIG == 64};

enum { HAS_PLUS_INFINITY = 1, HAS_MINUS_INFINITY = 2, HAS_NAN = 3, NOT_ALL_MINUS_ZERO = 4 };
enum { MOST_WORDS = ACCUMULATOR_WORDS(FORMAT_FLOAT128) };

/* Enough of a sum's top words to round the longest format after a division. */
enum { WINDOW_WORDS = 4 };

static atomic_ulong rounded;

uint64_t accumulators_rounded(void)
{
    return rounded;
}

static size_t words_of(const struct float_format *format)
{
    return WORDS_FOR(format->bytes, format->precision, format->exponent_bits);
}

static uint128_t bit_at(unsigned place)
{
    return (uint128_t)1 << place;
}

static unsigned exponent_place(const struct float_format *format)
{
    return format->precision - !format->stores_leading_bit;
}

/* Adds or subtracts three words at `first`, and carries as far as it must. */
static void add_at(word_t *sum, size_t words, size_t first, const uint64_t parts[3], bool subtracts)
{
    uint64_t carry = 0;
    for (size_t i = first; i < words && (i < first + 3 || carry); i++) {
        uint128_t step = (uint128_t)(i < first + 3 ? parts[i - first] : 0) + carry;
        uint128_t result = subtracts ? sum[i] - step : sum[i] + step;
        sum[i] = (uint64_t)result;
        carry = result >> 64 != 0;
    }
}

static void add_value(const struct float_format *format, word_t *sum, const char *value)
{
    uint128_t bits = 0, leading = bit_at(format->precision - 1);
    memcpy(&bits, value, format->bytes);
    unsigned all_ones = (1U << format->exponent_bits) - 1, above = (unsigned)(bits >> exponent_place(format));
    unsigned exponent = above & all_ones;
    bool is_negative = above >> format->exponent_bits & 1;
    uint128_t digits = bits & (bit_at(exponent_place(format)) - 1);
    if (exponent == all_ones) {
        sum[0] |= digits & (leading - 1) ? HAS_NAN : is_negative ? HAS_MINUS_INFINITY : HAS_PLUS_INFINITY;
        return;
    }
    digits |= exponent && !format->stores_leading_bit ? leading : 0;
    sum[0] |= digits || !is_negative ? NOT_ALL_MINUS_ZERO : 0;
    unsigned place = exponent - (exponent > 0), shift = place % 64;
    uint128_t low = digits << shift;
    uint64_t parts[] = {(uint64_t)low, (uint64_t)(low >> 64), (uint64_t)(digits >> 64 >> (64 - shift))};
    add_at(sum, words_of(format), 1 + place / 64, parts, is_negative);
}

/* `magnitude` is as in a format that does not store the leading bit. */
static void store_value(const struct float_format *format, void *out, bool is_negative, uint128_t magnitude)
{
    uint128_t leading = bit_at(format->precision - 1), exponent = magnitude >> (format->precision - 1);
    uint128_t bits = (exponent | (uint128_t)is_negative << format->exponent_bits) << exponent_place(format) |
                     (format->stores_leading_bit && exponent ? leading : 0) | (magnitude & (leading - 1));
    memcpy(out, &bits, format->bytes);
}

struct window {
    uint64_t words[WINDOW_WORDS];
    long place;    /* of its lowest bit, which may be below the unit */
    bool has_more; /* below that */
};

/* Of a magnitude that is not zero. */
static struct window top_of(const uint64_t *digits, size_t top, rank_t divisor)
{
    long first = (long)top + 1 - WINDOW_WORDS;
    struct window window = {.place = 64 * first};
    uint64_t rest = 0;
    for (long i = WINDOW_WORDS; i--;) {
        uint128_t part = (uint128_t)rest << 64 | (first + i < 0 ? 0 : digits[first + i]);
        window.words[i] = (uint64_t)(divisor == 1 ? part : part / divisor);
        rest = (uint64_t)part - window.words[i] * divisor;
    }
    for (long i = 0; i < first; i++)
        rest |= digits[i];
    window.has_more = rest;
    return window;
}

/* To nearest, ties to even. A carry out of the digits raises the exponent, as it should. */
static uint128_t round_window(const struct float_format *format, const struct window *window)
{
    size_t top = window->words[WINDOW_WORDS - 1] ? WINDOW_WORDS - 1 : WINDOW_WORDS - 2;
    long end = window->place + 64 * (long)(top + 1) - __builtin_clzl(window->words[top]);
    long last_place = end > format->precision ? end - format->precision : 0;
    size_t half = (size_t)(last_place - 1 - window->place); /* where half of the last place lies in the window */
    uint128_t digits = window->words[half / 64] >> half % 64;
    bool has_more = window->has_more || window->words[half / 64] & ((UINT64_C(1) << half % 64) - 1);
    for (size_t i = 0; i < WINDOW_WORDS; i++) {
        if (i < half / 64)
            has_more |= window->words[i] != 0;
        else if (i > half / 64 && 64 * i - half < 128)
            digits |= (uint128_t)window->words[i] << (64 * i - half);
    }
    bool goes_up = digits & 1 && (has_more || digits & 2);
    return ((uint128_t)last_place << (format->precision - 1)) + (digits >> 1) + goes_up;
}

/* It spoils the sum. */
static void round_sum(const struct float_format *format, void *out, uint64_t *sum, rank_t divisor)
{
    uint128_t infinity = (bit_at(format->exponent_bits) - 1) << (format->precision - 1);
    uint64_t special = sum[0] & HAS_NAN, *digits = sum + 1;
    size_t length = words_of(format) - 1;
    if (special) {
        store_value(format, out, special == HAS_MINUS_INFINITY,
                    special == HAS_NAN ? infinity | bit_at(format->precision - 2) : infinity);
        return;
    }
    bool is_negative = digits[length - 1] >> 63, carries = true;
    for (size_t i = 0; is_negative && i < length; i++) {
        digits[i] = ~digits[i] + carries;
        carries &= !digits[i];
    }
    while (length && !digits[length - 1])
        length--;
    if (!length) {
        store_value(format, out, !(sum[0] & NOT_ALL_MINUS_ZERO), 0);
        return;
    }
    struct window window = top_of(digits, length - 1, divisor);
    uint128_t magnitude = round_window(format, &window);
    store_value(format, out, is_negative, magnitude < infinity ? magnitude : infinity);
}

void accumulators_from_values(const struct float_format *format, void *out, const void *in, size_t count)
{
    size_t words = words_of(format);
    for (size_t i = count; i--;) {
        char value[sizeof(uint128_t)];
        memcpy(value, (const char *)in + i * format->bytes, format->bytes);
        add_value(format, memset((word_t *)out + i * words, 0, words * sizeof(word_t)), value);
    }
}

void accumulators_add(const struct float_format *format, void *out, const void *const *in, unsigned inputs,
                      size_t count)
{
    size_t words = words_of(format);
    for (size_t first = 0; first < count * words; first += words) {
        uint64_t flags = 0;
        for (unsigned k = 0; k < inputs; k++)
            flags |= ((const word_t *)in[k])[first];
        ((word_t *)out)[first] = flags;
        uint128_t column = 0;
        for (size_t i = first + 1; i < first + words; i++, column >>= 64) {
            for (unsigned k = 0; k < inputs; k++)
                column += ((const word_t *)in[k])[i];
            ((word_t *)out)[i] = (uint64_t)column;
        }
    }
}

void accumulators_round(const struct float_format *format, void *out, const void *in, size_t count, rank_t divisor)
{
    uint64_t sum[MOST_WORDS];
    size_t bytes = words_of(format) * sizeof *sum;
    for (size_t i = 0; i < count; i++)
        round_sum(format, (char *)out + i * format->bytes, memcpy(sum, (const char *)in + i * bytes, bytes), divisor);
    atomic_fetch_add_explicit(&rounded, count, memory_order_relaxed);
}

void accumulate_values(const struct float_format *format, void *out, const void *const *in, unsigned inputs,
                       size_t index, rank_t divisor)
{
    uint64_t sum[MOST_WORDS];
    memset(sum, 0, words_of(format) * sizeof *sum);
    for (unsigned k = 0; k < inputs; k++)
        add_value(format, sum, (const char *)in[k] + index * format->bytes);
    round_sum(format, out, sum, divisor);
    atomic_fetch_add_explicit(&rounded, 1, memory_order_relaxed);
}
