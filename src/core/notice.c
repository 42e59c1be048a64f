#include "core/notice.h"

#include "core/context.h"
#include "core/fabric_setup.h"
#include "core/failure.h"
#include "core/muster.h"
#include "core/team.h"
#include "core/watchdog.h"

struct arrival {
    struct list link;
    struct fabric *fabric;
    rank_t peer;
    union control control;
};

void team_notify(const struct team *team, rank_t rank, union control *control)
{
    control->team = team_token_to(team, rank);
    control->reply_team = team->token ? control->team : team->serial;
    fabric_notify(team->fabric, team->peers[rank], &control->wire);
}

void fabric_notice_arrived(struct fabric *fabric, rank_t peer, const struct notice *notice)
{
    /* One that is lost is made up for by the next probe. */
    struct arrival *arrival = pool_get(fabric->pool, sizeof *arrival);
    if (!arrival)
        return;
    *arrival = (struct arrival){.fabric = fabric, .peer = peer, .control.wire = *notice};
    list_append(&fabric->context->notices, &arrival->link);
}

static void reply(const struct arrival *arrival, union control *answer)
{
    answer->team = arrival->control.reply_team;
    answer->reply_team = arrival->control.team;
    fabric_notify(arrival->fabric, arrival->peer, &answer->wire);
}

/* For a team that does not exist here. Returns whether to keep the notice for it. */
static bool read_for_nobody(const struct arrival *arrival, bool past)
{
    union control answer = arrival->control;
    if (answer.kind == NOTICE_PROBE) {
        answer.kind = NOTICE_ANSWER;
        answer.value = past ? ANSWER_DESTROYED : ANSWER_ABSENT;
        reply(arrival, &answer);
        return false;
    }
    if (past && answer.kind == NOTICE_JOIN && answer.value && answer.muster == MUSTER_OF_SHRINK) {
        answer.value = 0;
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
    case NOTICE_RETRY: refusal_heard(team, rank, control); break;
    case NOTICE_JOIN:
    case NOTICE_VERDICT: muster_heard(team, rank, control); break;
    case NOTICE_FATE:
        if (control->value == FATE_ABORTED)
            team_fail_abort(team, rank);
        else
            muster_heard(team, rank, &(union control){.kind = NOTICE_JOIN, .muster = MUSTER_OF_SHRINK});
        break;
    default: break;
    }
}

/* Returns whether to keep it. */
static bool read_notice(struct arrival *arrival)
{
    struct fabric *fabric = arrival->fabric;
    union control *control = &arrival->control;
    struct peer *sender = &fabric->peers[arrival->peer];
    if (control->kind == NOTICE_ANSWER && sender->unanswered_probes)
        sender->unanswered_probes--;
    if ((control->team & TOKEN_BY_ID) && fabric != fabric->context->fabric)
        return false;
    bool past;
    struct team *team = roster_find(&fabric->context->roster, arrival->peer, control->team, &past);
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
        struct arrival *arrival = container_of(list_pop(&context->notices), struct arrival, link);
        if (read_notice(arrival))
            list_append(&arrival->fabric->early_notices, &arrival->link);
        else
            pool_put(&context->pool, arrival, sizeof *arrival);
    }
}

void notices_replay(struct fabric *fabric)
{
    struct list *queue = &fabric->context->notices, *newer = queue->next;
    while (!list_empty(&fabric->early_notices))
        list_append(newer, list_pop(&fabric->early_notices));
    notices_read(fabric->context);
}

void notices_drop(struct fabric *fabric)
{
    struct list *queue = &fabric->context->notices;
    while (!list_empty(&fabric->early_notices))
        list_append(queue, list_pop(&fabric->early_notices));
    list_for_each (node, queue) {
        struct arrival *arrival = container_of(node, struct arrival, link);
        if (arrival->fabric == fabric) {
            list_remove(node);
            pool_put(fabric->pool, arrival, sizeof *arrival);
        }
    }
}
