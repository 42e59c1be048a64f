// One collective, as all of its ranks know it.
#ifndef TUTTI_HARNESS_SPEC_H
#define TUTTI_HARNESS_SPEC_H

#include "harness/memory.h"

#include <optional>
#include <ucc/api/tutti.h>

namespace harness
{

enum class Placement {
    separate,
    in_place, // by the flag, which is set on non-roots too
    aliased,  // without the flag: my block is given as the very place that it has among all blocks
};

struct ActiveSet {
    int start, stride, size;
};

struct Spec {
    ucc_coll_type_t kind = UCC_COLL_TYPE_ALLREDUCE;
    size_t count = 1; // of the vector, or of one block; the blocks of a v collective have from none to this many
    ucc_datatype_t type = UCC_DT_INT32;
    ucc_reduction_op_t op = UCC_OP_SUM;
    int root = 0; // among the members
    Placement placement = Placement::separate;
    std::optional<uint64_t> tag;
    std::optional<ActiveSet> set;
    bool persistent = false;
    double timeout = 0; // or none

    // Decides the data and the v counts, and for each rank all that ranks are free to differ in: alignment, the
    // order of blocks and gaps between them, array widths, absolute displacements, HOST or UNKNOWN, the datatype
    // where nothing is reduced, and tag or tag16 for a tag that fits both.
    uint64_t seed = 1;

    size_t count_error = 0; // changes every v count, for a rank that is meant to disagree

    const Memory *memory = usual_memory;

    int members(int team_size) const
    {
        return set ? set->size : team_size;
    }
    int team_rank(int member) const
    {
        return set ? set->start + member * set->stride : member;
    }
};

const std::vector<ucc_coll_type_t> &all_kinds();
const char *kind_name(ucc_coll_type_t kind);
bool is_scan(ucc_coll_type_t kind);
int count_operands(ucc_coll_type_t kind, int members, int member); // of that member's result
bool is_reduction(ucc_coll_type_t kind);
bool is_rooted(ucc_coll_type_t kind);
bool is_v(ucc_coll_type_t kind);
bool has_data(ucc_coll_type_t kind);

std::string describe(const Spec &spec);

// Any collective of at most `most_bytes` a block, untagged, on all of `members` ranks.
Spec random_spec(uint64_t seed, int members, size_t most_bytes);

} // namespace harness

#endif
