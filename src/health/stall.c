/* Reports a collective that has waited long. Its ranks ask their neighbours and those that they wait for. What they
 * find spreads among the neighbours, and the lowest rank that has found something reports it all. */
#include "health/watchdog.h"
#include "team/fabric_setup.h"
#include "team/neighbours.h"
#include "util/clock.h"
#include "util/log.h"

#include <math.h>
#include <stdlib.h>

/* The least is longer than a sleeping progress thread takes. A busy host or a new connection may need the most. */
static const double least_time_to_answer = 0.6, most_time_to_answer = 5, time_to_spread = 0.15;

enum arrival_state {
    MEMBER_UNASKED,
    MEMBER_MAY_BE_THROUGH, /* silent, but the collective does not wait for it here */
    MEMBER_MISSING,
    MEMBER_BLOCKED, /* has not arrived, since it waits in another collective */
    MEMBER_PRESENT,
};

static void note_awaited(rank_t peer, void *team)
{
    team_health(team)->arrivals[team_rank_of(team, peer)] = MEMBER_MISSING;
}

static void ask_members(struct post *post)
{
    struct team *team = post->team;
    struct group *group = post->task.group;
    const struct collective *coll = &post->task.coll;
    uint8_t *arrivals = team_health(team)->arrivals;
    memset(arrivals, MEMBER_UNASKED, team->size);
    bool needs_all =
        coll->kind == COLL_BARRIER || (coll_is_mutual(coll->kind) && !coll_has_counts(coll->kind) && coll->bytes);
    struct neighbours neighbours = neighbours_of(group->rank, group->size);
    for (unsigned i = 0; i < neighbours.count; i++)
        arrivals[group->members[neighbours.ranks[i]].team_rank] = needs_all ? MEMBER_MISSING : MEMBER_MAY_BE_THROUGH;
    task_visit_awaited(&post->task, note_awaited, team);
    struct probe probe = probe_about(post);
    probe.is_for_report = true;
    for (rank_t rank = 0; rank < team->size; rank++) {
        if (arrivals[rank] != MEMBER_UNASKED)
            probe_ask(group, rank, &probe);
    }
}

bool stall_is_blocked(const struct ucc_context *context)
{
    list_for_each_item (const struct team, team, &context->teams, in_context) {
        const struct list *running = &team_health(team)->running;
        if (!list_empty(running) &&
            (container_of(running->next, struct post, link)->flags & (POST_WATCHED | POST_STANDS_BY)) == POST_WATCHED)
            return true;
    }
    return false;
}

void stall_note_answer(struct team *team, rank_t rank, const union control *answer)
{
    const struct post *post = team_health(team)->stall.post;
    if (!post || post->task.envelope.tag != answer->probe.envelope.tag)
        return;
    bool has_arrived = answer->value == ANSWER_PENDING || answer->value == ANSWER_FINISHED;
    team_health(team)->arrivals[rank] = has_arrived                ? MEMBER_PRESENT
                                        : answer->probe.is_blocked ? MEMBER_BLOCKED
                                                                   : MEMBER_MISSING;
}

/* Keeps the lowest ranks, in order, so that all come to the same list. */
static bool add_absentee(struct absentees *list, rank_t rank)
{
    unsigned place = 0;
    while (place < list->count && list->ranks[place] < rank)
        place++;
    if (place == NAMED_ABSENTEES || (place < list->count && list->ranks[place] == rank))
        return false;
    list->count += list->count < NAMED_ABSENTEES;
    memmove(&list->ranks[place + 1], &list->ranks[place], (list->count - 1 - place) * sizeof rank);
    list->ranks[place] = rank;
    return true;
}

/* Ranks that are missing outweigh those that only wait elsewhere, and those outweigh none. */
static unsigned weight_of(const struct absentees *list)
{
    return list->reporter == NO_RANK ? 0 : !list->count ? 1 : list->are_blocked ? 2 : 3;
}

