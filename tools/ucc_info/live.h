/* ucc_info --live: the journals of the user's processes, and what they say about a job that waits. */
#ifndef TUTTI_UCC_INFO_LIVE_H
#define TUTTI_UCC_INFO_LIVE_H

#include "health/journal.h"
#include "view.h"

#include <limits.h>
#include <sys/types.h>

/* A copy of one context's journal. */
struct snapshot {
    struct snapshot *next;
    char path[48];
    ino_t inode;
    int process, process_as_it_knows_itself; /* these differ in a container */
    char command[NAME_MAX + 1];
    bool stopped;
    uint64_t first_post;    /* older ones have been overwritten */
    uint64_t earlier_count; /* of posts, a moment before the copy was made */
    struct journal journal;
};

/* One rank of one team. */
struct seat {
    const struct snapshot *snapshot;
    const struct journal_team *team;
};

/* A post as one rank's journal has it. */
struct sighting {
    const struct envelope *envelope;
    ucc_status_t status;
    bool refused;
    bool lingers; /* it was pending at both looks, so it is not just passing by */
};

enum { MOST_SIGHTINGS = JOURNAL_POSTS + 1 };

/* Looks twice, a moment apart. Free each snapshot in the list. */
struct snapshot *take_snapshots(void);

/* The seat's posts, oldest first. Returns how many there are. */
size_t list_sightings(const struct seat *seat, struct sighting sightings[MOST_SIGHTINGS]);

/* Sentences about one team, whose seats on this host are given in order of rank. None while it is idle or moving. */
json_t *find_verdicts(const struct seat *seats, size_t count);

#endif
