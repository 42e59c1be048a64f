/* The sums of reproducible reductions, for vector_kernels.h. They take any count. A variant also defines:
 *   doubles_of     the lower or the upper half of a vector of floats, as doubles
 *   floats_of      two vectors of doubles, rounded to one of floats */
#ifndef TUTTI_EXEC_VECTOR_SUMS_H
#define TUTTI_EXEC_VECTOR_SUMS_H

#include "exec/accumulator.h"

/* The vector at `index`, of which only `valid` lanes exist. The others are 0. */
#define LOAD_SOME(type, sum)                                                                                           \
    static ALWAYS_INLINE lanes_##sum load_some_##type(const void *base, size_t index, size_t valid)                    \
    {                                                                                                                  \
        lanes_##sum padded = {0};                                                                                      \
        if (valid == sizeof padded / sizeof padded[0])                                                                 \
            return load_##type(base, index);                                                                           \
        memcpy(&padded, (const char *)base + index * STORED_BYTES(type), valid * STORED_BYTES(type));                  \
        return load_##type((const void *)&padded, 0);                                                                  \
    }

/* clang-format off */
#define SUMMED_TYPES(X) X(FLOAT16, FLOAT32) X(BFLOAT16, FLOAT32) X(FLOAT32, FLOAT32) X(FLOAT64, FLOAT64)
SUMMED_TYPES(LOAD_SOME)
/* clang-format on */

