// The collectives as methods of Team. Each has a blocking form, and one with an i in front that returns a Request.
#pragma once

#include "request.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

namespace tutti
{

using namespace nb::literals;

// What a blocking method returns, for the sake of the signatures.
template <typename Result> auto result_of(const Operation &operation)
{
    if constexpr (std::is_void_v<Result>)
        operation.result();
    else
        return nb::cast<Result>(operation.result());
}

template <typename Result = void, typename... Arguments, typename... Names>
void define(nb::class_<Team> &team, const char *name, ucc_coll_type_t type, const char *doc,
            void (*describe)(Call &, Arguments...), const Names &...names)
{
    using Tag = std::optional<uint64_t>;
    using Timeout = std::optional<double>;
    auto add = [&](const char *as, auto method) {
        team.def(as, method, names..., nb::kw_only(), "tag"_a = nb::none(), "timeout"_a = nb::none(), doc);
    };
    add(name, [=](const Team &self, Arguments... arguments, Tag tag, Timeout timeout) {
        Operation operation(self, type, tag, timeout);
        describe(operation, arguments...);
        operation.run();
        return result_of<Result>(operation);
    });
    add(("i" + std::string(name)).c_str(), [=](const Team &self, Arguments... arguments, Tag tag, Timeout timeout) {
        auto operation = std::make_unique<Operation>(self, type, tag, timeout);
        describe(*operation, arguments...);
        return new Request(std::move(operation));
    });
}

inline void define_reductions(nb::class_<Team> &team)
{
    const auto out = "out"_a = nb::none();
    const auto op = "op"_a = "sum";
    auto vector = +[](Call &call, ArrayLike array, MaybeArray to, const char *how) { call.set_alike(array, to, how); };
    define(team, "allreduce", UCC_COLL_TYPE_ALLREDUCE, "Every rank gets the reduction; in place without `out`.", vector,
           "array"_a, out, op);
    define(team, "scan", TUTTI_COLL_TYPE_SCAN, "Rank r gets the reduction over ranks 0 to r.", vector, "array"_a, out,
           op);
    define(team, "exscan", TUTTI_COLL_TYPE_EXSCAN, "Rank r gets the reduction over ranks 0 to r - 1.", vector,
           "array"_a, out, op);
    define(
        team, "reduce", UCC_COLL_TYPE_REDUCE, "The root gets the reduction; in place without `out`.",
        +[](Call &call, ArrayLike array, MaybeArray to, const char *how, int64_t root) {
            call.set_root(root) ? call.set_alike(array, to, how) : call.set_only(array, false, how);
        },
        "array"_a, out, op, "root"_a = 0);
    define(
        team, "reduce_scatter", UCC_COLL_TYPE_REDUCE_SCATTER,
        "Each rank gets its block of the reduction; without `out`, where that lies in `array`.",
        +[](Call &call, ArrayLike array, MaybeArray to, const char *how) {
            call.set_reduce_scatter(array, to, std::nullopt, how);
        },
        "array"_a, out, op);
    define(
        team, "reduce_scatterv", UCC_COLL_TYPE_REDUCE_SCATTERV, "As reduce_scatter, with a count for each rank.",
        +[](Call &call, ArrayLike array, MaybeArray to, const Counts &counts, const char *how) {
            call.set_reduce_scatter(array, to, counts, how);
        },
        "array"_a, "out"_a.none(), "counts"_a, op);
}

inline void gather(Call &call, MaybeArray array, MaybeArray out, const MaybeCounts &counts,
                   const MaybeCounts &displacements, int64_t root)
{
    bool is_root = call.set_root(root);
    if (is_root ? !counts && call.args.coll_type == UCC_COLL_TYPE_GATHERV : !array)
        Call::refuse(is_root ? "the root needs counts" : "this rank needs array");
    is_root ? call.set_gather(array, out, counts, displacements) : call.set_only(*array, false);
}

inline void scatter(Call &call, MaybeArray array, MaybeArray out, const MaybeCounts &counts,
                    const MaybeCounts &displacements, int64_t root)
{
    bool is_root = call.set_root(root);
    if (is_root && !counts && call.args.coll_type == UCC_COLL_TYPE_SCATTERV)
        Call::refuse("the root needs counts");
    is_root ? call.set_scatter(array, out, counts, displacements) : call.set_result(out);
}

inline void define_movers(nb::class_<Team> &team)
{
    const auto array = "array"_a.none();
    const auto out = "out"_a = nb::none(), counts = "counts"_a = nb::none();
    const auto displacements = "displacements"_a = nb::none();
    const auto root = "root"_a = 0;
    define(
        team, "bcast", UCC_COLL_TYPE_BCAST, "Every rank gets the root's array.",
        +[](Call &call, ArrayLike data, int64_t from) { call.set_only(data, !call.set_root(from)); }, "array"_a, root);
    define(
        team, "allgather", UCC_COLL_TYPE_ALLGATHER, "`out` gets each rank's array. With None, this rank's is there.",
        +[](Call &call, MaybeArray from, ArrayLike to) { call.set_gather(from, to, {}, {}); }, array, "out"_a);
    define(
        team, "allgatherv", UCC_COLL_TYPE_ALLGATHERV, "As allgather, with a count for each rank.",
        +[](Call &call, MaybeArray from, ArrayLike to, const Counts &lengths, const MaybeCounts &starts) {
            call.set_gather(from, to, lengths, starts);
        },
        array, "out"_a, "counts"_a, displacements);
    define(
        team, "gather", UCC_COLL_TYPE_GATHER, "As allgather, for the root alone.",
        +[](Call &call, MaybeArray from, MaybeArray to, int64_t at) { gather(call, from, to, {}, {}, at); }, array, out,
        root);
    define(team, "gatherv", UCC_COLL_TYPE_GATHERV, "As allgatherv, for the root alone.", gather, array, out, counts,
           displacements, root);
    define(
        team, "scatter", UCC_COLL_TYPE_SCATTER, "Each rank's `out` gets its block of the root's array.",
        +[](Call &call, MaybeArray from, MaybeArray to, int64_t at) { scatter(call, from, to, {}, {}, at); }, array,
        out, root);
    define(team, "scatterv", UCC_COLL_TYPE_SCATTERV, "As scatter, with a count for each rank.", scatter, array, out,
           counts, displacements, root);
    define(
        team, "alltoall", UCC_COLL_TYPE_ALLTOALL, "Rank r gets block r of each rank; in place without `out`.",
        +[](Call &call, ArrayLike from, MaybeArray to) { call.set_alike(from, to); }, "array"_a, out);
    auto define_exchange = [&](const char *name, ucc_coll_type_t type, const char *doc) {
        define(
            team, name, type, doc,
            +[](Call &call, ArrayLike from, ArrayLike to, const Counts &sent, const Counts &received,
                const MaybeCounts &sent_at,
                const MaybeCounts &received_at) { call.set_exchange(from, to, sent, received, sent_at, received_at); },
            "array"_a, "out"_a, "send_counts"_a, "receive_counts"_a, "send_displacements"_a = nb::none(),
            "receive_displacements"_a = nb::none());
    };
    define_exchange("alltoallv", UCC_COLL_TYPE_ALLTOALLV, "As alltoall, with counts for each rank.");
    define_exchange("neighbor_alltoallv", TUTTI_COLL_TYPE_NEIGHBOR_ALLTOALLV, "As alltoallv, after set_neighbors.");
}

inline void define_signals_and_messages(nb::class_<Team> &team)
{
    auto rooted = +[](Call &call, int64_t root) { call.set_root(root); };
    define(
        team, "barrier", UCC_COLL_TYPE_BARRIER, "Every rank waits for all.", +[](Call & /* call */) {});
    define(team, "fanin", UCC_COLL_TYPE_FANIN, "The root waits for all.", rooted, "root"_a = 0);
    define(team, "fanout", UCC_COLL_TYPE_FANOUT, "All wait for the root.", rooted, "root"_a = 0);
    define(
        team, "send", UCC_COLL_TYPE_BCAST, "Sends to one rank. The tag is 0 unless it is given.",
        +[](Call &call, ArrayLike array, int64_t to) {
            call.args.flags |= TUTTI_COLL_ARGS_FLAG_SEND;
            call.set_root(to);
            call.set_only(array, false);
        },
        "array"_a, "to"_a);
    define<std::pair<uint32_t, size_t>>(
        team, "recv", UCC_COLL_TYPE_BCAST, "Receives from one rank or any. The result is the source and the count.",
        +[](Call &call, ArrayLike array, std::optional<int64_t> source) {
            call.args.flags |= TUTTI_COLL_ARGS_FLAG_RECEIVE;
            call.args.root = TUTTI_ANY_SOURCE;
            if (source)
                call.set_root(*source);
            call.set_only(array, true);
        },
        "array"_a, "source"_a = nb::none());
}

} // namespace tutti
