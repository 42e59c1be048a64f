#include "checker.h"

#include "built_plan.h"
#include "symbols.h"

namespace
{

// Past these sizes, the checks that would take more than linear time or memory are left out.
constexpr rank_t MOST_RANKS_FOR_OVERLAPS = 40, MOST_RANKS_FOR_GROUPING = 130;
constexpr size_t SCRATCH = size_t{1} << 60;

bool are_partners(const step &a, rank_t rank_of_a, const step &b)
{
    return b.peer == rank_of_a && a.kind != b.kind && a.label == b.label;
}

struct Rank {
    Memory user, scratch;
    Plan plan;
    const step *next = nullptr;
    std::vector<const step *> round, unmatched;
    size_t depth = 0, round_depth = 0, sent = 0, received = 0, segments = 0;
    uint64_t first_origin = 0;
    bool waiting = false;
    std::vector<uint64_t> heard, heard_before; // with no data: a bit for each rank that is known to have arrived
};

class Checker
{
public:
    explicit Checker(const Scenario &checked) : scenario(checked), ranks(checked.size)
    {
        uint64_t origin = 0;
        for (rank_t r = 0; r < scenario.size; r++) {
            const Part &part = parts.emplace_back(scenario, r);
            LoneTask task(scenario, part, r, nullptr);
            ranks[r].segments = plan_count_segments(&task);
            ranks[r].first_origin = scenario.reduces() ? 0 : origin;
            origin += part.src_bytes;
            all_operands += operand_of(r);
            ranks[r].user.write({part.coll.src.start, part.src_bytes, ranks[r].first_origin, operand_of(r),
                                 tracks_grouping() ? operand_of(r) : 0, scenario.reduces() ? r : 0,
                                 scenario.reduces() ? r + 1 : 0});
            if (synchronises()) {
                ranks[r].heard.resize(divide_up(scenario.size, 64));
                ranks[r].heard[r / 64] = uint64_t{1} << r % 64;
            }
        }
    }

    Measures run()
    {
        auto fewer = [](const Rank &a, const Rank &b) { return a.segments < b.segments; };
        size_t segments = std::max_element(ranks.begin(), ranks.end(), fewer)->segments;
        for (index = 0; index < segments; index++)
            run_segment();
        for (rank_t r = 0; r < scenario.size; r++)
            check_result(r);
        return measures;
    }

private:
    uint64_t operand_of(rank_t rank) const
    {
        return scenario.reduces() ? hash_word(hash_word(1, rank), 2) : 1;
    }

    bool tracks_grouping() const
    {
        return scenario.algorithm->kind == COLL_ALLREDUCE && scenario.size <= MOST_RANKS_FOR_GROUPING;
    }

    bool synchronises() const
    {
        coll_kind kind = scenario.algorithm->kind;
        return kind == COLL_BARRIER || kind == COLL_FANIN || kind == COLL_FANOUT;
    }

    size_t address_of(rank_t r, const step &s) const
    {
        if (s.space >= SPACE_SCRATCH)
            return SCRATCH + s.offset;
        const collective &coll = parts[r].coll;
        return (s.space == SPACE_SRC ? coll.src : coll.dst).start + index * segment_bytes + s.offset;
    }

    void check_access(rank_t r, const step &s, size_t bytes, bool writes) const
    {
        size_t address = address_of(r, s);
        require(address < SCRATCH || s.offset + bytes <= ranks[r].plan->scratch_bytes, "access past the scratch");
        if (scenario.size > MOST_RANKS_FOR_OVERLAPS || !bytes)
            return;
        for (const step *other : ranks[r].round) {
            size_t start = address_of(r, *other);
            bool overlaps = other->length && address < start + other->length && start < address + bytes;
            require(other == &s || !overlaps || (!writes && other->kind == STEP_SEND), "a buffer is used in flight");
        }
        if (!writes || address >= SCRATCH)
            return;
        size_t allowed = 0;
        for (const Piece &piece : parts[r].expected) {
            size_t from = std::max(address, piece.address), to = std::min(address + bytes, piece.address + piece.bytes);
            allowed += from < to ? to - from : 0;
        }
        require(allowed == bytes, "a write outside the destination");
    }

    size_t result_bytes(const step &s) const
    {
        return s.kind == STEP_REDUCE ? s.length * element_size : s.length;
    }

    void read(rank_t r, const step &s, size_t bytes, Stretches &found) const
    {
        const Memory &memory = s.space >= SPACE_SCRATCH ? ranks[r].scratch : ranks[r].user;
        require(memory.read(address_of(r, s), bytes, found), "a read of bytes that were never written");
    }

