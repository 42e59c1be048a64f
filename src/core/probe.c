/* Ranks that disagree may choose algorithms in which no message of one ever meets the other. So a rank that has
 * waited for a while sends its signature to those that it waits for. */
#include "core/context.h"
#include "core/describe.h"
#include "core/failure.h"
#include "core/journal.h"
#include "core/request.h"
#include "core/team.h"
#include "core/watchdog.h"

#include <inttypes.h>

enum {
    MOST_UNANSWERED = 64,  /* so that probes do not pile up for a stopped peer */
    LONGEST_SEARCH = 4096, /* of the running requests, from either end */
};

static bool has_key(const struct request *request, const struct envelope *key)
{
    return request->task.envelope.tag == key->tag && request->task.envelope.set == key->set;
}

/* With a tag, the one that was posted last. */
static struct request *find_running(struct team *team, const struct envelope *key)
{
    if (key->set & ENVELOPE_TAGGED) {
        struct envelope own_key = {.team = team->serial, .tag = key->tag, .set = key->set};
        struct match_entry *oldest = match_find(&team->context->tags, &own_key, 0);
        return oldest ? container_of(oldest->same_key.prev, struct request, key.same_key) : NULL;
    }
    struct list *head = &team->running, *front = head->next, *back = head->prev;
    for (unsigned step = 0; step < LONGEST_SEARCH && front != head; step++, front = front->next, back = back->prev) {
        if (has_key(container_of(front, struct request, link), key))
            return container_of(front, struct request, link);
        if (has_key(container_of(back, struct request, link), key))
            return container_of(back, struct request, link);
    }
    return NULL;
}

void probe_send(struct request *request, rank_t rank, bool is_roll_call)
{
    struct team *team = request->team;
    struct peer *peer = &team->fabric->peers[team->peers[rank]];
    if (rank == team->rank || peer->unanswered_probes >= MOST_UNANSWERED)
        return;
    peer->unanswered_probes++;
    union control probe = {.kind = NOTICE_PROBE};
    probe.probe.envelope = request->task.envelope;
    probe.probe.tag_sum = *group_tag_sum(request->task.group, request->task.envelope.tag);
    probe.probe.is_latest = request->flags & REQUEST_TAGGED && list_empty(&request->key.same_key);
    probe.probe.is_persistent = request->flags & REQUEST_PERSISTENT;
    probe.probe.is_roll_call = is_roll_call;
    probe.probe.was_asked = true;
    team_notify(team, rank, &probe);
}

static enum probe_answer examine(struct team *team, rank_t rank, const union control *probe)
{
    const struct envelope *theirs = &probe->probe.envelope;
    struct group *group = team_find_group(team, theirs->set);
    if (!group)
        return ANSWER_ABSENT;
    struct request *running = find_running(team, theirs);
    const struct journal_post *post = running ? NULL : journal_find(team->context->journal, team->serial, theirs);
    bool tagged = theirs->set & ENVELOPE_TAGGED;
    /* A tag comes again and again, so both must be known to speak of the same use of it. */
    if (tagged && !(probe->probe.is_latest && probe->probe.tag_sum == *group_tag_sum(group, theirs->tag)))
        return running ? ANSWER_PENDING : ANSWER_ABSENT;
    if (post && post->refused)
        return ANSWER_REFUSED;

    const struct envelope *mine = running ? &running->task.envelope : post ? &post->envelope : NULL;
    if (mine && !envelope_agrees(mine, theirs))
        team_fail_signature(team, mine, rank, theirs);
    if (running || (post && post->status == UCC_INPROGRESS))
        return ANSWER_PENDING;
    /* A request that is not finalized may be a persistent one, or one that is still to be posted. */
    if (tagged || (post && !probe->probe.is_persistent) || (theirs->tag < group->sequence && !team->requests))
        return ANSWER_FINISHED;
    return ANSWER_ABSENT;
}

void probe_heard(struct team *team, rank_t rank, union control *probe)
{
    probe->value = team->status == UCC_OK ? examine(team, rank, probe) : ANSWER_ABSENT;
    if (team->status != UCC_OK)
        failure_tell(team, rank);
    probe->kind = NOTICE_ANSWER;
    team_notify(team, rank, probe);
}

void watchdog_announce_refusal(struct group *group, uint64_t number, ucc_status_t status)
{
    struct team *team = group->team;
    struct journal *journal = team->context->journal;
    union control answer = {.kind = NOTICE_ANSWER, .value = ANSWER_REFUSED};
    answer.probe.envelope = (struct envelope){.tag = number, .set = group->set};
    journal->posts[journal_record(journal, team->serial, &answer.probe.envelope, status) % JOURNAL_POSTS].refused =
        true;
    /* This rank may never call progress again. All ranks refuse what is not supported, so that needs no word. */
    for (rank_t rank = 0; rank < group->size && status != UCC_ERR_NOT_SUPPORTED; rank++)
        team_notify(team, group->members[rank].team_rank, &answer);
}

void probe_check_refusals(struct request *request)
{
    struct team *team = request->team;
    if (team->refusal.rank != NO_RANK && has_key(request, &team->refusal.key))
        team_fail(team, UCC_ERR_INVALID_PARAM, "rank %u refused its arguments for %s, which rank %u has posted",
                  team->refusal.rank, describe_key(&request->task.envelope).text, team->rank);
}

void answer_heard(struct team *team, rank_t rank, const union control *answer)
{
    const struct envelope *key = &answer->probe.envelope;
    if (answer->probe.is_roll_call)
        stall_note_answer(team, rank, answer);
    if (answer->value == ANSWER_REFUSED) {
        team->refusal.rank = rank;
        team->refusal.key = *key;
    }
    struct request *request = find_running(team, key);
    if (!request || !(request->flags & REQUEST_WATCHED))
        return;
    probe_check_refusals(request);
    /* The answer may be about an earlier use of the tag. */
    if (request->flags & REQUEST_TAGGED) {
        if (answer->value == ANSWER_FINISHED && answer->probe.tag_sum != *group_tag_sum(request->task.group, key->tag))
            return;
        request = container_of(request->key.same_key.next, struct request, key.same_key);
    }
    if (answer->value != ANSWER_FINISHED && answer->value != ANSWER_DESTROYED)
        return;
    if (request_awaits(request, rank) && request_suspect(request))
        team_fail(team, UCC_ERR_INVALID_PARAM, "rank %u has %s, but rank %u still waits for it in %s", rank,
                  answer->value == ANSWER_DESTROYED ? "destroyed the team" : "finished with other arguments",
                  team->rank, describe_key(&request->task.envelope).text);
}