static void merge(struct team *team, const struct absentees *news)
{
    struct stall *stall = &team_health(team)->stall;
    struct absentees *known = &stall->absentees;
    if (weight_of(news) < weight_of(known))
        return;
    if (weight_of(news) > weight_of(known))
        *known = (struct absentees){NO_RANK, .are_blocked = news->are_blocked};
    bool has_changed = news->reporter < known->reporter;
    known->reporter = has_changed ? news->reporter : known->reporter;
    for (unsigned i = 0; i < news->count; i++)
        has_changed |= add_absentee(known, news->ranks[i]);
    if (!has_changed)
        return;
    stall->changed_at = clock_coarse();
    stall->is_untold = true;
}

void stall_heard(struct team *team, const struct absentees *news)
{
    bool is_valid = news->reporter < team->size && news->count <= NAMED_ABSENTEES;
    for (unsigned i = 0; is_valid && i < news->count; i++)
        is_valid = news->ranks[i] < team->size;
    if (is_valid && !list_empty(&team_health(team)->running))
        merge(team, news);
}

static void take_answers(struct team *team)
{
    struct absentees missing = {team->rank}, blocked = {team->rank, .are_blocked = true};
    for (rank_t rank = 0; rank < team->size; rank++) {
        uint8_t state = team_health(team)->arrivals[rank];
        if (rank != team->rank && (state == MEMBER_MISSING || state == MEMBER_BLOCKED))
            add_absentee(state == MEMBER_MISSING ? &missing : &blocked, rank);
    }
    struct absentees *found = missing.count ? &missing : &blocked;
    const struct absentees *known = &team_health(team)->stall.absentees;
    /* One that stalls later does not report again. */
    if (weight_of(found) == weight_of(known))
        found->reporter = known->reporter;
    merge(team, found);
}

static void report(const struct post *post, double waited)
{
    const struct team *team = post->team;
    const struct absentees *list = &team_health(team)->stall.absentees;
    char names[NAMED_ABSENTEES * 96] = "";
    for (unsigned i = 0; i < list->count; i++)
        text_append(names, sizeof names, "%srank %u on %s", i ? ", " : ": ", list->ranks[i],
                    fabric_host_name(team->fabric, team->peers[list->ranks[i]]));
    bool is_census = post->task.group->size <= MESH_RANKS || !list->count;
    log_message(LOG_WARN, "team %u has stalled for %.1f s in %s; %s%u of %u ranks %s%s", team_number(team), waited,
                describe_post(&post->task.envelope, team->rank).text, is_census ? "" : "at least ", list->count,
                post->task.group->size,
                list->count && list->are_blocked ? "are themselves waiting in other collectives" : "have not arrived",
                names);
}

/* The weaker the finding, the longer it gives the others to make a better one. */
static double time_to_settle(const struct team *team, double time_to_answer)
{
    double spread = time_to_spread * (team->size <= MESH_RANKS ? 1 : ceil_log(team->size, 2));
    return spread + (3 - weight_of(&team_health(team)->stall.absentees)) * time_to_answer;
}

void stall_consider(struct post *post, double now)
{
    struct team *team = post->team;
    struct stall *stall = &team_health(team)->stall;
    const struct watchdog_settings *settings = config_values(team_config(team), &watchdog_setting_table);
    double time_to_answer = fmin(fmax(settings->stall_report_delay / 2, least_time_to_answer), most_time_to_answer);
    if (!stall->post && now - post->watch.since >= settings->stall_report_delay) {
        stall->post = post;
        stall->answers_due = now + time_to_answer;
        ask_members(post);
    }
    if (stall->post && now >= stall->answers_due) {
        stall->answers_due = INFINITY;
        take_answers(team);
    }
    if (stall->is_untold)
        team_notify_neighbours(team, &(union control){.kind = NOTICE_STALL, .absentees = stall->absentees});
    stall->is_untold = false;
    if (stall->post && stall->absentees.reporter == team->rank &&
        now - stall->changed_at >= time_to_settle(team, time_to_answer) && !stall->is_reported) {
        stall->is_reported = true;
        report(stall->post, now - stall->post->watch.since);
    }
}

void stall_forget(const struct post *post)
{
    struct stall *stall = &team_health(post->team)->stall;
    if (stall->post == post || !stall->post)
        *stall = (struct stall){.absentees.reporter = NO_RANK};
}
