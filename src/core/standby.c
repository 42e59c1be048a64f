/* Requests that the watchdog leaves in peace until somebody waits for them. */
#include "core/context.h"
#include "core/failure.h"
#include "core/request.h"
#include "core/team.h"
#include "util/clock.h"
#include "util/log.h"

#include <math.h>
#include <ucc/api/tutti.h>

ucc_status_t tutti_collective_stand_by(ucc_coll_req_h handle, double watch_seconds)
{
    struct request *request = request_of(handle);
    if (!request || !request->team || !(watch_seconds >= 0))
        return log_failure(UCC_ERR_INVALID_PARAM,
                           "tutti_collective_stand_by: the request is NULL or finalized, or the time is negative");
    struct team *team = request->team;
    context_lock(team->context);
    request->flags |= REQUEST_STANDS_BY;
    request->watch.until = clock_coarse() + watch_seconds;
    if (team->roll_call_for == request)
        team->roll_call_for = NULL;
    context_unlock(team->context);
    return UCC_OK;
}

ucc_status_t tutti_collective_await(ucc_coll_req_h handle)
{
    struct request *request = request_of(handle);
    if (!request || !request->team)
        return log_failure(UCC_ERR_INVALID_PARAM, "tutti_collective_await: the request is NULL or finalized");
    struct ucc_context *context = request->team->context;
    context_lock(context);
    if (request->flags & REQUEST_STANDS_BY) {
        request->flags &= ~REQUEST_STANDS_BY;
        request->watch.since = clock_coarse();
        request->deadline = request->flags & REQUEST_TIMEOUT ? clock_now() + request->timeout : INFINITY;
        if (request->deadline < context->next_deadline)
            context->next_deadline = request->deadline;
    }
    context_unlock(context);
    return UCC_OK;
}

ucc_status_t tutti_team_withdraw(ucc_team_h handle)
{
    struct team *team = team_of(handle);
    if (!team || team->state != TEAM_READY)
        return log_failure(UCC_ERR_INVALID_PARAM, "tutti_team_withdraw: the team is %s", team ? "not ready" : "NULL");
    context_lock(team->context);
    failures_settle(team->context);
    team_fail_quietly(team);
    failures_settle(team->context);
    context_unlock(team->context);
    return UCC_OK;
}
