/* Gives each team its names on the wire, and finds the team that a name means.
 *
 * A team whose members talk while it is made is known to each by that member's own serial number. One that is made
 * in silence is known by its id and, for each pair of ranks, a generation: how many earlier teams with that id held
 * both. Either way no name is used twice, so a message is plainly for a live team, a past one or a future one. */
#ifndef TUTTI_TEAM_ROSTER_H
#define TUTTI_TEAM_ROSTER_H

#include "util/base.h"

struct fabric;
struct team;

enum { GENERATION_BITS = 23 };
#define TOKEN_BY_ID (UINT64_C(1) << 63)

struct roster {
    struct roster_name *names;
    uint32_t last_serial;
};

/* Sets team->serial. */
ucc_status_t roster_add(struct roster *roster, struct team *team);

/* Sets team->token and team->pair_names, for a team that has its members. */
ucc_status_t roster_add_id(struct roster *roster, struct team *team, uint64_t id);

void roster_remove(struct roster *roster, struct team *team);
void roster_destroy(struct roster *roster);

/* The team that a message from `peer` names. With NULL, *past tells a destroyed team from a future one. */
struct team *roster_find(const struct roster *roster, rank_t peer, uint64_t token, bool *past);

#endif
