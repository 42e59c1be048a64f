/* Each contender has a context of its own, so that all can take turns within one cell. */
#include "tune.h"

#include "util/clock.h"

#include <err.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

enum { TURNS = 13, MOST_CALLS = 1000 };

static void check(ucc_status_t status, const char *doing)
{
    if (status != UCC_OK)
        errx(1, "cannot %s: %s", doing, ucc_status_string(status));
}

static void *allocate(size_t count, size_t size)
{
    void *block = calloc(count, size);
    if (!block)
        errx(1, "no memory for the buffers; try a smaller --max-bytes");
    return block;
}

unsigned count_contenders(enum coll_kind kind)
{
    unsigned count = 1;
    while (count < MOST_CONTENDERS && cl_basic.algorithm_at(kind, count - 1))
        count++;
    return count;
}

/* False if no collective has so many algorithms. */
static bool open_contender(const tutti_world_t *world, unsigned index, struct contender *contender)
{
    char rules[KIB] = "inf";
    for (unsigned kind = 0; kind < COLL_KINDS && index; kind++)
        if (index < count_contenders(kind))
            snprintf(rules + strlen(rules), sizeof rules - strlen(rules), "#%s:@%s", coll_name(kind),
                     cl_basic.algorithm_at(kind, index - 1)->name);
    if (index && !strchr(rules, '#'))
        return false;

    ucc_context_config_h config;
    check(ucc_context_config_read(world->lib, NULL, &config), "read the settings");
    check(ucc_context_config_modify(config, NULL, "TLS", "ucp,self"), "select tl/ucp");
    check(ucc_context_config_modify(config, "tl/ucp", "TUNE", rules), "force an algorithm");
    ucc_context_params_t context_params = {.mask = UCC_CONTEXT_PARAM_FIELD_OOB, .oob = world->oob};
    check(ucc_context_create(world->lib, &context_params, config, &contender->context), "create a context");
    ucc_context_config_release(config);

    ucc_team_params_t team_params = {.mask = UCC_TEAM_PARAM_FIELD_OOB, .oob = world->oob};
    ucc_status_t status = ucc_team_create_post(&contender->context, 1, &team_params, &contender->team);
    while (status >= UCC_OK && (status = ucc_team_create_test(contender->team)) == UCC_INPROGRESS)
        ucc_context_progress(contender->context);
    check(status, "create a team");
    return true;
}

void bench_open(struct bench *bench, size_t most_bytes)
{
    size_t ranks = bench->world->size, elements = most_bytes / sizeof(float) + ranks;
    bench->src = allocate(elements, sizeof(float));
    bench->dst = allocate(elements, sizeof(float));
    bench->counts = allocate(ranks, sizeof(uint64_t));
    bench->displacements = allocate(ranks, sizeof(uint64_t));
    for (unsigned i = 0; i < MOST_CONTENDERS && open_contender(bench->world, i, &bench->contenders[i]); i++)
        continue;
}

static void run(const struct contender *contender, ucc_coll_args_t *args)
{
    check(tutti_collective_run(contender->context, contender->team, args), "run a collective");
}

static void run_on_world(const struct bench *bench, ucc_coll_args_t args)
{
    run(&(struct contender){bench->world->context, bench->world->team}, &args);
}

static void barrier(const struct bench *bench)
{
    run_on_world(bench, (ucc_coll_args_t){.coll_type = UCC_COLL_TYPE_BARRIER});
}

void bench_close(struct bench *bench)
{
    barrier(bench);
    for (struct contender *each = bench->contenders; each < bench->contenders + MOST_CONTENDERS && each->team; each++) {
        check(ucc_team_destroy(each->team), "destroy a team");
        check(ucc_context_destroy(each->context), "destroy a context");
    }
    free(bench->src);
    free(bench->dst);
    free(bench->counts);
    free(bench->displacements);
}

void bench_agree(const struct bench *bench, double *values, size_t count)
{
    run_on_world(bench, (ucc_coll_args_t){.mask = UCC_COLL_ARGS_FIELD_FLAGS,
                                          .flags = UCC_COLL_ARGS_FLAG_IN_PLACE,
                                          .coll_type = UCC_COLL_TYPE_ALLREDUCE,
                                          .dst.info = {values, count, UCC_DT_FLOAT64, UCC_MEMORY_TYPE_HOST},
                                          .op = UCC_OP_MAX});
}

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

