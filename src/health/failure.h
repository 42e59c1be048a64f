/* How a team fails: marked at once, then announced and wound up from progress. All under the context's lock. */
#ifndef TUTTI_HEALTH_FAILURE_H
#define TUTTI_HEALTH_FAILURE_H

#include "health/health.h"
#include "team/notice.h"

extern const struct failure_hooks team_failure_hooks;

/* For two signatures of one collective: this rank's, and that of the member `rank`. */
void team_fail_signature(struct team *team, const struct envelope *mine, rank_t rank, const struct envelope *theirs);

/* Whether only a length differs, which task_takes_short may forgive once it sees the message. */
bool team_may_forgive(const struct team *team, const struct envelope *mine, const struct envelope *theirs);

void team_fail_abort(struct team *team, rank_t rank);

void failure_heard(struct team *team, union control *control);
void failure_tell(const struct team *team, rank_t rank);

/* Fails the teams that are to be aborted, tells the members of newly failed teams, and cancels their requests. Comes
 * before any call reports a failure, since that call may be the last. */
void failures_settle(struct ucc_context *context);

/* The same without the cancelling, which could reach a device that an exiting process has let go. */
void failures_announce(struct ucc_context *context);

#endif
