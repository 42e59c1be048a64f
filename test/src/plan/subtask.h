// A sub-task, as any algorithm or shortcut might run it: it does what its kind means, and no more.
#ifndef TUTTI_TEST_PLAN_SUBTASK_H
#define TUTTI_TEST_PLAN_SUBTASK_H

#include "world.h"

class Subtask
{
public:
    Subtask(World &in, const std::vector<Member> &all) : world(in), members(all)
    {
    }

    void run()
    {
        for (rank_t to = 0; to < size; to++) {
            check_arguments(to);
            Range senders = senders_of(to);
            if (senders.empty())
                continue;
            if (meaning.src == Holds::NOTHING)
                hear(senders, to);
            else if (meaning.reduces && size > 1)
                reduce(senders, to);
            else
                copy(senders, to);
        }
        for (const Result &result : results)
            world.write(result.rank, result.address, result.value);
    }

private:
    struct Result {
        rank_t rank;
        size_t address;
        Stretches value;
    };

    Range senders_of(rank_t to) const
    {
        return meaning.senders({to, members[to].own.coll.root, size});
    }

    // By its address.
    block part(rank_t rank, side which, rank_t peer) const
    {
        const collective &coll = members[rank].own.coll;
        block found = meaning.part(coll, which, size, peer);
        return {found.offset + (which == SIDE_SRC ? coll.src : coll.dst).start, found.bytes};
    }

    void check_arguments(rank_t rank) const
    {
        const collective &coll = members[rank].own.coll, &first = members[0].own.coll;
        require(coll.root < size, "a bad root");
        require(meaning.src == Holds::NOTHING || world.ranks[0].heard.empty(), "a barrier moves data");
        const block *mine = coll.src_blocks ? coll.src_blocks : coll.dst_blocks;
        const block *theirs = first.src_blocks ? first.src_blocks : first.dst_blocks;
        bool shares_counts = meaning.has_counts() && !meaning.has_root() && meaning.src != meaning.dst;
        for (size_t i = 0, sum = 0; i < size && shares_counts; sum += mine[i++].bytes) {
            require(mine[i].bytes == theirs[i].bytes, "members disagree on counts");
            require(!meaning.reduces || mine[i].offset == sum, "the blocks of a reduction have gaps");
        }
        if (size > MOST_RANKS_FOR_OVERLAPS || part(rank, SIDE_SRC, rank).offset == part(rank, SIDE_DST, rank).offset)
            return;
        for (rank_t to = 0; to < size; to++) {
            for (rank_t from = senders_of(rank).first; from < senders_of(rank).end && senders_of(to).has(rank);
                 from++) {
                block out = part(rank, SIDE_SRC, to), in = part(rank, SIDE_DST, from);
                require(std::max(in.offset, out.offset) >= std::min(in.offset + in.bytes, out.offset + out.bytes),
                        "a sub-task's buffers overlap, and not as in place");
            }
        }
    }

    void fetch(rank_t from, rank_t to, Stretches &value) const
    {
        block out = part(from, SIDE_SRC, to);
        require(out.bytes == part(to, SIDE_DST, from).bytes, "members disagree on counts");
        world.read(members[from].team_rank, out.offset, out.bytes, value);
    }

    void copy(Range senders, rank_t to)
    {
        for (rank_t from = senders.first; from < senders.end; from++) {
            Result result = {members[to].team_rank, part(to, SIDE_DST, from).offset};
            fetch(from, to, result.value);
            if (from != to || part(to, SIDE_SRC, to).offset != result.address)
                results.push_back(std::move(result));
        }
    }

    // Receivers of the same elements carry on from the one before, which keeps the time linear.
    Range still_to_take(Range senders)
    {
        bool continues = !meaning.has_blocks(SIDE_SRC) && taken.first == senders.first && taken.end <= senders.end;
        Range rest = {continues ? taken.end : senders.first, senders.end};
        taken = senders;
        return rest;
    }

    void reduce(Range senders, rank_t to)
    {
        const collective &coll = members[to].own.coll;
        Stretches operand;
        for (Range rest = still_to_take(senders); !rest.empty(); rest.first++) {
            fetch(rest.first, to, operand);
            Arithmetic::expect_type(operand, coll.reduction != world.scenario.operation);
            if (rest.first == senders.first)
                sum = operand;
            else
                world.arithmetic.combine(sum, operand);
        }
        results.push_back({members[to].team_rank, part(to, SIDE_DST, 0).offset, sum});
        world.arithmetic.conclude(results.back().value, coll.divisor);
    }

    void hear(Range senders, rank_t to)
    {
        std::vector<uint64_t> &heard = world.ranks[members[to].team_rank].heard;
        Range rest = still_to_take(senders);
        if (rest.first == senders.first)
            arrived.assign(heard.size(), 0);
        for (; !rest.empty(); rest.first++)
            for (size_t i = 0; i < heard.size(); i++)
                arrived[i] |= world.ranks[members[rest.first].team_rank].heard[i];
        for (size_t i = 0; i < heard.size(); i++)
            heard[i] |= arrived[i];
    }

    World &world;
    const std::vector<Member> &members;
    const Meaning &meaning = meaning_of(members[0].own.coll.kind);
    const rank_t size = static_cast<rank_t>(members.size());
    std::vector<Result> results;
    Range taken = {0, 0};
    Stretches sum;
    std::vector<uint64_t> arrived;
};

#endif
