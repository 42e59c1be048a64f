#include "perftest.h"

#include <ctype.h>
#include <err.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

static const struct collective collectives[] = {
    {"allreduce", UCC_COLL_TYPE_ALLREDUCE, ONE_BLOCK, ONE_BLOCK, REDUCES},
    {"allgather", UCC_COLL_TYPE_ALLGATHER, ONE_BLOCK, BLOCK_PER_RANK},
    {"allgatherv", UCC_COLL_TYPE_ALLGATHERV, ONE_BLOCK, BLOCK_PER_RANK, VARIES},
    {"alltoall", UCC_COLL_TYPE_ALLTOALL, BLOCK_PER_RANK, BLOCK_PER_RANK},
    {"alltoallv", UCC_COLL_TYPE_ALLTOALLV, BLOCK_PER_RANK, BLOCK_PER_RANK, VARIES},
    {"barrier", UCC_COLL_TYPE_BARRIER},
    {"bcast", UCC_COLL_TYPE_BCAST, ONE_BLOCK, ONE_BLOCK, ROOT_SENDS},
    {"fanin", UCC_COLL_TYPE_FANIN},
    {"fanout", UCC_COLL_TYPE_FANOUT},
    {"gather", UCC_COLL_TYPE_GATHER, ONE_BLOCK, BLOCK_PER_RANK, ROOT_RECEIVES},
    {"gatherv", UCC_COLL_TYPE_GATHERV, ONE_BLOCK, BLOCK_PER_RANK, ROOT_RECEIVES | VARIES},
    {"reduce", UCC_COLL_TYPE_REDUCE, ONE_BLOCK, ONE_BLOCK, REDUCES | ROOT_RECEIVES},
    {"reduce_scatter", UCC_COLL_TYPE_REDUCE_SCATTER, BLOCK_PER_RANK, ONE_BLOCK, REDUCES},
    {"reduce_scatterv", UCC_COLL_TYPE_REDUCE_SCATTERV, BLOCK_PER_RANK, ONE_BLOCK, REDUCES | VARIES},
    {"scan", TUTTI_COLL_TYPE_SCAN, ONE_BLOCK, ONE_BLOCK, REDUCES},
    {"exscan", TUTTI_COLL_TYPE_EXSCAN, ONE_BLOCK, ONE_BLOCK, REDUCES},
    {"scatter", UCC_COLL_TYPE_SCATTER, BLOCK_PER_RANK, ONE_BLOCK, ROOT_SENDS},
    {"scatterv", UCC_COLL_TYPE_SCATTERV, BLOCK_PER_RANK, ONE_BLOCK, ROOT_SENDS | VARIES},
    {0}};

static const struct datatype datatypes[] = {{"float32", UCC_DT_FLOAT32, 4, REAL},
                                            {"float64", UCC_DT_FLOAT64, 8, REAL},
                                            {"float128", UCC_DT_FLOAT128, 16, REAL},
                                            {"float16", UCC_DT_FLOAT16, 2, HALF},
                                            {"bfloat16", UCC_DT_BFLOAT16, 2, BRAIN},
                                            {"float32_complex", UCC_DT_FLOAT32_COMPLEX, 8, COMPLEX},
                                            {"float64_complex", UCC_DT_FLOAT64_COMPLEX, 16, COMPLEX},
                                            {"float128_complex", UCC_DT_FLOAT128_COMPLEX, 32, COMPLEX},
                                            {"int8", UCC_DT_INT8, 1, INTEGER},
                                            {"int16", UCC_DT_INT16, 2, INTEGER},
                                            {"int32", UCC_DT_INT32, 4, INTEGER},
                                            {"int64", UCC_DT_INT64, 8, INTEGER},
                                            {"int128", UCC_DT_INT128, 16, INTEGER},
                                            {"uint8", UCC_DT_UINT8, 1, INTEGER},
                                            {"uint16", UCC_DT_UINT16, 2, INTEGER},
                                            {"uint32", UCC_DT_UINT32, 4, INTEGER},
                                            {"uint64", UCC_DT_UINT64, 8, INTEGER},
                                            {"uint128", UCC_DT_UINT128, 16, INTEGER},
                                            {0}};

static const struct {
    const char *name;
    ucc_reduction_op_t op;
} operations[] = {{"sum", UCC_OP_SUM},   {"prod", UCC_OP_PROD}, {"min", UCC_OP_MIN},   {"max", UCC_OP_MAX},
                  {"avg", UCC_OP_AVG},   {"land", UCC_OP_LAND}, {"lor", UCC_OP_LOR},   {"lxor", UCC_OP_LXOR},
                  {"band", UCC_OP_BAND}, {"bor", UCC_OP_BOR},   {"bxor", UCC_OP_BXOR}, {0}};

