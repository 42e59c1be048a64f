#include "checker.h"

#include "built_plan.h"
#include "subtask.h"

#include <deque>
#include <map>

namespace
{

bool are_partners(const step &a, rank_t rank_of_a, const step &b)
{
    return b.peer == rank_of_a && a.kind != b.kind && a.label == b.label;
}

// The plans of all members of one collective.
class Plans
{
public:
    Plans(World &in, const std::vector<Member> &all, unsigned scratch_level)
        : world(in), members(all), level(scratch_level), states(all.size())
    {
        require(level < LEVELS, "sub-tasks nest too deeply");
    }

    void run()
    {
        size_t segments = 0;
        for (rank_t r = 0; r < members.size(); r++) {
            states[r].segments = plan_count_segments(&members[r].own);
            segments = std::max(segments, states[r].segments);
            rank_of[members[r].team_rank] = r;
        }
        // The segments of a window may run in any order: one that needs another fails forwards or backwards.
        size_t window = world.scenario.seed % 2 ? std::max<size_t>(members[0].own.choice.window, 1) : 1;
        for (size_t first = 0; first < segments; first += window)
            for (index = std::min(first + window, segments); index-- > first;)
                run_segment();
    }

private:
    struct State {
        Plan plan;
        const step *next = nullptr;
        std::vector<const step *> round, unmatched;
        size_t segments = 0;
        bool waiting = false;
    };

    RankState &rank(rank_t r) const
    {
        return world.ranks[members[r].team_rank];
    }

    size_t address_of(rank_t r, unsigned space, size_t offset) const
    {
        const task &own = members[r].own;
        if (space >= SPACE_SCRATCH)
            return (size_t{level} << LEVEL_SHIFT) + offset;
        return (space == SPACE_SRC ? own.coll.src : own.coll.dst).start + index * own.choice.segment_bytes + offset;
    }

    size_t address_of(rank_t r, const step &s) const
    {
        return address_of(r, s.space, s.offset);
    }

    void check_idle(rank_t r, const step &s, size_t bytes, bool writes) const
    {
        if (members.size() > MOST_RANKS_FOR_OVERLAPS || !bytes)
            return;
        size_t address = address_of(r, s);
        for (const step *other : states[r].round) {
            size_t start = address_of(r, *other);
            bool overlaps = other->length && address < start + other->length && start < address + bytes;
            require(other == &s || !overlaps || (!writes && other->kind == STEP_SEND), "a buffer is used in flight");
        }
    }

    void read(rank_t r, const step &s, size_t bytes, Stretches &found) const
    {
        check_idle(r, s, bytes, false);
        world.read(members[r].team_rank, address_of(r, s), bytes, found);
    }

    void write(rank_t r, const step &s, const Stretches &fresh)
    {
        check_idle(r, s, fresh.back().end(), true);
        world.write(members[r].team_rank, address_of(r, s), fresh);
    }

    void copy(rank_t r, step to, step from)
    {
        size_t target = address_of(r, to), source = address_of(r, from);
        if (target == source)
            return;
        require(source + to.length <= target || target + to.length <= source, "a copy overlaps itself");
        read(r, from, to.length, value);
        write(r, to, value);
    }

    void reduce(rank_t r, const step *s)
    {
        const collective &coll = members[r].own.coll;
        bool converts = s->kind == STEP_WIDE, task_is_wide = coll.reduction != world.scenario.operation;
        auto is_wide = [&](const step *place) { return converts && place->space == SPACE_PARTIAL; };
        auto bytes = [&](const step *place) {
            return s->length * (is_wide(place) ? coll.reduction->wide : coll.reduction)->element_size;
        };
        for (const step *from = s + 1; from <= s + s->count; from++) {
            size_t to = address_of(r, *s), at = address_of(r, *from);
            require((at == to && bytes(s) <= bytes(from)) || at + bytes(from) <= to || to + bytes(s) <= at,
                    "an operand overlaps the result in part");
            Stretches &input = from == s + 1 ? value : operand;
            read(r, *from, bytes(from), input);
            Arithmetic::expect_type(input, task_is_wide || is_wide(from));
            if (converts && !is_wide(from))
                world.arithmetic.convert(input, true);
            if (from > s + 1)
                world.arithmetic.combine(value, operand);
        }
        if (converts && !is_wide(s))
            world.arithmetic.convert(value, false);
        bool is_for_another = s->space == SPACE_SCRATCH && coll_is_prefix(coll.kind);
        world.arithmetic.conclude(value, s->space == SPACE_PARTIAL ? 1 : is_for_another ? s->count : coll.divisor);
        write(r, *s, value);
    }

