#include "health/failure.h"

#include "health/watchdog.h"
#include "team/fabric_setup.h"
#include "team/neighbours.h"
#include "util/log.h"

#include <ucc/api/tutti.h>

static void fail_for_cause(struct task *task, ucc_status_t status, const char *cause)
{
    struct team *team = task->group->team;
    team_fail(team, status, "rank %u cannot finish %s: %s", team->rank, describe_post(&task->envelope, team->rank).text,
              cause);
}

void team_fail_signature(struct team *team, const struct envelope *mine, rank_t rank, const struct envelope *theirs)
{
    /* One of the two is a use behind, and only the other knows both signatures of that use. */
    if (envelope_uses_differ(mine, theirs) && team->status == UCC_OK) {
        const struct journal_post *earlier = journal_find_use(team_journal(team), team->serial, theirs);
        if (earlier && !envelope_agrees(&earlier->envelope, theirs)) {
            mine = &earlier->envelope;
        } else {
            team_health(team)->last_word.rank = rank;
            team_health(team)->last_word.signature = *mine;
        }
    }
    team_fail(team, UCC_ERR_INVALID_PARAM, "rank %u and rank %u disagree on %s, in %s", team->rank, rank,
              describe_difference(mine, theirs).text, describe_post(mine, team->rank).text);
}

bool team_may_forgive(const struct team *team, const struct envelope *mine, const struct envelope *theirs)
{
    return team->accepts_short && mine->root == theirs->root && mine->what == theirs->what &&
           !envelope_uses_differ(mine, theirs) && coll_kinds[what_kind(mine->what)].pattern == FROM_ROOT;
}

static void fail_for_signature(struct task *task, rank_t peer, const struct envelope *theirs)
{
    struct team *team = task->group->team;
    team_fail_signature(team, &task->envelope, team_rank_of(team, peer), theirs);
}

static void fail_for_length(struct task *task, rank_t peer, size_t expected, size_t sent)
{
    struct team *team = task->group->team;
    team_fail(team, UCC_ERR_INVALID_PARAM,
              "rank %u and rank %u disagree on the size of a block: %zu bytes expected and %zu sent, in %s", team->rank,
              team_rank_of(team, peer), expected, sent, describe_post(&task->envelope, team->rank).text);
}

const struct failure_hooks team_failure_hooks = {fail_for_cause, fail_for_signature, fail_for_length};

void team_fail_abort(struct team *team, rank_t rank)
{
    team_fail(team, UCC_ERR_NO_RESOURCE, "rank %u aborted it", rank);
}

void failure_tell(const struct team *team, rank_t rank)
{
    union control control = {.kind = NOTICE_FAILURE, .status = (int16_t)team->status, .value = team->culprit};
    memcpy(control.text, team->failure, sizeof control.text - 1);
    if (!team->has_withdrawn)
        team_notify(team, rank, &control);
}

void failure_heard(struct team *team, union control *control)
{
    control->text[sizeof control->text - 1] = '\0';
    if (!team->shrunk && control->value < team->size)
        team->blamed[control->value] = true;
    if (team->status != UCC_OK)
        return;
    team_fail(team, control->status < 0 ? (ucc_status_t)control->status : UCC_ERR_NO_MESSAGE, "%s", control->text);
    team->culprit = control->value;
}

static void announce(const struct team *team)
{
    struct group *group = team_health(team)->last_word.rank == NO_RANK
                              ? NULL
                              : team_find_group(team, team_health(team)->last_word.signature.set);
    if (group)
        probe_ask(group, team_health(team)->last_word.rank,
                  &(struct probe){team_health(team)->last_word.signature, .is_last_word = true});
    /* Each rank passes the news on to its neighbours; and to those that would see it exit, perhaps before the news has
     * come. One that waits for it later can look it up. */
    struct neighbours neighbours = neighbours_of(team->rank, team->size);
    for (unsigned i = 0; i < neighbours.count; i++)
        failure_tell(team, neighbours.ranks[i]);
    if (team->size <= MESH_RANKS || team->has_withdrawn)
        return;
    for (rank_t rank = 0; rank < team->size; rank++) {
        if (rank != team->rank && fabric_is_in_touch(team->fabric, team->peers[rank]) &&
            !neighbours_hold(&neighbours, rank))
            failure_tell(team, rank);
    }
    tombstones_add(team, END_ABORTED, 0);
}

