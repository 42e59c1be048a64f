/* One measurement of tagged collectives, printed as a JSON object. `compare` runs them all. Results are checked. */
#include "../harness/ranks.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

static const char usage[] =
    "usage: bench_tags MEASUREMENT RANKS AMOUNT\n"
    "  outstanding RANKS COUNT  8-byte allreduces, posted in opposite orders before any wait\n"
    "  distinct RANKS COUNT     resident memory after a hundredth of so many tags, and after all\n"
    "  latency RANKS BYTES      an untagged and a tagged allreduce, in turns\n"
    "  untagged RANKS BYTES     only the first, which UCC's own library can run too\n";

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static double resident_kib(void)
{
    char line[128] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    require(file && fgets(line, sizeof line, file) ? UCC_OK : UCC_ERR_IO_ERROR, "/proc/self/statm");
    fclose(file);
    return strtod(line + strcspn(line, " "), NULL) * (double)sysconf(_SC_PAGESIZE) / 1024;
}

/* Touched, so that it is resident before anything is measured. */
static void *allocate(size_t count, size_t size)
{
    void *memory = reallocarray(NULL, count, size);
    if (!memory) {
        perror("bench_tags: buffers");
        exit(1);
    }
    return memset(memory, 1, count * size);
}

static ucc_coll_req_h post_sum(const struct rank *rank, int64_t *in, int64_t *out, size_t count, const uint64_t *number)
{
    ucc_coll_args_t args = {
        .mask = number ? UCC_COLL_ARGS_FIELD_TAG : 0,
        .coll_type = UCC_COLL_TYPE_ALLREDUCE,
        .src.info = {in, count, UCC_DT_INT64, UCC_MEMORY_TYPE_HOST},
        .dst.info = {out, count, UCC_DT_INT64, UCC_MEMORY_TYPE_HOST},
        .op = UCC_OP_SUM,
        .tag = number ? *number * 0x9e3779b97f4a7c15 : 0, /* distinct, and spread over all 64 bits */
    };
    ucc_coll_req_h request;
    require(ucc_collective_init(&args, &request, rank->team), "init");
    require(ucc_collective_post(request), "post");
    return request;
}

static void finish(const struct rank *rank, ucc_coll_req_h request)
{
    while (ucc_collective_test(request) == UCC_INPROGRESS)
        ucc_context_progress(rank->context);
    require(ucc_collective_test(request), "allreduce");
    require(ucc_collective_finalize(request), "finalize");
}

/* Each rank puts in its index plus the number. */
static void check(const struct rank *rank, int64_t sum, uint64_t number)
{
    bool right = sum == (int64_t)number * rank->count + rank->count * (rank->count - 1) / 2;
    require(right ? UCC_OK : UCC_ERR_NO_MESSAGE, "a sum is wrong");
}

struct pending {
    int64_t in, out;
    ucc_coll_req_h request;
};

/* Odd ranks post from the last to the first. */
static void run_opposed(const struct rank *rank, struct pending *all, size_t count, uint64_t first)
{
    for (size_t step = 0; step < count; step++) {
        size_t i = rank->index % 2 ? count - 1 - step : step;
        uint64_t number = first + i;
        all[i].in = (int64_t)number + rank->index;
        all[i].request = post_sum(rank, &all[i].in, &all[i].out, 1, &number);
    }
    for (size_t i = 0; i < count; i++) {
        finish(rank, all[i].request);
        check(rank, all[i].out, first + i);
    }
}

static void outstanding(const struct rank *rank, size_t count)
{
    struct pending *all = allocate(count, sizeof *all);
    for (int warm_up = 0; warm_up < 100; warm_up++)
        run_opposed(rank, all, 1, 0);
    double before = resident_kib(), start = largest(rank, seconds());
    run_opposed(rank, all, count, 0);
    double time = largest(rank, seconds()) - start;
    struct rusage used;
    getrusage(RUSAGE_SELF, &used);
    double kib = largest(rank, (double)used.ru_maxrss - before);
    if (rank->index == 0)
        printf("{\"us_each\": %.3f, \"bytes_each\": %.0f}\n", 1e6 * time / (double)count, 1024 * kib / (double)count);
    free(all);
}

