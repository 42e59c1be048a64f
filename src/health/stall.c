/* When a collective has waited long, its ranks ask all the others about it, and the lowest of those present reports the
 * others. */
#include "health/watchdog.h"
#include "team/fabric_setup.h"
#include "util/log.h"

#include <math.h>

static const double time_to_answer = 0.6; /* longer than a sleeping progress thread takes */

enum { NAMED_ABSENTEES = 16 };

void stall_note_answer(struct team *team, rank_t rank, const union control *answer)
{
    const struct post *post = team_health(team)->stalled;
    if (post && post->task.envelope.tag == answer->probe.envelope.tag)
        team_health(team)->arrivals[rank] = answer->value == ANSWER_PENDING    ? MEMBER_WAITING
                                            : answer->value == ANSWER_FINISHED ? MEMBER_THROUGH
                                                                               : MEMBER_ABSENT;
}

static void report(const struct post *post, double waited)
{
    const struct team *team = post->team;
    const struct group *group = post->task.group;
    char absentees[NAMED_ABSENTEES * 96] = "";
    rank_t absent = 0;
    for (rank_t member = 0; member < group->size; member++) {
        rank_t rank = group->members[member].team_rank;
        if (team_health(team)->arrivals[rank] == MEMBER_WAITING && rank < team->rank)
            return;
        if (team_health(team)->arrivals[rank] == MEMBER_ABSENT && rank != team->rank && absent++ < NAMED_ABSENTEES)
            text_append(absentees, sizeof absentees, "%srank %u on %s", *absentees ? ", " : "", rank,
                        fabric_host_name(team->fabric, team->peers[rank]));
    }
    log_message(LOG_WARN, "team %u has stalled for %.1f s in %s; %u of %u ranks have not arrived%s%s%s",
                team_number(team), waited, describe_post(&post->task.envelope, team->rank).text, absent, group->size,
                absent ? ": " : "", absentees, absent > NAMED_ABSENTEES ? " and more" : "");
}

void stall_consider(struct post *post, double now)
{
    struct team *team = post->team;
    const struct group *group = post->task.group;
    const struct watchdog_settings *settings = config_values(team_config(team), &watchdog_setting_table);
    if (team_health(team)->stalled && now >= team_health(team)->answers_due) {
        report(team_health(team)->stalled, now - team_health(team)->stalled->watch.since);
        team_health(team)->answers_due = INFINITY;
    }
    if (team_health(team)->stalled || now - post->watch.since < settings->stall_report_delay)
        return;
    team_health(team)->stalled = post;
    team_health(team)->answers_due = now + time_to_answer;
    struct probe probe = probe_about(post);
    probe.is_for_report = true;
    for (rank_t member = 0; member < group->size; member++) {
        team_health(team)->arrivals[group->members[member].team_rank] = MEMBER_ABSENT;
        probe_ask(post->task.group, group->members[member].team_rank, &probe);
    }
}
