#include "health/watchdog.h"

#include "health/failure.h"
#include "health/leftover.h"
#include "plan/executor.h"
#include "team/fabric_setup.h"
#include "util/clock.h"
#include "util/log.h"

#include <math.h>

/* In probe intervals. A suspicion lasts from one look to the next. */
static const double between_looks = 0.05, suspicion_time = 0.04;

/* Requests and probes of each team at each look, in turn, so that a million waiting requests cost no more than a few.
 */
enum { WORK_PER_LOOK = 1024, NAMED_RANKS = 4 };

static const struct setting settings[] = {
    {"STALL_REPORT_DELAY", "60s",
     "How long a collective may wait before one report names the ranks that have not arrived; inf for never.",
     SETTING_SECONDS, offsetof(struct watchdog_settings, stall_report_delay), SETTING_PER_TEAM},
    {"STRICT", "n",
     "Compare the arguments of all ranks, v counts too, before a collective moves any data. Costs one allreduce each.",
     SETTING_BOOL, offsetof(struct watchdog_settings, strict), SETTING_SHARED},
    {"PROBE_INTERVAL", "1s", "How often a collective that waits asks its peers what they have posted.", SETTING_SECONDS,
     offsetof(struct watchdog_settings, probe_interval), SETTING_HIDDEN},
    {NULL},
};

const struct setting_table watchdog_setting_table = {NULL, "", sizeof(struct watchdog_settings), settings};

static double probe_interval(const struct ucc_context *context)
{
    const struct watchdog_settings *values = config_values(context->config, &watchdog_setting_table);
    return values->probe_interval;
}

static void visit_awaited(struct post *post, peer_visitor visit, void *argument)
{
    struct task *task = &post->task;
    if (!(post->flags & POST_QUEUED) && post->team->status == UCC_OK)
        task_visit_awaited(task, visit, argument);
}

/* The first few distinct peers that a request awaits, or with `only` set, whether it awaits that one. */
struct peer_list {
    rank_t only;
    unsigned count;
    rank_t peers[NAMED_RANKS];
};

static void list_peer(rank_t peer, void *argument)
{
    struct peer_list *list = argument;
    for (unsigned i = 0; i < list->count; i++) {
        if (list->peers[i] == peer)
            return;
    }
    if (list->count < NAMED_RANKS && (list->only == NO_RANK || list->only == peer))
        list->peers[list->count++] = peer;
}

struct post *watchdog_find(const struct team *team, const struct envelope *key)
{
    struct envelope own_key = {.team = team->serial, .tag = key->tag, .set = key->set};
    struct match_entry *oldest = match_find(&context_health(team->context)->tags, &own_key, 0);
    return oldest ? container_of(oldest, struct post, key) : NULL;
}

void watchdog_begin(struct post *post, double now)
{
    if (post->flags & POST_WATCHED)
        return;
    if (!(post->flags & POST_TAGGED)) {
        post->key = (struct match_entry){post->task.envelope};
        post->key.envelope.team = post->team->serial;
        match_add(&context_health(post->team->context)->tags, &post->key);
    }
    post->flags |= POST_WATCHED;
    post->watch.since = now;
    post->watch.next_probe = post->flags & POST_LIMITED ? now : now + probe_interval(post->team->context);
    post->watch.lost_since = post->watch.denied_since = INFINITY;
}

/* One sign alone may have overtaken data that travels by another transport. */
static bool has_lasted(struct post *post, double *since)
{
    double now = clock_coarse();
    watchdog_begin(post, now);
    *since = fmin(*since, now);
    return now - *since >= suspicion_time * probe_interval(post->team->context);
}

bool post_suspect(struct post *post, rank_t rank)
{
    struct peer_list list = {post->team->peers[rank]};
    if (!(post->flags & POST_QUEUED) && post->team->status == UCC_OK)
        executor_visit_needed(&post->task, list_peer, &list);
    return list.count && has_lasted(post, &post->watch.denied_since);
}

struct inspection {
    struct post *post;
    bool probing, suspicious;
};

static void inspect_peer(rank_t peer, void *argument)
{
    struct inspection *inspection = argument;
    struct post *post = inspection->post;
    struct team *team = post->team;
    if (team->fabric->peers[peer].state == PEER_GONE) {
        inspection->suspicious = true;
        if (has_lasted(post, &post->watch.lost_since))
            team_fail_loss(team, team_rank_of(team, peer), describe_post(&post->task.envelope, team->rank).text);
        return;
    }
    /* Transports are called afterwards: this runs inside one. */
    team->fabric->peers[peer].is_awaited = true;
    team->fabric->has_awaited = true;
    if (inspection->probing)
        team_health(team)->to_probe[team_rank_of(team, peer)] = true;
}

/* Returns how many it has sent. */
static size_t send_probes(struct post *post, double now)
{
    struct team *team = post->team;
    struct probe probe = probe_about(post);
    size_t sent = 0;
    for (rank_t rank = 0; rank < team->size; rank++) {
        sent += team_health(team)->to_probe[rank] && probe_ask(post->task.group, rank, &probe);
        team_health(team)->to_probe[rank] = false;
    }
    /* Else the same requests would find the peer busy every time. */
    if (sent)
        post->watch.next_probe = now + probe_interval(post->team->context);
    return sent;
}

