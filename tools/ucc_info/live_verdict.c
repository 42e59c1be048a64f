/* Why a team waits: take the collective that most of its ranks wait in, and ask where each other rank is. */
#include "collective/describe.h"
#include "live.h"

#include <stdlib.h>

struct witness {
    const struct seat *seat;
    rank_t rank;
    struct sighting sightings[MOST_SIGHTINGS];
    size_t count;
    const struct envelope *waits_in; /* its oldest post that lingers; NULL if none, or once that is explained */
};

/* What a journal says of one key. A tag or a persistent request may have been posted many times. */
struct history {
    size_t uses;
    const struct sighting *current; /* the first that is pending, or else the last */
};

static struct history history_of(const struct witness *witness, const struct envelope *key)
{
    struct history history = {0};
    for (const struct sighting *each = witness->sightings; each < witness->sightings + witness->count; each++) {
        if (!envelope_same_collective(each->envelope, key) ||
            (history.current && history.current->status == UCC_INPROGRESS))
            continue;
        history.uses++;
        history.current = each;
    }
    return history;
}

static bool takes_part(const struct witness *witness, const struct envelope *key)
{
    struct active_range set = envelope_unpack_set(key->set);
    return !set.size || (set.stride ? active_range_index(set, witness->rank) != NO_RANK : witness->rank == set.start);
}

static void say(json_t *verdicts, json_t *sentence)
{
    json_array_append_new(verdicts, sentence);
}

/* Without the collective's name where that is the same. */
static struct phrase describe_beside(const struct envelope *envelope, const struct envelope *other, rank_t rank)
{
    struct phrase phrase = describe_post(envelope, rank);
    size_t name = strcspn(phrase.text, " ") + 1;
    size_t skipped = strncmp(phrase.text, describe_post(other, rank).text, name) ? 0 : name;
    memmove(phrase.text, phrase.text + skipped, sizeof phrase.text - skipped);
    return phrase;
}

/* The end of a sentence about a rank that is missing. */
static json_t *whereabouts(const struct witness *witness, const struct envelope *key)
{
    const struct snapshot *snapshot = witness->seat->snapshot;
    struct sighting sightings[MOST_SIGHTINGS];
    if (snapshot->stopped)
        return json_sprintf("its process %d is stopped", snapshot->process);
    for (size_t i = 0; i < witness->count; i++)
        if (witness->sightings[i].status == UCC_INPROGRESS)
            return json_sprintf("it posted %s",
                                describe_beside(witness->sightings[i].envelope, key, witness->rank).text);
    for (uint32_t slot = 0; slot < snapshot->journal.team_slots; slot++) {
        const struct seat seat = {snapshot, &snapshot->journal.teams[slot]};
        size_t count = seat.team->serial ? list_sightings(&seat, sightings) : 0;
        for (size_t i = 0; i < count; i++)
            if (sightings[i].lingers)
                return json_sprintf("it waits in %s on team %u",
                                    describe_post(sightings[i].envelope, seat.team->rank).text, seat.team->number);
    }
    const struct sighting *last = witness->count ? &witness->sightings[witness->count - 1] : NULL;
    if (last && !last->refused)
        return json_sprintf("its last was %s, which has ended",
                            describe_beside(last->envelope, key, witness->rank).text);
    return json_string("it has nothing pending");
}

static void say_missing(json_t *verdicts, const struct witness *witness, const struct envelope *key, const char *how)
{
    json_t *where = whereabouts(witness, key);
    say(verdicts, json_sprintf("rank %u has not posted %s%s; %s", witness->rank, describe_post(key, witness->rank).text,
                               how, json_string_value(where)));
    json_decref(where);
}

static bool has_forgotten(const struct witness *witness)
{
    return witness->seat->snapshot->first_post != 0;
}

