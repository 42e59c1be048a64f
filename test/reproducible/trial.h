// One reduction at random, with every rank's arguments and the result that it must get.
#ifndef TUTTI_TEST_REPRODUCIBLE_TRIAL_H
#define TUTTI_TEST_REPRODUCIBLE_TRIAL_H

#include "reference.h"

#include <cstring>
#include <numeric>

namespace reproducible
{

class Trial
{
public:
    // A short pattern repeats along the vector, so an element must also not depend on its place.
    Trial(size_t ranks, tutti_reproducible_t level, size_t most_bytes, std::mt19937_64 &random)
        : type_(types()[random() % (random() % 2 ? 2 : types().size())]), level_(level),
          kind_(kinds_[random() % std::size(kinds_)]), root_(random() % ranks), is_in_place_(random() % 2),
          pattern_(hard_operands(type_, ranks, 7, random)), counts_(ranks), sources_(ranks), results_(ranks)
    {
        op_ = operations(type_)[random() % (random() % 2 ? 2 : operations(type_).size())];
        // Its long accumulators take 4 KiB for each value.
        size_t most = (type_.format.bytes == 16 ? std::min<size_t>(most_bytes, 4096) : most_bytes) / type_.size();
        size_t limit = 1 + (most >> random() % 14), block = 1 + random() % limit / ranks;
        for (uint32_t &count : counts_)
            count = kind_ == UCC_COLL_TYPE_REDUCE_SCATTERV ? random() % (2 * block) : block;
        count_ = scatters() ? std::accumulate(counts_.begin(), counts_.end(), size_t{0}) : 1 + random() % limit;
        is_in_place_ &= !scatters();
        for (size_t rank = 0; rank < ranks; rank++) {
            Bytes &source = sources_[rank];
            while (source.size() <= count_ * type_.size())
                source.insert(source.end(), pattern_[rank].begin(), pattern_[rank].end());
            results_[rank] = is_in_place_ ? source : Bytes(source.size());
        }
    }

    ucc_coll_args_t args(size_t rank)
    {
        ucc_coll_args_t args{UCC_COLL_ARGS_FIELD_FLAGS, kind_};
        args.op = op_;
        args.root = root_;
        args.flags = is_in_place_ && (kind_ != UCC_COLL_TYPE_REDUCE || rank == root_) ? UCC_COLL_ARGS_FLAG_IN_PLACE : 0;
        args.src.info = {sources_[rank].data(), count_, type_.datatype};
        args.dst.info = {results_[rank].data(), scatters() ? counts_[rank] : count_, type_.datatype};
        if (kind_ == UCC_COLL_TYPE_REDUCE_SCATTERV)
            args.dst.info_v = {results_[rank].data(), reinterpret_cast<ucc_count_t *>(counts_.data()), nullptr,
                               type_.datatype};
        return args;
    }

    // Empty if every rank's result is right.
    std::string fault() const
    {
        size_t ranks = counts_.size(), first = 0;
        Bytes whole = expected(type_, op_, level_, pattern_, ranks);
        for (size_t rank = 0; rank < ranks; first += scatters() ? counts_[rank] : 0, rank++) {
            size_t operands = kind_ == TUTTI_COLL_TYPE_SCAN ? rank + 1 : kind_ == TUTTI_COLL_TYPE_EXSCAN ? rank : ranks;
            if (!operands || (kind_ == UCC_COLL_TYPE_REDUCE && rank != root_))
                continue;
            std::string text =
                difference(type_, operands == ranks ? whole : expected(type_, op_, level_, pattern_, operands), first,
                           results_[rank].data(), scatters() ? counts_[rank] : count_);
            if (!text.empty())
                return "collective " + std::to_string(kind_) + ", operation " + std::to_string(op_) + ", count " +
                       std::to_string(count_) + ", rank " + std::to_string(rank) + ", " + text;
        }
        return "";
    }

private:
    bool scatters() const
    {
        return kind_ & (UCC_COLL_TYPE_REDUCE_SCATTER | UCC_COLL_TYPE_REDUCE_SCATTERV);
    }

    static inline const ucc_coll_type_t kinds_[] = {
        UCC_COLL_TYPE_ALLREDUCE,       UCC_COLL_TYPE_ALLREDUCE, UCC_COLL_TYPE_REDUCE,  UCC_COLL_TYPE_REDUCE_SCATTER,
        UCC_COLL_TYPE_REDUCE_SCATTERV, TUTTI_COLL_TYPE_SCAN,    TUTTI_COLL_TYPE_EXSCAN};
    const Type &type_;
    tutti_reproducible_t level_;
    ucc_coll_type_t kind_;
    ucc_reduction_op_t op_;
    size_t root_, count_;
    bool is_in_place_;
    std::vector<Bytes> pattern_;
    std::vector<uint32_t> counts_;
    std::vector<Bytes> sources_, results_;
};

} // namespace reproducible

#endif
