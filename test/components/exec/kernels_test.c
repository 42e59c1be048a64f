/* Compares every variant that this CPU has with the reference. Plain C, so that it also runs cross-compiled.
 * The arguments name variants that must be there. */
#include "exec/exec.h"
#include "reference.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* BYTES passes the length from which the widest vectors are used, and leaves a tail for every loop. Data
 * repeats with PERIOD, because the reference is slow. */
enum { BYTES = 32 * KIB + 7 * 64 + 32 + 31, MOST_INPUTS = 7, GUARD = 64, WIDEST_GROWTH = 8, POISON = 0xa5 };
enum { PERIOD = 143 * 32, HALVES = 1 << 16, DIVISOR = 7 };

static const char *variants[4];
static unsigned variant_count, failures;
static char context[160];

#define EXPECT(condition) ((condition) ? (void)0 : fail(#condition))

static void fail(const char *what)
{
    if (failures++ < 20)
        printf("FAILED %s, %s: %s\n", exec_variant_name(), context, what);
}

struct area {
    _Alignas(CACHE_LINE) char bytes[BYTES * WIDEST_GROWTH + 3 * GUARD];
};

static char values[MOST_INPUTS][BYTES], expected[BYTES];
static struct area areas[MOST_INPUTS + 1];

/* Puts `bytes` of data, or of poison, between two guards. */
static char *place(struct area *area, size_t misalignment, const char *data, size_t bytes)
{
    char *start = area->bytes + GUARD + misalignment % GUARD;
    memset(start - GUARD, POISON, GUARD + bytes + GUARD);
    return data ? memcpy(start, data, bytes) : start;
}

static void repeat(char *data)
{
    for (size_t done = PERIOD; done < BYTES; done += PERIOD)
        memcpy(data + done, data, min_size(PERIOD, BYTES - done));
}

static bool holds(const char *start, const char *data, size_t bytes)
{
    char guard[GUARD];
    memset(guard, POISON, GUARD);
    return !memcmp(start - GUARD, guard, GUARD) && !memcmp(start, data, bytes) && !memcmp(start + bytes, guard, GUARD);
}

/* Through the accumulator type, as a collective that sends partial results does. Half of the calls work in place. */
static void check_wide(const struct reduction *reduction, unsigned inputs, size_t count, bool in_place)
{
    const struct reduction *wide = reduction->wide;
    size_t bytes = count * reduction->element_size;
    char *sum = place(&areas[0], count, NULL, count * wide->element_size), *next = areas[1].bytes + 1;
    reduction->widen(sum, in_place ? memcpy(sum, values[0], bytes) : values[0], count);
    for (unsigned k = 1; k < inputs; k++) {
        reduction->widen(next, values[k], count);
        EXPECT(wide->fold(wide, sum, (const void *[]){sum, next}, 2, count, 1) == UCC_OK);
    }
    char *out = in_place ? sum : place(&areas[2], 3, NULL, bytes);
    reduction->narrow(out, sum, count, DIVISOR);
    EXPECT(in_place ? !memcmp(out, expected, bytes) : holds(out, expected, bytes));
}

/* Input number `shared` is also the output, unless it is `inputs`. */
static void check_call(const struct reduction *reduction, unsigned inputs, size_t count, unsigned shared, bool pair)
{
    size_t bytes = count * reduction->element_size;
    char *buffers[MOST_INPUTS + 1];
    for (unsigned k = 0; k <= inputs; k++)
        buffers[k] = place(&areas[k], (count + shared) * (k + 1), k < inputs ? values[k] : NULL, bytes);
    if (pair)
        reduction->pair(buffers[shared], buffers[0], buffers[1], count);
    else
        EXPECT(reduction->fold(reduction, buffers[shared], (const void **)buffers, inputs, count, DIVISOR) == UCC_OK);
    EXPECT(holds(buffers[shared], expected, bytes));
    for (unsigned k = 0; k < inputs; k++)
        EXPECT(k == shared || holds(buffers[k], values[k], bytes));
}

static void check_count(const struct reduction *reduction, unsigned inputs, size_t count)
{
    for (unsigned shared = count * reduction->element_size > PERIOD ? inputs : 0; shared <= inputs; shared++) {
        check_call(reduction, inputs, count, shared, false);
        if (inputs == 2 && reduction->pair)
            check_call(reduction, inputs, count, shared, true);
    }
    if (reduction->wide) {
        check_wide(reduction, inputs, count, false);
        check_wide(reduction, inputs, count, true);
    }
}

static void check_reduction(const struct type *type, ucc_reduction_op_t op, const struct reduction *reduction)
{
    static const unsigned input_counts[] = {1, 2, 3, MOST_INPUTS};
    size_t period = PERIOD / type->size, most = type->size <= 8 ? BYTES / type->size : period;
    const size_t counts[] = {0, 1, 2, 3, 4, 5, 8, 17, 33, 64, 127, period / 4, period - 1, most};
    const void *in[MOST_INPUTS];
    for (unsigned k = 0; k < MOST_INPUTS; k++)
        in[k] = values[k];
    for (const unsigned *inputs = input_counts; inputs < input_counts + ARRAY_LENGTH(input_counts); inputs++) {
        reference_fold(type, op, expected, in, *inputs, period, DIVISOR);
        repeat(expected);
        for (size_t i = 0; i < variant_count * ARRAY_LENGTH(counts); i++) {
            size_t count = counts[i % ARRAY_LENGTH(counts)];
            if (i % ARRAY_LENGTH(counts) == 0)
                exec_select_variant(variants[i / ARRAY_LENGTH(counts)]);
            snprintf(context, sizeof context, "%s %s of %u x %zu", type->name, exec_op_names[op], *inputs, count);
            check_count(reduction, *inputs, count);
        }
    }
}

