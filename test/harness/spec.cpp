#include "harness/spec.h"
#include "harness/reference.h"

#include <cinttypes>
#include <cmath>

namespace harness
{

const std::vector<ucc_coll_type_t> &all_kinds()
{
    static const std::vector<ucc_coll_type_t> kinds = [] {
        std::vector<ucc_coll_type_t> list(18);
        for (size_t bit = 0; bit < list.size(); bit++)
            list[bit] = static_cast<ucc_coll_type_t>(1 << bit);
        return list;
    }();
    return kinds;
}

const char *kind_name(ucc_coll_type_t kind)
{
    static const char *const names[] = {"allgather", "allgatherv", "allreduce",      "alltoall",        "alltoallv",
                                        "barrier",   "bcast",      "fanin",          "fanout",          "gather",
                                        "gatherv",   "reduce",     "reduce_scatter", "reduce_scatterv", "scatter",
                                        "scatterv",  "scan",       "exscan"};
    return names[__builtin_ctz(kind)];
}

bool is_scan(ucc_coll_type_t kind)
{
    return kind & (TUTTI_COLL_TYPE_SCAN | TUTTI_COLL_TYPE_EXSCAN);
}

int count_operands(ucc_coll_type_t kind, int members, int member)
{
    return is_scan(kind) ? member + (kind == TUTTI_COLL_TYPE_SCAN) : members;
}

bool is_reduction(ucc_coll_type_t kind)
{
    return is_scan(kind) || kind & (UCC_COLL_TYPE_ALLREDUCE | UCC_COLL_TYPE_REDUCE | UCC_COLL_TYPE_REDUCE_SCATTER |
                                    UCC_COLL_TYPE_REDUCE_SCATTERV);
}

bool is_rooted(ucc_coll_type_t kind)
{
    return kind & (UCC_COLL_TYPE_BCAST | UCC_COLL_TYPE_FANIN | UCC_COLL_TYPE_FANOUT | UCC_COLL_TYPE_GATHER |
                   UCC_COLL_TYPE_GATHERV | UCC_COLL_TYPE_REDUCE | UCC_COLL_TYPE_SCATTER | UCC_COLL_TYPE_SCATTERV);
}

bool is_v(ucc_coll_type_t kind)
{
    return kind & (UCC_COLL_TYPE_ALLGATHERV | UCC_COLL_TYPE_ALLTOALLV | UCC_COLL_TYPE_GATHERV |
                   UCC_COLL_TYPE_REDUCE_SCATTERV | UCC_COLL_TYPE_SCATTERV);
}

bool has_data(ucc_coll_type_t kind)
{
    return !(kind & (UCC_COLL_TYPE_BARRIER | UCC_COLL_TYPE_FANIN | UCC_COLL_TYPE_FANOUT));
}

std::string describe(const Spec &spec)
{
    std::string text = kind_name(spec.kind);
    if (has_data(spec.kind))
        text += format(" of %zu %s", spec.count, datatype(spec.type).name);
    if (is_reduction(spec.kind))
        text += format(" by %s", op_name(spec.op));
    if (is_rooted(spec.kind))
        text += format(", root %d", spec.root);
    if (spec.placement != Placement::separate)
        text += spec.placement == Placement::in_place ? ", in place" : ", aliased";
    if (spec.tag)
        text += format(", tag %#" PRIx64, *spec.tag);
    if (spec.set)
        text += format(", set %d%+d x %d", spec.set->start, spec.set->stride, spec.set->size);
    return text + format("%s, seed %" PRIu64, spec.persistent ? ", persistent" : "", spec.seed);
}

Spec random_spec(uint64_t seed, int members, size_t most_bytes)
{
    uint64_t draws = 0;
    auto below = [&](uint64_t limit) { return mix(seed, draws++) % limit; };
    Spec spec;
    spec.seed = seed;
    spec.kind = all_kinds()[below(all_kinds().size())];
    do {
        spec.type = datatypes()[below(datatypes().size())].id;
        spec.op = static_cast<ucc_reduction_op_t>(below(UCC_OP_LAST));
    } while (!has_meaning(spec.type, spec.op));
    // Every order of magnitude is equally likely.
    double bytes = pow(static_cast<double>(most_bytes), static_cast<double>(below(1001)) / 1000);
    spec.count = below(20) ? static_cast<size_t>(ceil(bytes / static_cast<double>(datatype(spec.type).size))) : 0;
    spec.root = static_cast<int>(below(members));
    spec.placement = below(2) ? Placement::separate : below(3) ? Placement::in_place : Placement::aliased;
    return spec;
}

} // namespace harness