/* Returns whether it should be looked at again soon. */
static bool inspect(struct post *post, double now, size_t *work)
{
    struct team *team = post->team;
    bool stands_by = post->flags & POST_STANDS_BY;
    ++*work;
    if (stands_by && now >= post->watch.until)
        return false;
    if (!(post->flags & POST_WATCHED)) {
        watchdog_begin(post, now);
        return true;
    }
    struct inspection inspection = {post, now >= post->watch.next_probe && !(post->flags & POST_QUEUED)};
    refusal_check(post);
    if (post->flags & POST_HELD && now >= post->watch.next_probe) {
        post->watch.next_probe = now + probe_interval(post->team->context);
        held_inspect(post);
    }
    visit_awaited(post, inspect_peer, &inspection);
    if (!inspection.suspicious)
        post->watch.lost_since = INFINITY;
    if (inspection.probing)
        *work += send_probes(post, now);
    if (stands_by)
        return inspection.suspicious;
    if (team_health(team)->journal_slot && !team_health(team)->journal_slot->has_stalled) {
        team_health(team)->journal_slot->stalled = post->task.envelope;
        team_health(team)->journal_slot->has_stalled = true;
    }
    if (team->status == UCC_OK && !(post->flags & POST_QUEUED))
        stall_consider(post, now);
    return inspection.suspicious;
}

static void inspect_team(struct team *team, size_t most, double now)
{
    struct list inspected;
    list_init(&inspected);
    size_t work = 0;
    client_watch(team);
    list_for_each (node, &team_health(team)->running) {
        if (work >= most || team->status != UCC_OK)
            break;
        /* One stays in front, so that probes and the stall report come in time however long a turn takes. */
        struct post *post = container_of(node, struct post, link);
        bool leads = node == team_health(team)->running.next && !(post->flags & POST_QUEUED);
        if (!inspect(post, now, &work) && !leads) {
            list_remove(node);
            list_append(&inspected, node);
        }
    }
    list_move_all(&team_health(team)->running, &inspected);
}

static void watch_awaited_peers(struct fabric *fabric)
{
    for (rank_t peer = 0; fabric->has_awaited && peer < fabric->size; peer++) {
        if (fabric->peers[peer].is_awaited)
            fabric_watch(fabric, peer);
        fabric->peers[peer].is_awaited = false;
    }
    fabric->has_awaited = false;
}

void watchdog_look(struct ucc_context *context)
{
    double now = clock_coarse();
    context_health(context)->next_watch = now + between_looks * probe_interval(context);
    if (now >= context_health(context)->next_leftover_search) {
        context_health(context)->next_leftover_search = now + probe_interval(context);
        list_for_each (node, &context->fabrics)
            leftovers_search(container_of(node, struct fabric, in_context));
    }
    if (!context_running(context))
        return;
    size_t most = context->peers_left ? SIZE_MAX : WORK_PER_LOOK;
    context->peers_left = false;
    list_for_each (node, &context->teams)
        inspect_team(container_of(node, struct team, in_context), most, now);
    list_for_each (node, &context->fabrics)
        watch_awaited_peers(container_of(node, struct fabric, in_context));
}

void watchdog_forget(struct post *post)
{
    struct team *team = post->team;
    const struct envelope *key = &post->task.envelope;
    struct journal_team *slot = team_health(team)->journal_slot;
    if (!(post->flags & POST_TAGGED))
        match_remove(&context_health(team->context)->tags, &post->key);
    if (slot && envelope_same_collective(&slot->stalled, key))
        slot->has_stalled = false;
    stall_forget(post);
}

static void time_out(struct post *post)
{
    struct team *team = post->team;
    struct peer_list list = {NO_RANK};
    char awaited[NOTICE_TEXT] = "";
    visit_awaited(post, list_peer, &list);
    for (unsigned i = 0; i < list.count; i++)
        text_append(awaited, sizeof awaited, "%s rank %u", i ? "," : ", waiting for",
                    team_rank_of(team, list.peers[i]));
    team_fail(team, UCC_ERR_TIMED_OUT, "%s timed out after %g s on rank %u%s",
              describe_post(&post->task.envelope, team->rank).text, post->timeout, team->rank, awaited);
}

void watchdog_check_deadlines(struct ucc_context *context)
{
    if (!context_running(context))
        context_health(context)->next_deadline = INFINITY;
    double now = clock_now();
    if (now < context_health(context)->next_deadline)
        return;
    context_health(context)->next_deadline = INFINITY;
    list_for_each_item (struct team, team, &context->teams, in_context) {
        list_for_each_item (struct post, post, &team_health(team)->running, link) {
            if (team->status != UCC_OK || (post->flags & (POST_TIMEOUT | POST_STANDS_BY)) != POST_TIMEOUT)
                continue;
            if (now >= post->deadline)
                time_out(post);
            else if (post->deadline < context_health(context)->next_deadline)
                context_health(context)->next_deadline = post->deadline;
        }
    }
}
