/* The teams that a rank has last aborted or destroyed, for peers to look up while it computes. Telling them would cost
 * each destroy a message to every member, and an abort may come from a thread that must not send. Any thread may write
 * and read it, and so may the other processes of the host. */
#ifndef TUTTI_TEAM_BULLETIN_H
#define TUTTI_TEAM_BULLETIN_H

#include "util/base.h"

#include <stdatomic.h>

struct notice;
struct team;

enum { BULLETIN_ENTRIES = 1024 };

enum fate { FATE_ABORTED, FATE_DESTROYED };

struct bulletin {
    _Atomic uint32_t count;
    struct {
        _Atomic uint64_t name;      /* of the team and its fate; 0 while it is being written */
        _Atomic rank_t first, last; /* the members that know the team by that name */
    } entries[BULLETIN_ENTRIES];
};

void bulletin_post(const struct team *team, enum fate fate);

/* Asks whether the team has met this fate on that member. If so, a notice comes. */
void bulletin_ask(const struct team *team, rank_t rank, enum fate fate);

/* If this is true, the question goes back to the asker as that notice. */
bool bulletin_answer(const struct bulletin *bulletin, const struct notice *question);

#endif