static void check_type(unsigned id)
{
    const struct type *type = &reference_types[id];
    for (unsigned k = 0; k < MOST_INPUTS; k++) {
        reference_fill(type, values[k], PERIOD / type->size);
        repeat(values[k]);
    }
    for (ucc_reduction_op_t op = 0; op < UCC_OP_LAST; op++) {
        const struct reduction *reduction = exec_reductions[id][op];
        snprintf(context, sizeof context, "%s %s", type->name, exec_op_names[op]);
        EXPECT(exec_element_sizes[id] == type->size && !strcmp(exec_datatype_names[id], type->name));
        EXPECT((reduction != NULL) == reference_has_meaning(type, op));
        if (!reduction)
            continue;
        bool rounds = type->exponent_bits && op != UCC_OP_MAX && op != UCC_OP_MIN;
        bool overflows = type->family <= UNSIGNED && type->size <= 8 && op == UCC_OP_AVG;
        EXPECT(reduction->element_size == type->size && (reduction->pair == NULL) == (op == UCC_OP_AVG));
        EXPECT((reduction->wide != NULL) == (rounds || overflows));
        check_reduction(type, op, reduction);
    }
}

/* Every 16-bit value, the tie above it, and the floats on either side of that tie. Pieces of 4 take the scalar code. */
static void check_conversions(ucc_datatype_t dt)
{
    static uint16_t all[HALVES], rounded[4 * HALVES], narrowed[4 * HALVES];
    static float exact[HALVES], widened[HALVES], near[4 * HALVES];
    const struct type *type = &reference_types[dt >> UCC_DATATYPE_SHIFT];
    const struct reduction *reduction = exec_reductions[dt >> UCC_DATATYPE_SHIFT][UCC_OP_SUM];
    for (size_t i = 0; i < HALVES; i++) {
        double value = reference_decode_half(type, all[i] = i), above = reference_decode_half(type, i + 1);
        float tie = (float)(isinf(above) ? value * 1.5 - reference_decode_half(type, i - 1) / 2 : (value + above) / 2);
        exact[i] = isnan(value) ? NAN : (float)value;
        memcpy(&near[4 * i], (float[]){exact[i], tie, nextafterf(tie, 0), nextafterf(tie, tie * 4)}, 4 * sizeof tie);
        for (size_t j = 4 * i; j < 4 * i + 4; j++)
            rounded[j] = reference_encode_half(type, near[j]);
    }
    snprintf(context, sizeof context, "every %s", type->name);
    for (unsigned v = 0; v < 2 * variant_count; v++) {
        size_t piece = v % 2 ? HALVES : 4;
        exec_select_variant(variants[v / 2]);
        for (size_t i = 0; i < HALVES; i += piece)
            reduction->widen(widened + i, all + i, piece);
        for (size_t i = 0; i < ARRAY_LENGTH(near); i += piece)
            reduction->narrow(narrowed + i, near + i, piece, 1);
        EXPECT(!memcmp((const char *)widened, (const char *)exact, sizeof exact));
        EXPECT(!memcmp(narrowed, rounded, sizeof rounded));
    }
}

/* The largest team's sum of the largest 32-bit values, and one less, which must truncate downwards. */
static void check_largest_average(void)
{
    const struct reduction *reduction = exec_reductions[UCC_DT_UINT32 >> UCC_DATATYPE_SHIFT][UCC_OP_AVG];
    const int64_t ranks = MAX_RANKS - 1, sums[] = {ranks * UINT32_MAX, ranks * UINT32_MAX - 1};
    uint32_t averages[2];
    snprintf(context, sizeof context, "largest average");
    reduction->narrow(averages, sums, 2, (rank_t)ranks);
    EXPECT(averages[0] == UINT32_MAX && averages[1] == UINT32_MAX - 1);
}

int main(int argc, char **argv)
{
    const char *const best_first[] = {"avx512", "avx2", "neon", "generic"}, *at_load = exec_variant_name();
    for (size_t i = 0; i < ARRAY_LENGTH(best_first); i++)
        if (exec_select_variant(best_first[i]))
            variants[variant_count++] = best_first[i];
    EXPECT(variant_count && !strcmp(at_load, variants[0]));
    for (int i = 1; i < argc; i++)
        EXPECT(exec_select_variant(argv[i]) && !strcmp(exec_variant_name(), argv[i]));

    for (unsigned id = 0; id < UCC_DT_PREDEFINED_LAST; id++)
        check_type(id);
    check_conversions(UCC_DT_FLOAT16);
    check_conversions(UCC_DT_BFLOAT16);
    check_largest_average();
    for (unsigned v = 0; v < variant_count; v++)
        printf("tested %s\n", variants[v]);
    printf("%u failures\n", failures);
    return failures != 0;
}
