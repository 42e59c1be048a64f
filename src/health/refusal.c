/* Init may refuse a collective on one rank only, and the others would wait for ever.
 *
 * An untagged one has used up its number, so that settles it. A tag may be posted after all: by all ranks when all
 * have refused, or by one that tries again. So ranks count how often they have refused it, and one that waits for
 * another with a higher count gives up after a while. */
#include "health/failure.h"
#include "health/watchdog.h"
#include "team/fabric_setup.h"
#include "team/neighbours.h"
#include "util/clock.h"

#include <stdlib.h>

static const double time_to_retry = 1;

enum { MOST_REFUSED_TAGS = 64 };

struct refused_tag {
    struct envelope key;
    uint32_t own_count;
    bool stands;      /* this rank has not posted it since */
    bool is_untold;   /* as an earlier use of the tag was running */
    bool out_of_step; /* counts say nothing any more: a rank has tried again, alone */
    rank_t rank;      /* the last other one to refuse it, or NO_RANK */
    uint32_t its_count, retried_count;
    double heard_at;
};

/* Untagged collectives in a row that one member has refused. */
struct refused_range {
    uint64_t set, first, last;
    rank_t rank;
};

struct refused_tags {
    unsigned count, range_count;
    uint64_t next_to_pass_on;                       /* of the untagged collectives */
    struct refused_range ranges[MOST_REFUSED_TAGS]; /* the latest */
    struct refused_tag at[MOST_REFUSED_TAGS];
};

static struct refused_tag *find_tag(const struct team *team, const struct envelope *key)
{
    struct refused_tags *tags = team_health(team)->refused_tags;
    for (unsigned i = 0; tags && i < tags->count; i++) {
        if (envelope_same_collective(&tags->at[i].key, key))
            return &tags->at[i];
    }
    return NULL;
}

static struct refused_tags *tags_of(struct team *team)
{
    if (!team_health(team)->refused_tags && !team_health(team)->refusals_lost)
        team_health(team)->refused_tags = calloc(1, sizeof *team_health(team)->refused_tags);
    team_health(team)->refusals_lost = !team_health(team)->refused_tags;
    return team_health(team)->refused_tags;
}

/* One that holds this collective, or with `slack` 1, also one that it would continue. */
static struct refused_range *find_range(struct refused_tags *tags, const struct envelope *key, unsigned slack)
{
    for (size_t i = 0; tags && i < min_size(tags->range_count, MOST_REFUSED_TAGS); i++) {
        struct refused_range *range = &tags->ranges[i];
        if (range->set == key->set && range->first <= key->tag && key->tag <= range->last + slack)
            return range;
    }
    return NULL;
}

static void enter_range(struct refused_tags *tags, rank_t rank, const struct envelope *key)
{
    if (!tags || find_range(tags, key, 0))
        return;
    struct refused_range *range = find_range(tags, key, 1);
    if (range && range->rank == rank)
        range->last++;
    else
        tags->ranges[tags->range_count++ % MOST_REFUSED_TAGS] =
            (struct refused_range){key->set, key->tag, key->tag, rank};
}

/* A tag that finds no room never does, so no count is too low. */
static struct refused_tag *enter_tag(struct team *team, const struct envelope *key)
{
    struct refused_tags *tags = tags_of(team);
    struct refused_tag *tag = find_tag(team, key);
    if (!tag && tags && tags->count < MOST_REFUSED_TAGS) {
        tag = &tags->at[tags->count++];
        *tag = (struct refused_tag){*key, .rank = NO_RANK};
    }
    return tag;
}

static void tell(const struct team *team, rank_t rank, const struct envelope *key, const struct refused_tag *tag)
{
    union control control = {.kind = !tag || tag->stands ? NOTICE_REFUSAL : NOTICE_RETRY,
                             .value = tag ? tag->own_count : 0,
                             .probe = {*key, .refuser = team->rank}};
    team_notify(team, rank, &control);
}

/* Members pass it on within the whole team, whose graph they all know. */
static void tell_all(const struct group *group, const struct envelope *key, const struct refused_tag *tag)
{
    const struct team *team = group->team;
    struct neighbours neighbours = neighbours_of(group->rank, group->size);
    for (rank_t member = 0; member < group->size; member++) {
        if (member != group->rank && (group != team->group || neighbours_hold(&neighbours, member) ||
                                      fabric_is_in_touch(team->fabric, group->members[member].peer)))
            tell(team, group->members[member].team_rank, key, tag);
    }
}

