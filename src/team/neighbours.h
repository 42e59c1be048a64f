/* The members that a rank sends its notices to. They form the circulant graph that the data uses, which stays
 * connected round many dead ranks. */
#ifndef TUTTI_TEAM_NEIGHBOURS_H
#define TUTTI_TEAM_NEIGHBOURS_H

#include "util/base.h"

/* Up to this size all members are neighbours: that takes few connections more, and no notice needs a relay. */
enum { MESH_RANKS = 16 };

struct neighbours {
    unsigned count;
    rank_t ranks[2 * 20];
};

_Static_assert(MAX_RANKS <= 1 << 20, "there are two neighbours for each halving");

static inline bool neighbours_hold(const struct neighbours *neighbours, rank_t rank)
{
    unsigned i = 0;
    while (i < neighbours->count && neighbours->ranks[i] != rank)
        i++;
    return i < neighbours->count;
}

static inline struct neighbours neighbours_of(rank_t rank, rank_t size)
{
    struct neighbours all = {0};
    for (rank_t skip = size; skip > 1;) {
        skip = size <= MESH_RANKS ? skip - 1 : (skip + 1) / 2;
        const rank_t pair[] = {(rank + skip) % size, (rank + size - skip) % size};
        for (size_t i = 0; i < ARRAY_LENGTH(pair); i++) {
            if (!neighbours_hold(&all, pair[i]))
                all.ranks[all.count++] = pair[i];
        }
    }
    return all;
}

/* The least of the size and its halves, rounded up, that exceeds `distance`. */
static inline rank_t skip_beyond(rank_t distance, rank_t size)
{
    while (size > 1 && (size + 1) / 2 > distance)
        size = (size + 1) / 2;
    return size;
}

#endif
