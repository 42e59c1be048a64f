/* When a collective has waited long, its ranks call the roll, and the lowest of those present reports the others. */
#include "collective/describe.h"
#include "core/fabric_setup.h"
#include "core/request.h"
#include "core/team.h"
#include "core/watchdog.h"
#include "util/log.h"

#include <math.h>
#include <stdio.h>

static const double time_to_answer = 0.6; /* longer than a sleeping progress thread takes */

enum { NAMED_ABSENTEES = 16 };

void stall_note_answer(struct team *team, rank_t rank, const union control *answer)
{
    const struct request *request = team->roll_call_for;
    if (request && request->task.envelope.tag == answer->probe.envelope.tag)
        team->roll[rank] = answer->value == ANSWER_PENDING    ? ROLL_WAITING
                           : answer->value == ANSWER_FINISHED ? ROLL_THROUGH
                                                              : ROLL_ABSENT;
}

static void report(const struct request *request, double waited)
{
    const struct team *team = request->team;
    const struct group *group = request->task.group;
    char absentees[NAMED_ABSENTEES * 96] = "";
    rank_t absent = 0;
    for (rank_t member = 0; member < group->size; member++) {
        rank_t rank = group->members[member].team_rank;
        if (team->roll[rank] == ROLL_WAITING && rank < team->rank)
            return;
        size_t length = strlen(absentees);
        if (team->roll[rank] == ROLL_ABSENT && rank != team->rank && absent++ < NAMED_ABSENTEES)
            (void)snprintf(absentees + length, sizeof absentees - length, "%srank %u on %s", length ? ", " : "", rank,
                           fabric_host_name(team->fabric, team->peers[rank]));
    }
    log_message(LOG_WARN, "team %u has stalled for %.1f s in %s; %u of %u ranks have not arrived%s%s%s",
                team_number(team), waited, describe_post(&request->task.envelope, team->rank).text, absent, group->size,
                absent ? ": " : "", absentees, absent > NAMED_ABSENTEES ? " and more" : "");
}

void stall_consider(struct request *request, double now)
{
    struct team *team = request->team;
    const struct group *group = request->task.group;
    const struct watchdog_settings *settings = config_values(team_config(team), &watchdog_setting_table);
    if (team->roll_call_for && now >= team->roll_call_ends) {
        report(team->roll_call_for, now - team->roll_call_for->watch.since);
        team->roll_call_ends = INFINITY;
    }
    if (team->roll_call_for || now - request->watch.since < settings->stall_report_delay)
        return;
    team->roll_call_for = request;
    team->roll_call_ends = now + time_to_answer;
    struct probe probe = probe_about(request);
    probe.is_roll_call = true;
    for (rank_t member = 0; member < group->size; member++) {
        team->roll[group->members[member].team_rank] = ROLL_ABSENT;
        probe_ask(request->task.group, group->members[member].team_rank, &probe);
    }
}
