/* Requests that the watchdog leaves in peace until somebody waits for them. */
#include "health/failure.h"
#include "health/watchdog.h"
#include "request/request.h"
#include "util/clock.h"
#include "util/log.h"

#include <math.h>
#include <ucc/api/tutti.h>

ucc_status_t tutti_collective_stand_by(ucc_coll_req_h request, double watch_seconds)
{
    struct request *self = request_of(request);
    if (!self || !self->post.team || !(watch_seconds >= 0))
        return log_failure(UCC_ERR_INVALID_PARAM,
                           "tutti_collective_stand_by: the request is NULL or finalized, or the time is negative");
    struct team *team = self->post.team;
    context_lock(team->context);
    self->post.flags |= POST_STANDS_BY;
    self->post.watch.until = clock_coarse() + watch_seconds;
    stall_forget(&self->post);
    context_unlock(team->context);
    return UCC_OK;
}

ucc_status_t tutti_collective_await(ucc_coll_req_h request)
{
    struct request *self = request_of(request);
    if (!self || !self->post.team)
        return log_failure(UCC_ERR_INVALID_PARAM, "tutti_collective_await: the request is NULL or finalized");
    struct ucc_context *context = self->post.team->context;
    context_lock(context);
    if (self->post.flags & POST_STANDS_BY) {
        self->post.flags &= ~POST_STANDS_BY;
        self->post.watch.since = clock_coarse();
        self->post.deadline = self->post.flags & POST_TIMEOUT ? clock_now() + self->post.timeout : INFINITY;
        if (self->post.deadline < context_health(context)->next_deadline)
            context_health(context)->next_deadline = self->post.deadline;
    }
    context_unlock(context);
    return UCC_OK;
}