    const step *run_local(rank_t r, const step *s)
    {
        constexpr uint64_t STAMP = uint64_t{1} << 63;
        require(s->kind != STEP_CALL, "a call needs real data");
        if (s->kind == STEP_STAMP) {
            write(r, *s, {{0, s->count, 0, STAMP + s->length}});
            return s + 1;
        }
        if (s->kind == STEP_CHECK) {
            read(r, *s, sizeof(uint64_t), value);
            require(value.size() == 1 && value[0].operands == STAMP + s->length, "a wrong stamp");
            return s + 1;
        }
        if (s->kind == STEP_REDUCE || s->kind == STEP_WIDE) {
            reduce(r, s);
            return s + 1 + s->count;
        }
        step to = s[0], from = s[1];
        require(s->kind == STEP_COPY || std::min(to.space, from.space) >= SPACE_SCRATCH, "a gather leaves scratch");
        for (uint32_t i = 0; i < s->count; i++, to.offset += to.length, from.offset += from.length)
            copy(r, to, from);
        return s + 2;
    }

    void deliver(rank_t from, const step &send, rank_t to, const step &receive)
    {
        require(send.length == receive.length, "a send and its receive differ in length");
        world.read(members[from].team_rank, address_of(from, send), send.length, value);
        world.write(members[to].team_rank, address_of(to, receive), value);
        size_t depth = std::max(rank(from).depth, rank(to).depth) + 1;
        for (rank_t r : {from, to})
            rank(r).round_depth = std::max(rank(r).round_depth, depth);
        for (size_t i = 0; i < rank(to).heard.size(); i++)
            rank(to).heard[i] |= rank(from).heard_before[i];
    }

