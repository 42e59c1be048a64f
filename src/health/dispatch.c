/* Hands each notice that has arrived to the part of the core that it is for. */
#include "health/failure.h"
#include "health/watchdog.h"
#include "team/agreement.h"
#include "team/fabric_setup.h"
#include "team/neighbours.h"

static void reply(const struct queued_notice *arrival, union control *answer)
{
    answer->team = arrival->control.reply_team;
    answer->reply_team = arrival->control.team;
    fabric_notify(arrival->fabric, arrival->peer, &answer->wire);
}

/* For a team that does not exist here. Returns whether to keep the notice for it. */
static bool read_for_nobody(const struct queued_notice *arrival, bool past)
{
    union control answer = arrival->control;
    if (answer.kind == NOTICE_PROBE) {
        answer.kind = NOTICE_ANSWER;
        answer.value = past ? ANSWER_DESTROYED : ANSWER_ABSENT;
        reply(arrival, &answer);
        return false;
    }
    /* One that has shrunk the team is a member of the next. */
    if (past && answer.kind == NOTICE_ASK && answer.step.agreement == AGREEMENT_OF_SHRINK &&
        !tombstones_answer(fabric_tombstones(arrival->fabric), &answer.wire)) {
        answer.kind = NOTICE_ENDED;
        answer.value = END_DESTROYED;
        reply(arrival, &answer);
    }
    return !past;
}

static void read_for_team(struct team *team, rank_t rank, union control *control)
{
    switch (control->kind) {
    case NOTICE_FAILURE: failure_heard(team, control); break;
    case NOTICE_PROBE: probe_heard(team, rank, control); break;
    case NOTICE_ANSWER: answer_heard(team, rank, control); break;
    case NOTICE_REFUSAL:
    case NOTICE_RETRY: refusal_heard(team, control); break;
    case NOTICE_STALL: stall_heard(team, &control->absentees); break;
    case NOTICE_VOTES:
    case NOTICE_ASK:
    case NOTICE_WINDOW:
    case NOTICE_DECISION: agreement_heard(team, rank, control); break;
    case NOTICE_ENDED:
        if (control->value != END_ABORTED)
            agreement_heard(team, rank, control);
        else if (team->size <= MESH_RANKS)
            team_fail_abort(team, rank);
        else
            team_fail(team, UCC_ERR_NO_RESOURCE, "rank %u aborted it, or has seen it fail", rank);
        break;
    default: break;
    }
}

/* Returns whether to keep it. */
static bool read_notice(struct queued_notice *arrival)
{
    struct fabric *fabric = arrival->fabric;
    union control *control = &arrival->control;
    struct peer *sender = &fabric->peers[arrival->peer];
    if (control->kind == NOTICE_ANSWER && sender->unanswered_probes)
        sender->unanswered_probes--;
    if ((control->team & TOKEN_BY_ID) && fabric != fabric->context->fabric)
        return false;
    bool past;
    struct team *team = team_table_find(&fabric->context->team_table, arrival->peer, control->team, &past);
    if (!team || team->state != TEAM_READY)
        return read_for_nobody(arrival, team ? team->state != TEAM_CREATING : past);
    rank_t rank = team->fabric == fabric ? team_rank_of(team, arrival->peer) : NO_RANK;
    if (rank != NO_RANK)
        read_for_team(team, rank, control);
    return false;
}

void notices_read(struct ucc_context *context)
{
    while (!list_empty(&context->notices)) {
        struct queued_notice *arrival = container_of(list_pop(&context->notices), struct queued_notice, link);
        if (read_notice(arrival))
            list_append(&arrival->fabric->early_notices, &arrival->link);
        else
            pool_put(&context->pool, arrival, sizeof *arrival);
    }
}

void notices_replay(struct fabric *fabric)
{
    struct list *queue = &fabric->context->notices, *newer = queue->next;
    list_move_all(newer, &fabric->early_notices);
    notices_read(fabric->context);
}
