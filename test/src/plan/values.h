// Arithmetic on symbols, which refuses what would give wrong numbers.
#ifndef TUTTI_TEST_PLAN_VALUES_H
#define TUTTI_TEST_PLAN_VALUES_H

#include "scenario.h"
#include "symbols.h"

class Arithmetic
{
public:
    explicit Arithmetic(const Scenario &s) : operation(s.operation)
    {
        constexpr rank_t MOST_RANKS_FOR_GROUPING = 130;       // past which it would take more than linear memory
        constexpr size_t EXACT_HALF_BYTES = size_t{16} * KIB; // past which levels may round half-precision sums
        tracks_grouping = s.algorithm->kind == COLL_ALLREDUCE && s.size <= MOST_RANKS_FOR_GROUPING;
        tracks_order = s.reduces() && ((s.algorithm->flags & IN_RANK_ORDER) || exec_needs_rank_order(operation));
        averages = s.reduces() && !operation->pair && !exec_needs_rank_order(operation);
        may_round_early = !strcmp(s.algorithm->algorithm.component, "cl/hier") && !averages &&
                          Part(s, 0).coll.bytes > EXACT_HALF_BYTES;
    }

    // value = value op operand
    void combine(Stretches &value, const Stretches &operand)
    {
        combined.clear();
        auto right = operand.begin();
        for (auto left = value.begin(); left != value.end();) {
            size_t from = std::max(left->address, right->address), to = std::min(left->end(), right->end());
            Stretch sum = left->cut(from, to), term = right->cut(from, to);
            require(sum.origin == term.origin, "different elements are combined");
            require(sum.divisor == 1 && term.divisor == 1, "a partial result is divided");
            require(may_round_early || !(sum.is_rounded || term.is_rounded), "a partial result is rounded");
            sum.operands += term.operands;
            sum.grouping = tracks_grouping ? hash_word(hash_word(1, sum.grouping), term.grouping) : 0;
            bool in_order = tracks_order && sum.high && sum.high == term.low;
            sum.low = in_order ? sum.low : 0;
            sum.high = in_order ? term.high : 0;
            combined.push_back(sum);
            left += left->end() == to;
            right += right->end() == to;
        }
        value.swap(combined);
    }

    static void expect_type(const Stretches &value, bool is_wide)
    {
        for (const Stretch &stretch : value)
            require(stretch.is_wide == is_wide, "elements are read as the wrong type");
    }

    void convert(Stretches &value, bool to_wide) const
    {
        size_t ratio = operation->wide->element_size / operation->element_size;
        for (Stretch &stretch : value) {
            for (size_t *bytes : {&stretch.address, &stretch.bytes, &stretch.origin})
                *bytes = to_wide ? *bytes * ratio : *bytes / ratio;
            stretch.is_wide = to_wide;
        }
    }

    // What a fold does last.
    void conclude(Stretches &value, rank_t divisor) const
    {
        for (Stretch &stretch : value) {
            stretch.divisor *= averages ? divisor : 1;
            stretch.is_rounded |= operation->wide && !stretch.is_wide;
        }
    }

    bool tracks_grouping, tracks_order, averages;

private:
    const reduction *operation;
    bool may_round_early;
    Stretches combined;
};

#endif
