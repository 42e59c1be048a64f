/* How the ranks of a group are spread over hosts. Pure arithmetic, so ucc_info can show it for any placement. */
#ifndef TUTTI_CL_HIER_HOST_MAP_H
#define TUTTI_CL_HIER_HOST_MAP_H

#include "util/base.h"

enum { MAX_LANES = 8 };

struct position {
    rank_t host;  /* numbered in the order of first appearance in the group */
    rank_t index; /* among the group's ranks on that host */
};

struct host_map {
    rank_t size, hosts;
    rank_t widest;              /* the most ranks on one host */
    rank_t lanes;               /* each has one rank of every host, its leader there */
    struct position *positions; /* by rank */
    rank_t *order;              /* the ranks, host by host */
    rank_t *first;              /* where each host begins in `order`, and then `size` */
};

/* `host_ids` has one for each rank, all below `id_limit`. NULL when memory is short. */
struct host_map *host_map_create(const uint32_t *host_ids, rank_t size, uint32_t id_limit, rank_t most_lanes);
void host_map_destroy(struct host_map *map);

static inline rank_t host_map_width(const struct host_map *map, rank_t host)
{
    return map->first[host + 1] - map->first[host];
}

static inline rank_t host_map_rank(const struct host_map *map, rank_t host, rank_t index)
{
    return map->order[map->first[host] + index];
}

/* The leader's index on its host. Leaders are evenly spaced, so that they fall on different sockets and use
 * different network devices. Where a host has fewer ranks than there are lanes, a rank leads several. */
static inline rank_t host_map_leader(const struct host_map *map, rank_t host, rank_t lane)
{
    return lane * host_map_width(map, host) / map->lanes;
}

#endif
