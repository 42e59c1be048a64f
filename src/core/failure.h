/* How a team fails: marked at once, then announced and wound up from progress. All under the context's lock. */
#ifndef TUTTI_CORE_FAILURE_H
#define TUTTI_CORE_FAILURE_H

#include "core/notice.h"

extern const struct failure_hooks team_failure_hooks;

/* Only the first failure of a team counts, and is logged. */
void team_fail(struct team *team, ucc_status_t status, const char *format, ...) PRINTF_LIKE(3) COLD;

/* For two signatures of one collective: this rank's, and that of the member `rank`. */
void team_fail_signature(struct team *team, const struct envelope *mine, rank_t rank, const struct envelope *theirs);

/* `activity` is what could not be finished without that member. */
void team_fail_loss(struct team *team, rank_t rank, const char *activity);

void team_fail_abort(struct team *team, rank_t rank);

/* For tutti_team_withdraw. */
void team_fail_quietly(struct team *team);

/* Lists a member among the failed ranks, or takes it off. */
void team_blame(struct team *team, rank_t rank, bool blamed);

void failure_heard(struct team *team, union control *control);
void failure_tell(const struct team *team, rank_t rank);

/* Fails the teams that are to be aborted, tells the members of newly failed teams, and cancels their requests. Comes
 * before any call reports a failure, since that call may be the last. */
void failures_settle(struct ucc_context *context);

/* The same without the cancelling, which could reach a device that an exiting process has let go. */
void failures_announce(struct ucc_context *context);

#endif