static const char *const mappings[] = {"none", "local", "global", NULL};

static const char usage[] =
    "Usage: [tutti_run -n RANKS | mpirun ...] ucc_perftest [OPTION]...\n"
    "Times a collective from init to finalize, on new data each time, and checks every result.\n"
    "\n"
    "  -c NAME        collective (allreduce)\n"
    "  -b COUNT       first number of elements in one rank's block; K, M and G are powers of 1024 (128)\n"
    "  -e COUNT       last number of elements (128, or -b if that is larger)\n"
    "  -f FACTOR      step from one count to the next (2)\n"
    "  -d NAME        datatype (float32)\n"
    "  -o NAME        reduction (sum)\n"
    "  -m NAME        memory type: host (the default) or cuda\n"
    "  -n COUNT       timed calls (1000, or 200 from 64K elements)\n"
    "  -w COUNT       calls before those (100, or 20 from 64K elements)\n"
    "  -i             in place\n"
    "  -p             persistent: one request, posted again and again\n"
    "  -r RANK        root (0)\n"
    "  -S SHIFT       move the root by this much after each call (0)\n"
    "  -T             post through an execution engine\n"
    "  -M NAME        map the buffers: none, local or global (none)\n"
    "  -N COUNT       take turns between this many sets of buffers (1)\n"
    "  -F             print the bus bandwidth too\n"
    "  --gen SPEC     exp:min=COUNT[@max=COUNT] is the same as -b and -e;\n"
    "                 file:name=FILE[@nrep=CALLS] times an alltoallv for each line of RANKS x RANKS counts;\n"
    "                 uneven gives the blocks of a v collective from 0 to twice the count\n"
    "  --seed NUMBER  for the data and for uneven blocks (1)\n"
    "  --json[=FILE]  write JSON to FILE, or in place of the table\n"
    "  -h, --help     print this text\n"
    "\n"
    "PERFTEST_UCC_X overrides the setting UCC_X. The exit status is 1 after an error or a wrong result.\n";

static bool speaks;

void refuse(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (speaks)
        vwarnx(format, arguments);
    va_end(arguments);
    exit(EXIT_USAGE);
}

/* The index of `text` among the names that stand `stride` bytes apart and end with NULL. */
static size_t choose(const char *what, const char *text, const char *const *names, size_t stride)
{
    char known[512] = "";
    for (size_t i = 0; *names; i++, names = (const void *)((const char *)names + stride)) {
        if (strcasecmp(*names, text) == 0)
            return i;
        snprintf(known + strlen(known), sizeof known - strlen(known), "%s%s", i ? ", " : "", *names);
    }
    refuse("unknown %s '%s'; there are %s", what, text, known);
}

#define CHOOSE(what, text, table) (&(table)[choose(what, text, &(table)[0].name, sizeof(table)[0])])

static const struct memory *choose_memory(const char *text)
{
    const char *names[UCC_MEMORY_TYPE_LAST + 1] = {0};
    for (size_t i = 0; memories[i]; i++)
        names[i] = memories[i]->name;
    return memories[choose("memory type", text, names, sizeof *names)];
}

static void choose_operation(struct options *options, const char *text)
{
    size_t index = (size_t)(CHOOSE("reduction", text, operations) - operations);
    options->op = operations[index].op;
    options->op_name = operations[index].name;
}

uint64_t parse_number(const char *option, const char *text, uint64_t least, uint64_t most)
{
    static const char units[] = "KMG";
    char *end;
    uint64_t value = strtoull(text, &end, 10);
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    int shift = unit ? 10 * (int)(unit - units + 1) : 0;
    if (!isdigit((unsigned char)*text) || end[unit != NULL] || value > most >> shift || value << shift < least)
        refuse("%s takes a number from %ju to %ju, not '%s'", option, (uintmax_t)least, (uintmax_t)most, text);
    return value << shift;
}

/* Cuts "@KEY=VALUE" off the end of the text, and gives the value or NULL. */
static const char *cut_suffix(char *text, const char *key)
{
    char *found = strstr(text, key);
    if (found)
        *found = '\0';
    return found ? found + strlen(key) : NULL;
}

