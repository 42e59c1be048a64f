/* The reproducible forms of the reductions. Each stands on a plain one, and runs in the default floating-point mode. */
#include "exec/accumulator.h"
#include "exec/float_mode.h"
#include "exec/variant.h"

#include <stdlib.h>

const char *const exec_reproducible_names[] = {"no", "ordered", "exact", NULL};

/* ---- Any operation, up the tree ---- */

enum { STACKED_BYTES = 16 * KIB, MOST_ALIGNMENT = 64 };

/* A stretch of the vector. Each level of the tree has a room for a partial result of it. */
struct stretch {
    const struct reduction *plain, *wide; /* the same, unless partial results are wider */
    size_t offset, count, room_bytes;
};

static ucc_status_t combine(const struct reduction *plain, void *out, const void *left, const void *right, size_t count,
                            rank_t divisor)
{
    if (!plain->pair)
        return plain->fold(plain, out, (const void *const[]){left, right}, 2, count, divisor);
    plain->pair(out, left, right, count);
    return UCC_OK;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tree */
static ucc_status_t fold_subtree(const struct stretch *self, char *room, const void *const *in, unsigned inputs,
                                 rank_t divisor, const void **result)
{
    const void *left = (const char *)in[0] + self->offset, *right;
    *result = inputs == 1 && self->wide == self->plain ? left : room;
    if (inputs == 1) {
        if (self->wide != self->plain)
            self->plain->widen(room, left, self->count);
        return UCC_OK;
    }
    unsigned half = tree_left_size(inputs);
    TRY(fold_subtree(self, room, in, half, 1, &left));
    TRY(fold_subtree(self, room + self->room_bytes, in + half, inputs - half, 1, &right));
    return combine(self->wide, room, left, right, self->count, divisor);
}

static NOINLINE ucc_status_t fold_stretches(const struct reduction *plain, char *out, const void *const *in,
                                            unsigned inputs, size_t count, rank_t divisor)
{
    _Alignas(MOST_ALIGNMENT) char stacked[STACKED_BYTES];
    struct stretch self = {plain, plain->wide ? plain->wide : plain};
    size_t rooms = ceil_log(inputs, 2) + 1, size = self.wide->element_size;
    self.room_bytes = max_size(STACKED_BYTES / MOST_ALIGNMENT / rooms * MOST_ALIGNMENT, round_up(size, MOST_ALIGNMENT));
    char *room =
        rooms * self.room_bytes > STACKED_BYTES ? aligned_alloc(MOST_ALIGNMENT, rooms * self.room_bytes) : stacked;
    ucc_status_t status = room ? UCC_OK : UCC_ERR_NO_MEMORY;
    for (size_t done = 0; done < count && status == UCC_OK; done += self.count) {
        const void *result;
        self.offset = done * plain->element_size;
        self.count = min_size(self.room_bytes / size, count - done);
        status = fold_subtree(&self, room, in, inputs, plain->wide ? 1 : divisor, &result);
        if (status == UCC_OK && plain->wide)
            plain->narrow(out + self.offset, result, self.count, divisor);
        else if (status == UCC_OK)
            memcpy(out + self.offset, result, self.count * size);
    }
    if (room != stacked)
        free(room);
    return status;
}

static ucc_status_t fold_plainly(const struct reduction *self, void *out, const void *const *in, unsigned inputs,
                                 size_t count, rank_t divisor)
{
    struct float_mode mode;
    float_mode_enter(&mode);
    ucc_status_t status = self->plain->fold(self->plain, out, in, inputs, count, divisor);
    float_mode_leave(&mode);
    return status;
}

static ucc_status_t fold_up_tree(const struct reduction *self, void *out, const void *const *in, unsigned inputs,
                                 size_t count, rank_t divisor)
{
    if (inputs == 1)
        return fold_plainly(self, out, in, inputs, count, divisor);
    struct float_mode mode;
    float_mode_enter(&mode);
    ucc_status_t status = inputs == 2 ? combine(self->plain, out, in[0], in[1], count, divisor)
                                      : fold_stretches(self->plain, out, in, inputs, count, divisor);
    float_mode_leave(&mode);
    return status;
}

struct reduction exec_ordered_reduction(const struct reduction *plain)
{
    return (struct reduction){plain->element_size, NULL, fold_up_tree, .plain = plain, .order = ORDER_TREE};
}

/* ---- Sums ---- */

/* A sum or average of real numbers, or of the parts of complex ones. */
struct sum {
    struct reduction reduction;
    const struct float_format *format;
    unsigned real_id, parts;
    bool divides;
};

static const struct sum *sum_of(const struct reduction *reduction)
{
    return container_of(reduction, struct sum, reduction);
}

static const struct variant *variant_for(const struct reduction *reduction, size_t count)
{
    return count * reduction->element_size < LONG_CONVERTED_INPUT ? variant_for_short : variant_for_long;
}

static ucc_status_t run_sum(const struct reduction *self, vector_kernel *kernel, void *out, const void *const *in,
                            unsigned inputs, size_t count, rank_t divisor)
{
    struct float_mode mode;
    float_mode_enter(&mode);
    kernel(out, in, inputs, count * sum_of(self)->parts, sum_of(self)->divides ? divisor : 1);
    float_mode_leave(&mode);
    return UCC_OK;
}

static ucc_status_t fold_ordered_sum(const struct reduction *self, void *out, const void *const *in, unsigned inputs,
                                     size_t count, rank_t divisor)
{
    /* Up to three operands, the tree is left to right. */
    if (inputs <= 3)
        return fold_plainly(self, out, in, inputs, count, divisor);
    vector_kernel *kernel = variant_for(self, count)->tree_sum[sum_of(self)->real_id];
    return kernel ? run_sum(self, kernel, out, in, inputs, count, divisor)
                  : fold_up_tree(self, out, in, inputs, count, divisor);
}

static ucc_status_t fold_exact_sum(const struct reduction *self, void *out, const void *const *in, unsigned inputs,
                                   size_t count, rank_t divisor)
{
    const struct sum *sum = sum_of(self);
    divisor = sum->divides ? divisor : 1;
    /* One addition is rounded correctly, also by way of a float, which has more than twice a half's precision. */
    if (inputs <= 2 && divisor == 1)
        return fold_plainly(self, out, in, inputs, count, 1);
    vector_kernel *kernel = inputs > 1 ? variant_for(self, count)->exact_sum[sum->real_id] : NULL;
    if (kernel)
        return run_sum(self, kernel, out, in, inputs, count, divisor);
    for (size_t i = 0; i < count * sum->parts; i++)
        accumulate_values(sum->format, (char *)out + i * sum->format->bytes, in, inputs, i, divisor);
    return UCC_OK;
}

static ucc_status_t fold_accumulators(const struct reduction *self, void *out, const void *const *in, unsigned inputs,
                                      size_t count, rank_t divisor)
{
    (void)divisor;
    accumulators_add(sum_of(self)->format, out, in, inputs, count * sum_of(self)->parts);
    return UCC_OK;
}

/* ---- The tables ---- */

/* clang-format off */
#define FORM(type, op, fold, how, ...)                                                                                 \
    {SIZE_##type, NULL, fold, __VA_ARGS__, .plain = &reduce_##type##_##op, .order = ORDER_##how, .commutes = true}
#define SUM_FORM(type, real, parts, op, ...)                                                                           \
    {FORM(type, op, __VA_ARGS__), &format_##real, DT_ID(real), parts, UCC_OP_##op == UCC_OP_AVG}

#define EXACT_FORMS(type, real, parts)                                                                                 \
    static void accumulate_##type(void *out, const void *in, size_t count)                                             \
    {                                                                                                                  \
        accumulators_from_values(&format_##real, out, in, (parts) * count);                                            \
    }                                                                                                                  \
    static void round_##type##_AVG(void *out, const void *in, size_t count, rank_t divisor)                            \
    {                                                                                                                  \
        accumulators_round(&format_##real, out, in, (parts) * count, divisor);                                         \
    }                                                                                                                  \
    static void round_##type##_SUM(void *out, const void *in, size_t count, rank_t divisor)                            \
    {                                                                                                                  \
        (void)divisor;                                                                                                 \
        round_##type##_AVG(out, in, count, 1);                                                                         \
    }                                                                                                                  \
    static const struct sum accumulated_##type = {                                                                     \
        {sizeof(uint64_t) * (parts) * ACCUMULATOR_WORDS(FORMAT_##real), NULL, fold_accumulators, .commutes = true},    \
        &format_##real, DT_ID(real), parts};                                                                           \
    static const struct sum                                                                                            \
        exact_##type##_SUM = SUM_FORM(type, real, parts, SUM, fold_exact_sum, EXACT, &accumulated_##type.reduction,    \
                                      accumulate_##type, round_##type##_SUM),                                          \
        exact_##type##_AVG = SUM_FORM(type, real, parts, AVG, fold_exact_sum, EXACT, &accumulated_##type.reduction,    \
                                      accumulate_##type, round_##type##_AVG);

#define FULL_FORMS(type, real, parts)                                                                                  \
    EXACT_FORMS(type, real, parts)                                                                                     \
    static const struct sum ordered_##type##_SUM = SUM_FORM(type, real, parts, SUM, fold_ordered_sum, TREE, NULL),     \
                            ordered_##type##_AVG = SUM_FORM(type, real, parts, AVG, fold_ordered_sum, TREE, NULL);     \
    static const struct reduction ordered_##type##_PROD = FORM(type, PROD, fold_up_tree, TREE, NULL);

#define NARROW(type, op)                                                                                               \
    static void narrow_##type##_##op(void *out, const void *in, size_t count, rank_t divisor)                          \
    {                                                                                                                  \
        struct float_mode mode;                                                                                        \
        float_mode_enter(&mode);                                                                                       \
        reduce_##type##_##op.narrow(out, in, count, divisor);                                                          \
        float_mode_leave(&mode);                                                                                       \
    }

#define HALF_FORMS(type)                                                                                               \
    EXACT_FORMS(type, type, 1) NARROW(type, SUM) NARROW(type, AVG)                                                     \
    static void widen_##type(void *out, const void *in, size_t count)                                                  \
    {                                                                                                                  \
        reduce_##type##_SUM.widen(out, in, count);                                                                     \
    }                                                                                                                  \
    static const struct sum                                                                                            \
        ordered_##type##_SUM = SUM_FORM(type, type, 1, SUM, fold_ordered_sum, TREE, &ordered_FLOAT32_SUM.reduction,    \
                                        widen_##type, narrow_##type##_SUM),                                            \
        ordered_##type##_AVG = SUM_FORM(type, type, 1, AVG, fold_ordered_sum, TREE, &ordered_FLOAT32_AVG.reduction,    \
                                        widen_##type, narrow_##type##_AVG);                                            \
    static const struct reduction ordered_##type##_PROD =                                                              \
        FORM(type, PROD, fold_up_tree, TREE, &ordered_FLOAT32_PROD, widen_##type, narrow_##type##_SUM);

/* Only the mode matters to these: it could flush a subnormal. */
#define EXTREMES(type)                                                                                                 \
    static const struct reduction ordered_##type##_MAX = FORM(type, MAX, fold_plainly, ANY, NULL),                     \
                                  ordered_##type##_MIN = FORM(type, MIN, fold_plainly, ANY, NULL);

enum {
    SIZE_FLOAT16 = 2, SIZE_BFLOAT16 = 2, SIZE_FLOAT32 = 4, SIZE_FLOAT64 = 8, SIZE_FLOAT128 = 16,
    SIZE_FLOAT32_COMPLEX = 8, SIZE_FLOAT64_COMPLEX = 16, SIZE_FLOAT128_COMPLEX = 32
};

#define DECLARE_PLAIN(type) extern const struct reduction reduce_##type##_SUM, reduce_##type##_AVG, reduce_##type##_PROD;
#define DECLARE_REAL(type) DECLARE_PLAIN(type) extern const struct reduction reduce_##type##_MAX, reduce_##type##_MIN;
#define REAL_FORMS(type) DECLARE_REAL(type) FULL_FORMS(type, type, 1) EXTREMES(type)
#define COMPLEX_FORMS(real) DECLARE_PLAIN(real##_COMPLEX) FULL_FORMS(real##_COMPLEX, real, 2)

REAL_FORMS(FLOAT32) COMPLEX_FORMS(FLOAT32)
REAL_FORMS(FLOAT64) COMPLEX_FORMS(FLOAT64)
REAL_FORMS(FLOAT128) COMPLEX_FORMS(FLOAT128)
DECLARE_REAL(FLOAT16) HALF_FORMS(FLOAT16) EXTREMES(FLOAT16)
DECLARE_REAL(BFLOAT16) HALF_FORMS(BFLOAT16) EXTREMES(BFLOAT16)

#define BOTH(type, op) [UCC_OP_##op] = {&ordered_##type##_##op, &ordered_##type##_##op}
#define EITHER(type, op) [UCC_OP_##op] = {&ordered_##type##_##op.reduction, &exact_##type##_##op.reduction}
#define COMPLEX_ROW(type) [DT_ID(type)] = {EITHER(type, SUM), EITHER(type, AVG), BOTH(type, PROD)}
#define REAL_ROW(type)                                                                                                 \
    [DT_ID(type)] = {EITHER(type, SUM), EITHER(type, AVG), BOTH(type, PROD), BOTH(type, MAX), BOTH(type, MIN)}

static const struct reduction *const forms[UCC_DT_PREDEFINED_LAST][UCC_OP_LAST][2] = {
    REAL_ROW(FLOAT16), REAL_ROW(BFLOAT16), REAL_ROW(FLOAT32), REAL_ROW(FLOAT64), REAL_ROW(FLOAT128),
    COMPLEX_ROW(FLOAT32_COMPLEX), COMPLEX_ROW(FLOAT64_COMPLEX), COMPLEX_ROW(FLOAT128_COMPLEX),
};
/* clang-format on */

const struct reduction *exec_reduction(unsigned id, ucc_reduction_op_t op, tutti_reproducible_t reproducible)
{
    const struct reduction *form = reproducible ? forms[id][op][reproducible == TUTTI_REPRODUCIBLE_EXACT] : NULL;
    /* A long double that is a pair of doubles, as on some POWER systems, has no long accumulator. */
    if (LDBL_MAX_EXP == DBL_MAX_EXP && exec_order(form) == ORDER_EXACT && sum_of(form)->format == &format_FLOAT128)
        return NULL;
    return form ? form : exec_reductions[id][op];
}
