#include "harness/layout.h"
#include "harness/reference.h"

#include <algorithm>
#include <cstring>

namespace harness
{

enum Choice { as_bytes, absolute, wide_counts, wide_displacements, unknown, alignment, flags, tag16, from_all, to_all };

// Stands for the receiver in a block that goes to all.
constexpr int everyone = -1;

Layout::Layout(const Spec &spec, int members, int member)
    : args(), spec_(spec), members_(members), me_(member), element_(datatype(spec.type).size),
      in_place_(spec.placement == Placement::in_place)
{
    absolute_ = is_v(spec.kind) && !is_reduction(spec.kind) && choice(absolute, 4) == 0;
    as_bytes_ = absolute_ || (!is_reduction(spec.kind) && choice(as_bytes, 4) == 0);
    wide_counts_ = choice(wide_counts, 2);
    wide_displacements_ = absolute_ || choice(wide_displacements, 2);
    memset(&args, choice(flags, 3) ? 0xa5 : 0xff, sizeof args);
    args.coll_type = spec.kind;

    bool is_root = member == spec.root;
    switch (spec.kind) {
    case UCC_COLL_TYPE_BCAST:
        lay_vector(args.src.info, src, spec.count);
        (is_root ? src.inputs : src.outputs).push_back(block(spec.root, everyone));
        break;
    case UCC_COLL_TYPE_ALLGATHER:
    case UCC_COLL_TYPE_ALLGATHERV: lay_gather(true); break;
    case UCC_COLL_TYPE_GATHER:
    case UCC_COLL_TYPE_GATHERV: lay_gather(is_root); break;
    case UCC_COLL_TYPE_SCATTER:
    case UCC_COLL_TYPE_SCATTERV: lay_scatter(is_root); break;
    case UCC_COLL_TYPE_ALLTOALL:
    case UCC_COLL_TYPE_ALLTOALLV: lay_alltoall(); break;
    case UCC_COLL_TYPE_ALLREDUCE: lay_reduce(true); break;
    case UCC_COLL_TYPE_REDUCE: lay_reduce(is_root); break;
    case UCC_COLL_TYPE_REDUCE_SCATTER:
    case UCC_COLL_TYPE_REDUCE_SCATTERV: lay_reduce_scatter(); break;
    default: break;
    }
    if (is_scan(spec.kind))
        lay_reduce(true);
    if (count_operands(spec.kind, members, member) == 0)
        dst.outputs.clear();
    lay_options();
}

uint64_t Layout::choice(unsigned which, uint64_t limit) const
{
    return mix(spec_.seed, me_, ~uint64_t{which}) % limit;
}

size_t Layout::block_count(int from, int to) const
{
    if (!is_v(spec_.kind))
        return spec_.count;
    if (in_place_ && from > to)
        std::swap(from, to);
    uint64_t random = mix(spec_.seed, from, to);
    size_t count = random % 5 == 0 ? 0 : random % 5 == 1 ? spec_.count : (random >> 8) % (spec_.count + 1);
    return spec_.count_error ? (count + spec_.count_error) % (spec_.count + 1) : count;
}

Piece Layout::block(int from, int to) const
{
    return {0, block_count(from, to), mix(from, to)};
}

std::vector<Piece> Layout::arrange(std::vector<Piece> blocks, unsigned which) const
{
    bool scattered = is_v(spec_.kind) && choice(which, 3);
    size_t end = 0;
    for (int index : scattered ? shuffled(members_, choice(which, UINT64_MAX)) : first_ranks(members_)) {
        blocks[index].offset = end + (scattered ? mix(spec_.seed, index) % 3 : 0);
        end = blocks[index].offset + blocks[index].count;
    }
    return blocks;
}

std::vector<Piece> Layout::blocks_from_all(int to) const
{
    std::vector<Piece> blocks(members_);
    for (int from = 0; from < members_; from++)
        blocks[from] = block(from, to);
    return arrange(blocks, from_all);
}

std::vector<Piece> Layout::blocks_to_all() const
{
    std::vector<Piece> blocks(members_);
    for (int to = 0; to < members_; to++)
        blocks[to] = block(me_, to);
    return arrange(blocks, in_place_ ? from_all : to_all);
}

char *Layout::allocate(Side &side, size_t count)
{
    if (count == 0)
        return nullptr;
    size_t unit = as_bytes_ ? 1 : std::min<size_t>(element_, 16);
    side.buffer = std::make_unique<Buffer>(*spec_.memory, count * element_, unit * choice(alignment, 4));
    return side.buffer->data();
}

ucc_memory_type_t Layout::memory_type() const
{
    return choice(unknown, 2) ? UCC_MEMORY_TYPE_UNKNOWN : spec_.memory->type;
}

void Layout::describe_vector(ucc_coll_buffer_info_t &info, char *data, size_t count) const
{
    info.buffer = data;
    info.count = as_bytes_ ? count * element_ : count;
    info.datatype = as_bytes_ ? UCC_DT_UINT8 : spec_.type;
    info.mem_type = memory_type();
}

static uint64_t *pack(std::vector<uint64_t> &values, bool wide)
{
    if (!wide) {
        std::vector<uint32_t> narrow(values.begin(), values.end());
        memcpy(values.data(), narrow.data(), narrow.size() * sizeof(uint32_t));
    }
    return values.data();
}

void Layout::describe_blocks(ucc_coll_buffer_info_v_t &info, Side &side, const std::vector<Piece> &blocks) const
{
    char *data = side.buffer ? side.buffer->data() : nullptr;
    size_t scale = as_bytes_ ? element_ : 1;
    for (const Piece &piece : blocks) {
        side.counts.push_back(piece.count * scale);
        side.displacements.push_back(piece.offset * scale + (absolute_ ? reinterpret_cast<uintptr_t>(data) : 0));
    }
    info.buffer = absolute_ ? nullptr : data;
    info.counts = pack(side.counts, wide_counts_);
    info.displacements = pack(side.displacements, wide_displacements_);
    info.datatype = as_bytes_ ? UCC_DT_UINT8 : spec_.type;
    info.mem_type = absolute_ ? spec_.memory->type : memory_type();
}

template <typename Union> void Layout::lay_all_blocks(Union &info, Side &side, const std::vector<Piece> &blocks)
{
    size_t extent = 0;
    for (const Piece &piece : blocks)
        extent = std::max(extent, piece.count ? piece.offset + piece.count : 0);
    char *data = allocate(side, extent);
    if (is_v(spec_.kind))
        describe_blocks(info.info_v, side, blocks);
    else
        describe_vector(info.info, data, extent);
}

void Layout::lay_vector(ucc_coll_buffer_info_t &info, Side &side, size_t count)
{
    describe_vector(info, allocate(side, count), count);
}

// For a rank that has both one block and all blocks.
void Layout::lay_own_block(ucc_coll_buffer_info_t &info, Side &side, const Side &all, const Piece &among_all)
{
    if (spec_.placement == Placement::separate)
        lay_vector(info, side, among_all.count);
    else if (!in_place_)
        describe_vector(info, among_all.count ? all.buffer->data() + among_all.offset * element_ : nullptr,
                        among_all.count);
}

void Layout::lay_gather(bool receives)
{
    Piece mine = block(me_, everyone);
    if (receives) {
        dst.outputs = blocks_from_all(everyone);
        lay_all_blocks(args.dst, dst, dst.outputs);
        lay_own_block(args.src.info, src, dst, dst.outputs[me_]);
    } else {
        lay_vector(args.src.info, src, mine.count);
    }
    if (receives && spec_.placement != Placement::separate)
        dst.inputs = {dst.outputs[me_]};
    else
        src.inputs = {mine};
}

void Layout::lay_scatter(bool sends)
{
    dst.outputs = {block(spec_.root, me_)};
    if (sends) {
        src.inputs = blocks_to_all();
        lay_all_blocks(args.src, src, src.inputs);
        lay_own_block(args.dst.info, dst, src, src.inputs[me_]);
    } else {
        lay_vector(args.dst.info, dst, dst.outputs[0].count);
    }
}

void Layout::lay_alltoall()
{
    dst.outputs = blocks_from_all(me_);
    lay_all_blocks(args.dst, dst, dst.outputs);
    (in_place_ ? dst : src).inputs = blocks_to_all();
    if (!in_place_)
        lay_all_blocks(args.src, src, src.inputs);
}

void Layout::lay_reduce(bool receives)
{
    Piece vector{0, spec_.count, 0};
    if (receives) {
        dst.outputs = {vector};
        lay_vector(args.dst.info, dst, spec_.count);
        lay_own_block(args.src.info, src, dst, vector);
    } else {
        lay_vector(args.src.info, src, spec_.count);
    }
    (receives && spec_.placement != Placement::separate ? dst : src).inputs = {vector};
}

void Layout::lay_reduce_scatter()
{
    // Only the in-place form can state a total that the team size does not divide.
    size_t total = 0, longer = in_place_ && spec_.count && !is_v(spec_.kind) ? mix(spec_.seed) % members_ : 0;
    std::vector<Piece> blocks(members_);
    for (int to = 0; to < members_; to++) {
        blocks[to] = {total, block_count(everyone, to) + (static_cast<size_t>(to) < longer), total};
        total += blocks[to].count;
    }
    Piece mine = blocks[me_];
    (in_place_ ? dst : src).inputs = {{0, total, 0}};
    dst.outputs = {{in_place_ ? mine.offset : 0, mine.count, mine.content}};
    if (!in_place_)
        lay_vector(args.src.info, src, total);
    size_t count = in_place_ ? total : mine.count;
    char *data = allocate(dst, count);
    if (is_v(spec_.kind)) {
        ucc_aint_t *garbage = args.dst.info_v.displacements;
        describe_blocks(args.dst.info_v, dst, blocks);
        args.dst.info_v.displacements = choice(to_all, 2) ? garbage : nullptr;
    } else {
        describe_vector(args.dst.info, data, count);
    }
}

void Layout::lay_options()
{
    if (is_reduction(spec_.kind))
        args.op = spec_.op;
    if (is_rooted(spec_.kind))
        args.root = spec_.team_rank(spec_.root);

    uint64_t wanted = 0;
    auto want = [&](bool condition, uint64_t flag) { wanted |= condition ? flag : 0; };
    want(in_place_, UCC_COLL_ARGS_FLAG_IN_PLACE);
    want(spec_.persistent, UCC_COLL_ARGS_FLAG_PERSISTENT);
    want(spec_.timeout > 0, UCC_COLL_ARGS_FLAG_TIMEOUT);
    want(is_v(spec_.kind) && wide_counts_, UCC_COLL_ARGS_FLAG_COUNT_64BIT);
    want(is_v(spec_.kind) && wide_displacements_, UCC_COLL_ARGS_FLAG_DISPLACEMENTS_64BIT);
    want(choice(flags, 4) == 0, UCC_COLL_ARGS_HINT_OPTIMIZE_LATENCY);
    want(choice(flags, 4) == 1, UCC_COLL_ARGS_HINT_OPTIMIZE_OVERLAP_CPU);
    args.mask = wanted ? UCC_COLL_ARGS_FIELD_FLAGS : 0;
    if (wanted)
        args.flags = wanted;
    if (spec_.timeout > 0)
        args.timeout = spec_.timeout;

    if (spec_.tag && *spec_.tag <= UINT16_MAX && choice(tag16, 2)) {
        args.mask |= UCC_COLL_ARGS_FIELD_TAG16;
        args.tag16 = static_cast<uint16_t>(*spec_.tag);
    } else if (spec_.tag) {
        args.mask |= UCC_COLL_ARGS_FIELD_TAG;
        args.tag = *spec_.tag;
    }
    if (spec_.set) {
        args.mask |= UCC_COLL_ARGS_FIELD_ACTIVE_SET;
        args.active_set.start = spec_.set->start;
        args.active_set.stride = spec_.set->stride;
        args.active_set.size = spec_.set->size;
    }
}

} // namespace harness
