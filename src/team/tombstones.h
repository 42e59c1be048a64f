/* The teams that a rank has last aborted, destroyed or left, for peers to look up while it computes. Telling them would
 * cost each destroy a message to every member, and an abort may come from a thread that must not send. Any thread may
 * write and read it, and so may the other processes of the host. */
#ifndef TUTTI_TEAM_TOMBSTONES_H
#define TUTTI_TEAM_TOMBSTONES_H

#include "util/base.h"

#include <stdatomic.h>

struct notice;
struct team;

enum { MOST_TOMBSTONES = 1024 };

enum team_end {
    END_ABORTED,   /* or, in a team too large to tell everybody, failed in any way */
    END_DESTROYED, /* and not shrunk */
    END_SHRUNK,
    END_STAYED_OUT, /* of a split, which alone has a number */
};

struct inquiry {
    uint64_t name;
    rank_t rank; /* of the asker */
};

struct tombstones {
    _Atomic uint32_t count;
    struct {
        _Atomic uint64_t name;      /* of the team and how it ended; 0 while it is being written */
        _Atomic rank_t first, last; /* the members that know the team by that name */
    } entries[MOST_TOMBSTONES];
};

void tombstones_add(const struct team *team, enum team_end end, uint64_t number);

/* Asks whether the team has ended like that on that member. If so, a notice comes. */
void tombstones_ask(const struct team *team, rank_t rank, enum team_end end, uint64_t number);
struct inquiry tombstones_inquiry(const struct team *team, rank_t rank, enum team_end end, uint64_t number);

/* If this is true, the question goes back to the asker as that notice. */
bool tombstones_answer(const struct tombstones *tombstones, const struct notice *question) EXPORTED(tombstones_answer);

#endif
