/* Requests that the watchdog leaves in peace until somebody waits for them. */
#include "core/context.h"
#include "core/failure.h"
#include "core/request.h"
#include "core/team.h"
#include "util/clock.h"
#include "util/log.h"

#include <math.h>
#include <ucc/api/tutti.h>

ucc_status_t tutti_collective_stand_by(ucc_coll_req_h request, double watch_seconds)
{
    struct request *self = request_of(request);
    if (!self || !self->team || !(watch_seconds >= 0))
        return log_failure(UCC_ERR_INVALID_PARAM,
                           "tutti_collective_stand_by: the request is NULL or finalized, or the time is negative");
    struct team *team = self->team;
    context_lock(team->context);
    self->flags |= REQUEST_STANDS_BY;
    self->watch.until = clock_coarse() + watch_seconds;
    if (team->roll_call_for == self)
        team->roll_call_for = NULL;
    context_unlock(team->context);
    return UCC_OK;
}

ucc_status_t tutti_collective_await(ucc_coll_req_h request)
{
    struct request *self = request_of(request);
    if (!self || !self->team)
        return log_failure(UCC_ERR_INVALID_PARAM, "tutti_collective_await: the request is NULL or finalized");
    struct ucc_context *context = self->team->context;
    context_lock(context);
    if (self->flags & REQUEST_STANDS_BY) {
        self->flags &= ~REQUEST_STANDS_BY;
        self->watch.since = clock_coarse();
        self->deadline = self->flags & REQUEST_TIMEOUT ? clock_now() + self->timeout : INFINITY;
        if (self->deadline < context->next_deadline)
            context->next_deadline = self->deadline;
    }
    context_unlock(context);
    return UCC_OK;
}

ucc_status_t tutti_team_withdraw(ucc_team_h team)
{
    struct team *self = team_of(team);
    if (!self || self->state != TEAM_READY)
        return log_failure(UCC_ERR_INVALID_PARAM, "tutti_team_withdraw: the team is %s", self ? "not ready" : "NULL");
    context_lock(self->context);
    failures_settle(self->context);
    team_fail_quietly(self);
    failures_settle(self->context);
    context_unlock(self->context);
    return UCC_OK;
}
