/* The text of a profile. */
#include "report.h"

#include <stdlib.h>

enum { RANKS_SHOWN = 4 };

struct line {
    const char *collective, *most_bytes;
    const json_t *sums;
};

struct delay {
    long long rank, ns;
};

static int descending(long long a, long long b)
{
    return (a < b) - (a > b);
}

static int by_time(const void *a, const void *b)
{
    return descending(number_at(((const struct line *)a)->sums, "ns"), number_at(((const struct line *)b)->sums, "ns"));
}

static int by_delay(const void *a, const void *b)
{
    return descending(((const struct delay *)a)->ns, ((const struct delay *)b)->ns);
}

static void write_line(FILE *stream, const struct line *line)
{
    long long calls = number_at(line->sums, "calls");
    double ns = (double)number_at(line->sums, "ns");
    fprintf(stream, "%-16s %12s %10lld %16lld %12.3f %12.2f %12.2f %7lld\n", line->collective, line->most_bytes, calls,
            number_at(line->sums, "bytes"), ns / 1e6, ns / 1e3 / (double)calls,
            (double)number_at(line->sums, "longest_ns") / 1e3, number_at(line->sums, "failed"));
}

static bool write_collectives(FILE *stream, json_t *collectives)
{
    const char *collective, *most_bytes;
    json_t *sizes, *sums;
    size_t count = 0;
    json_object_foreach (collectives, collective, sizes)
        count += json_object_size(sizes);
    struct line *lines = calloc(count + 1, sizeof *lines), *end = lines;
    if (!lines)
        return false;
    json_object_foreach (collectives, collective, sizes)
        json_object_foreach (sizes, most_bytes, sums)
            *end++ = (struct line){collective, most_bytes, sums};
    qsort(lines, count, sizeof *lines, by_time);
    fprintf(stream, "%-16s %12s %10s %16s %12s %12s %12s %7s\n", "collective", "bytes up to", "calls", "bytes",
            "total ms", "mean us", "longest us", "failed");
    for (size_t i = 0; i < count; i++)
        write_line(stream, &lines[i]);
    free(lines);
    return true;
}

/* Charges each window to its last rank: the time that the others spent there beyond that rank's, on average. */
static size_t find_delays(const json_t *team, struct delay *delays, long long *total_ns)
{
    long long ranks = number_at(team, "ranks");
    size_t count = 0, index;
    const json_t *window;
    json_array_foreach (json_object_get(team, "windows"), index, window) {
        delays[count].rank = number_at(window, "last_rank");
        struct delay *delay = delays;
        while (delay->rank != delays[count].rank)
            delay++;
        count += delay == &delays[count];
        delay->ns += (number_at(window, "ns") - ranks * number_at(window, "least_ns")) / (ranks - 1);
        *total_ns += number_at(window, "ns");
    }
    qsort(delays, count, sizeof *delays, by_delay);
    return count;
}

static bool write_team(FILE *stream, const char *key, const json_t *team)
{
    long long ranks = number_at(team, "ranks"), total_ns = 0;
    fprintf(stream, "members %.8s, %lld ranks, %lld calls", key, ranks, number_at(team, "calls"));
    if (ranks < 2 || number_at(team, "reported") != ranks) {
        fprintf(stream, ": %lld reported, so they cannot be compared\n", number_at(team, "reported"));
        return true;
    }
    struct delay *delays = calloc(json_array_size(json_object_get(team, "windows")) + 1, sizeof *delays);
    if (!delays)
        return false;
    size_t count = find_delays(team, delays, &total_ns);
    fprintf(stream, ", %.3f ms on each rank\n", (double)total_ns / 1e6 / (double)ranks);
    for (size_t i = 0; i < count && i < RANKS_SHOWN; i++)
        fprintf(stream, "  the others waited %.3f ms for rank %lld\n", (double)delays[i].ns / 1e6, delays[i].rank);
    free(delays);
    return true;
}

bool write_report(FILE *stream, const json_t *totals)
{
    fprintf(stream, "Tutti profile. Sums over all ranks, from post to completion. Processes: %lld\n\n",
            number_at(totals, "processes"));
    bool fine = write_collectives(stream, json_object_get(totals, "collectives"));
    json_t *teams = json_object_get(totals, "teams"), *team;
    if (json_object_size(teams))
        fputs("\nWaiting in the collectives that need every rank:\n", stream);
    const char *key;
    json_object_foreach (teams, key, team)
        fine &= write_team(stream, key, team);
    return fine;
}
