// The symbolic memory of all ranks, and what it must hold in the end.
#ifndef TUTTI_TEST_PLAN_WORLD_H
#define TUTTI_TEST_PLAN_WORLD_H

#include "checker.h"
#include "values.h"

#include <array>

// Past this size, the checks that would take more than linear time are left out.
constexpr rank_t MOST_RANKS_FOR_OVERLAPS = 40;

// An address begins with its level: 0 for the user's memory, then the scratch of a plan, of its sub-task, and so on.
constexpr unsigned LEVEL_SHIFT = 60, LEVELS = 4;

struct RankState {
    std::array<Memory, LEVELS> memory;
    std::array<size_t, LEVELS> scratch_bytes = {};
    size_t depth = 0, round_depth = 0, sent = 0, received = 0;
    uint64_t first_origin = 0;
    std::vector<uint64_t> heard, heard_before; // with no data: a bit for each rank that is known to have arrived
};

// A rank's share in a collective: the scenario's own, or a sub-task.
struct Member {
    rank_t team_rank;
    task own;
};

struct World {
    explicit World(const Scenario &checked) : scenario(checked), ranks(checked.size), arithmetic(checked)
    {
        uint64_t origin = 0;
        bool reduces = scenario.reduces();
        for (rank_t r = 0; r < scenario.size; r++) {
            const Part &part = parts.emplace_back(scenario, r);
            uint64_t operand = reduces ? hash_word(hash_word(1, r), 2) : 1;
            operands_below.push_back(operands_below.back() + operand);
            ranks[r].first_origin = reduces ? 0 : origin;
            origin += part.src_bytes;
            ranks[r].memory[0].write({part.coll.src.start, part.src_bytes, ranks[r].first_origin, operand,
                                      arithmetic.tracks_grouping ? operand : 0, reduces ? r : 0, reduces ? r + 1 : 0});
            if (scenario.meaning().src == Holds::NOTHING) {
                ranks[r].heard.resize(divide_up(scenario.size, 64));
                ranks[r].heard[r / 64] = uint64_t{1} << r % 64;
            }
        }
    }

    void check_bounds(rank_t r, size_t address, size_t bytes, bool writes) const
    {
        size_t level = address >> LEVEL_SHIFT, offset = address - (level << LEVEL_SHIFT);
        require(!level || !bytes || offset + bytes <= ranks[r].scratch_bytes[level], "access past the scratch");
        if (level || !writes || scenario.size > MOST_RANKS_FOR_OVERLAPS)
            return;
        size_t allowed = 0;
        for (const Piece &piece : parts[r].expected) {
            size_t from = std::max(address, piece.address), to = std::min(address + bytes, piece.address + piece.bytes);
            allowed += from < to ? to - from : 0;
        }
        require(allowed == bytes, "a write outside the destination");
    }

    void read(rank_t r, size_t address, size_t bytes, Stretches &found) const
    {
        check_bounds(r, address, bytes, false);
        require(ranks[r].memory[address >> LEVEL_SHIFT].read(address, bytes, found),
                "a read of bytes that were never written");
    }

    void write(rank_t r, size_t address, const Stretches &fresh)
    {
        check_bounds(r, address, fresh.empty() ? 0 : fresh.back().end(), true);
        for (Stretch stretch : fresh) {
            stretch.address += address;
            ranks[r].memory[address >> LEVEL_SHIFT].write(stretch);
        }
    }

    void check_result(rank_t r) const
    {
        Stretches value, first;
        for (const Piece &piece : parts[r].expected) {
            require(ranks[r].memory[0].read(piece.address, piece.bytes, value), "a result is missing");
            for (const Stretch &got : value) {
                require(got.origin == ranks[piece.from.first].first_origin + piece.offset + got.address &&
                            got.operands == operands_below[piece.from.end] - operands_below[piece.from.first] &&
                            !got.is_wide,
                        "a wrong result");
                require(got.divisor == (arithmetic.averages ? piece.from.end - piece.from.first : 1),
                        "a wrong divisor");
                if (arithmetic.tracks_order)
                    require(got.low == piece.from.first && got.high == piece.from.end, "operands out of rank order");
                if (arithmetic.tracks_grouping) {
                    ranks[0].memory[0].read(parts[0].coll.dst.start + got.address, got.bytes, first);
                    require(first.size() == 1 && first[0].grouping == got.grouping, "ranks may differ in bits");
                }
            }
        }
        Range awaited = scenario.meaning().senders({r, scenario.root, scenario.size});
        for (rank_t other = awaited.first; other < awaited.end && !ranks[r].heard.empty();) {
            uint64_t word = ranks[r].heard[other / 64];
            require(word >> other % 64 & 1, "a rank leaves too early");
            other += word == UINT64_MAX ? 64 - other % 64 : 1;
        }
    }

    const Scenario &scenario;
    std::vector<Part> parts;
    std::vector<RankState> ranks;
    std::vector<uint64_t> operands_below = {0};
    Arithmetic arithmetic;
    Measures measures;
};

#endif
