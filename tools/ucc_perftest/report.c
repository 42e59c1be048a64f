/* All names in the JSON come from our own tables, so none needs escaping. */
#include "perftest.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

static const char *truth(bool value)
{
    return value ? "true" : "false";
}

static void begin_table(const struct bench *bench)
{
    const struct options *options = &bench->options;
    const struct collective *collective = options->collective;
    printf("%-18s%s\n", "Collective:", collective->name);
    printf("%-18s%u\n", "Ranks:", bench->world->size);
    printf("%-18s%s\n", "Memory type:", options->memory->name);
    printf("%-18s%s\n", "Datatype:", collective->sends == NO_BLOCK ? "N/A" : options->datatype->name);
    printf("%-18s%s\n", "Reduction:", collective->traits & REDUCES ? options->op_name : "N/A");
    printf("%-18s%d\n\n", "Inplace:", options->in_place);
    printf("%12s%12s%24s", "Count", "Size", "Time, us");
    if (options->bandwidth)
        printf("%42s", "Bus Bandwidth, GB/s");
    printf("\n%36s%12s%12s", "avg", "min", "max");
    if (options->bandwidth)
        printf("%12s%12s%12s", "avg", "max", "min");
    printf("\n");
}

void report_begin(struct bench *bench)
{
    const struct options *options = &bench->options;
    if (bench->world->rank != 0)
        return;
    if (options->json && !(bench->json = strcmp(options->json, "-") ? fopen(options->json, "we") : stdout))
        err(EXIT_FAILURE, "cannot write %s", options->json);
    bench->table = bench->json != stdout;
    if (bench->table)
        begin_table(bench);
    if (bench->json)
        fprintf(bench->json,
                "{\"collective\": \"%s\", \"ranks\": %u, \"memory\": \"%s\", \"datatype\": \"%s\", \"op\": \"%s\",\n"
                " \"in_place\": %s, \"persistent\": %s, \"triggered\": %s, \"results\": [",
                options->collective->name, bench->world->size, options->memory->name, options->datatype->name,
                options->op_name, truth(options->in_place), truth(options->persistent), truth(options->triggered));
}

/* The bytes that the busiest link must carry, as a multiple of one block. */
static double bus_blocks(const struct collective *collective, double ranks)
{
    if (collective->type == UCC_COLL_TYPE_ALLREDUCE)
        return 2 * (ranks - 1) / ranks;
    return collective->sends == BLOCK_PER_RANK || collective->receives == BLOCK_PER_RANK ? ranks - 1 : 1;
}

static double gigabytes_a_second(double bytes, double microseconds)
{
    return microseconds > 0 ? bytes / microseconds * 1e-3 : 0;
}

void report_result(struct bench *bench, const struct result *result)
{
    const struct options *options = &bench->options;
    uintmax_t count = result->count, bytes = count * options->datatype->size;
    double moved = (double)bytes * bus_blocks(options->collective, bench->world->size);
    double mean = gigabytes_a_second(moved, result->mean), most = gigabytes_a_second(moved, result->least),
           least = gigabytes_a_second(moved, result->most);
    if (bench->table) {
        printf("%12ju%12ju%12.2f%12.2f%12.2f", count, bytes, result->mean, result->least, result->most);
        if (options->bandwidth)
            printf("%12.2f%12.2f%12.2f", mean, most, least);
        printf("%s\n", result->correct ? "" : "  WRONG");
        fflush(stdout);
    }
    if (bench->json)
        fprintf(bench->json,
                "%s\n  {\"count\": %ju, \"bytes\": %ju, \"iterations\": %ju, \"correct\": %s, "
                "\"time_us\": {\"avg\": %.3f, \"min\": %.3f, \"max\": %.3f}, "
                "\"bus_bandwidth_gbs\": {\"avg\": %.6g, \"min\": %.6g, \"max\": %.6g}}",
                bench->reported++ ? "," : "", count, bytes, (uintmax_t)result->iterations, truth(result->correct),
                result->mean, result->least, result->most, mean, least, most);
}

void report_end(const struct bench *bench, bool correct)
{
    if (bench->table && correct && bench->options.collective->sends != NO_BLOCK)
        printf("\nEvery result was checked, and is right.\n");
    if (!bench->json)
        return;
    fprintf(bench->json, "\n ], \"correct\": %s}\n", truth(correct));
    if (ferror(bench->json) || (bench->json == stdout ? fflush(stdout) : fclose(bench->json)) != 0)
        err(EXIT_FAILURE, "cannot write %s", bench->options.json);
}
