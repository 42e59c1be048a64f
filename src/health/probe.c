/* Ranks that disagree may choose algorithms in which no message of one ever meets the other. So a rank that has
 * waited for a while sends its signature to those that it waits for. */
#include "health/failure.h"
#include "health/watchdog.h"

enum { MOST_UNANSWERED = 1024 }; /* so that probes do not pile up for a stopped peer */

static struct post *post_at(struct list *same_key)
{
    return container_of(same_key, struct post, key.same_key);
}

static uint32_t count_queued_behind(const struct post *oldest)
{
    uint32_t count = 0;
    for (const struct list *node = oldest->key.same_key.next; node != &oldest->key.same_key; node = node->next)
        count++;
    return count;
}

bool probe_ask(struct group *group, rank_t rank, const struct probe *question)
{
    struct team *team = group->team;
    struct peer *peer = &team->fabric->peers[team->peers[rank]];
    if (rank == team->rank || peer->unanswered_probes >= MOST_UNANSWERED)
        return rank == team->rank;
    peer->unanswered_probes++;
    union control control = {.kind = NOTICE_PROBE, .probe = *question};
    control.probe.tag_sum = *tag_uses_sum(&group->tag_uses, question->envelope.tag);
    team_notify(team, rank, &control);
    tombstones_ask(team, rank, END_ABORTED, 0);
    return true;
}

struct probe probe_about(const struct post *post)
{
    return (struct probe){post->task.envelope, .later_posts = count_queued_behind(post),
                          .is_persistent = post->flags & POST_PERSISTENT};
}

/* What this rank knows of the collective that another asks about. */
struct finding {
    bool is_posted, is_pending;
    const struct envelope *signature; /* NULL if it has been forgotten */
};

static struct finding finding_in(const struct journal_post *record)
{
    if (!record || record->refused)
        return (struct finding){0};
    return (struct finding){true, record->status == UCC_INPROGRESS, &record->envelope};
}

static struct finding find_numbered(const struct group *group, const struct probe *probe, const struct post *running)
{
    const struct team *team = group->team;
    if (running)
        return (struct finding){true, true, &running->task.envelope};
    const struct journal_post *record = journal_find(team_journal(team), team->serial, &probe->envelope, 0);
    struct finding found = finding_in(record);
    /* A request that is not finalized may be a persistent one, or one that is still to be posted. */
    found.is_posted =
        (found.is_posted && (found.is_pending || !probe->is_persistent)) ||
        (!(record && record->refused) && probe->envelope.tag < group->sequence && !team_health(team)->requests);
    return found;
}

/* A tag comes again and again, so both must be known to speak of the same use of it. */
static struct finding find_tagged(struct group *group, const struct probe *probe, struct post *oldest)
{
    const struct team *team = group->team;
    const struct journal *journal = team_journal(team);
    const struct envelope *theirs = &probe->envelope;
    if (!probe->is_last_word && probe->tag_sum == *tag_uses_sum(&group->tag_uses, theirs->tag)) {
        struct list *node = oldest ? oldest->key.same_key.prev : NULL;
        for (uint32_t later = probe->later_posts; later && node; later--)
            node = post_at(node) == oldest ? NULL : node->prev;
        if (node)
            return (struct finding){true, true, &post_at(node)->task.envelope};
        return (struct finding){true, false,
                                finding_in(journal_find(journal, team->serial, theirs, probe->later_posts)).signature};
    }
    struct finding found = {oldest, oldest};
    if ((use_is_counted(theirs) || probe->is_last_word) && tag_uses_passed(&group->tag_uses, theirs))
        found.signature = finding_in(journal_find_use(journal, team->serial, theirs)).signature;
    return found;
}

static enum probe_answer examine(struct team *team, rank_t rank, const struct probe *probe)
{
    const struct envelope *theirs = &probe->envelope;
    struct group *group = team_find_group(team, theirs->set);
    if (!group)
        return ANSWER_ABSENT;
    refusal_repeat(team, rank, theirs);
    struct post *running = watchdog_find(team, theirs);
    (probe->is_held ? held_below : held_release)(running);
    struct finding found =
        theirs->set & ENVELOPE_TAGGED ? find_tagged(group, probe, running) : find_numbered(group, probe, running);
    bool is_direct = !running || running->task.choice.algorithm->is_direct;
    if (found.signature && !envelope_agrees(found.signature, theirs) &&
        !(is_direct && team_may_forgive(team, found.signature, theirs)))
        team_fail_signature(team, found.signature, rank, theirs);
    return !found.is_posted ? ANSWER_ABSENT : found.is_pending ? ANSWER_PENDING : ANSWER_FINISHED;
}

void probe_heard(struct team *team, rank_t rank, union control *probe)
{
    probe->value = team->status == UCC_OK ? examine(team, rank, &probe->probe) : ANSWER_ABSENT;
    if (team->status != UCC_OK)
        failure_tell(team, rank);
    probe->kind = NOTICE_ANSWER;
    probe->probe.is_blocked = probe->probe.is_for_report && stall_is_blocked(team->context);
    team_notify(team, rank, probe);
}

void answer_heard(struct team *team, rank_t rank, const union control *answer)
{
    const struct probe *probe = &answer->probe;
    if (probe->is_for_report)
        stall_note_answer(team, rank, answer);
    if (answer->value == ANSWER_DESTROYED)
        team_health(team)->deserter = rank;
    if (answer->value != ANSWER_FINISHED && answer->value != ANSWER_DESTROYED)
        return;
    struct post *post = watchdog_find(team, &probe->envelope);
    if (!post || !(post->flags & POST_WATCHED))
        return;
    /* The answer may be about an earlier use of the tag. */
    if (post->flags & POST_TAGGED && answer->value == ANSWER_FINISHED &&
        (probe->tag_sum != *tag_uses_sum(&post->task.group->tag_uses, probe->envelope.tag) ||
         probe->later_posts != count_queued_behind(post)))
        return;
    if (!post_suspect(post, rank))
        return;
    /* A slow link can outlast any time limit, but not a round trip that begins after the peer has finished. */
    if (!probe->is_recheck) {
        struct probe question = probe_about(post);
        question.is_recheck = true;
        probe_ask(post->task.group, rank, &question);
        return;
    }
    team_fail(team, UCC_ERR_INVALID_PARAM, "rank %u has %s, but rank %u still waits for it in %s", rank,
              answer->value == ANSWER_DESTROYED ? "destroyed the team" : "finished with other arguments", team->rank,
              describe_post(&post->task.envelope, team->rank).text);
}