    void write(rank_t r, const step &s, const Stretches &fresh)
    {
        for (Stretch stretch : fresh) {
            stretch.address += address_of(r, s);
            (s.space >= SPACE_SCRATCH ? ranks[r].scratch : ranks[r].user).write(stretch);
        }
    }

    // value = value op operand
    void combine()
    {
        combined.clear();
        for (auto left = value.begin(), right = operand.begin(); left != value.end();) {
            size_t from = std::max(left->address, right->address), to = std::min(left->end(), right->end());
            Stretch sum = left->cut(from, to), term = right->cut(from, to);
            require(sum.origin == term.origin, "different elements are combined");
            sum.operands += term.operands;
            sum.grouping = tracks_grouping() ? hash_word(hash_word(1, sum.grouping), term.grouping) : 0;
            bool in_order = (scenario.algorithm->flags & IN_RANK_ORDER) && sum.high && sum.high == term.low;
            sum.low = in_order ? sum.low : 0;
            sum.high = in_order ? term.high : 0;
            combined.push_back(sum);
            left += left->end() == to;
            right += right->end() == to;
        }
        value.swap(combined);
    }

    const step *run_local(rank_t r, const step *s)
    {
        constexpr uint64_t STAMP = uint64_t{1} << 63;
        if (s->kind == STEP_STAMP) {
            check_access(r, *s, s->count, true);
            write(r, *s, {{0, s->count, 0, STAMP + s->length}});
            return s + 1;
        }
        if (s->kind == STEP_CHECK) {
            read(r, *s, sizeof(uint64_t), value);
            require(value.size() == 1 && value[0].operands == STAMP + s->length, "a wrong stamp");
            return s + 1;
        }
        size_t bytes = result_bytes(*s);
        const step *end = s + 1 + s->count;
        if (s->kind == STEP_COPY && address_of(r, s[0]) == address_of(r, s[1]))
            return end;
        check_access(r, *s, bytes, true);
        for (const step *from = s + 1; from < end; from++) {
            size_t to = address_of(r, *s), at = address_of(r, *from);
            require(at == to || at + bytes <= to || to + bytes <= at, "an operand overlaps the result in part");
            check_access(r, *from, bytes, false);
            read(r, *from, bytes, from == s + 1 ? value : operand);
            if (from > s + 1)
                combine();
        }
        write(r, *s, value);
        return end;
    }

    void deliver(rank_t from, const step &send, rank_t to, const step &receive)
    {
        require(send.length == receive.length, "a send and its receive differ in length");
        read(from, send, send.length, value);
        write(to, receive, value);
        size_t depth = std::max(ranks[from].depth, ranks[to].depth) + 1;
        for (rank_t r : {from, to})
            ranks[r].round_depth = std::max(ranks[r].round_depth, depth);
        for (size_t i = 0; i < ranks[to].heard.size(); i++)
            ranks[to].heard[i] |= ranks[from].heard_before[i];
    }

    void post(rank_t r, const step &s)
    {
        Rank &me = ranks[r];
        require(s.peer < scenario.size && s.peer != r, "a bad peer");
        for (size_t i = 0; i < me.round.size() && scenario.size <= MOST_RANKS_FOR_OVERLAPS; i++)
            require(me.round[i]->peer != s.peer || me.round[i]->kind != s.kind || me.round[i]->label != s.label,
                    "one label twice in a round");
        if (me.round.empty())
            me.heard_before = me.heard;
        me.round.push_back(&s);
        require(me.round.size() <= me.plan->widest_round, "a round is wider than its plan says");
        check_access(r, s, s.length, s.kind == STEP_RECEIVE);

        Rank &peer = ranks[s.peer];
        auto partner = std::find_if(peer.unmatched.begin(), peer.unmatched.end(),
                                    [&](const step *other) { return are_partners(s, r, *other); });
        if (partner == peer.unmatched.end()) {
            me.unmatched.push_back(&s);
            return;
        }
        if (s.kind == STEP_SEND)
            deliver(r, s, s.peer, **partner);
        else
            deliver(s.peer, **partner, r, s);
        peer.unmatched.erase(partner);
        if (peer.waiting && peer.unmatched.empty())
            ready.push_back(s.peer);
    }

