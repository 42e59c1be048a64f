/* Where the calling thread runs, from hwloc. */
#ifndef TUTTI_TOPO_TOPO_H
#define TUTTI_TOPO_TOPO_H

#include "util/base.h"

/* An index when the thread may run in several such domains. */
#define TOPO_ANYWHERE UINT16_MAX

/* Logical indices within the host. Ranks exchange this as it is. */
struct placement {
    uint16_t socket, numa, l3;
};

struct topo {
    struct placement placement;
    size_t l1_bytes, l2_bytes, l3_bytes; /* of one cache of each level; never 0 */
    unsigned l3_cores;                   /* cores that share one L3; never 0 */
    uint64_t cpus[8];                    /* the affinity mask, folded onto 512 bits */
    unsigned cpu_quota;                  /* whole cores that the control group allows, rounded up; 0: no limit */
};

/* Never fails: without hwloc the placement is TOPO_ANYWHERE and the cache sizes are the C library's. Thread-safe.
 * `synthetic` is empty, or an hwloc description ("pack:2 numa:2 l3:2 core:8 pu:1") that stands in for the host,
 * with the thread on its core number `core`. */
void topo_query(struct topo *topo, const char *synthetic, unsigned core);

/* The network device nearest to the calling thread ("mlx5_0", "eth0"), or "". Slower: it scans the I/O buses. */
void topo_nearest_device(char *name, size_t size);

#endif
