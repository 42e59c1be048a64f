/* What cl/hier keeps for a group: its seating, the ranks of this host, and the lanes that this rank leads. */
#ifndef TUTTI_HIER_HIERARCHY_H
#define TUTTI_HIER_HIERARCHY_H

#include "cl/hier/seating.h"
#include "core/cl.h"

struct hier_settings {
    uint64_t segment_size, lanes, small_block;
};

struct hierarchy {
    const struct hier_settings *settings;
    struct seating *seating;
    struct seat me;
    struct group *node;             /* ranked by index */
    struct group *lanes[MAX_LANES]; /* ranked by host; NULL where another rank leads */
};

/* Made on first use, with no communication. NULL when memory is short. */
const struct hierarchy *hierarchy_of(struct group *group);

void hierarchy_forget(struct group *group);

#endif