    void advance(rank_t r)
    {
        Rank &me = ranks[r];
        for (me.waiting = false; me.next->kind != STEP_END && !me.waiting;) {
            if (is_transfer(*me.next)) {
                post(r, *me.next++);
            } else if (me.next->kind != STEP_WAIT) {
                me.next = run_local(r, me.next);
            } else if (me.unmatched.empty()) {
                me.round.clear();
                me.depth = me.round_depth;
                me.next++;
            } else {
                me.waiting = true;
            }
        }
    }

    void run_segment()
    {
        for (rank_t r = 0; r < scenario.size; r++) {
            Rank &rank = ranks[r];
            if (index >= rank.segments)
                continue;
            rank.plan.build(scenario, parts[r], r, index, rank.segments);
            rank.plan.measure(measures, rank.sent, rank.received);
            rank.next = rank.plan->steps;
            rank.scratch.clear();
            rank.depth = rank.round_depth = 0;
            ready.push_back(r);
        }
        while (!ready.empty()) {
            rank_t r = ready.back();
            ready.pop_back();
            advance(r);
        }
        for (const Rank &rank : ranks) {
            require(rank.next->kind == STEP_END && rank.round.empty(), "deadlock");
            measures.rounds = std::max(measures.rounds, rank.depth);
        }
    }

    void check_result(rank_t r)
    {
        for (const Piece &piece : parts[r].expected) {
            require(ranks[r].user.read(piece.address, piece.bytes, value), "a result is missing");
            bool reduced = piece.from == NO_RANK;
            for (const Stretch &got : value) {
                require(got.origin == (reduced ? 0 : ranks[piece.from].first_origin) + piece.offset + got.address &&
                            got.operands == (reduced ? all_operands : 1),
                        "a wrong result");
                if (scenario.algorithm->flags & IN_RANK_ORDER)
                    require(got.low == 0 && got.high == scenario.size, "operands out of rank order");
                if (tracks_grouping()) {
                    ranks[0].user.read(parts[0].coll.dst.start + got.address, got.bytes, operand);
                    require(operand.size() == 1 && operand[0].grouping == got.grouping, "ranks may differ in bits");
                }
            }
        }
        coll_kind kind = scenario.algorithm->kind;
        rank_t heard = 0;
        for (uint64_t word : ranks[r].heard)
            heard += __builtin_popcountl(word);
        if (kind == COLL_BARRIER || (kind == COLL_FANIN && r == scenario.root))
            require(heard == scenario.size, "a rank leaves before all arrive");
        if (kind == COLL_FANOUT)
            require(ranks[r].heard[scenario.root / 64] >> scenario.root % 64 & 1, "a rank leaves before the root");
    }

    const Scenario &scenario;
    const uint32_t segment_bytes = scenario.chosen().segment_bytes;
    const size_t element_size = scenario.element_size();
    std::vector<Part> parts;
    std::vector<Rank> ranks;
    std::vector<rank_t> ready;
    size_t index = 0;
    uint64_t all_operands = 0;
    Stretches value, operand, combined;
    Measures measures;
};

// The lengths of the transfers of one kind with one peer, in order, and their labels.
std::vector<std::pair<size_t, int>> messages_with(const Plan &plan, step_kind kind, rank_t peer)
{
    std::vector<std::pair<size_t, int>> messages;
    for (const step *s = plan->steps; s->kind != STEP_END; s++)
        if (s->kind == kind && s->peer == peer)
            messages.emplace_back(s->length, s->label);
    return messages;
}

} // namespace

Measures check_plans(const Scenario &scenario)
{
    return Checker(scenario).run();
}

Measures sample_plans(const Scenario &scenario)
{
    Measures measures;
    Plan mine, theirs;
    for (rank_t r : {scenario.root, scenario.size / 2, scenario.size - 1}) {
        size_t sent = 0, received = 0;
        mine.build(scenario, Part(scenario, r), r, 0, 1);
        measures.rounds = std::max(measures.rounds, mine.measure(measures, sent, received));

        std::vector<rank_t> peers;
        for (const step *s = mine->steps; s->kind != STEP_END; s++)
            if (is_transfer(*s))
                peers.push_back(s->peer);
        for (size_t i = 0; i < 5; i++) {
            rank_t peer = peers[i * (peers.size() - 1) / 4];
            theirs.build(scenario, Part(scenario, peer), peer, 0, 1);
            require(messages_with(mine, STEP_SEND, peer) == messages_with(theirs, STEP_RECEIVE, r) &&
                        messages_with(mine, STEP_RECEIVE, peer) == messages_with(theirs, STEP_SEND, r),
                    "a transfer has no partner");
        }
    }
    return measures;
}