/* Runs name_at on whole vectors, `width` at a time while it can, and then on what is left. */
#define SUM_KERNEL(name, type, sum, width)                                                                             \
    static void name(void *out, const void *const *in, unsigned inputs, size_t count, rank_t divisor)                  \
    {                                                                                                                  \
        const size_t lanes = sizeof(lanes_##sum) / sizeof((lanes_##sum){0}[0]), step = (width)*lanes;                  \
        bool is_long = count >= FETCHED_FROM / STORED_BYTES(type);                                                     \
        size_t index = 0;                                                                                              \
        for (; index + step <= count; index += step) {                                                                 \
            for (unsigned k = 0; is_long && k < inputs; k++)                                                           \
                fetch_to_read((const char *)in[k] + index * STORED_BYTES(type), step * STORED_BYTES(type));            \
            if (is_long)                                                                                               \
                fetch_to_write((char *)out + index * STORED_BYTES(type), step * STORED_BYTES(type));                   \
            name##_at(out, in, inputs, index, width, lanes, divisor);                                                  \
        }                                                                                                              \
        for (; index < count; index += lanes)                                                                          \
            name##_at(out, in, inputs, index, 1, min_size(count - index, lanes), divisor);                             \
    }

#define EACH_VECTOR _Pragma("GCC unroll 4") for (size_t v = 0; v < width; v++)

/* ---- Ordered: up the tree of exec.h ---- */

enum { TREE_WIDTH = 4, TREE_DEPTH = 32 };

/* Four operands at a time make a subtree, and `lefts` has the subtrees that still await their right siblings. */
#define TREE_SUM(type, sum)                                                                                            \
    static ALWAYS_INLINE void tree_sum_##type##_at(void *out, const void *const *in, unsigned inputs, size_t index,    \
                                                   size_t width, size_t valid, rank_t divisor)                         \
    {                                                                                                                  \
        lanes_##sum lefts[TREE_DEPTH][TREE_WIDTH], sums[TREE_WIDTH];                                                   \
        size_t depth = 0;                                                                                              \
        for (unsigned first = 0;; first += 4) {                                                                        \
            unsigned left = inputs - first;                                                                            \
            EACH_VECTOR sums[v] = load_some_##type(in[first], index + v * valid, valid);                               \
            if (left > 1)                                                                                              \
                EACH_VECTOR sums[v] += load_some_##type(in[first + 1], index + v * valid, valid);                      \
            if (left > 3)                                                                                              \
                EACH_VECTOR sums[v] += load_some_##type(in[first + 2], index + v * valid, valid) +                     \
                                       load_some_##type(in[first + 3], index + v * valid, valid);                      \
            else if (left == 3)                                                                                        \
                EACH_VECTOR sums[v] += load_some_##type(in[first + 2], index + v * valid, valid);                      \
            for (unsigned done = first / 4; depth && (left <= 4 || done % 2); done /= 2) {                             \
                depth--;                                                                                               \
                EACH_VECTOR sums[v] += lefts[depth][v];                                                                \
            }                                                                                                          \
            if (left <= 4)                                                                                             \
                break;                                                                                                 \
            EACH_VECTOR lefts[depth][v] = sums[v];                                                                     \
            depth++;                                                                                                   \
        }                                                                                                              \
        EACH_VECTOR                                                                                                    \
        {                                                                                                              \
            lanes_##sum stored;                                                                                        \
            store_##type((void *)&stored, 0, divisor == 1 ? sums[v] : sums[v] / (__typeof__(sums[0][0]))divisor);      \
            memcpy((char *)out + (index + v * valid) * STORED_BYTES(type), &stored, valid * STORED_BYTES(type));       \
        }                                                                                                              \
    }                                                                                                                  \
    SUM_KERNEL(tree_sum_##type, type, sum, TREE_WIDTH)

/* ---- Exact: in more precision, with a bound on the error. Rounding is monotonic, so where both ends of the bound
 * round alike, so does the true sum. A long accumulator decides the other lanes. ---- */

/* Knuth's TwoSum: adds to *sum, and gives exactly what that has lost. */
static ALWAYS_INLINE lanes_FLOAT64 add_losing(lanes_FLOAT64 *sum, lanes_FLOAT64 next)
{
    lanes_FLOAT64 old = *sum, taken = (*sum += next) - old;
    return (old - (*sum - taken)) + (next - taken);
}

static ALWAYS_INLINE lanes_FLOAT64 magnitude_of(lanes_FLOAT64 value)
{
    return (lanes_FLOAT64)((lanes_INT64)value & INT64_MAX);
}

/* More than `lost`, by enough to outlast its own roundings, an addition to `value` and a division. 0 for none. */
static ALWAYS_INLINE lanes_FLOAT64 margin_of(lanes_FLOAT64 value, lanes_FLOAT64 lost)
{
    return (lanes_FLOAT64)((lanes_INT64)(lost + lost + magnitude_of(value) * 0x1p-50) & (lost != 0));
}

static ALWAYS_INLINE bool is_any(lanes_INT64 mask)
{
    int64_t any = 0;
    _Pragma("GCC unroll 8") for (size_t lane = 0; lane < VECTOR_BYTES / sizeof any; lane++) any |= mask[lane];
    return any;
}

/* `results` has the stored values. The inputs are still as they were, since nothing has been written. */
static NOINLINE void settle(const struct float_format *format, char *results, const lanes_INT8 *undecided,
                            const void *const *in, unsigned inputs, size_t index, size_t valid, rank_t divisor)
{
    for (size_t lane = 0; lane < valid; lane++) {
        if ((*undecided)[lane * max_size(format->bytes, sizeof(float))])
            accumulate_values(format, results + lane * format->bytes, in, inputs, index + lane, divisor);
    }
}

/* Rounds (high + low) / divisor, where the true numerator is within `lost` of that. */
static ALWAYS_INLINE lanes_FLOAT64 round_quotient(lanes_FLOAT64 high, lanes_FLOAT64 low, lanes_FLOAT64 lost,
                                                  double divisor, lanes_INT64 *undecided)
{
    low = add_losing(&high, low);
    /* Both halves of the quotient have exact products with a team's size, so the remainder is exact. */
    lanes_FLOAT64 quotient = high / divisor, upper = (lanes_FLOAT64)((lanes_INT64)quotient & -(INT64_C(1) << 27));
    lanes_FLOAT64 rest = (high - upper * divisor) - (quotient - upper) * divisor;
    lost += magnitude_of(add_losing(&rest, low));
    lanes_FLOAT64 margin = margin_of(rest, lost), result = quotient + (rest - margin) / divisor;
    /* Near the subnormals a division loses more than the margin allows for. */
    *undecided = (result != quotient + (rest + margin) / divisor) |
                 ((magnitude_of(high) < 0x1p-900) & ((high != 0) | (lost != 0)));
    return result;
}

static ALWAYS_INLINE void exact_sum_FLOAT64_at(void *out, const void *const *in, unsigned inputs, size_t index,
                                               size_t width, size_t valid, rank_t divisor)
{
    lanes_FLOAT64 highs[2], lows[2] = {{0}}, lost[2] = {{0}};
    EACH_VECTOR highs[v] = load_some_FLOAT64(in[0], index + v * valid, valid);
    EACH_VECTOR lows[v] = add_losing(&highs[v], load_some_FLOAT64(in[1], index + v * valid, valid));
    for (unsigned k = 2; k < inputs; k++) {
        EACH_VECTOR lost[v] += magnitude_of(
            add_losing(&lows[v], add_losing(&highs[v], load_some_FLOAT64(in[k], index + v * valid, valid))));
    }
    EACH_VECTOR
    {
        lanes_FLOAT64 margin = margin_of(lows[v], lost[v]), result = highs[v] + (lows[v] - margin);
        lanes_INT64 undecided = result != highs[v] + (lows[v] + margin);
        if (divisor != 1)
            result = round_quotient(highs[v], lows[v], lost[v], divisor, &undecided);
        /* Only operands that are all -0 give -0. */
        result = (lanes_FLOAT64)SELECT((lanes_INT64)highs[v] == INT64_MIN, highs[v], result);
        if (unlikely(is_any(undecided))) {
            lanes_FLOAT64 settled = result;
            settle(&format_FLOAT64, (char *)&settled, (lanes_INT8[]){(lanes_INT8)undecided}, in, inputs,
                   index + v * valid, valid, divisor);
            result = settled;
        }
        memcpy((char *)out + (index + v * valid) * sizeof(double), &result, valid * sizeof(double));
    }
}

/* A sum of floats in doubles, which cannot overflow. */
struct float_sum {
    lanes_FLOAT64 sums[2], lost[2];
};

/* `is_inexact` may also be set for a result that is exact. */
static ALWAYS_INLINE lanes_FLOAT32 round_floats(const struct float_sum *self, rank_t divisor, lanes_INT32 *undecided,
                                                lanes_INT32 *is_inexact)
{
    const size_t width = 2;
    lanes_FLOAT64 lows[2], highs[2], errors[2];
    EACH_VECTOR
    {
        /* Beside an infinity or a NaN, which is the result, the loss is a NaN. */
        lanes_INT64 has_lost = self->lost[v] > 0;
        lanes_FLOAT64 margin = (lanes_FLOAT64)((lanes_INT64)margin_of(self->sums[v], self->lost[v]) & has_lost);
        lows[v] = self->sums[v] - margin;
        highs[v] = (lanes_FLOAT64)SELECT(has_lost, self->sums[v] + margin, lows[v]);
        if (divisor != 1) {
            lows[v] /= (double)divisor;
            highs[v] /= (double)divisor;
        }
    }
    lanes_FLOAT32 result = floats_of(lows[0], lows[1]);
    *undecided = (lanes_INT32)result != (lanes_INT32)floats_of(highs[0], highs[1]);
    EACH_VECTOR errors[v] =
        (lanes_FLOAT64)((doubles_of(result, v) * (double)divisor != self->sums[v]) | (self->lost[v] > 0));
    *is_inexact = (lanes_INT32)floats_of(errors[0], errors[1]) != 0;
    return result;
}

/* Half precision is rounded twice, which is only wrong where the float has become a tie: `may_tie` of its `bits`. */
#define EXACT_SUM(type, may_tie)                                                                                       \
    static ALWAYS_INLINE void exact_sum_##type##_at(void *out, const void *const *in, unsigned inputs, size_t index,   \
                                                    size_t vectors, size_t valid, rank_t divisor)                      \
    {                                                                                                                  \
        const size_t width = 2 * vectors;                                                                              \
        struct float_sum sum = {0};                                                                                    \
        lanes_FLOAT32 next = load_some_##type(in[0], index, valid), stored;                                            \
        EACH_VECTOR sum.sums[v] = doubles_of(next, v);                                                                 \
        for (unsigned k = 1; k < inputs; k++) {                                                                        \
            next = load_some_##type(in[k], index, valid);                                                              \
            EACH_VECTOR sum.lost[v] += magnitude_of(add_losing(&sum.sums[v], doubles_of(next, v)));                    \
        }                                                                                                              \
        lanes_INT32 undecided, is_inexact, bits = (lanes_INT32)round_floats(&sum, divisor, &undecided, &is_inexact);   \
        undecided |= is_inexact & (may_tie);                                                                           \
        store_##type((void *)&stored, 0, (lanes_FLOAT32)bits);                                                         \
        if (unlikely(is_any((lanes_INT64)undecided)))                                                                  \
            settle(&format_##type, (char *)&stored, (lanes_INT8[]){(lanes_INT8)undecided}, in, inputs, index, valid,   \
                   divisor);                                                                                           \
        memcpy((char *)out + index * STORED_BYTES(type), &stored, valid * STORED_BYTES(type));                         \
    }                                                                                                                  \
    SUM_KERNEL(exact_sum_##type, type, FLOAT32, 1)

/* clang-format off */
SUM_KERNEL(exact_sum_FLOAT64, FLOAT64, FLOAT64, 2)
EXACT_SUM(FLOAT32, 0)
EXACT_SUM(BFLOAT16, (bits & 0xffff) == 0x8000)
EXACT_SUM(FLOAT16, (bits & 0xfff) == 0)
SUMMED_TYPES(TREE_SUM)

#define SUM_ENTRIES(type, sum) .tree_sum[DT_ID(type)] = tree_sum_##type, .exact_sum[DT_ID(type)] = exact_sum_##type,
/* clang-format on */

#endif
