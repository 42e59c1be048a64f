#include "core/watchdog.h"

#include "collective/describe.h"
#include "core/context.h"
#include "core/fabric_setup.h"
#include "core/failure.h"
#include "core/journal.h"
#include "core/request.h"
#include "core/team.h"
#include "util/clock.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const double look_interval = 0.05, probe_interval = 1, suspicion_time = 0.04;

/* Requests and probes of each team at each look, in turn, so that a million waiting requests cost no more than a few.
 */
enum { WORK_PER_LOOK = 1024, NAMED_RANKS = 4 };

static const struct setting settings[] = {
    {"STALL_REPORT_DELAY", "60s",
     "How long a collective may wait before one report names the ranks that have not arrived; inf for never.",
     SETTING_SECONDS, offsetof(struct watchdog_settings, stall_report_delay), SETTING_PER_TEAM},
    {"STRICT", "n",
     "Compare the arguments of all ranks, v counts too, before a collective moves any data. Costs one alltoall each.",
     SETTING_BOOL, offsetof(struct watchdog_settings, strict), SETTING_SHARED},
    {NULL},
};

const struct setting_table watchdog_setting_table = {NULL, "", sizeof(struct watchdog_settings), settings};

static void visit_awaited(struct request *request, peer_visitor visit, void *argument)
{
    struct task *task = &request->task;
    if (!(request->flags & REQUEST_QUEUED) && request->team->status == UCC_OK)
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

bool request_awaits(struct request *request, rank_t rank)
{
    struct peer_list list = {request->team->peers[rank]};
    visit_awaited(request, list_peer, &list);
    return list.count;
}

struct request *watchdog_find(const struct team *team, const struct envelope *key)
{
    struct envelope own_key = {.team = team->serial, .tag = key->tag, .set = key->set};
    struct match_entry *oldest = match_find(&team->context->tags, &own_key, 0);
    return oldest ? container_of(oldest, struct request, key) : NULL;
}

static void begin_watching(struct request *request, double now)
{
    if (!(request->flags & REQUEST_TAGGED)) {
        request->key = (struct match_entry){request->task.envelope};
        request->key.envelope.team = request->team->serial;
        match_add(&request->team->context->tags, &request->key);
    }
    request->flags |= REQUEST_WATCHED;
    request->watch.since = now;
    request->watch.next_probe = now + probe_interval;
    request->watch.suspected_since = INFINITY;
}

bool request_suspect(struct request *request)
{
    double now = clock_coarse();
    if (!(request->flags & REQUEST_WATCHED))
        begin_watching(request, now);
    if (now < request->watch.suspected_since)
        request->watch.suspected_since = now;
    return now - request->watch.suspected_since >= suspicion_time;
}

struct inspection {
    struct request *request;
    bool probing, suspicious;
};

static void inspect_peer(rank_t peer, void *argument)
{
    struct inspection *inspection = argument;
    struct request *request = inspection->request;
    struct team *team = request->team;
    if (team->fabric->peers[peer].state == PEER_GONE) {
        inspection->suspicious = true;
        if (request_suspect(request))
            team_fail_loss(team, team_rank_of(team, peer), describe_post(&request->task.envelope, team->rank).text);
        return;
    }
    /* Transports are called afterwards: this runs inside one. */
    team->fabric->peers[peer].is_awaited = true;
    team->fabric->has_awaited = true;
    if (inspection->probing)
        team->to_probe[team_rank_of(team, peer)] = true;
}

/* Returns how many it has sent. */
static size_t send_probes(struct request *request, double now)
{
    struct team *team = request->team;
    struct probe probe = probe_about(request);
    size_t sent = 0;
    for (rank_t rank = 0; rank < team->size; rank++) {
        sent += team->to_probe[rank] && probe_ask(request->task.group, rank, &probe);
        team->to_probe[rank] = false;
    }
    /* Else the same requests would find the peer busy every time. */
    if (sent)
        request->watch.next_probe = now + probe_interval;
    return sent;
}

/* Returns whether it should be looked at again soon. */
static bool inspect(struct request *request, double now, size_t *work)
{
    struct team *team = request->team;
    bool stands_by = request->flags & REQUEST_STANDS_BY;
    ++*work;
    if (stands_by && now >= request->watch.until)
        return false;
    if (!(request->flags & REQUEST_WATCHED)) {
        begin_watching(request, now);
        return true;
    }
    struct inspection inspection = {request, now >= request->watch.next_probe && !(request->flags & REQUEST_QUEUED)};
    refusal_check(request);
    visit_awaited(request, inspect_peer, &inspection);
    if (inspection.probing)
        *work += send_probes(request, now);
    if (stands_by)
        return inspection.suspicious;
    if (team->journal_slot && !team->journal_slot->has_stalled) {
        team->journal_slot->stalled = request->task.envelope;
        team->journal_slot->has_stalled = true;
    }
    if (team->status == UCC_OK && !(request->flags & REQUEST_QUEUED))
        stall_consider(request, now);
    return inspection.suspicious;
}

static void inspect_team(struct team *team, size_t most, double now)
{
    struct list inspected;
    list_init(&inspected);
    size_t work = 0;
    list_for_each (node, &team->running) {
        if (work >= most || team->status != UCC_OK)
            break;
        /* One stays in front, so that probes and the stall report come in time however long a turn takes. */
        struct request *request = container_of(node, struct request, link);
        bool leads = node == team->running.next && !(request->flags & REQUEST_QUEUED);
        if (!inspect(request, now, &work) && !leads) {
            list_remove(node);
            list_append(&inspected, node);
        }
    }
    while (!list_empty(&inspected))
        list_append(&team->running, list_pop(&inspected));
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
    context->next_watch = now + look_interval;
    if (now >= context->next_leftover_search) {
        context->next_leftover_search = now + probe_interval;
        list_for_each (node, &context->fabrics)
            leftovers_search(container_of(node, struct fabric, in_context));
    }
    if (!atomic_load_explicit(&context->running, memory_order_relaxed))
        return;
    size_t most = context->peers_left ? SIZE_MAX : WORK_PER_LOOK;
    context->peers_left = false;
    list_for_each (node, &context->teams)
        inspect_team(container_of(node, struct team, in_context), most, now);
    list_for_each (node, &context->fabrics)
        watch_awaited_peers(container_of(node, struct fabric, in_context));
}

void watchdog_forget(struct request *request)
{
    struct team *team = request->team;
    const struct envelope *key = &request->task.envelope;
    struct journal_team *slot = team->journal_slot;
    if (!(request->flags & REQUEST_TAGGED))
        match_remove(&team->context->tags, &request->key);
    if (slot && envelope_same_collective(&slot->stalled, key))
        slot->has_stalled = false;
    if (team->roll_call_for == request)
        team->roll_call_for = NULL;
}

static void time_out(struct request *request)
{
    struct team *team = request->team;
    struct peer_list list = {NO_RANK};
    char awaited[NOTICE_TEXT] = "";
    visit_awaited(request, list_peer, &list);
    for (unsigned i = 0; i < list.count; i++) {
        size_t length = strlen(awaited);
        (void)snprintf(awaited + length, sizeof awaited - length, "%s rank %u", i ? "," : ", waiting for",
                       team_rank_of(team, list.peers[i]));
    }
    team_fail(team, UCC_ERR_TIMED_OUT, "%s timed out after %g s on rank %u%s",
              describe_post(&request->task.envelope, team->rank).text, request->timeout, team->rank, awaited);
}

void watchdog_check_deadlines(struct ucc_context *context)
{
    if (!atomic_load_explicit(&context->running, memory_order_relaxed))
        context->next_deadline = INFINITY;
    double now = clock_now();
    if (now < context->next_deadline)
        return;
    context->next_deadline = INFINITY;
    list_for_each (team_node, &context->teams) {
        struct team *team = container_of(team_node, struct team, in_context);
        list_for_each (node, &team->running) {
            struct request *request = container_of(node, struct request, link);
            if (team->status != UCC_OK || (request->flags & (REQUEST_TIMEOUT | REQUEST_STANDS_BY)) != REQUEST_TIMEOUT)
                continue;
            if (now >= request->deadline)
                time_out(request);
            else if (request->deadline < context->next_deadline)
                context->next_deadline = request->deadline;
        }
    }
}