/* Says what keeps `other` from doing its part in the collective that `waiter` waits in, if anything does. */
static void examine(json_t *verdicts, const struct witness *waiter, const struct envelope *key,
                    const struct witness *other)
{
    struct history theirs = history_of(other, key);
    size_t uses = history_of(waiter, key).uses;
    if (!theirs.current) {
        say_missing(verdicts, other, key, has_forgotten(other) ? " as far back as its journal goes" : "");
        return;
    }
    bool pending = theirs.current->status == UCC_INPROGRESS;
    bool countable = uses == 1 || !(has_forgotten(waiter) || has_forgotten(other));
    if (theirs.current->refused)
        say(verdicts,
            json_sprintf("the init of %s was refused on rank %u", describe_post(key, other->rank).text, other->rank));
    else if (!pending && (theirs.uses < uses || !countable))
        say_missing(verdicts, other, key, " again");
    else if ((theirs.uses == uses || (pending && !countable)) && !envelope_agrees(key, theirs.current->envelope))
        say(verdicts, json_sprintf("in %s, ranks %u and %u disagree on %s", describe_key(key).text, waiter->rank,
                                   other->rank, describe_difference(key, theirs.current->envelope).text));
    else if (pending && other->seat->snapshot->stopped)
        say(verdicts, json_sprintf("rank %u has posted %s, but its process %d is stopped", other->rank,
                                   describe_post(key, other->rank).text, other->seat->snapshot->process));
}

static void explain(json_t *verdicts, const struct witness *waiter, struct witness *witnesses, size_t count)
{
    const struct envelope *key = waiter->waits_in;
    size_t said_before = json_array_size(verdicts);
    rank_t set_size = envelope_unpack_set(key->set).size, seen = 0;
    rank_t size = set_size ? set_size : waiter->seat->team->size;
    for (struct witness *other = witnesses; other < witnesses + count; other++) {
        if (other != waiter && !takes_part(other, key))
            continue;
        size_t said = json_array_size(verdicts);
        seen++;
        examine(verdicts, waiter, key, other);
        if (other->waits_in && (json_array_size(verdicts) > said || envelope_same_collective(other->waits_in, key)))
            other->waits_in = NULL;
    }
    if (seen < size)
        say(verdicts,
            json_sprintf("rank %u waits in %s, and %u of its %u ranks cannot be seen: they are on other hosts, "
                         "have exited, or have not made the team",
                         waiter->rank, describe_post(key, waiter->rank).text, size - seen, size));
    else if (json_array_size(verdicts) == said_before)
        say(verdicts,
            json_sprintf("all ranks have posted %s; it is still running, or one of them is not calling progress",
                         describe_key(key).text));
}

/* One of those who wait in the collective that most wait in; NULL when nobody is left. */
static const struct witness *with_the_majority(const struct witness *witnesses, size_t count)
{
    const struct witness *best = NULL;
    size_t most = 0;
    for (size_t i = 0; i < count; i++) {
        size_t company = 0;
        for (size_t j = i; witnesses[i].waits_in && j < count; j++)
            company += witnesses[j].waits_in && envelope_same_collective(witnesses[i].waits_in, witnesses[j].waits_in);
        if (company > most) {
            most = company;
            best = &witnesses[i];
        }
    }
    return best;
}

json_t *find_verdicts(const struct seat *seats, size_t count)
{
    json_t *verdicts = json_array();
    struct witness *witnesses = allocate_or_exit(count * sizeof *witnesses);
    for (size_t i = 0; i < count; i++) {
        struct witness *witness = &witnesses[i];
        *witness = (struct witness){&seats[i], seats[i].team->rank};
        witness->count = list_sightings(&seats[i], witness->sightings);
        for (size_t at = witness->count; at-- > 0;)
            if (witness->sightings[at].lingers)
                witness->waits_in = witness->sightings[at].envelope;
        if (seats[i].team->status != UCC_OK && !json_array_size(verdicts))
            say(verdicts, json_sprintf("the team has failed on rank %u, whose log has the cause: %s", witness->rank,
                                       pucc_status_string(seats[i].team->status)));
    }
    for (const struct witness *waiter; (waiter = with_the_majority(witnesses, count));)
        explain(verdicts, waiter, witnesses, count);
    free(witnesses);
    return verdicts;
}