    void post(rank_t r, const step &s)
    {
        State &me = states[r];
        require(s.peer < members.size() && s.peer != r, "a bad peer");
        for (size_t i = 0; i < me.round.size() && members.size() <= MOST_RANKS_FOR_OVERLAPS; i++)
            require(me.round[i]->peer != s.peer || me.round[i]->kind != s.kind || me.round[i]->label != s.label,
                    "one label twice in a round");
        if (me.round.empty())
            rank(r).heard_before = rank(r).heard;
        me.round.push_back(&s);
        require(me.round.size() <= me.plan->widest_round, "a round is wider than its plan says");
        check_idle(r, s, s.length, s.kind == STEP_RECEIVE);

        State &peer = states[s.peer];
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

    Member describe(rank_t r, const subtask &sub) const
    {
        const collective &parent = members[r].own.coll;
        const reduction *type = sub.is_wide ? parent.reduction->wide : parent.reduction;
        collective coll = {sub.kind,
                           sub.root,
                           sub.bytes,
                           {address_of(r, sub.src.space, sub.src.offset)},
                           {address_of(r, sub.dst.space, sub.dst.offset)},
                           meaning_of(sub.kind).reduces ? type : nullptr,
                           sub.dst.space == SPACE_PARTIAL ? 1 : parent.divisor,
                           CALLER_UNKNOWN,
                           sub.src_blocks,
                           sub.dst_blocks,
                           sub.own_bytes};
        return {members[r].team_rank, {coll, {}, sub.group, sub.choice}};
    }

    // The last member to arrive runs it for all, so none can finish before another has begun.
    void join(const subtask &sub)
    {
        const group &among = *sub.group;
        if (++arrivals[among.members_hash] < among.size)
            return;
        arrivals.erase(among.members_hash);
        std::vector<Member> joined;
        size_t depth = 0;
        for (rank_t i = 0; i < among.size; i++) {
            rank_t r = rank_of.at(among.members[i].team_rank);
            require(states[r].next->kind == STEP_SUBTASK, "members disagree on the group");
            const subtask &theirs = *states[r].next++->subtask;
            require(theirs.group->members_hash == among.members_hash && theirs.group->rank == i,
                    "members disagree on the group");
            require(theirs.kind == sub.kind, "members disagree on the kind");
            require(theirs.root == sub.root, "members disagree on the root");
            require(theirs.bytes == sub.bytes && theirs.is_wide == sub.is_wide, "members disagree on the bytes");
            require(theirs.whole_bytes == sub.whole_bytes && !memcmp(&theirs.choice, &sub.choice, sizeof sub.choice),
                    "members may choose different algorithms");
            joined.push_back(describe(r, theirs));
            depth = std::max(depth, rank(r).depth + 1);
            ready.push_back(r);
        }
        if (sub.choice.algorithm) {
            Plans(world, joined, level + 1).run();
            return;
        }
        Subtask(world, joined).run();
        for (const Member &each : joined)
            world.ranks[each.team_rank].depth = world.ranks[each.team_rank].round_depth = depth;
    }

    void advance(rank_t r)
    {
        State &me = states[r];
        for (me.waiting = false; me.next->kind != STEP_END && !me.waiting;) {
            if (is_transfer(*me.next)) {
                post(r, *me.next++);
            } else if (me.next->kind == STEP_SUBTASK) {
                require(me.round.empty() && me.plan->has_subtask, "a sub-task that the executor is not ready for");
                join(*me.next->subtask);
                return;
            } else if (me.next->kind != STEP_WAIT) {
                me.next = run_local(r, me.next);
            } else if (me.unmatched.empty()) {
                me.round.clear();
                rank(r).depth = rank(r).round_depth;
                me.next++;
            } else {
                me.waiting = true;
            }
        }
    }

    void run_segment()
    {
        for (rank_t r = 0; r < members.size(); r++) {
            State &state = states[r];
            if (index >= state.segments)
                continue;
            state.plan.build(members[r].own, index, state.segments);
            state.plan.measure(world.measures, rank(r).sent, rank(r).received);
            state.next = state.plan->steps;
            rank(r).memory[level].clear();
            rank(r).scratch_bytes[level] = state.plan->scratch_bytes;
            rank(r).depth = rank(r).round_depth = 0;
            ready.push_back(r);
        }
        while (!ready.empty()) {
            rank_t r = ready.back();
            ready.pop_back();
            advance(r);
        }
        for (rank_t r = 0; r < members.size(); r++) {
            require(!states[r].next || (states[r].next->kind == STEP_END && states[r].round.empty()), "deadlock");
            world.measures.rounds = std::max(world.measures.rounds, rank(r).depth);
        }
    }

    World &world;
    const std::vector<Member> &members;
    const unsigned level;
    std::vector<State> states;
    std::map<rank_t, rank_t> rank_of;    // by team rank
    std::map<uint64_t, rank_t> arrivals; // at a sub-task, by its members
    std::vector<rank_t> ready;
    size_t index = 0;
    Stretches value, operand;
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
    World world(scenario);
    std::deque<LoneTask> tasks;
    std::vector<Member> members;
    for (rank_t r = 0; r < scenario.size; r++)
        members.push_back({r, tasks.emplace_back(scenario, world.parts[r], r, &Plan::shared_pool)});
    Plans(world, members, 1).run();
    for (rank_t r = 0; r < scenario.size; r++)
        world.check_result(r);
    return world.measures;
}

Measures sample_plans(const Scenario &scenario)
{
    Measures measures;
    Plan mine, theirs;
    for (rank_t r : {scenario.root, scenario.size / 2, scenario.size - 1}) {
        size_t sent = 0, received = 0;
        mine.build(LoneTask(scenario, Part(scenario, r), r, &Plan::shared_pool), 0, 1);
        measures.rounds = std::max(measures.rounds, mine.measure(measures, sent, received));

        std::vector<rank_t> peers;
        for (const step *s = mine->steps; s->kind != STEP_END; s++)
            if (is_transfer(*s))
                peers.push_back(s->peer);
        for (size_t i = 0; i < 5; i++) {
            rank_t peer = peers[i * (peers.size() - 1) / 4];
            theirs.build(LoneTask(scenario, Part(scenario, peer), peer, &Plan::shared_pool), 0, 1);
            require(messages_with(mine, STEP_SEND, peer) == messages_with(theirs, STEP_RECEIVE, r) &&
                        messages_with(mine, STEP_RECEIVE, peer) == messages_with(theirs, STEP_SEND, r),
                    "a transfer has no partner");
        }
    }
    return measures;
}