static void take_aborts(struct ucc_context *context)
{
    /* Each post of a persistent request comes here, and an exchange would wait for all its earlier stores. */
    if (!context_must_abort(context) || !atomic_exchange(&context_health(context)->abort_requested, false))
        return;
    list_for_each_item (struct team, team, &context->teams, in_context) {
        if (team->state == TEAM_READY && atomic_load(&team->is_aborted))
            team_fail_abort(team, team->rank);
    }
}

void failures_announce(struct ucc_context *context)
{
    take_aborts(context);
    list_for_each (node, &context->failing)
        announce(container_of(node, struct team, in_failing));
}

void failures_settle(struct ucc_context *context)
{
    take_aborts(context);
    while (!list_empty(&context->failing)) {
        struct team *team = container_of(list_pop(&context->failing), struct team, in_failing);
        if (team_health(team)->journal_slot)
            team_health(team)->journal_slot->status = team->status;
        announce(team);
        client_team_failed(team);
        list_for_each_item (struct post, post, &team_health(team)->running, link) {
            if (post->flags & POST_QUEUED || task_cancel(&post->task) == UCC_OK)
                post->task.done(&post->task);
        }
        fabric_purge(team->fabric);
    }
}

ucc_status_t tutti_team_abort(ucc_team_h team)
{
    struct team *self = team_of(team);
    if (!self || self->state != TEAM_READY)
        return log_failure(UCC_ERR_INVALID_PARAM, "tutti_team_abort: the team is %s", self ? "not ready" : "NULL");
    struct ucc_context *context = self->context;
    atomic_store(&self->is_aborted, true);
    if (!atomic_exchange(&self->troubled, true))
        tombstones_add(self, END_ABORTED, 0);
    atomic_store(&context_health(context)->abort_requested, true);
    if (context->is_multithreaded) {
        context_lock(context);
        failures_settle(context);
        context_unlock(context);
    } else {
        context_wake(context);
    }
    return UCC_OK;
}

const char *tutti_team_failure(ucc_team_h team)
{
    struct team *self = team_of(team);
    if (!self)
        return NULL;
    context_lock(self->context);
    const char *failure = self->failure[0] ? self->failure : NULL;
    context_unlock_unchanged(self->context);
    return failure;
}

ucc_status_t tutti_team_failed_ranks(ucc_team_h team, uint32_t *ranks, uint32_t capacity, uint32_t *count)
{
    struct team *self = team_of(team);
    if (!self || !count || (capacity && !ranks))
        return log_failure(UCC_ERR_INVALID_PARAM, "tutti_team_failed_ranks: %s is NULL",
                           !self    ? "the team"
                           : !count ? "count"
                                    : "ranks");
    *count = 0;
    context_lock(self->context);
    for (rank_t rank = 0; rank < self->size; rank++) {
        if (self->blamed[rank] && (*count)++ < capacity)
            ranks[*count - 1] = rank;
    }
    context_unlock_unchanged(self->context);
    return UCC_OK;
}

ucc_status_t tutti_team_withdraw(ucc_team_h team)
{
    struct team *self = team_of(team);
    if (!self || self->state != TEAM_READY)
        return log_failure(UCC_ERR_INVALID_PARAM, "tutti_team_withdraw: the team is %s", self ? "not ready" : "NULL");
    context_lock(self->context);
    failures_settle(self->context);
    self->has_withdrawn |= self->status == UCC_OK;
    team_fail(self, UCC_ERR_NO_RESOURCE, "rank %u has left it with the request unfinished", self->rank);
    failures_settle(self->context);
    context_unlock(self->context);
    return UCC_OK;
}