static void pass_on(const struct team *team, union control control)
{
    if (team->size > MESH_RANKS && team_find_group(team, control.probe.envelope.set) == team->group)
        team_notify_neighbours(team, &control);
}

void refusal_announce(struct group *group, const struct envelope *key, ucc_status_t status)
{
    struct team *team = group->team;
    struct journal *journal = team_journal(team);
    struct refused_tag *tag = NULL;
    if (!(key->set & ENVELOPE_TAGGED)) {
        journal->posts[journal_record(journal, team->serial, key, status) % JOURNAL_POSTS].refused = true;
    } else if ((tag = enter_tag(team, key))) {
        tag->own_count++;
        tag->stands = group->tag_uses.needs_look = true;
    }
    /* This rank may never call progress again. All ranks refuse what is not supported, so that needs no word. And
     * while an earlier use of the tag runs, the others may be waiting in that one. */
    if (status == UCC_ERR_NOT_SUPPORTED)
        return;
    if (tag)
        tag->is_untold = watchdog_find(team, key);
    if (tag ? !tag->is_untold : !(key->set & ENVELOPE_TAGGED))
        tell_all(group, key, tag);
}

void refusal_release(struct group *group, const struct envelope *key)
{
    struct refused_tag *tag = find_tag(group->team, key);
    if (tag && tag->is_untold && tag->stands && group->team->status == UCC_OK) {
        tag->is_untold = false;
        tell_all(group, key, tag);
    }
}

void refusal_withdraw(struct group *group, const struct envelope *key)
{
    struct refused_tag *tag = find_tag(group->team, key);
    if (tag && tag->stands) {
        tag->stands = false;
        tell_all(group, key, tag);
    }
}

void refusal_repeat(struct team *team, rank_t rank, const struct envelope *key)
{
    const struct refused_tag *tag = find_tag(team, key);
    const struct journal_post *record = journal_find(team_journal(team), team->serial, key, 0);
    if (tag ? tag->stands && !watchdog_find(team, key) : record && record->refused)
        tell(team, rank, key, tag);
}

void refusal_heard(struct team *team, const union control *control)
{
    const struct envelope *key = &control->probe.envelope;
    rank_t rank = control->probe.refuser;
    if (rank >= team->size || rank == team->rank)
        return;
    if (!(key->set & ENVELOPE_TAGGED)) {
        struct refused_tags *tags = tags_of(team);
        enter_range(tags, rank, key);
        if (tags && key->set == team->group->set && key->tag >= tags->next_to_pass_on) {
            tags->next_to_pass_on = key->tag + 1;
            pass_on(team, *control);
        }
        struct post *post = watchdog_find(team, key);
        if (post)
            refusal_check(post);
        return;
    }
    struct refused_tag *tag = enter_tag(team, key);
    if (tag && control->kind == NOTICE_RETRY) {
        tag->out_of_step |= control->value > tag->own_count;
        if (control->value > tag->retried_count) {
            tag->retried_count = control->value;
            pass_on(team, *control);
        }
    } else if (tag && control->value > tag->its_count) {
        tag->rank = rank;
        tag->its_count = control->value;
        tag->heard_at = clock_coarse();
        pass_on(team, *control);
    }
}

static rank_t find_refuser(struct post *post)
{
    const struct team *team = post->team;
    const struct envelope *key = &post->task.envelope;
    if (!(post->flags & POST_TAGGED)) {
        const struct refused_range *range = find_range(team_health(team)->refused_tags, key, 0);
        return range ? range->rank : NO_RANK;
    }
    const struct refused_tag *tag = find_tag(team, key);
    if (!tag || tag->out_of_step || tag->its_count <= tag->own_count)
        return NO_RANK;
    bool may_retry = team->fabric->peers[team->peers[tag->rank]].state == PEER_PRESENT &&
                     clock_coarse() - tag->heard_at <= time_to_retry;
    return !may_retry && post_suspect(post, tag->rank) ? tag->rank : NO_RANK;
}

void refusal_check(struct post *post)
{
    struct team *team = post->team;
    rank_t rank = find_refuser(post);
    if (rank != NO_RANK)
        team_fail(team, UCC_ERR_INVALID_PARAM, "rank %u refused its arguments for %s, which rank %u has posted", rank,
                  describe_post(&post->task.envelope, team->rank).text, team->rank);
}
