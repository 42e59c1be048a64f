#include "tune.h"

/* An algorithm keeps its place from one size to the next unless another beats it by more than noise would. */
static const double KEEP_WITHIN = 1.05, GOOD_DEFAULT = 1.15;

static const char *name_of(const struct cell *cell, unsigned contender)
{
    return cl_basic.algorithm_at(cell->kind, contender - 1)->name;
}

static unsigned fastest(const struct cell *cell)
{
    unsigned best = 1;
    for (unsigned i = 2; i < cell->contenders; i++)
        if (cell->times[i] < cell->times[best])
            best = i;
    return best;
}

void print_progress(size_t done, size_t total, const struct cell *next)
{
    static const char bar[] = "########################################";
    int width = sizeof bar - 1;
    char doing[48] = "";
    if (next)
        snprintf(doing, sizeof doing, "%s, %zu bytes", coll_name(next->kind), next->bytes);
    fprintf(stderr, "\r[%-*.*s] %3zu%% %-34s%s", width, (int)(width * done / total), bar, 100 * done / total, doing,
            next ? "" : "\n");
}

void print_table(const struct cell *cells, size_t count)
{
    size_t good = 0;
    for (const struct cell *cell = cells; cell < cells + count; cell++) {
        if (cell == cells || cell[-1].kind != cell->kind) {
            printf("\n%s, times in us\n%12s %13s", coll_name(cell->kind), "bytes", "default");
            for (unsigned i = 1; i < cell->contenders; i++)
                printf(" %13s", name_of(cell, i));
            printf("  default/best\n");
        }
        printf("%12zu", cell->bytes);
        for (unsigned i = 0; i < cell->contenders; i++)
            printf(" %13.2f", cell->times[i] * 1e6);
        double ratio = cell->times[0] / cell->times[fastest(cell)];
        printf(" %13.2f\n", ratio);
        good += ratio <= GOOD_DEFAULT;
    }
    printf("\nThe default choice is within 15%% of the best algorithm in %zu of %zu cells.\n", good, count);
}

void write_section(FILE *file, const struct cell *cells, size_t count, uint32_t ranks, uint32_t hosts)
{
    fprintf(file, "\n# Measured by tutti_tune: ranks %u, hosts %u.\n", ranks, hosts);
    /* With one rank on each host, the rules also suit the network level of larger teams on as many hosts. */
    if (ranks == hosts)
        fprintf(file, "[nnodes=%u]\n", hosts);
    else
        fprintf(file, "[team_size=%u nnodes=%u]\n", ranks, hosts);
    fputs("UCC_TL_UCP_TUNE=", file);

    size_t from = 0;
    for (const struct cell *cell = cells, *end = cells + count; cell < end; cell++) {
        const struct cell *first = cell;
        unsigned winner = fastest(cell);
        while (cell + 1 < end && cell[1].kind == cell->kind &&
               cell[1].times[winner] <= KEEP_WITHIN * cell[1].times[fastest(cell + 1)])
            cell++;
        /* Sizes go up by fours, so a rule ends half-way to the next. Past the last, the cost model decides. */
        size_t to = 2 * cell->bytes;
        fprintf(file, "%s%s:%zu-%zu:[%u]:@%s", first == cells ? "" : "#", coll_name(cell->kind), from, to, ranks,
                name_of(cell, winner));
        from = cell + 1 < end && cell[1].kind == cell->kind ? to + 1 : 0;
    }
    fputc('\n', file);
}
