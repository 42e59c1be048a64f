/* Going on after a failure.
 *
 * A dead peer, a timeout, an abort or ranks that disagree fail the whole team, on all its members: every collective
 * that is in progress or posted later ends with the same error. Other teams are not affected. */
#ifndef TUTTI_API_RECOVERY_H
#define TUTTI_API_RECOVERY_H

#include <ucc/api/ucc.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* The last error message that the library has logged on this thread, or "". It names the cause of a failed call. */
const char *tutti_last_error(void);

/* Fails the team with UCC_ERR_NO_RESOURCE. Any thread may call it, in any thread mode. Below UCC_THREAD_MULTIPLE it
 * takes effect here at the next progress, post or destroy; members that wait for this rank find out without that. */
ucc_status_t tutti_team_abort(ucc_team_h team);

/* Why the team failed, or NULL while it has not. The text lives as long as the team. */
const char *tutti_team_failure(ucc_team_h team);

/* The members whose loss failed the team, as far as this rank knows; after tutti_team_shrink has finished, exactly
 * those that it left out. Writes up to `capacity` ranks in ascending order, and how many there are to *count. */
ucc_status_t tutti_team_failed_ranks(ucc_team_h team, uint32_t *ranks, uint32_t capacity, uint32_t *count);

/* Makes a team of the survivors, in their old order, and aborts the old team if it has not failed. Every survivor
 * calls it once, or destroys the old team and so is left out. Finish with ucc_team_create_test, before destroying
 * the old team. All survivors get the same members, whoever dies meanwhile; a rank that dies late may still be one,
 * and then the new team fails in its turn. */
ucc_status_t tutti_team_shrink(ucc_team_h team, ucc_team_h *survivors);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
