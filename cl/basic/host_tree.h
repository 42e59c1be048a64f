/* One tree for each group. Members stand in the order of socket, NUMA domain and L3, and every subtree is a stretch
 * of that order, led by its first member; so data crosses each boundary between domains once. */
#ifndef TUTTI_CL_BASIC_HOST_TREE_H
#define TUTTI_CL_BASIC_HOST_TREE_H

#include "plan/group.h"

/* Each split gives at most 3 children, and 1024 members need at most 5 splits on each of the four levels. */
enum { TREE_RADIX = 4, MOST_CHILDREN = 63 };

struct subtree {
    rank_t first, end; /* positions */
};

struct host_tree {
    rank_t parent; /* NO_RANK at position 0 */
    struct subtree own;
    rank_t child_count;
    struct subtree children[MOST_CHILDREN]; /* the largest first */
    rank_t *position_of;                    /* by group rank */
    rank_t order[];                         /* the group rank at each position */
};

/* One block, for free(). NULL when memory is short. */
struct host_tree *host_tree_create(const struct group *group);

#endif
