#include "cluster.h"

#include <algorithm>

const Meaning &Scenario::meaning() const
{
    return meaning_of(algorithm->kind);
}

bool Scenario::reduces() const
{
    return meaning().reduces;
}

size_t Scenario::element_size() const
{
    return reduces() ? operation->element_size : 1;
}

choice Scenario::chosen() const
{
    if (offered.algorithm)
        return offered;
    bool is_cut = algorithm->cut != CUT_NEVER;
    return {&algorithm->algorithm, static_cast<uint32_t>(is_cut ? segment_elements * element_size() : 0),
            static_cast<uint16_t>(algorithm->flags & (HAS_RADIX | HAS_BLOCKS) ? radix : 0),
            static_cast<uint16_t>(is_cut * FLAT_WINDOW)};
}

std::string Scenario::describe() const
{
    char text[200];
    snprintf(text, sizeof text, "%s %s: %u ranks, root %u, count %zu of %zu B, radix %u, segments of %zu, seed %lu",
             coll_name(algorithm->kind), algorithm->algorithm.name, size, root, count, element_size(), radix,
             segment_elements, seed);
    return cluster ? text + (", " + cluster->description) : text;
}

LoneTask::LoneTask(const Scenario &scenario, const Part &part, rank_t rank, pool *memory)
    : task{part.coll}, owned(nullptr, group_destroy)
{
    struct group model = {};
    model.pool = memory;
    model.size = scenario.size;
    model.rank = rank;
    if (scenario.cluster)
        owned.reset(scenario.cluster->create_group(model, rank));
    else
        owned = {new struct group(model), [](struct group *bare) { delete bare; }};
    group = owned.get();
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
    return s.seed && draw(s, rank, NO_RANK) % 2 && !s.algorithm->algorithm.is_onesided;
}

size_t drawn_bytes(const Scenario &s, uint64_t a, uint64_t b)
{
    if (!s.seed || !s.meaning().has_counts())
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
    return s.seed && s.meaning().has_counts() ? (s.size - 1 - index) * (s.count + 1) : index * s.count;
}

// A vector's source is at 0, and its destination there too or right after.
void describe_vector(const Scenario &s, rank_t rank, Part &part)
{
    collective &coll = part.coll;
    coll.bytes = part.src_bytes = s.count * s.element_size();
    block mine = {0, coll.bytes};
    if (s.meaning().src == Holds::SHARES) {
        mine = s.meaning().part(coll, SIDE_SRC, s.size, rank);
    } else if (s.meaning().src == Holds::COUNTED) {
        coll.bytes = 0;
        for (rank_t i = 0; i < s.size; coll.bytes += part.src_blocks[i++].bytes)
            part.src_blocks.push_back({coll.bytes, drawn_bytes(s, i, 0)});
        part.src_bytes = coll.bytes;
        mine = part.src_blocks[rank];
    }
    coll.own_bytes = mine.bytes;
    bool bcast = !s.reduces();
    coll.dst.start = bcast || in_place(s, rank) ? mine.offset : coll.bytes;
    part.memory_bytes = 2 * coll.bytes;
    Range senders = s.meaning().senders({rank, s.root, s.size});
    if (bcast ? rank != s.root : !senders.empty())
        part.expected.push_back({coll.dst.start, mine.bytes, senders, mine.offset});
}

// All blocks are at 0, and a buffer of the other side that is not in place comes after them.
void describe_blocks(const Scenario &s, rank_t rank, Part &part)
{
    collective &coll = part.coll;
    const Meaning &meaning = s.meaning();
    bool scatter = !meaning.has_blocks(SIDE_DST), alltoall = !scatter && meaning.has_blocks(SIDE_SRC);
    bool has_all = rank == s.root || !meaning.has_root();
    size_t all_bytes = s.size * (s.count + 1), own_bytes = drawn_bytes(s, rank, 0);
    size_t other = !has_all || !in_place(s, rank) ? all_bytes : alltoall ? 0 : slot_of(s, rank);
    (scatter ? coll.dst : coll.src).start = other;
    coll.bytes = meaning.has_counts() ? 0 : s.count;
    coll.own_bytes = meaning.has_counts() ? own_bytes : 0;
    part.src_bytes = alltoall || (scatter && has_all) ? all_bytes : scatter ? 0 : own_bytes;
    part.memory_bytes = 2 * all_bytes;

    if (scatter && other == all_bytes)
        part.expected.push_back({other, own_bytes, {s.root, s.root + 1}, slot_of(s, rank)});
    if (coll.kind == COLL_ALLGATHER && s.size > 1000) {
        // So that memory stays linear: the checker takes equal sources as lying end to end.
        part.expected.push_back({0, s.size * s.count, {0, 1}, 0});
        return;
    }
    for (rank_t i = 0; i < s.size && has_all; i++) {
        block in = {slot_of(s, i), alltoall ? pair_bytes(s, i, rank) : drawn_bytes(s, i, 0)};
        if (scatter || alltoall)
            part.src_blocks.push_back({in.offset, alltoall ? pair_bytes(s, rank, i) : in.bytes});
        if (!scatter) {
            bool at_peer = s.algorithm->algorithm.is_onesided;
            part.dst_blocks.push_back(at_peer ? block{slot_of(s, rank), pair_bytes(s, rank, i)} : in);
            part.expected.push_back({in.offset, in.bytes, {i, i + 1}, alltoall ? slot_of(s, rank) : 0});
        }
        if (meaning.src == Holds::OWN && !meaning.has_root())
            coll.bytes += in.bytes;
    }
}

} // namespace

Part::Part(const Scenario &scenario, rank_t rank)
{
    coll.kind = scenario.algorithm->kind;
    const Meaning &meaning = scenario.meaning();
    Range senders = meaning.senders({meaning.has_root() ? scenario.root : rank, scenario.root, scenario.size});
    coll.root = scenario.root;
    coll.divisor = senders.end - senders.first;
    coll.reduction = scenario.reduces() ? scenario.operation : nullptr;
    if (meaning.reduces || (meaning.src == Holds::ONE && meaning.dst == Holds::ONE))
        describe_vector(scenario, rank, *this);
    else if (meaning.src != Holds::NOTHING)
        describe_blocks(scenario, rank, *this);
    if (meaning.has_counts()) {
        coll.src_blocks = src_blocks.data();
        coll.dst_blocks = dst_blocks.data();
    }
}
