// Turns the arguments of one collective into the library's, and checks all that the library cannot.
#pragma once

#include "array.hpp"
#include "team.hpp"

namespace tutti
{

using Counts = std::vector<uint64_t>;
using MaybeArray = std::optional<ArrayLike>;
using MaybeCounts = std::optional<Counts>;

class Call
{
public:
    Call(const Team &team, ucc_coll_type_t type, std::optional<uint64_t> tag, std::optional<double> timeout)
        : team(team)
    {
        args.mask = UCC_COLL_ARGS_FIELD_FLAGS | (tag ? UCC_COLL_ARGS_FIELD_TAG : 0);
        args.coll_type = type;
        args.flags = UCC_COLL_ARGS_FLAG_COUNT_64BIT | UCC_COLL_ARGS_FLAG_DISPLACEMENTS_64BIT |
                     (timeout ? UCC_COLL_ARGS_FLAG_TIMEOUT : 0);
        args.tag = tag.value_or(0);
        args.timeout = seconds_of(timeout);
    }

    // Returns whether it is this rank.
    bool set_root(int64_t root)
    {
        if (root < 0 || root >= team.place.size)
            refuse("there is no rank " + std::to_string(root) + " in a team of " + std::to_string(team.place.size));
        args.root = root;
        return root == team.place.rank;
    }

    // The one buffer of a bcast or a message, or of a rank that only sends to the root.
    void set_only(ArrayLike array, bool is_written, const char *op = nullptr)
    {
        args.src.info = src.emplace(array, "array", is_written, op).info();
        set_op(op, *src);
    }

    // Both sides have one length. Without `out` it is in place.
    void set_alike(ArrayLike array, MaybeArray out, const char *op = nullptr)
    {
        args.dst.info = dst.emplace(out.value_or(array), out ? "out" : "array", true, op).info();
        set_op(op, *dst);
        if (out)
            set_only(array, false, op);
        if (out && src->items != dst->items)
            refuse("array has " + std::to_string(src->items) + " elements, and out " + std::to_string(dst->items));
        if (out)
            check_sides(src->is_same(*dst));
        if (!out || src->is_same(*dst))
            args.flags |= UCC_COLL_ARGS_FLAG_IN_PLACE;
    }

    // `out` gets a block from each rank. Without `array`, this rank's is already there.
    void set_gather(MaybeArray array, MaybeArray out, const MaybeCounts &counts, const MaybeCounts &displacements)
    {
        size_t own = set_blocks(dst.emplace(needed(out, "out"), "out", true, false), args.dst, counts, displacements);
        if (array) {
            set_only(*array, false);
            check_sides(src->starts_at(*dst, own));
        } else {
            args.flags |= UCC_COLL_ARGS_FLAG_IN_PLACE;
        }
    }

    void set_scatter(MaybeArray array, MaybeArray out, const MaybeCounts &counts, const MaybeCounts &displacements)
    {
        size_t own =
            set_blocks(src.emplace(needed(array, "array"), "array", false, false), args.src, counts, displacements);
        if (out) {
            set_result(out);
            check_sides(dst->starts_at(*src, own));
        } else {
            args.flags |= UCC_COLL_ARGS_FLAG_IN_PLACE;
        }
    }

    void set_result(MaybeArray out, const char *op = nullptr)
    {
        args.dst.info = dst.emplace(needed(out, "out"), "out", true, op).info();
    }

    // Without `out`, the result replaces this rank's block of `array`.
    void set_reduce_scatter(ArrayLike array, MaybeArray out, const MaybeCounts &counts, const char *op)
    {
        set_only(array, !out, op);
        args.dst.info = src->info();
        size_t size = team.place.size, rank = team.place.rank;
        size_t own = src->items / size + (rank < src->items % size);
        if (counts) {
            set_blocks(*src, args.dst, counts, std::nullopt);
            own = (*counts)[rank];
        }
        if (!out) {
            args.flags |= UCC_COLL_ARGS_FLAG_IN_PLACE;
            return;
        }
        if (dst.emplace(*out, "out", true, true).items != own)
            refuse("out has " + std::to_string(dst->items) + " elements, and this rank's block " + std::to_string(own));
        check_sides(false);
        if (counts)
            args.dst.info_v = {dst->data, args.dst.info_v.counts, nullptr, dst->datatype, dst->memory};
        else
            args.dst.info = dst->info();
    }

