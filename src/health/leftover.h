/* Ranks that disagree may all finish, if each only sends or has nothing to move. Then nobody waits, and all that
 * shows is a message that nobody takes. */
#ifndef TUTTI_HEALTH_LEFTOVER_H
#define TUTTI_HEALTH_LEFTOVER_H

#include "team/fabric.h"

/* For a transport with a message that no receive awaits: whether to keep it, as by fabric_team_ended. */
bool fabric_keeps_early(const struct fabric *fabric, rank_t peer, const struct envelope *theirs)
    EXPORTED(fabric_keeps_early);

/* Fails the teams that have a message which no collective will take. */
void leftovers_search(struct fabric *fabric);

#endif
