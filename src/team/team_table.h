/* Gives each team its names on the wire, and finds the team that a name means.
 *
 * A team whose members talk while it is made is known to each by that member's own serial number. One that is made
 * in silence is known by its id and, for each pair of ranks, a generation: how many earlier teams with that id held
 * both. Either way no name is used twice, so a message is plainly for a live team, a past one or a future one. */
#ifndef TUTTI_TEAM_TEAM_TABLE_H
#define TUTTI_TEAM_TEAM_TABLE_H

#include "util/base.h"

struct fabric;
struct team;

enum { GENERATION_BITS = 23 };
#define TOKEN_BY_ID (UINT64_C(1) << 63)

struct team_table {
    struct team_name *names;
    uint32_t last_serial;
};

/* Sets team->serial. */
ucc_status_t team_table_add(struct team_table *table, struct team *team);

/* Sets team->token and team->pair_names, for a team that has its members. */
ucc_status_t team_table_add_id(struct team_table *table, struct team *team, uint64_t id);

void team_table_remove(struct team_table *table, struct team *team);
void team_table_destroy(struct team_table *table);

/* The team that a message from `peer` names. With NULL, *past tells a destroyed team from a future one. */
struct team *team_table_find(const struct team_table *table, rank_t peer, uint64_t token, bool *past);

#endif