static void parse_generator(struct options *options, char *text)
{
    static const char powers[] = "exp:min=", file[] = "file:name=";
    if (strcmp(text, "uneven") == 0) {
        options->uneven = true;
    } else if (strncmp(text, powers, strlen(powers)) == 0) {
        const char *last = cut_suffix(text, "@max=");
        if (last)
            options->last_count = parse_number("--gen max", last, 0, MOST_ELEMENTS);
        options->first_count = parse_number("--gen min", text + strlen(powers), 0, MOST_ELEMENTS);
    } else if (strncmp(text, file, strlen(file)) == 0) {
        const char *calls = cut_suffix(text, "@nrep=");
        if (calls)
            options->iterations = parse_number("--gen nrep", calls, 1, UINT32_MAX);
        options->matrix_path = text + strlen(file);
    } else {
        refuse("--gen takes exp:min=COUNT[@max=COUNT], file:name=FILE[@nrep=CALLS] or uneven, not '%s'", text);
    }
}

static void parse_option(struct options *options, int option, char *text, uint32_t size)
{
    switch (option) {
    case 'c': options->collective = CHOOSE("collective", text, collectives); break;
    case 'd': options->datatype = CHOOSE("datatype", text, datatypes); break;
    case 'o': choose_operation(options, text); break;
    case 'm': options->memory = choose_memory(text); break;
    case 'M': options->mapping = (enum mapping)choose("mapping", text, mappings, sizeof *mappings); break;
    case 'b': options->first_count = parse_number("-b", text, 0, MOST_ELEMENTS); break;
    case 'e': options->last_count = parse_number("-e", text, 0, MOST_ELEMENTS); break;
    case 'f': options->factor = parse_number("-f", text, 2, 1 << 20); break;
    case 'n': options->iterations = parse_number("-n", text, 1, UINT32_MAX); break;
    case 'w': options->warmups = parse_number("-w", text, 0, UINT32_MAX); break;
    case 'r': options->root = parse_number("-r", text, 0, size - 1); break;
    case 'S': options->root_shift = parse_number("-S", text, 0, INT32_MAX); break;
    case 'N': options->buffer_sets = parse_number("-N", text, 1, 1024); break;
    case 's': options->seed = parse_number("--seed", text, 0, UINT32_MAX); break;
    case 'g': parse_generator(options, text); break;
    case 'j': options->json = text ? text : "-"; break;
    case 'i': options->in_place = true; break;
    case 'p': options->persistent = true; break;
    case 'T': options->triggered = true; break;
    case 'F': options->bandwidth = true; break;
    case 'h': exit(speaks && fputs(usage, stdout) < 0);
    default: refuse("see --help");
    }
}

struct options parse_options(int argc, char **argv, const tutti_world_t *world)
{
    static const struct option long_options[] = {{"gen", required_argument, NULL, 'g'},
                                                 {"seed", required_argument, NULL, 's'},
                                                 {"json", optional_argument, NULL, 'j'},
                                                 {"help", no_argument, NULL, 'h'},
                                                 {0}};
    struct options options = {.collective = collectives,
                              .datatype = datatypes,
                              .memory = memories[0],
                              .op = operations[0].op,
                              .op_name = operations[0].name,
                              .first_count = 128,
                              .last_count = BY_SIZE,
                              .factor = 2,
                              .buffer_sets = 1,
                              .seed = 1,
                              .iterations = BY_SIZE,
                              .warmups = BY_SIZE};
    opterr = speaks = world->rank == 0;
    for (int option; (option = getopt_long(argc, argv, "c:b:e:f:d:o:m:n:w:r:S:M:N:ipTFh", long_options, NULL)) != -1;)
        parse_option(&options, option, optarg, world->size);
    if (optind < argc)
        refuse("unexpected argument '%s'; see --help", argv[optind]);
    if (options.last_count == BY_SIZE)
        options.last_count = options.first_count > 128 ? options.first_count : 128;
    if (options.first_count > options.last_count)
        refuse("the first count, %ju, is above the last, %ju", (uintmax_t)options.first_count,
               (uintmax_t)options.last_count);
    if (options.persistent && options.root_shift)
        refuse("a persistent request has one root, so -p and -S do not go together");
    if (options.uneven && !(options.collective->traits & VARIES))
        refuse("--gen uneven needs a v collective, which %s is not", options.collective->name);
    if (options.matrix_path && options.collective->type != UCC_COLL_TYPE_ALLTOALLV)
        refuse("--gen file needs -c alltoallv");
    if (options.matrix_path)
        options.matrices = read_matrices(options.matrix_path, world->size, options.in_place);
    if (options.collective->sends == NO_BLOCK)
        options.first_count = options.last_count = 0;
    return options;
}
