/* tutti_tune: times the algorithms of tl/ucp on the job's own network, and writes the winners to a config file. */
#include "tune.h"

#include "util/config_store.h"

#include <err.h>
#include <getopt.h>
#include <stdlib.h>
#include <strings.h>

static const char usage[] =
    "Usage: [tutti_run -n RANKS | mpirun ...] tutti_tune [OPTION]...\n"
    "Times every algorithm of tl/ucp beside the default choice, and writes the fastest to a config file.\n"
    "Run it with one rank on each host to tune the network level of all jobs on that many hosts.\n"
    "\n"
    "  -o, --output FILE       the config file (tutti_tune.conf); use it with UCC_CONFIG_FILE=FILE\n"
    "  -a, --append            add a section to the file, and keep what it has\n"
    "  -n, --dry-run           print the times and write no file\n"
    "  -c, --collectives LIST  only these, joined by commas (all that have a choice)\n"
    "  -e, --max-bytes SIZE    the largest message, all blocks together (16m)\n"
    "  -t, --time SECONDS      for each algorithm at each size (20ms)\n"
    "  -h, --help\n";

enum { SIZE_STEP = 4, MOST_SIZES = 32, USAGE_ERROR = 2 };

struct options {
    const char *output;
    bool append, dry_run;
    unsigned kinds;
    size_t most_bytes;
    double seconds;
};

/* The ranks of an alltoallv share no size that a rule could name. */
static bool is_tunable(enum coll_kind kind)
{
    return kind != COLL_ALLTOALLV && count_contenders(kind) > 2;
}

static unsigned read_kinds(char *list)
{
    unsigned kinds = 0;
    for (char *name; (name = strsep(&list, ","));) {
        unsigned kind = 0;
        while (kind < COLL_KINDS && strcasecmp(name, coll_name(kind)) != 0)
            kind++;
        if (kind == COLL_KINDS || !is_tunable(kind))
            errx(USAGE_ERROR, "\"%s\" is no collective that can be tuned", name);
        kinds |= 1U << kind;
    }
    return kinds;
}

static struct options read_options(int argc, char **argv)
{
    static const struct option names[] = {{"output", required_argument, NULL, 'o'},
                                          {"append", no_argument, NULL, 'a'},
                                          {"dry-run", no_argument, NULL, 'n'},
                                          {"collectives", required_argument, NULL, 'c'},
                                          {"max-bytes", required_argument, NULL, 'e'},
                                          {"time", required_argument, NULL, 't'},
                                          {"help", no_argument, NULL, 'h'},
                                          {NULL}};
    static const struct setting size = {"", "", "", SETTING_BYTES, .least = 1, .most = UINT64_C(1) << 40},
                                duration = {"", "", "", SETTING_SECONDS};
    struct options options = {"tutti_tune.conf", .kinds = ~0U, .most_bytes = (size_t)16 * MIB, .seconds = 0.02};
    union setting_value value;
    for (int option; (option = getopt_long(argc, argv, "o:anc:e:t:h", names, NULL)) != -1;) {
        switch (option) {
        case 'o': options.output = optarg; break;
        case 'a': options.append = true; break;
        case 'n': options.dry_run = true; break;
        case 'c': options.kinds = read_kinds(optarg); break;
        case 'e':
            if (!setting_parse(&size, optarg, &value))
                errx(USAGE_ERROR, "--max-bytes takes a size from 1 to 1024g, such as 16m, not \"%s\"", optarg);
            options.most_bytes = value.number;
            break;
        case 't':
            if (!setting_parse(&duration, optarg, &value))
                errx(USAGE_ERROR, "--time takes a duration such as 20ms, not \"%s\"", optarg);
            options.seconds = value.seconds;
            break;
        case 'h': fputs(usage, stdout); exit(0);
        default: errx(USAGE_ERROR, "try --help");
        }
    }
    if (optind < argc)
        errx(USAGE_ERROR, "unexpected \"%s\"; try --help", argv[optind]);
    return options;
}

/* Each collective gets one cell at least, with one element in the vector or in each block. */
static size_t list_cells(const struct options *options, uint32_t ranks, struct cell *cells)
{
    size_t count = 0;
    for (unsigned kind = 0; kind < COLL_KINDS; kind++) {
        if (!is_tunable(kind) || !(options->kinds & 1U << kind))
            continue;
        bool is_vector = coll_kinds[kind].src == BLOCKS_WHOLE && coll_kinds[kind].dst == BLOCKS_WHOLE;
        size_t bytes = kind == COLL_BARRIER ? 0 : sizeof(float) * (is_vector ? 1 : ranks);
        do {
            cells[count++] = (struct cell){kind, bytes, count_contenders(kind)};
            bytes *= SIZE_STEP;
        } while (bytes && bytes <= options->most_bytes);
    }
    return count;
}

/* Finds out before the timings, and without emptying the file. */
static bool can_write(const char *path)
{
    FILE *file = fopen(path, "a");
    if (!file)
        warn("cannot write %s", path);
    return file && !fclose(file);
}

static void save(const struct options *options, const struct cell *cells, size_t count, uint32_t ranks, uint32_t hosts)
{
    FILE *file = fopen(options->output, options->append ? "a" : "w");
    if (file)
        write_section(file, cells, count, ranks, hosts);
    if (!file || ferror(file) || fclose(file))
        err(1, "cannot write %s", options->output);
    printf("Wrote %s. To use it, set UCC_CONFIG_FILE to its path on all ranks.\n", options->output);
}

int main(int argc, char **argv)
{
    struct options options = read_options(argc, argv);
    struct bench bench = {.seconds = options.seconds};
    ucc_status_t status = tutti_world_create(UCC_THREAD_SINGLE, NULL, &bench.world);
    if (status != UCC_OK)
        errx(1, "cannot start: %s", ucc_status_string(status));
    uint32_t ranks = bench.world->size;
    bool speaks = bench.world->rank == 0;
    if (ranks == 1)
        warnx("one rank has nothing to tune; start two or more with tutti_run, mpirun or srun");
    double refused = ranks == 1 || (speaks && !options.dry_run && !can_write(options.output));
    bench_agree(&bench, &refused, 1);
    if (refused) {
        tutti_world_destroy(bench.world);
        return 1;
    }

    static struct cell cells[COLL_KINDS * MOST_SIZES];
    size_t count = list_cells(&options, ranks, cells);
    uint32_t hosts = bench_count_hosts(&bench);
    bench_open(&bench, options.most_bytes);
    for (size_t i = 0; i < count; i++) {
        if (speaks)
            print_progress(i, count, &cells[i]);
        bench_time(&bench, &cells[i]);
    }
    bench_close(&bench);
    tutti_world_destroy(bench.world);

    if (speaks) {
        print_progress(count, count, NULL);
        print_table(cells, count);
        if (!options.dry_run)
            save(&options, cells, count, ranks, hosts);
    }
    return 0;
}
