#include "scenario.h"

#include <algorithm>

bool Scenario::reduces() const
{
    return coll_reduces(algorithm->kind);
}

size_t Scenario::element_size() const
{
    return reduces() ? operation->element_size : 1;
}

choice Scenario::chosen() const
{
    bool is_cut = algorithm->cut != CUT_NEVER;
    return {&algorithm->algorithm, static_cast<uint32_t>(is_cut ? segment_elements * element_size() : 0),
            static_cast<uint16_t>(algorithm->flags & HAS_RADIX ? radix : 0),
            static_cast<uint16_t>(is_cut * FLAT_WINDOW)};
}

std::string Scenario::describe() const
{
    char text[200];
    snprintf(text, sizeof text, "%s %s: %u ranks, root %u, count %zu of %zu B, radix %u, segments of %zu, seed %lu",
             coll_name(algorithm->kind), algorithm->algorithm.name, size, root, count, element_size(), radix,
             segment_elements, seed);
    return text;
}

LoneTask::LoneTask(const Scenario &scenario, const Part &part, rank_t rank, pool *memory)
    : task{part.coll}, owned(static_cast<struct group *>(calloc(1, sizeof(struct group))), free)
{
    group = owned.get();
    group->pool = memory;
    group->size = scenario.size;
    group->rank = rank;
    choice = scenario.chosen();
}

std::vector<const candidate *> all_candidates()
{
    std::vector<const candidate *> all;
    for (unsigned kind = 0; kind < COLL_KINDS; kind++) {
        for (unsigned index = 0; const candidate *each = catalogue_at(static_cast<coll_kind>(kind), index); index++)
            all.push_back(each);
    }
    return all;
}

namespace
{

uint64_t draw(const Scenario &s, uint64_t a, uint64_t b)
{
    return hash_word(hash_word(hash_word(s.seed, a + 1), b + 1), 0);
}

bool in_place(const Scenario &s, rank_t rank)
{
    return s.seed && draw(s, rank, NO_RANK) % 2;
}

size_t drawn_bytes(const Scenario &s, uint64_t a, uint64_t b)
{
    if (!s.seed || !coll_has_counts(s.algorithm->kind))
        return s.count * s.element_size();
    uint64_t drawn = draw(s, a, b);
    return (drawn % 4 ? drawn / 4 % (s.count + 1) : drawn % 8 ? s.count : 0) * s.element_size();
}

size_t pair_bytes(const Scenario &s, rank_t from, rank_t to)
{
    bool equal_both_ways = in_place(s, from) || in_place(s, to);
    return equal_both_ways && from > to ? drawn_bytes(s, to, from) : drawn_bytes(s, from, to);
}

// Where the block of rank `index` lies among all blocks. Drawn v blocks come in reverse, with gaps.
size_t slot_of(const Scenario &s, rank_t index)
{
    return s.seed && coll_has_counts(s.algorithm->kind) ? (s.size - 1 - index) * (s.count + 1) : index * s.count;
}

// A vector's source is at 0, and its destination there too or right after.
void describe_vector(const Scenario &s, rank_t rank, Part &part)
{
    collective &coll = part.coll;
    coll.bytes = part.src_bytes = s.count * s.element_size();
    block mine = {0, coll.bytes};
    if (coll.kind == COLL_REDUCE_SCATTER) {
        mine = block_share(coll.bytes, s.element_size(), s.size, rank);
    } else if (coll.kind == COLL_REDUCE_SCATTERV) {
        coll.bytes = 0;
        for (rank_t i = 0; i < s.size; coll.bytes += part.src_blocks[i++].bytes)
            part.src_blocks.push_back({coll.bytes, drawn_bytes(s, i, 0)});
        part.src_bytes = coll.bytes;
        mine = part.src_blocks[rank];
    }
    coll.own_bytes = mine.bytes;
    bool bcast = coll.kind == COLL_BCAST;
    coll.dst.start = bcast || in_place(s, rank) ? mine.offset : coll.bytes;
    part.memory_bytes = 2 * coll.bytes;
    if (bcast ? rank != s.root : coll.kind != COLL_REDUCE || rank == s.root)
        part.expected.push_back({coll.dst.start, mine.bytes, bcast ? s.root : NO_RANK, mine.offset});
}

// All blocks are at 0, and a buffer of the other side that is not in place comes after them.
void describe_blocks(const Scenario &s, rank_t rank, Part &part)
{
    collective &coll = part.coll;
    bool scatter = coll.kind == COLL_SCATTER || coll.kind == COLL_SCATTERV;
    bool alltoall = coll.kind == COLL_ALLTOALL || coll.kind == COLL_ALLTOALLV;
    bool has_all = rank == s.root || alltoall || coll.kind == COLL_ALLGATHER || coll.kind == COLL_ALLGATHERV;
    size_t all_bytes = s.size * (s.count + 1), own_bytes = drawn_bytes(s, rank, 0);
    size_t other = !has_all || !in_place(s, rank) ? all_bytes : alltoall ? 0 : slot_of(s, rank);
    (scatter ? coll.dst : coll.src).start = other;
    coll.bytes = coll_has_counts(coll.kind) ? 0 : s.count;
    coll.own_bytes = coll_has_counts(coll.kind) ? own_bytes : 0;
    part.src_bytes = alltoall || (scatter && has_all) ? all_bytes : scatter ? 0 : own_bytes;
    part.memory_bytes = 2 * all_bytes;

    if (scatter && other == all_bytes)
        part.expected.push_back({other, own_bytes, s.root, slot_of(s, rank)});
    if (coll.kind == COLL_ALLGATHER && s.size > 1000) {
        // So that memory stays linear: the checker takes equal sources as lying end to end.
        part.expected.push_back({0, s.size * s.count, 0, 0});
        return;
    }
    for (rank_t i = 0; i < s.size && has_all; i++) {
        block in = {slot_of(s, i), alltoall ? pair_bytes(s, i, rank) : drawn_bytes(s, i, 0)};
        if (scatter || alltoall)
            part.src_blocks.push_back({in.offset, alltoall ? pair_bytes(s, rank, i) : in.bytes});
        if (!scatter) {
            part.dst_blocks.push_back(in);
            part.expected.push_back({in.offset, in.bytes, i, alltoall ? slot_of(s, rank) : 0});
        }
        if (coll.kind == COLL_ALLGATHERV)
            coll.bytes += in.bytes;
    }
}

} // namespace

Part::Part(const Scenario &scenario, rank_t rank)
{
    coll.kind = scenario.algorithm->kind;
    coll.root = scenario.root;
    coll.divisor = scenario.size;
    coll.reduction = scenario.reduces() ? scenario.operation : nullptr;
    if (scenario.reduces() || coll.kind == COLL_BCAST)
        describe_vector(scenario, rank, *this);
    else if (coll.kind != COLL_BARRIER && coll.kind != COLL_FANIN && coll.kind != COLL_FANOUT)
        describe_blocks(scenario, rank, *this);
    if (coll_has_counts(coll.kind)) {
        coll.src_blocks = src_blocks.data();
        coll.dst_blocks = dst_blocks.data();
    }
}
