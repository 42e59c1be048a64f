/* The watchdog of enqueued collectives. They have no requests, so all that it sees is a word that the device writes. */
#include "health/failure.h"
#include "health/watchdog.h"
#include "request/enqueue.h"
#include "team/fabric_setup.h"
#include "team/neighbours.h"
#include "team/tl.h"
#include "util/clock.h"
#include "util/log.h"

#include <stdlib.h>

/* The host raises the device's 1 to this, so that it can tell one long wait from many short ones. */
enum { WAIT_SEEN = 2 };

/* A peer that has done its part may be gone before a GPU that others share has looked again. */
static const double SECONDS_TO_BLAME = 0.2;

/* At every look, since a transport may have been preparing at the first. */
static void abort_streams(struct team *team, struct enqueued *self)
{
    __atomic_store_n(&self->watch->is_aborted, true, __ATOMIC_RELEASE);
    for (unsigned left = team->group->shape.components; left; left &= left - 1) {
        const struct tl *tl = components[__builtin_ctz(left)]->tl;
        if (tl && tl->enqueuer)
            tl->enqueuer->abort(team->group);
    }
}

static void read_error(struct team *team, uint32_t error)
{
    if (error % 256 == DEVICE_RANKS_DISAGREE)
        team_fail(
            team, UCC_ERR_INVALID_PARAM,
            "rank %u and rank %u disagree on the kind, size, root, datatype or operation of an enqueued collective",
            team->rank, error / 256);
    else if (error)
        team_fail(team, UCC_ERR_INVALID_PARAM, "rank %u ran two enqueued collectives of one team at once", team->rank);
}

static void inspect_wait(struct team *team, struct enqueued *self, double now)
{
    const struct watchdog_settings *settings = config_values(team_config(team), &watchdog_setting_table);
    const char *activity = "an enqueued collective";
    double waited = now - self->waiting_since;
    struct neighbours neighbours = neighbours_of(team->rank, team->size);
    /* No rank has this set, so only one that has destroyed or aborted the team gives a telling answer. */
    struct probe question = {{.set = envelope_pack_set((struct active_range){team->rank, STRIDE_OF_ANY_SOURCE, 1})}};
    bool probes = now >= self->next_probe;
    self->next_probe = probes ? now + settings->probe_interval : self->next_probe;
    for (const rank_t *rank = neighbours.ranks; rank < neighbours.ranks + neighbours.count; rank++) {
        fabric_watch(team->fabric, team->peers[*rank]);
        if (probes)
            probe_ask(team->group, *rank, &question);
        if (waited >= SECONDS_TO_BLAME && team->fabric->peers[team->peers[*rank]].state == PEER_GONE)
            team_fail_loss(team, *rank, activity);
    }
    if (waited >= SECONDS_TO_BLAME && team_health(team)->deserter != NO_RANK)
        team_fail(team, UCC_ERR_INVALID_PARAM, "rank %u has destroyed the team, but rank %u still waits for it in %s",
                  team_health(team)->deserter, team->rank, activity);
    if (waited >= self->timeout)
        team_fail(team, UCC_ERR_TIMED_OUT, "%s timed out after %g s on rank %u", activity, self->timeout, team->rank);
    if (waited >= settings->stall_report_delay && !self->is_reported) {
        self->is_reported = true;
        log_message(LOG_WARN, "team %u has stalled for %.1f s in %s, on rank %u", team_number(team), waited, activity,
                    team->rank);
    }
}

static void look(struct team *team, struct enqueued *self)
{
    double now = clock_coarse();
    uint32_t seen = 1;
    read_error(team, __atomic_load_n(&self->watch->error, __ATOMIC_ACQUIRE));
    if (__atomic_compare_exchange_n(&self->watch->is_waiting, &seen, WAIT_SEEN, false, __ATOMIC_RELAXED,
                                    __ATOMIC_RELAXED)) {
        self->waiting_since = self->next_probe = now;
        self->is_reported = false;
    }
    if (seen && team->status == UCC_OK)
        inspect_wait(team, self, now);
    /* The failure is announced first, so that whoever finds a stream free also finds the team failed. */
    if (team->status != UCC_OK) {
        failures_settle(team->context);
        abort_streams(team, self);
    }
}

void enqueued_look(struct ucc_context *context)
{
    list_for_each_item (struct team, team, &context->teams, in_context) {
        struct enqueued *self = team_requests(team)->enqueued;
        if (self)
            look(team, self);
    }
}

void enqueued_release(struct team *team)
{
    struct enqueued *self = team_requests(team)->enqueued;
    if (!self)
        return;
    if (team->status != UCC_OK)
        abort_streams(team, self);
    __atomic_store_n(&self->watch->is_aborted, true, __ATOMIC_RELEASE);
    __atomic_store_n(&self->watch->is_open, false, __ATOMIC_RELEASE);
    context_requests(team->context)->enqueuing_teams--;
    team_requests(team)->enqueued = NULL;
    free(self);
}
