/* Requests that a peer may match much later or never, such as a receive for a message that says "stop". */
#ifndef TUTTI_API_STANDBY_H
#define TUTTI_API_STANDBY_H

#include <ucc/api/ucc.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Says that nobody waits for the request, before or after its post. It advances as any other, but does not time out
 * and is not reported as stalled. A peer that is lost to it fails the team only within the next `watch_seconds`: give
 * 0 if nobody cares yet, and a second or so whenever you look at its status. */
ucc_status_t tutti_collective_stand_by(ucc_coll_req_h request, double watch_seconds);

/* Ends that, and starts the request's timeout afresh. It does nothing to a request that is not standing by. */
ucc_status_t tutti_collective_await(ucc_coll_req_h request);

/* As tutti_team_abort, but for this rank alone, and with no message: its requests end with UCC_ERR_NO_RESOURCE, so
 * that it can destroy the team. The others go on, as when a member has destroyed the team. */
ucc_status_t tutti_team_withdraw(ucc_team_h team);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
