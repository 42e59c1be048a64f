// One collective on all its ranks: where its data lies, and where the data must end up.
#ifndef TUTTI_TEST_PLAN_SCENARIO_H
#define TUTTI_TEST_PLAN_SCENARIO_H

#include "meaning.h"

#include <memory>
#include <string>
#include <vector>

extern "C" {
#include "cl/basic/basic.h"
#include "cl/basic/plans.h"
#include "plan/group.h"
#include "plan/link.h"
#include "util/pool.h"
}

inline void require(bool condition, const char *otherwise)
{
    if (!condition)
        throw std::runtime_error(otherwise);
}

class Cluster;

struct Pool : pool {
    Pool()
    {
        pool_init(this);
    }

    ~Pool()
    {
        pool_destroy(this);
    }
};

struct Scenario {
    const candidate *algorithm;
    rank_t size, root = 0;
    size_t count = 1; // elements of the vector or of a block; the most that a block of a v collective has
    const reduction *operation = exec_reductions[UCC_DT_INT32 >> 3][UCC_OP_SUM];
    uint32_t radix = 2;
    size_t segment_elements = 0;
    uint64_t seed = 0; // 0: equal blocks, and nobody in place. Otherwise it draws v counts, and who is in place.

    std::shared_ptr<const Cluster> cluster; // for an algorithm that depends on the placement, with its choice
    choice offered = {};

    const Meaning &meaning() const;
    bool reduces() const;
    size_t element_size() const;
    choice chosen() const;
    std::string describe() const;
};

// A stretch of a rank's memory, and the stretch of a source that it must equal.
struct Piece {
    size_t address, bytes;
    Range from; // several ranks: the reduction of their sources
    size_t offset;
};

// One rank's view. Its buffers are addresses in a memory of its own, which starts at 0.
struct Part {
    Part(const Scenario &scenario, rank_t rank);
    Part(const Part &) = delete;
    Part(Part &&) = default;

    collective coll = {};
    std::vector<block> src_blocks, dst_blocks;
    size_t src_bytes = 0, memory_bytes = 0;
    std::vector<Piece> expected;
};

// A rank's task, on a group that knows only its size, its rank and its pool, unless there is a cluster.
struct LoneTask : task {
    LoneTask(const Scenario &scenario, const Part &part, rank_t rank, pool *memory);

    std::unique_ptr<struct group, void (*)(struct group *)> owned;
};

std::vector<const candidate *> all_candidates();

#endif