uint32_t bench_count_hosts(const struct bench *bench)
{
    char real[HOST_NAME_MAX + 1] = "";
    gethostname(real, HOST_NAME_MAX);
    const char *given = getenv("UCC_HOST_NAME");
    uint32_t ranks = bench->world->size, hosts = 1;
    double *hashes = allocate(ranks, sizeof *hashes);
    hashes[bench->world->rank] = (double)(hash_text(0, given && *given ? given : real) >> 11);
    bench_agree(bench, hashes, ranks);
    qsort(hashes, ranks, sizeof *hashes, compare_doubles);
    for (uint32_t i = 1; i < ranks; i++)
        hosts += hashes[i] != hashes[i - 1];
    free(hashes);
    return hosts;
}

static ucc_coll_args_t arguments_of(const struct bench *bench, const struct cell *cell)
{
    enum coll_kind kind = cell->kind;
    size_t ranks = bench->world->size, all = cell->bytes / sizeof(float), each = all / ranks;
    bool gathers = kind == COLL_ALLGATHER || kind == COLL_ALLGATHERV || kind == COLL_GATHER;
    bool scatters = kind == COLL_REDUCE_SCATTER || kind == COLL_REDUCE_SCATTERV || kind == COLL_SCATTER;
    ucc_coll_args_t args = {.mask = UCC_COLL_ARGS_FIELD_FLAGS,
                            .flags = UCC_COLL_ARGS_FLAG_COUNT_64BIT | UCC_COLL_ARGS_FLAG_DISPLACEMENTS_64BIT,
                            .coll_type = (ucc_coll_type_t)(1U << kind),
                            .src.info = {bench->src, gathers ? each : all, UCC_DT_FLOAT32, UCC_MEMORY_TYPE_HOST},
                            .dst.info = {bench->dst, scatters ? each : all, UCC_DT_FLOAT32, UCC_MEMORY_TYPE_HOST},
                            .op = UCC_OP_SUM};
    if (kind == COLL_ALLGATHERV || kind == COLL_REDUCE_SCATTERV) {
        for (size_t i = 0; i < ranks; i++) {
            bench->counts[i] = each;
            bench->displacements[i] = i * each;
        }
        args.dst.info_v = (ucc_coll_buffer_info_v_t){bench->dst, bench->counts, bench->displacements, UCC_DT_FLOAT32,
                                                     UCC_MEMORY_TYPE_HOST};
    }
    return args;
}

/* This rank's mean time for one call, each on a freshly written source and after a barrier. */
static double time_calls(const struct bench *bench, const struct contender *contender, ucc_coll_args_t *args,
                         size_t calls)
{
    double total = 0;
    for (size_t i = 0; i < calls; i++) {
        memset(bench->src, i % 2 ? 0x3e : 0x3f, args->src.info.count * sizeof(float));
        barrier(bench);
        double start = clock_now();
        run(contender, args);
        total += clock_now() - start;
    }
    return total / (double)calls;
}

void bench_time(const struct bench *bench, struct cell *cell)
{
    ucc_coll_args_t args = arguments_of(bench, cell);
    double estimates[MOST_CONTENDERS], turns[MOST_CONTENDERS][TURNS] = {{0}};
    for (unsigned i = 0; i < cell->contenders; i++) {
        time_calls(bench, &bench->contenders[i], &args, 2);
        double start = clock_now();
        time_calls(bench, &bench->contenders[i], &args, 2);
        estimates[i] = (clock_now() - start) / 2;
    }
    bench_agree(bench, estimates, cell->contenders);

    for (unsigned turn = 0; turn < TURNS; turn++) {
        for (unsigned place = 0; place < cell->contenders; place++) {
            unsigned i = (turn + place) % cell->contenders;
            double calls = bench->seconds / TURNS / estimates[i];
            /* The first call after another contender's finds the caches cold. */
            time_calls(bench, &bench->contenders[i], &args, 1);
            turns[i][turn] =
                time_calls(bench, &bench->contenders[i], &args, calls < MOST_CALLS ? (size_t)calls + 1 : MOST_CALLS);
        }
    }
    bench_agree(bench, turns[0], (size_t)cell->contenders * TURNS);
    for (unsigned i = 0; i < cell->contenders; i++) {
        qsort(turns[i], TURNS, sizeof(double), compare_doubles);
        /* Other work on the machine only ever adds time, so the lower quartile is steadier than the median. */
        cell->times[i] = turns[i][TURNS / 4];
    }
}