    void set_exchange(ArrayLike array, ArrayLike out, const Counts &send_counts, const Counts &receive_counts,
                      const MaybeCounts &send_displacements, const MaybeCounts &receive_displacements)
    {
        bool has_edges = args.coll_type == TUTTI_COLL_TYPE_NEIGHBOR_ALLTOALLV;
        args.src.info_v = list(src.emplace(array, "array", false, false), send_counts, send_displacements,
                               has_edges ? team.destination_count : team.place.size);
        args.dst.info_v = list(dst.emplace(out, "out", true, false), receive_counts, receive_displacements,
                               has_edges ? team.source_count : team.place.size);
        check_sides(false);
    }

    bool is_on_device() const
    {
        return (src && src->memory != UCC_MEMORY_TYPE_HOST) || (dst && dst->memory != UCC_MEMORY_TYPE_HOST);
    }

    [[noreturn]] static void refuse(const std::string &fault)
    {
        throw nb::value_error(("tutti: " + fault).c_str());
    }

    const Team &team;
    ucc_coll_args_t args{};
    std::optional<Array> src, dst;

private:
    static ArrayLike needed(MaybeArray array, const char *name)
    {
        if (!array)
            refuse(std::string("this rank needs ") + name);
        return *array;
    }

    void set_op(const char *name, const Array &array)
    {
        static constexpr std::pair<const char *, ucc_reduction_op_t> operations[] = {
            {"sum", UCC_OP_SUM},   {"prod", UCC_OP_PROD}, {"max", UCC_OP_MAX},   {"min", UCC_OP_MIN},
            {"avg", UCC_OP_AVG},   {"land", UCC_OP_LAND}, {"lor", UCC_OP_LOR},   {"lxor", UCC_OP_LXOR},
            {"band", UCC_OP_BAND}, {"bor", UCC_OP_BOR},   {"bxor", UCC_OP_BXOR},
        };
        if (!name)
            return;
        const auto *found = std::find_if(std::begin(operations), std::end(operations),
                                         [&](const auto &each) { return !std::strcmp(each.first, name); });
        if (found == std::end(operations) || (array.is_boolean() && found->second == UCC_OP_AVG))
            refuse(std::string("there is no operation '") + name + "' for this array");
        // As in NumPy, a sum of booleans stays 0 or 1.
        args.op = array.is_boolean() && found->second == UCC_OP_SUM ? UCC_OP_MAX : found->second;
    }

    void check_sides(bool may_overlap) const
    {
        if (!src->has_elements_of(*dst))
            throw nb::type_error("tutti: array and out differ in the type of their elements");
        if (!may_overlap && src->overlaps(*dst))
            refuse("array and out overlap");
    }

    ucc_coll_buffer_info_v_t list(const Array &array, const Counts &counts, const MaybeCounts &displacements,
                                  size_t blocks)
    {
        if (counts.size() != blocks || (displacements && displacements->size() != blocks))
            refuse("counts and displacements need " + std::to_string(blocks) + " numbers each");
        Counts &numbers = numbers_[&array == &*src];
        numbers.resize(2 * blocks);
        for (size_t i = 0, start = 0; i < blocks; start += counts[i++]) {
            start = displacements ? (*displacements)[i] : start;
            if (counts[i] > array.items || start > array.items - counts[i])
                refuse("block " + std::to_string(i) + " does not lie within the " + std::to_string(array.items) +
                       " elements of its array");
            numbers[i] = counts[i] * array.per_item;
            numbers[blocks + i] = start * array.per_item;
        }
        return {array.data, numbers.data(), numbers.data() + blocks, array.datatype, array.memory};
    }

    // Returns where this rank's block starts.
    size_t set_blocks(const Array &array, decltype(args.src) &side, const MaybeCounts &counts,
                      const MaybeCounts &displacements)
    {
        if (!counts) {
            if (array.items % team.place.size)
                refuse(std::to_string(team.place.size) + " ranks cannot share " + std::to_string(array.items) +
                       " elements equally");
            side.info = array.info();
            return array.items / team.place.size * team.place.rank;
        }
        side.info_v = list(array, *counts, displacements, team.place.size);
        return side.info_v.displacements[team.place.rank] / std::max<size_t>(array.per_item, 1);
    }

    Counts numbers_[2];
};

} // namespace tutti
