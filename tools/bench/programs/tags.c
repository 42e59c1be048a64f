/* One measurement of tagged collectives, in the lines that harness.py reads. `tags` runs them all. Results are checked.
 */
#include "../harness/buffers.h"
#include "../harness/calls.h"
#include "../harness/job.h"
#include "../harness/timing.h"

#include <sys/resource.h>
#include <unistd.h>

static const char usage[] =
    "usage: bench_tags MEASUREMENT RANKS AMOUNT\n"
    "  outstanding RANKS COUNT  8-byte allreduces, posted in opposite orders before any wait\n"
    "  distinct RANKS COUNT     resident memory after a hundredth of so many tags, and after all\n"
    "  latency RANKS BYTES      an untagged and a tagged allreduce, in turns\n"
    "  untagged RANKS BYTES     only the first, which UCC's own library can run too\n";

static double resident_kib(void)
{
    char line[128] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    require(file && fgets(line, sizeof line, file) ? UCC_OK : UCC_ERR_IO_ERROR, "/proc/self/statm");
    fclose(file);
    return strtod(line + strcspn(line, " "), NULL) * (double)sysconf(_SC_PAGESIZE) / 1024;
}

static ucc_coll_req_h post_sum(const struct job_rank *self, int64_t *in, int64_t *out, size_t count,
                               const uint64_t *number)
{
    ucc_coll_args_t args = sum_of(in, out, count, UCC_DT_INT64);
    args.mask = number ? UCC_COLL_ARGS_FIELD_TAG : 0;
    args.tag = number ? *number * 0x9e3779b97f4a7c15 : 0; /* distinct, and spread over all 64 bits */
    return post_collective(self->team, args);
}

/* Each rank puts in its rank plus the number. */
static void check(const struct job_rank *self, int64_t sum, uint64_t number)
{
    int64_t size = self->job->size;
    bool right = sum == (int64_t)number * size + size * (size - 1) / 2;
    require(right ? UCC_OK : UCC_ERR_NO_MESSAGE, "a sum is wrong");
}

struct pending {
    int64_t in, out;
    ucc_coll_req_h request;
};

/* Odd ranks post from the last to the first. */
static void run_opposed(const struct job_rank *self, struct pending *all, size_t count, uint64_t first)
{
    for (size_t step = 0; step < count; step++) {
        size_t i = self->rank % 2 ? count - 1 - step : step;
        uint64_t number = first + i;
        all[i].in = (int64_t)number + self->rank;
        all[i].request = post_sum(self, &all[i].in, &all[i].out, 1, &number);
    }
    for (size_t i = 0; i < count; i++) {
        finish_collective(self->context, all[i].request);
        check(self, all[i].out, first + i);
    }
}

static void outstanding(const struct job_rank *self, size_t count)
{
    struct pending *all = allocate(count, sizeof *all);
    for (int warm_up = 0; warm_up < 100; warm_up++)
        run_opposed(self, all, 1, 0);
    double before = resident_kib(), start = job_largest(self, now());
    run_opposed(self, all, count, 0);
    double time = job_largest(self, now()) - start;
    struct rusage used;
    getrusage(RUSAGE_SELF, &used);
    double kib = job_largest(self, (double)used.ru_maxrss - before);
    print_figure(self->rank, "us_each", count, time / (double)count);
    print_figure(self->rank, "bytes_each", count, 1024 * kib / (double)count);
    free(all);
}

static void distinct(const struct job_rank *self, size_t count)
{
    struct pending window[50];
    double early = 0;
    for (size_t done = 0; done < count; done += sizeof window / sizeof *window) {
        if (early == 0 && done >= count / 100)
            early = job_largest(self, resident_kib());
        run_opposed(self, window, sizeof window / sizeof *window, done);
    }
    double late = job_largest(self, resident_kib());
    print_figure(self->rank, "early_kib", count, early);
    print_figure(self->rank, "late_kib", count, late);
}

struct vectors {
    int64_t *in, *out;
    size_t count;
    uint64_t number;
};

/* Microseconds a call, from init to finalize, on a source that has just been written. */
static double time_calls(const struct job_rank *self, struct vectors *data, bool tagged)
{
    /* Short calls are timed together, since the clock would cost as much. Before a long one, ranks line up. */
    int together = data->count <= 128 ? 200 : 1, groups = 10;
    double total = 0;
    for (int group = 0; group < groups; group++) {
        for (size_t i = 0; i < data->count; i++)
            data->in[i] = (int64_t)data->number + 1 + self->rank;
        int64_t unused[2] = {0};
        finish_collective(self->context, post_sum(self, &unused[0], &unused[1], 1, NULL));
        double start = now();
        for (int call = 0; call < together; call++) {
            data->in[0] = (int64_t)++data->number + self->rank;
            finish_collective(self->context,
                              post_sum(self, data->in, data->out, data->count, tagged ? &data->number : NULL));
            check(self, data->out[0], data->number);
        }
        total += now() - start;
        check(self, data->out[data->count - 1], data->count > 1 ? data->number + 1 - together : data->number);
    }
    return total / (groups * together);
}

static void time_in_turns(const struct job_rank *self, size_t bytes, int kinds)
{
    enum { TURNS = 41 };
    size_t count = (bytes + sizeof(int64_t) - 1) / sizeof(int64_t);
    struct vectors data = {allocate(count, sizeof(int64_t)), allocate(count, sizeof(int64_t)), count};
    double times[2][TURNS];
    for (int turn = 0; turn < TURNS; turn++)
        for (int kind = 0; kind < kinds; kind++)
            times[kind][turn] = time_calls(self, &data, kind == 1);
    for (int kind = 0; kind < kinds; kind++)
        print_figure(self->rank, kind ? "tagged_us" : "untagged_us", bytes,
                     job_largest(self, median(times[kind], TURNS)));
    free(data.in);
    free(data.out);
}

static void latency(const struct job_rank *self, size_t bytes)
{
    time_in_turns(self, bytes, 2);
}

static void untagged(const struct job_rank *self, size_t bytes)
{
    time_in_turns(self, bytes, 1);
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
        void (*body)(const struct job_rank *, size_t);
    } measurements[] = {
        {"outstanding", outstanding}, {"distinct", distinct}, {"latency", latency}, {"untagged", untagged}};
    for (size_t i = 0; argc == 4 && i < sizeof measurements / sizeof *measurements; i++) {
        long long ranks = positive(argv[2], MOST_RANKS), amount = positive(argv[3], 1LL << 40);
        if (ranks && amount && strcmp(argv[1], measurements[i].name) == 0)
            return job_fork(ranks, measurements[i].body, amount);
    }
    bool asked = argc == 2 && strcmp(argv[1], "--help") == 0;
    fputs(usage, asked ? stdout : stderr);
    return asked ? 0 : 2;
}
