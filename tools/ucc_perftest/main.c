#include "perftest.h"

#include <err.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { LARGE_COUNT = 64 * 1024 };

void require(ucc_status_t status, const char *action)
{
    if (status < 0)
        errx(EXIT_FAILURE, "%s failed: %s", action, ucc_status_string(status));
}

void *gather_from_all(const tutti_world_t *world, void *mine, size_t bytes)
{
    void *all = allocate_zeroed(world->size, bytes), *request;
    ucc_status_t status;
    require(world->oob.allgather(mine, all, bytes, world->oob.coll_info, &request), "an out-of-band exchange");
    while ((status = world->oob.req_test(request)) == UCC_INPROGRESS)
        ucc_context_progress(world->context);
    world->oob.req_free(request);
    require(status, "an out-of-band exchange");
    return all;
}

static double microseconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec * 1e-3;
}

static void post(const struct bench *bench, ucc_coll_req_h request)
{
    if (!bench->engine) {
        require(ucc_collective_post(request), "ucc_collective_post");
        return;
    }
    ucc_ev_t event = {.ev_type = UCC_EVENT_COMPUTE_COMPLETE, .req = request};
    require(ucc_collective_triggered_post(bench->engine, &event), "ucc_collective_triggered_post");
    if (bench->options.memory->trigger)
        require(bench->options.memory->trigger(bench->engine, &event), "triggering the collective");
}

static void call(const struct bench *bench, struct test_case *test)
{
    if (!test->request)
        require(ucc_collective_init(&test->args, &test->request, bench->world->team), "ucc_collective_init");
    post(bench, test->request);
    require(tutti_collective_wait(bench->world->context, test->request), bench->options.collective->name);
    for (ucc_ev_t *event; bench->engine && ucc_ee_get_event(bench->engine, &event) == UCC_OK;)
        require(ucc_ee_ack_event(bench->engine, event), "ucc_ee_ack_event");
    if (!bench->options.persistent) {
        require(ucc_collective_finalize(test->request), "ucc_collective_finalize");
        test->request = NULL;
    }
}

/* This rank's own result. */
static struct result time_calls(const struct bench *bench, struct test_case *tests)
{
    const struct options *options = &bench->options;
    const tutti_world_t *world = bench->world;
    bool large = tests->count >= LARGE_COUNT;
    uint64_t warmups = options->warmups != BY_SIZE ? options->warmups : large ? 20 : 100;
    uint64_t iterations = options->iterations != BY_SIZE ? options->iterations : large ? 200 : 1000;
    ucc_coll_args_t barrier = {.coll_type = UCC_COLL_TYPE_BARRIER};
    double spent = 0;
    bool correct = true;
    struct test_case *test = tests;
    for (uint64_t round = 0; round < warmups + iterations; round++) {
        if (options->root_shift)
            case_set_root(test, (uint32_t)((options->root + round * options->root_shift) % world->size));
        case_fill(test, round);
        require(tutti_collective_run(world->context, world->team, &barrier), "the barrier between calls");
        double start = microseconds_now();
        call(bench, test);
        spent += round < warmups ? 0 : microseconds_now() - start;
        correct = correct && case_check(test, round);
        test = test + 1 < tests + options->buffer_sets ? test + 1 : tests;
    }
    double mean = spent / (double)iterations;
    return (struct result){tests->count, iterations, mean, mean, mean, correct};
}

static struct result merge_results(const tutti_world_t *world, struct result own)
{
    double mine[2] = {own.mean, own.correct}, (*all)[2] = gather_from_all(world, mine, sizeof mine);
    struct result merged = own;
    merged.mean = 0;
    for (uint32_t rank = 0; rank < world->size; rank++) {
        merged.mean += all[rank][0] / world->size;
        merged.least = fmin(merged.least, all[rank][0]);
        merged.most = fmax(merged.most, all[rank][0]);
        merged.correct = merged.correct && all[rank][1] != 0;
    }
    free(all);
    return merged;
}

/* Returns whether the results were right. */
static bool measure(struct bench *bench, uint64_t count, const uint64_t *matrix)
{
    uint64_t sets = bench->options.buffer_sets;
    struct test_case *tests = allocate_zeroed(sets, sizeof *tests);
    for (struct test_case *test = tests; test < tests + sets; test++) {
        case_init(test, bench, count, matrix);
        map_buffers(test);
        if (bench->options.persistent)
            require(ucc_collective_init(&test->args, &test->request, bench->world->team), "ucc_collective_init");
    }
    struct result result = merge_results(bench->world, time_calls(bench, tests));
    for (struct test_case *test = tests; test < tests + sets; test++) {
        if (test->request)
            require(ucc_collective_finalize(test->request), "ucc_collective_finalize");
        unmap_buffers(test);
        case_cleanup(test);
    }
    free(tests);
    report_result(bench, &result);
    return result.correct;
}

static bool measure_counts(struct bench *bench)
{
    const struct options *options = &bench->options;
    bool correct = true;
    for (uint64_t count = options->first_count; correct && count <= options->last_count;
         count = count ? count * options->factor : 1)
        correct = measure(bench, count, NULL);
    return correct;
}

/* A matrix is reported under its mean count. */
static bool measure_matrices(struct bench *bench)
{
    size_t cells = (size_t)bench->world->size * bench->world->size;
    bool correct = true;
    for (size_t i = 0; correct && i < bench->options.matrices.count; i++) {
        const uint64_t *matrix = bench->options.matrices.counts + i * cells;
        double mean = 0;
        for (size_t cell = 0; cell < cells; cell++)
            mean += (double)matrix[cell] / (double)cells;
        correct = measure(bench, (uint64_t)llround(mean), matrix);
    }
    return correct;
}

/* The options can be parsed only once there is a world. */
static void load_named_memories(char **argv)
{
    while (*++argv) {
        for (const struct memory *const *memory = memories; *memory; memory++) {
            if ((*memory)->load && strcmp(*argv + (strncmp(*argv, "-m", 2) ? 0 : 2), (*memory)->name) == 0)
                (*memory)->load();
        }
    }
}

int main(int argc, char **argv)
{
    static tutti_world_t *world; /* static, so that it is no leak when we exit early */
    load_named_memories(argv);
    require(tutti_world_create(UCC_THREAD_SINGLE, "PERFTEST", &world), "tutti_world_create");
    struct bench bench = {.world = world, .options = parse_options(argc, argv, world)};
    const struct options *options = &bench.options;
    ucc_ee_params_t engine;
    options->memory->open(world, &engine);
    if (options->triggered)
        require(ucc_ee_create(world->team, &engine, &bench.engine), "ucc_ee_create");
    bench.reference = reference_create(options, world->rank, world->size);

    report_begin(&bench);
    bool correct = options->matrices.count ? measure_matrices(&bench) : measure_counts(&bench);
    report_end(&bench, correct);

    reference_destroy(bench.reference);
    free(options->matrices.counts);
    if (bench.engine)
        require(ucc_ee_destroy(bench.engine), "ucc_ee_destroy");
    require(tutti_world_destroy(world), "tutti_world_destroy");
    return correct ? EXIT_SUCCESS : EXIT_FAILURE;
}
