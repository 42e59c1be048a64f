/* The tree of a group on one host. Members stand in the order of socket, NUMA domain and L3, and every node is a
 * stretch of that order, cut at its outermost boundaries. Whoever leads a node also leads its own part of that, so
 * each domain hangs from the rest by one edge, whichever members lead. */
#ifndef TUTTI_CL_BASIC_HOST_TREE_H
#define TUTTI_CL_BASIC_HOST_TREE_H

#include "plan/group.h"

/* 65,536 members need at most 8 cuts on each of the four levels. */
enum { TREE_RADIX = 4, DEEPEST_TREE = 32 };

struct subtree {
    rank_t first, end; /* positions */
};

struct tree_node {
    rank_t count, mine;
    struct subtree parts[TREE_RADIX];
};

struct host_tree {
    rank_t size, position, depth;
    struct tree_node path[DEEPEST_TREE]; /* from the top down to the caller */
    rank_t *position_of;                 /* by group rank */
    rank_t order[];                      /* the group rank at each position */
};

/* One block, for free(). NULL when memory is short. `in_rank_order` leaves the members where they are, so that only
 * runs of neighbouring ranks count as domains. */
struct host_tree *host_tree_create(const struct group *group, bool in_rank_order);

struct neighbour {
    rank_t rank, position;
    struct subtree subtree;
};

/* The caller's neighbours, as seen from the member at the centre. */
struct tree_edges {
    rank_t inner; /* NO_RANK at the centre */
    struct subtree own;
    rank_t outer_count;
    struct neighbour outer[DEEPEST_TREE * (TREE_RADIX - 1) + 1]; /* the largest first */
};

/* The position that leads a stretch in this turn. The members take turns evenly. */
rank_t host_tree_leader(struct subtree stretch, size_t turn);

/* The position `centre` leads every node that it lies in. */
void host_tree_hang(const struct host_tree *tree, rank_t centre, size_t turn, struct tree_edges *found);

/* Every node has the leader of this turn, and the edges are directed to `centre`. That takes up to twice the depth,
 * and gives the centre no more work than others. Subtrees are then no stretches, and are left empty. */
void host_tree_direct(const struct host_tree *tree, rank_t centre, size_t turn, struct tree_edges *found);

#endif
