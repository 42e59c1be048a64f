/* The teams of the user's jobs on this host. */
#include "live.h"

#include "collective/describe.h"

#include <stdlib.h>

enum { RECENT = 3, PENDING_PRINTED = 8 };

static json_t *describe_sighting(const struct sighting *sighting, rank_t rank)
{
    const struct envelope *envelope = sighting->envelope;
    const char *status = pucc_status_string(sighting->status);
    if (sighting->refused)
        return json_pack("{so ss ss}", "name", json_sprintf("number %llu", (unsigned long long)envelope->tag),
                         "arguments", "refused at init", "status", status);
    return json_pack("{ss ss ss}", "name", describe_post(envelope, rank).text, "arguments",
                     describe_arguments(envelope).text, "status", status);
}

static json_t *describe_seat(const struct seat *seat)
{
    struct sighting sightings[MOST_SIGHTINGS];
    size_t count = list_sightings(seat, sightings);
    json_t *pending = json_array(), *recent = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(sightings[i].status == UCC_INPROGRESS ? pending : recent,
                              describe_sighting(&sightings[i], seat->team->rank));
    while (json_array_size(recent) > RECENT)
        json_array_remove(recent, 0);
    const struct snapshot *snapshot = seat->snapshot;
    return json_pack("{sI si so sb so so}", "rank", (json_int_t)seat->team->rank, "process", snapshot->process,
                     "command", user_text(snapshot->command), "stopped", snapshot->stopped, "pending", pending,
                     "recent", recent);
}

static json_t *describe_team(const struct seat *seats, size_t count)
{
    json_t *ranks = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(ranks, describe_seat(&seats[i]));
    return json_pack("{sI sI so so}", "team", (json_int_t)seats->team->number, "size", (json_int_t)seats->team->size,
                     "ranks", ranks, "verdicts", find_verdicts(seats, count));
}

static int compare(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

/* The identity decides what is one team. The number only puts teams in a natural order. */
static int compare_teams(const struct journal_team *a, const struct journal_team *b)
{
    return a->number != b->number ? compare(a->number, b->number) : compare(a->identity, b->identity);
}

static int by_team_and_rank(const void *first, const void *second)
{
    const struct journal_team *a = ((const struct seat *)first)->team, *b = ((const struct seat *)second)->team;
    return compare_teams(a, b) ? compare_teams(a, b) : compare(a->rank, b->rank);
}

static struct seat *list_seats(const struct snapshot *snapshots, size_t *count)
{
    size_t slots = 1;
    for (const struct snapshot *snapshot = snapshots; snapshot; snapshot = snapshot->next)
        slots += snapshot->journal.team_slots;
    struct seat *seats = allocate_or_exit(slots * sizeof *seats);
    *count = 0;
    for (const struct snapshot *snapshot = snapshots; snapshot; snapshot = snapshot->next)
        for (uint32_t slot = 0; slot < snapshot->journal.team_slots; slot++)
            if (snapshot->journal.teams[slot].serial)
                seats[(*count)++] = (struct seat){snapshot, &snapshot->journal.teams[slot]};
    qsort(seats, *count, sizeof *seats, by_team_and_rank);
    return seats;
}

static json_t *collect(const struct config *config)
{
    (void)config;
    struct snapshot *snapshots = take_snapshots();
    size_t count;
    struct seat *seats = list_seats(snapshots, &count);
    json_t *teams = json_array();
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && compare_teams(seats[first].team, seats[end].team) == 0)
            end++;
        json_array_append_new(teams, describe_team(&seats[first], end - first));
    }
    free(seats);
    while (snapshots) {
        struct snapshot *next = snapshots->next;
        free(snapshots);
        snapshots = next;
    }
    return teams;
}

static void print_rank(const json_t *rank)
{
    printf("  rank %lld, process %lld (%s)%s\n", number_at(rank, "rank"), number_at(rank, "process"),
           text_at(rank, "command"), json_is_true(json_object_get(rank, "stopped")) ? ", stopped" : "");
    const json_t *post, *pending = json_object_get(rank, "pending");
    size_t index;
    json_array_foreach (json_object_get(rank, "recent"), index, post)
        printf("    ended    %s (%s): %s\n", text_at(post, "name"), text_at(post, "arguments"),
               text_at(post, "status"));
    for (index = 0; index < PENDING_PRINTED && (post = json_array_get(pending, index)); index++)
        printf("    pending  %s (%s)\n", text_at(post, "name"), text_at(post, "arguments"));
    if (index < json_array_size(pending))
        printf("    pending  %zu more\n", json_array_size(pending) - index);
}

/* The verdicts come last, where they stay on the screen. */
static void print(const json_t *teams)
{
    const json_t *team, *item;
    size_t index, at, verdicts = 0;
    json_array_foreach (teams, index, team) {
        printf("team %lld, size %lld\n", number_at(team, "team"), number_at(team, "size"));
        json_array_foreach (json_object_get(team, "ranks"), at, item)
            print_rank(item);
    }
    json_array_foreach (teams, index, team) {
        const json_t *first_rank = json_array_get(json_object_get(team, "ranks"), 0);
        json_array_foreach (json_object_get(team, "verdicts"), at, item)
            printf("%steam %lld of process %lld: %s\n", verdicts++ ? "" : "\n", number_at(team, "team"),
                   number_at(first_rank, "process"), json_string_value(item));
    }
    if (!verdicts)
        puts(json_array_size(teams) ? "\nNo collective is waiting."
                                    : "None of your processes on this host has a team.");
}

const struct view live_view = {
    {0, "live", NULL, "your jobs on this host: their teams and collectives, and why they wait"}, NULL, collect, print};
