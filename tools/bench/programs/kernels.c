/* Times the reduction kernels of every variant beside a copy, on one core. Takes no arguments. */
#include "../harness/timing.h"
#include "exec/copy.h"
#include "exec/exec.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_INPUTS = 8, ROUNDS = 7, LARGEST = 32 * MIB, STAGGER = 5 * CACHE_LINE, BYTES_PER_TIMING = 8 * MIB };
enum { SCALAR_STEPS = 4000 };

static const char *const variants[] = {"avx512", "avx2", "neon", "generic"};
static const size_t sizes[] = {16, (size_t)4 * KIB, (size_t)64 * KIB, LARGEST};
/* Wide vectors may lower the clock for the code around them. */
static const size_t sizes_amid_scalar_code[] = {KIB, (size_t)4 * KIB, (size_t)16 * KIB, (size_t)64 * KIB};

static const struct kernel {
    ucc_datatype_t type;
    ucc_reduction_op_t op;
    unsigned inputs;
} kernels[] = {
    {UCC_DT_FLOAT32, UCC_OP_SUM, 2}, {UCC_DT_FLOAT32, UCC_OP_SUM, MOST_INPUTS},
    {UCC_DT_FLOAT32, UCC_OP_AVG, 2}, {UCC_DT_FLOAT64, UCC_OP_MAX, 2},
    {UCC_DT_FLOAT16, UCC_OP_SUM, 2}, {UCC_DT_BFLOAT16, UCC_OP_SUM, 2},
    {UCC_DT_INT32, UCC_OP_SUM, 2},   {UCC_DT_UINT8, UCC_OP_MAX, 2},
    {UCC_DT_INT32, UCC_OP_AVG, 2},   {UCC_DT_FLOAT64_COMPLEX, UCC_OP_PROD, 2},
};

/* The first row is a copy. */
enum { COPIES = 1, ROWS = COPIES + ARRAY_LENGTH(kernels) };

static void *out, *in[MOST_INPUTS];

/* Seconds for one call, with `work` steps of other code after each. */
static double time_calls(size_t row, size_t bytes, size_t calls, unsigned work)
{
    const struct kernel *kernel = row < COPIES ? NULL : &kernels[row - COPIES];
    const struct reduction *reduction = kernel ? exec_reductions[kernel->type >> UCC_DATATYPE_SHIFT][kernel->op] : NULL;
    size_t count = reduction ? bytes / reduction->element_size : 0;
    uint64_t hash = 0;
    double start = now();
    for (size_t call = 0; call < calls; call++) {
        if (!kernel)
            copy_bytes(out, in[0], bytes);
        else
            reduction->fold(reduction, out, (const void *const *)in, kernel->inputs, count, kernel->inputs);
        for (unsigned step = 0; step < work; step++)
            hash = hash_word(hash, step);
        __asm__ volatile("" : : "r"(hash) : "memory");
    }
    return 1e-6 * (now() - start) / (double)calls;
}

/* A variant's best times. */
struct table {
    double rows[ROWS][ARRAY_LENGTH(sizes)];
    double amid_scalar_code[ARRAY_LENGTH(sizes_amid_scalar_code)];
};

static void keep_best(double *best, double time)
{
    *best = *best > 0 && *best < time ? *best : time;
}

static void measure(struct table *table)
{
    for (size_t row = 0; row < ARRAY_LENGTH(table->rows); row++)
        for (size_t i = 0; i < ARRAY_LENGTH(sizes); i++)
            keep_best(&table->rows[row][i], time_calls(row, sizes[i], divide_up(BYTES_PER_TIMING, sizes[i] + KIB), 0));
    for (size_t i = 0; i < ARRAY_LENGTH(sizes_amid_scalar_code); i++)
        keep_best(&table->amid_scalar_code[i], time_calls(COPIES, sizes_amid_scalar_code[i], 500, SCALAR_STEPS));
}

static void print_row(const char *name, unsigned streams, const double *times)
{
    printf("%-34s%8.1f", name, 1e9 * times[0]);
    for (size_t i = 1; i < ARRAY_LENGTH(sizes); i++)
        printf("%10.1f", streams * (double)sizes[i] / times[i] * 1e-9);
    printf("\n");
}

static void print_table(const struct table *table)
{
    printf("\n%-34s%8s%10s%10s%10s\n", exec_variant_name(), "16 B", "4 KiB", "64 KiB", "32 MiB");
    print_row("copy", 2, table->rows[0]);
    for (size_t i = 0; i < ARRAY_LENGTH(kernels); i++) {
        char name[64];
        snprintf(name, sizeof name, "%s %s of %u", exec_datatype_names[kernels[i].type >> UCC_DATATYPE_SHIFT],
                 exec_op_names[kernels[i].op], kernels[i].inputs);
        print_row(name, kernels[i].inputs + 1, table->rows[COPIES + i]);
    }
    printf("microseconds for a float32 sum of 2 and %d steps of scalar code:", SCALAR_STEPS);
    for (size_t i = 0; i < ARRAY_LENGTH(sizes_amid_scalar_code); i++)
        printf("  %zu KiB %.2f", sizes_amid_scalar_code[i] / KIB, 1e6 * table->amid_scalar_code[i]);
    printf("\n");
}

int main(void)
{
    size_t pitch = LARGEST + STAGGER;
    char *memory = aligned_alloc(CACHE_LINE, (MOST_INPUTS + 1) * pitch);
    if (!memory) {
        perror("bench_kernels");
        return 1;
    }
    /* This byte repeated is an ordinary number in every type. */
    out = memset(memory, 0x3f, (MOST_INPUTS + 1) * pitch);
    for (size_t k = 0; k < MOST_INPUTS; k++)
        in[k] = memory + (k + 1) * pitch;

    static struct table tables[ARRAY_LENGTH(variants)];
    for (size_t i = 0; i < ROUNDS * ARRAY_LENGTH(variants); i++)
        if (exec_select_variant(variants[i % ARRAY_LENGTH(variants)]))
            measure(&tables[i % ARRAY_LENGTH(variants)]);

    printf("Nanoseconds a call for 16 B; otherwise GB/s, read plus written. Sizes are those of one operand.\n");
    for (size_t i = 0; i < ARRAY_LENGTH(variants); i++)
        if (exec_select_variant(variants[i]))
            print_table(&tables[i]);
    free(memory);
    return 0;
}
