// A rank's memory as stretches of bytes whose history is known.
#ifndef TUTTI_TEST_PLAN_SYMBOLS_H
#define TUTTI_TEST_PLAN_SYMBOLS_H

#include <algorithm>
#include <cstdint>
#include <vector>

struct Stretch {
    size_t address, bytes;
    uint64_t origin;         // of the first byte: its place among all sources, or in the vector that is reduced
    uint64_t operands;       // a sum of one random number for each rank whose operand is in it
    uint64_t grouping;       // a hash of the order in which they were combined
    uint32_t low, high;      // they are the ranks from low up to high, in order; or else both are 0
    uint32_t divisor = 1;    // what an average has been divided by
    bool is_wide = false;    // in the accumulator type, in whose bytes `origin` then counts too
    bool is_rounded = false; // it was computed in the accumulator type, and then stored in the element's

    size_t end() const
    {
        return address + bytes;
    }

    Stretch cut(size_t from, size_t to) const
    {
        return {from,    to - from, origin + (from - address), operands, grouping, low, high, divisor,
                is_wide, is_rounded};
    }

    bool continues(const Stretch &before) const
    {
        return address == before.end() && origin == before.origin + before.bytes && operands == before.operands &&
               grouping == before.grouping && low == before.low && high == before.high && divisor == before.divisor &&
               is_wide == before.is_wide && is_rounded == before.is_rounded;
    }
};

using Stretches = std::vector<Stretch>;

// Plans write in sweeps, up or down, so the stretches are kept in two stacks that meet where the last write was.
class Memory
{
public:
    // Addresses in `found` count from `address`. False if some byte was never written.
    bool read(size_t address, size_t bytes, Stretches &found) const
    {
        found.clear();
        for (size_t at = address, end = address + bytes; at < end; at = found.back().end() + address) {
            const Stretch *next = find(at);
            if (!next)
                return false;
            found.push_back(next->cut(at, std::min(end, next->end())));
            found.back().address -= address;
        }
        return true;
    }

    void write(Stretch fresh)
    {
        if (!fresh.bytes)
            return;
        meet_at(fresh.address);
        while (!above.empty() && above.back().end() <= fresh.end())
            above.pop_back();
        if (!above.empty() && above.back().address < fresh.end())
            above.back() = above.back().cut(fresh.end(), above.back().end());
        if (!above.empty() && above.back().continues(fresh)) {
            fresh.bytes += above.back().bytes;
            above.pop_back();
        }
        if (!below.empty() && fresh.continues(below.back()))
            below.back().bytes += fresh.bytes;
        else
            below.push_back(fresh);
    }

    void clear()
    {
        below.clear();
        above.clear();
    }

private:
    const Stretch *find(size_t address) const
    {
        auto holds = [address](const Stretch &stretch) {
            return stretch.address <= address && address < stretch.end();
        };
        bool is_below = !below.empty() && address < below.back().end();
        const Stretches &stack = is_below ? below : above;
        for (size_t guess : {last_found + 1, last_found - 1, last_found, size_t{0}})
            if (guess < stack.size() && holds(stack[guess]))
                return &stack[last_found = guess];
        auto deeper = [=](const Stretch &stretch) {
            return is_below ? stretch.end() <= address : stretch.address > address;
        };
        last_found = std::partition_point(stack.begin(), stack.end(), deeper) - stack.begin();
        return last_found < stack.size() && holds(stack[last_found]) ? &stack[last_found] : nullptr;
    }

    void meet_at(size_t address)
    {
        for (; !below.empty() && below.back().address >= address; below.pop_back())
            above.push_back(below.back());
        for (; !above.empty() && above.back().address < address; above.pop_back())
            below.push_back(above.back());
        if (!below.empty() && below.back().end() > address) {
            above.push_back(below.back().cut(address, below.back().end()));
            below.back().bytes -= above.back().bytes;
        }
    }

    Stretches below, above; // in rising and in falling order
    mutable size_t last_found = 0;
};

#endif