static void distinct(const struct rank *rank, size_t count)
{
    struct pending window[50];
    double early = 0;
    for (size_t done = 0; done < count; done += sizeof window / sizeof *window) {
        if (early == 0 && done >= count / 100)
            early = largest(rank, resident_kib());
        run_opposed(rank, window, sizeof window / sizeof *window, done);
    }
    double late = largest(rank, resident_kib());
    if (rank->index == 0)
        printf("{\"early_kib\": %.0f, \"late_kib\": %.0f}\n", early, late);
}

struct vectors {
    int64_t *in, *out;
    size_t count;
    uint64_t number;
};

/* Seconds a call, from init to finalize, on a source that has just been written. */
static double time_calls(const struct rank *rank, struct vectors *data, bool tagged)
{
    /* Short calls are timed together, since the clock would cost as much. Before a long one, ranks line up. */
    int together = data->count <= 128 ? 200 : 1, groups = 10;
    double total = 0;
    for (int group = 0; group < groups; group++) {
        for (size_t i = 0; i < data->count; i++)
            data->in[i] = (int64_t)data->number + 1 + rank->index;
        int64_t unused[2] = {0};
        finish(rank, post_sum(rank, &unused[0], &unused[1], 1, NULL));
        double start = seconds();
        for (int call = 0; call < together; call++) {
            data->in[0] = (int64_t)++data->number + rank->index;
            finish(rank, post_sum(rank, data->in, data->out, data->count, tagged ? &data->number : NULL));
            check(rank, data->out[0], data->number);
        }
        total += seconds() - start;
        check(rank, data->out[data->count - 1], data->count > 1 ? data->number + 1 - together : data->number);
    }
    return total / (groups * together);
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void time_in_turns(const struct rank *rank, size_t bytes, int kinds)
{
    enum { TURNS = 41 };
    size_t count = (bytes + sizeof(int64_t) - 1) / sizeof(int64_t);
    struct vectors data = {allocate(count, sizeof(int64_t)), allocate(count, sizeof(int64_t)), count};
    double times[2][TURNS], medians[2] = {0};
    for (int turn = 0; turn < TURNS; turn++)
        for (int kind = 0; kind < kinds; kind++)
            times[kind][turn] = time_calls(rank, &data, kind == 1);
    for (int kind = 0; kind < kinds; kind++) {
        qsort(times[kind], TURNS, sizeof(double), ascending);
        medians[kind] = 1e6 * largest(rank, times[kind][TURNS / 2]);
    }
    if (rank->index == 0 && kinds == 1)
        printf("{\"untagged_us\": %.4f}\n", medians[0]);
    else if (rank->index == 0)
        printf("{\"untagged_us\": %.4f, \"tagged_us\": %.4f}\n", medians[0], medians[1]);
    free(data.in);
    free(data.out);
}

static void latency(const struct rank *rank, size_t bytes)
{
    time_in_turns(rank, bytes, 2);
}

static void untagged(const struct rank *rank, size_t bytes)
{
    time_in_turns(rank, bytes, 1);
}

/* 0 unless the text is a number from 1 to `most`. */
static long long positive(const char *text, long long most)
{
    char *end;
    long long value = strtoll(text, &end, 10);
    return *end || value < 1 || value > most ? 0 : value;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*body)(const struct rank *, size_t);
    } measurements[] = {
        {"outstanding", outstanding}, {"distinct", distinct}, {"latency", latency}, {"untagged", untagged}};
    for (size_t i = 0; argc == 4 && i < sizeof measurements / sizeof *measurements; i++) {
        long long ranks = positive(argv[2], MOST_RANKS), amount = positive(argv[3], 1LL << 40);
        if (ranks && amount && strcmp(argv[1], measurements[i].name) == 0)
            return run_ranks((int)ranks, measurements[i].body, amount);
    }
    bool asked = argc == 2 && strcmp(argv[1], "--help") == 0;
    fputs(usage, asked ? stdout : stderr);
    return asked ? 0 : 2;
}
