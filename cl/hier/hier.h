/* cl/hier: for groups that span hosts with several ranks on some of them. A collective is cut into segments, and each
 * goes up to a leader, across the hosts, and down again. Segments take the lanes in turn, and several are in flight at
 * once, so that the hosts and the network work together. The lanes choose their algorithm for the whole
 * collective: segments hide each other's latency, and one chosen for a segment would spend bytes to save it. */
#ifndef TUTTI_CL_HIER_HIER_H
#define TUTTI_CL_HIER_HIER_H

#include "cl/hier/host_map.h"
#include "plan/builder.h"
#include "plan/group.h"

struct hier_settings {
    uint64_t segment_size, lanes, small_block;
};

extern struct component cl_hier;

static inline const struct hier_settings *hier_settings(const struct config *config)
{
    return config_values(config, cl_hier.settings);
}

/* Each file has a table of these, which ends with an algorithm that has no name. */
struct two_level {
    struct algorithm algorithm;
    enum coll_kind kind, across; /* the second is what the lanes run */
};

extern const struct two_level vector_algorithms[], block_algorithms[], gathered_algorithms[], rooted_block_algorithms[],
    ordered_algorithms[], short_ordered_algorithms[];

#define TWO_LEVEL(build) PLAN("cl/hier", "two_level", build, .count_segments = count_slices)

/* For a sub-task that is to run one of them, whatever the offers are. */
struct choice hier_choice(const struct group *group, const struct algorithm *algorithm);

/* The levels, as one segment sees them. */
struct levels {
    const struct host_map *map;
    struct position me, root;
    struct group *host; /* ranked by index */
    struct group *lane; /* ranked by host; NULL where another rank leads */
    rank_t leader;      /* its index on this host */
    rank_t lane_number;
};

/* Also settles whether partial results travel wide. False, with the plan abandoned, when memory is short. */
bool levels_find(struct builder *b, struct levels *levels);
const struct spans *levels_find_spans(struct builder *b); /* after that; NULL likewise */
void levels_forget(struct group *group);

/* For the algorithms in which a segment has one slice of every block, or of the vector. */
size_t count_slices(const struct task *task);

/* The whole elements of a block that belong to this segment. The last slices may be empty. */
struct block slice_of(const struct builder *b, struct block whole);

/* The same memory, for a result that is final. Partial results that are wider must be concluded elsewhere. */
static inline struct place as_final(struct place partials)
{
    return (struct place){SPACE_SCRATCH, partials.offset};
}

static inline bool travels_wide(const struct builder *b)
{
    return b->partial_size != b->element_size;
}

#endif
