#include "health/leftover.h"

#include "health/failure.h"
#include "health/watchdog.h"

enum {
    MESSAGES_PER_SEARCH = 256, /* once the last collective has been posted, leftovers are all that lies there */
    FEW_REQUESTS = 32,
};

/* A request that does not run may be a persistent one, or one that is still to be posted. */
static bool all_requests_run_for_others(const struct team *team, const struct envelope *key)
{
    size_t others = 0;
    for (struct list *node = team_health(team)->running.next;
         node != &team_health(team)->running && others < FEW_REQUESTS; node = node->next)
        others += !envelope_same_collective(&container_of(node, struct post, link)->task.envelope, key);
    return others == team_health(team)->requests;
}

static bool has_passed(const struct group *group, const struct envelope *theirs)
{
    if (!(theirs->set & ENVELOPE_TAGGED))
        return theirs->tag < group->sequence;
    return tag_uses_passed(&group->tag_uses, theirs) && !watchdog_find(group->team, theirs);
}

static void examine(struct group *group, rank_t peer, const struct envelope *theirs)
{
    struct team *team = group->team;
    const struct journal_post *record = journal_find_use(team_journal(team), team->serial, theirs);
    if (record && record->status == UCC_INPROGRESS && team_may_forgive(team, &record->envelope, theirs))
        return;
    if (record && !record->refused && !envelope_agrees(&record->envelope, theirs))
        team_fail_signature(team, &record->envelope, team_rank_of(team, peer), theirs);
    else if (!record && (theirs->set & ENVELOPE_TAGGED || all_requests_run_for_others(team, theirs)))
        team_fail(team, UCC_ERR_INVALID_PARAM,
                  "rank %u and rank %u disagree on %s: the second posted it with %s, and the first has finished it "
                  "with other arguments",
                  team->rank, team_rank_of(team, peer), describe_key(theirs).text, describe_arguments(theirs).text);
}

/* The strict check has messages of other signatures, and lets no disagreement pass. */
static struct group *group_to_examine(const struct team *team, const struct envelope *theirs)
{
    return team && team->status == UCC_OK && !team_health(team)->is_strict ? team_find_group(team, theirs->set) : NULL;
}

/* Now the journal still has the collective, which a search may come too late for. */
bool fabric_keeps_early(const struct fabric *fabric, rank_t peer, const struct envelope *theirs)
{
    bool past;
    struct team *team = fabric_find_team(fabric, peer, theirs->team, &past);
    struct group *group = group_to_examine(team, theirs);
    if (team && unlikely(!list_empty(&team_health(team)->held)))
        held_release(watchdog_find(team, theirs));
    if (group && team_health(team)->requests <= FEW_REQUESTS && unlikely(has_passed(group, theirs)))
        examine(group, peer, theirs);
    return team ? team->status == UCC_OK : !past;
}

static void examine_unclaimed(const struct match_entry *entry, void *fabric)
{
    const struct envelope *theirs = &entry->envelope;
    bool past;
    struct team *team = fabric_find_team(fabric, entry->peer, theirs->team, &past);
    struct group *group = group_to_examine(team, theirs);
    if (team)
        held_release(watchdog_find(team, theirs));
    if (!group)
        return;
    if (has_passed(group, theirs)) {
        examine(group, entry->peer, theirs);
        return;
    }
    /* With a tag that is not counted only the sender can tell whether this is for the last use or the next. */
    const struct journal_post *last = journal_find(team_journal(team), team->serial, theirs, 0);
    rank_t rank = team_rank_of(team, entry->peer);
    if (!last || last->status != UCC_OK || envelope_agrees(&last->envelope, theirs) || rank == NO_RANK)
        return;
    if (envelope_use(theirs) == USE_UNKNOWN || envelope_use(&last->envelope) == USE_UNKNOWN)
        probe_ask(group, rank, &(struct probe){.envelope = last->envelope});
}

void leftovers_search(struct fabric *fabric)
{
    for (unsigned id = 0; id < MOST_COMPONENTS; id++) {
        if (fabric->tl_state[id] && fabric->early[id])
            match_sample(fabric->early[id], fabric->has_held ? SIZE_MAX : MESSAGES_PER_SEARCH, examine_unclaimed,
                         fabric);
    }
    fabric->has_held = false;
}
