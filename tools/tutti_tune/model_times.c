/* Prints a table of modelled times, for the UCC_TL_UCP_ figures in the environment. */
#include "cl/basic/basic.h"
#include "util/config_store.h"

static const rank_t team_sizes[] = {4, 64, 1000, 16384};

static const struct {
    enum coll_kind kind;
    bool reduces;
    size_t bytes;
    const char *text;
} rows[] = {
    {COLL_BARRIER, false, 0, ""},
    {COLL_ALLREDUCE, true, 8, ", 8 B"},
    {COLL_ALLREDUCE, true, MIB, ", 1 MiB"},
    {COLL_ALLREDUCE, true, 256UL * MIB, ", 256 MiB"},
    {COLL_BCAST, false, 8, ", 8 B"},
    {COLL_BCAST, false, MIB, ", 1 MiB"},
    {COLL_BCAST, false, 256UL * MIB, ", 256 MiB"},
    {COLL_REDUCE, true, 256UL * MIB, ", 256 MiB"},
    {COLL_REDUCE_SCATTER, true, 256UL * MIB, ", 256 MiB"},
    {COLL_ALLGATHER, false, 8, ", blocks of 8 B"},
    {COLL_ALLGATHER, false, 64UL * KIB, ", blocks of 64 KiB"},
    {COLL_ALLTOALL, false, 8, ", blocks of 8 B"},
    {COLL_ALLTOALL, false, 64UL * KIB, ", blocks of 64 KiB"},
    {COLL_GATHER, false, 8, ", blocks of 8 B"},
};

static void print_cell(const struct shape *shape, const struct config *config)
{
    struct choice choice;
    cl_basic.offer(shape, config, SCORE_NONE, &choice);
    const struct candidate *chosen = container_of(choice.algorithm, const struct candidate, algorithm);
    struct model model = basic_model(config, shape);
    double seconds = candidate_time(chosen, shape, &model, &choice);
    bool is_short = seconds < 999.5e-6;
    printf(" %.3g %s %s |", seconds * (is_short ? 1e6 : 1e3), is_short ? "µs" : "ms", choice.algorithm->name);
}

int main(void)
{
    struct config *config;
    if (config_create(NULL, &config) != UCC_OK || config_read_environment(config) != UCC_OK)
        return 1;
    printf("| Modelled |");
    for (size_t i = 0; i < ARRAY_LENGTH(team_sizes); i++)
        printf(" %u ranks |", team_sizes[i]);
    printf("\n|---|---|---|---|---|\n");
    for (size_t row = 0; row < ARRAY_LENGTH(rows); row++) {
        printf("| %s%s |", coll_name(rows[row].kind), rows[row].text);
        struct shape shape = {rows[row].kind, rows[row].bytes,
                              rows[row].reduces ? exec_reductions[UCC_DT_FLOAT32 >> 3][UCC_OP_SUM] : NULL};
        for (size_t i = 0; i < ARRAY_LENGTH(team_sizes); i++) {
            shape.traits = (struct team_traits){team_sizes[i], team_sizes[i], 1, 1};
            print_cell(&shape, config);
        }
        putchar('\n');
    }
    config_release(config);
    return 0;
}
