// What each kind of collective does, said without the library's own table, so that a slip there shows.
#ifndef TUTTI_TEST_PLAN_MEANING_H
#define TUTTI_TEST_PLAN_MEANING_H

#include <stdexcept>

extern "C" {
#include "collective/collective.h"
}

struct Range {
    rank_t first, end;

    bool empty() const
    {
        return first == end;
    }

    bool has(rank_t rank) const
    {
        return first <= rank && rank < end;
    }
};

struct Seat {
    rank_t rank, root, size;
};

// What a source or a destination holds.
enum class Holds {
    NOTHING,
    ONE,     // one block, of the length that all ranks pass
    OWN,     // one block, of this rank's own length
    EQUAL,   // a block for each rank, all of one length
    SHARES,  // a vector that is shared out, and the first ranks get what is left over
    COUNTED, // a block for each rank, by a list
};

struct Meaning {
    coll_kind kind;
    Range (*senders)(Seat receiver); // whose data, or whose arrival, reaches it
    Holds src, dst;
    bool reduces;

    bool has_blocks(side which) const
    {
        return (which == SIDE_SRC ? src : dst) >= Holds::EQUAL;
    }

    bool has_counts() const
    {
        return src == Holds::COUNTED || dst == Holds::COUNTED;
    }

    bool has_root() const
    {
        Range one = senders({0, 0, 2}), other = senders({0, 1, 2});
        return one.first != other.first || one.end != other.end;
    }

    // The part of a rank's source that is for `peer`, or the part of its destination that is from it.
    block part(const collective &coll, side which, rank_t size, rank_t peer) const
    {
        Holds holds = which == SIDE_SRC ? src : dst;
        if (holds == Holds::COUNTED)
            return (which == SIDE_SRC ? coll.src_blocks : coll.dst_blocks)[peer];
        if (holds == Holds::EQUAL)
            return {peer * coll.bytes, coll.bytes};
        if (holds != Holds::SHARES)
            return {0, holds == Holds::OWN ? coll.own_bytes : holds == Holds::ONE ? coll.bytes : 0};
        size_t element = coll.reduction->element_size, each = coll.bytes / element / size;
        size_t left_over = coll.bytes / element % size;
        return {(each * peer + min_size(peer, left_over)) * element, (each + (peer < left_over)) * element};
    }
};

inline const Meaning &meaning_of(coll_kind kind)
{
    constexpr auto all = [](Seat me) { return Range{0, me.size}; };
    constexpr auto the_root = [](Seat me) { return Range{me.root, me.root + 1}; };
    constexpr auto all_at_root = [](Seat me) { return Range{0, me.rank == me.root ? me.size : 0}; };
    static const Meaning meanings[] = {
        {COLL_ALLGATHER, all, Holds::ONE, Holds::EQUAL},
        {COLL_ALLGATHERV, all, Holds::OWN, Holds::COUNTED},
        {COLL_ALLREDUCE, all, Holds::ONE, Holds::ONE, true},
        {COLL_ALLTOALL, all, Holds::EQUAL, Holds::EQUAL},
        {COLL_ALLTOALLV, all, Holds::COUNTED, Holds::COUNTED},
        {COLL_BARRIER, all, Holds::NOTHING, Holds::NOTHING},
        {COLL_BCAST, the_root, Holds::ONE, Holds::ONE},
        {COLL_FANIN, all_at_root, Holds::NOTHING, Holds::NOTHING},
        {COLL_FANOUT, the_root, Holds::NOTHING, Holds::NOTHING},
        {COLL_GATHER, all_at_root, Holds::ONE, Holds::EQUAL},
        {COLL_GATHERV, all_at_root, Holds::OWN, Holds::COUNTED},
        {COLL_REDUCE, all_at_root, Holds::ONE, Holds::ONE, true},
        {COLL_REDUCE_SCATTER, all, Holds::SHARES, Holds::OWN, true},
        {COLL_REDUCE_SCATTERV, all, Holds::COUNTED, Holds::OWN, true},
        {COLL_SCATTER, the_root, Holds::EQUAL, Holds::ONE},
        {COLL_SCATTERV, the_root, Holds::COUNTED, Holds::OWN},
        {COLL_SCAN,
         [](Seat me) {
             return Range{0, me.rank + 1};
         },
         Holds::ONE, Holds::ONE, true},
        {COLL_EXSCAN,
         [](Seat me) {
             return Range{0, me.rank};
         },
         Holds::ONE, Holds::ONE, true},
    };
    for (const Meaning &meaning : meanings)
        if (meaning.kind == kind)
            return meaning;
    throw std::logic_error("a kind of collective has no row in meaning.h");
}

#endif
