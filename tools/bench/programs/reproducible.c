/* The time of reproducible sums over that of the default, on freshly written random numbers. The three take turns.
 *   tutti_run -n RANKS bench_reproducible */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ucc/api/tutti.h>

enum { LEVELS = 3, ROUNDS = 15, MOST_BYTES = 4 << 20 };

static tutti_world_t *world;
static char *numbers, *source, *result;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void run(ucc_coll_args_t args)
{
    if (tutti_collective_run(world->context, world->team, &args) != UCC_OK)
        exit(1);
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The slowest rank's time, of which writing the source is no part. */
static double time_batch(ucc_coll_args_t args, size_t bytes)
{
    double spent = 0;
    run((ucc_coll_args_t){.coll_type = UCC_COLL_TYPE_BARRIER});
    for (size_t call = 0; call < 4 + (2 << 20) / (bytes + 4096) / world->size; call++) {
        memcpy(source, numbers, bytes);
        args.root = call % world->size;
        double start = now();
        run(args);
        spent += call ? now() - start : 0;
    }
    run((ucc_coll_args_t){UCC_COLL_ARGS_FIELD_FLAGS, UCC_COLL_TYPE_ALLREDUCE, .dst.info = {&spent, 1, UCC_DT_FLOAT64},
                          .op = UCC_OP_MAX, .flags = UCC_COLL_ARGS_FLAG_IN_PLACE});
    return spent;
}

static void print_cell(ucc_coll_type_t type, ucc_datatype_t datatype, size_t count, size_t size)
{
    size_t blocks = type == UCC_COLL_TYPE_REDUCE_SCATTER ? world->size : 1, own = (count + blocks - 1) / blocks;
    ucc_coll_args_t args = {0, type, .src.info = {source, own * blocks, datatype}, .dst.info = {result, own, datatype}};
    double ratios[LEVELS][ROUNDS], times[LEVELS];
    for (size_t round = 0; round < ROUNDS; round++) {
        for (size_t turn = round; turn < round + LEVELS; turn++) {
            tutti_team_set_reproducible(world->team, turn % LEVELS);
            times[turn % LEVELS] = time_batch(args, own * blocks * size);
        }
        for (size_t level = 1; level < LEVELS; level++)
            ratios[level][round] = times[level] / times[0];
    }
    for (size_t level = 1; level < LEVELS; level++)
        qsort(ratios[level], ROUNDS, sizeof(double), compare);
    if (world->rank == 0)
        printf(" %.2f / %.2f |", ratios[1][ROUNDS / 2], ratios[2][ROUNDS / 2]);
}

static void print_rows(const char *datatype_name, ucc_datatype_t datatype, size_t size)
{
    static const struct {
        const char *name;
        ucc_coll_type_t type;
    } kinds[] = {{"allreduce", UCC_COLL_TYPE_ALLREDUCE},
                 {"reduce", UCC_COLL_TYPE_REDUCE},
                 {"reduce_scatter", UCC_COLL_TYPE_REDUCE_SCATTER},
                 {"scan", TUTTI_COLL_TYPE_SCAN}};
    for (size_t i = 0; i < MOST_BYTES / size; i++) {
        double value = (drand48() - 0.5) * exp(8 * drand48());
        memcpy(numbers + i * size, size == sizeof value ? (void *)&value : &(float){(float)value}, size);
    }
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        if (world->rank == 0)
            printf("\n| %s, %s |", kinds[i].name, datatype_name);
        for (const size_t *bytes = (size_t[]){8, 4096, 256 << 10, MOST_BYTES, 0}; *bytes; bytes++)
            print_cell(kinds[i].type, datatype, *bytes / size, size);
    }
}

int main(void)
{
    if (tutti_world_create(UCC_THREAD_SINGLE, NULL, &world) != UCC_OK)
        return 1;
    size_t room = MOST_BYTES + world->size * (size_t)4096;
    if (!(numbers = calloc(3, room)))
        return 1;
    source = numbers + room;
    result = source + room;
    srand48(world->rank);
    if (world->rank == 0)
        printf("| ordered / exact | 8 B | 4 KiB | 256 KiB | 4 MiB |\n|---|--:|--:|--:|--:|");
    print_rows("float32", UCC_DT_FLOAT32, sizeof(float));
    print_rows("float64", UCC_DT_FLOAT64, sizeof(double));
    if (world->rank == 0)
        printf("\n");
    tutti_world_destroy(world);
    return 0;
}
