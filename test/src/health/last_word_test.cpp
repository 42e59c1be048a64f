// A rank that has finished owes nothing. Rank 1 does its last deed and then turns away from the library, in every way
// that it can; the others must not wait for it, or take it for dead. Under fake_hosts each rank has a host of its own.
#include "ranks.h"

#include <ucc/api/tutti.h>

#include <unistd.h>

namespace
{

enum { finished = Processes::first_free, served, disturbed };
enum Ending { computes, closes, exits, vanishes };

struct Rank {
    int rank;
    Job &job;
    const Team &team;
    Processes &all;

    ucc_team_h handle() const
    {
        return team.handle(rank);
    }
};

using Deed = std::function<void(const Rank &)>;

class LastWord : public testing::TestWithParam<std::tuple<Ending, bool>>
{
protected:
    const Ending ending = std::get<0>(GetParam());
    const bool is_cold = std::get<1>(GetParam());

    // The others are away too at first: they start when rank 1 has finished, unless it needs them for that.
    void play(int size, const Deed &last_deed, const Deed &others, const Deed &prelude = {}) const
    {
        Processes all(size);
        start(all, [&](int rank) {
            if (has_fake_hosts())
                enter_host(rank + 1, true);
            auto job = std::make_unique<Job>(all.board().oob(rank), config().options);
            auto team = std::make_unique<Team>(*job, size);
            Rank me{rank, *job, *team, all};
            ASSERT_RIGHT(is_cold ? "" : run(*team, {UCC_COLL_TYPE_ALLTOALL, 1}));
            if (prelude)
                prelude(me);
            all.meet();
            if (rank != 1) {
                for (double start = now(); !all.marks(finished) && now() - start < 0.1;)
                    sleep_for(100e-6);
                others(me);
                return all.mark(served);
            }
            last_deed(me);
            all.mark(finished);
            fflush(stdout);
            if (ending >= exits)
                (ending == exits ? exit : _exit)(HasFailure());
            if (ending == closes)
                team.reset(), job.reset();
            all.await(served, size - 1);
        });
        EXPECT_EQ(all.join(), "");
    }
};

// Only what has reached the kernel or the peer's memory can outlive _exit, and a notice is not waited for.
class LastNotice : public LastWord
{
};

std::string name_of(const testing::TestParamInfo<LastWord::ParamType> &info)
{
    const char *endings[] = {"computes", "closes", "exits", "vanishes"};
    return format("%s_%s", endings[std::get<0>(info.param)], std::get<1>(info.param) ? "cold" : "warm");
}

INSTANTIATE_TEST_SUITE_P(, LastWord,
                         testing::Combine(testing::Values(computes, closes, exits, vanishes), testing::Bool()),
                         name_of);
INSTANTIATE_TEST_SUITE_P(, LastNotice, testing::Combine(testing::Values(computes, closes, exits), testing::Bool()),
                         name_of);

Spec bcast(size_t bytes, int root)
{
    return {UCC_COLL_TYPE_BCAST, bytes, UCC_DT_INT8, UCC_OP_SUM, root};
}

ucc_status_t outcome(const Team &team, const Spec &spec)
{
    Request request(team, team.local()[0], spec);
    require(request.init_and_post(), "post");
    wait_gently(team, [&] { return request.test() != UCC_INPROGRESS; });
    ucc_status_t status = request.test();
    require(request.finalize(), "finalize");
    EXPECT_EQ(request.problem(), "");
    return status;
}

void expect_failure(const Rank &me, const Spec &spec, const char *cause)
{
    ASSERT_LT(outcome(me.team, spec), 0);
    EXPECT_EQ(occurrences(tutti_team_failure(me.handle()), cause), 1) << tutti_team_failure(me.handle());
    uint32_t blamed = 0;
    ASSERT_OK(tutti_team_failed_ranks(me.handle(), nullptr, 0, &blamed));
    EXPECT_EQ(blamed, 0U);
}

void refuse(const Rank &me, const Spec &spec)
{
    Request request(me.team, me.rank, spec);
    request.args().src.info.buffer = nullptr;
    EXPECT_EQ(request.init(), UCC_ERR_INVALID_PARAM);
}

// Rank 0 also sends what rank 1 never reads, which makes a closing socket drop all that it holds.
TEST_P(LastWord, DataArrives)
{
    for (auto [bytes, repeats] : {std::pair<size_t, int>{8, 300}, {15000, 1}, {90000, 1}, {30000, 8}, {600000, 1}}) {
        SCOPED_TRACE(format("%d times %zu bytes", repeats, bytes));
        Deed broadcast = [bytes = bytes, repeats = repeats](const Rank &me) {
            for (int i = 0; i < repeats; i++)
                ASSERT_OK(outcome(me.team, bcast(bytes, 1)));
        };
        std::unique_ptr<Team> other;
        Deed disturb = [&](const Rank &me) {
            Request stray(*other, 0, bcast(8, 0));
            ASSERT_OK(stray.init_and_post());
            me.all.mark(disturbed);
            broadcast(me);
            tutti_team_abort(other->handle(0));
            wait_gently(*other, [&] { return stray.test() != UCC_INPROGRESS; });
            stray.finalize();
            other.reset();
        };
        Deed send = [&](const Rank &me) {
            broadcast(me);
            me.all.mark(finished);
            me.all.await(disturbed);
        };
        play(2, send, disturb, [&](const Rank &me) { other = me.rank ? nullptr : std::make_unique<Team>(me.job, 2); });
    }
}

// A long message is over for its sender only when the receiver has said so.
TEST_P(LastWord, AReceiversReplyArrives)
{
    Deed broadcast = [](const Rank &me) { ASSERT_OK(outcome(me.team, bcast(600000, 0))); };
    play(2, broadcast, broadcast);
}

// So many that they overflow a ring of shared memory, or a socket's window.
TEST_P(LastNotice, OfARankThatIsLeftOutOfSplits)
{
    constexpr int splits = 700;
    Deed split = [](const Rank &me) {
        for (int i = 0; i < splits; i++) {
            ucc_team_h part = nullptr;
            ASSERT_OK(ucc_team_create_from_parent(me.rank, me.rank != 1, me.handle(), &part));
            if (me.rank == 1)
                continue;
            ucc_status_t status = UCC_INPROGRESS;
            wait_gently(me.team, [&] { return (status = ucc_team_create_test(part)) != UCC_INPROGRESS; });
            ASSERT_OK(status) << "split " << i;
            ASSERT_OK(ucc_team_destroy(part));
        }
    };
    play(2, split, split);
}

TEST_P(LastNotice, OfARankThatAborts)
{
    play(
        3, [](const Rank &me) { ASSERT_OK(tutti_team_abort(me.handle())); },
        [](const Rank &me) { expect_failure(me, {UCC_COLL_TYPE_BARRIER}, "rank 1 aborted it"); });
}

TEST_P(LastNotice, OfARankThatLearnsOfItsAbortInAPost)
{
    Deed post = [](const Rank &me) {
        Request request(me.team, me.rank, {UCC_COLL_TYPE_BARRIER});
        ASSERT_OK(request.init());
        ASSERT_OK(tutti_team_abort(me.handle()));
        ASSERT_OK(request.post());
        EXPECT_EQ(request.test(), UCC_ERR_NO_RESOURCE);
    };
    play(2, post, [](const Rank &me) { expect_failure(me, {UCC_COLL_TYPE_BARRIER}, "rank 1 aborted it"); });
}

TEST_P(LastNotice, OfARankThatTimesOut)
{
    Deed time_out = [](const Rank &me) {
        Request request(me.team, me.rank, bcast(8, 0));
        request.args().mask |= UCC_COLL_ARGS_FIELD_FLAGS;
        request.args().flags = UCC_COLL_ARGS_FLAG_TIMEOUT;
        request.args().timeout = 1e-3;
        ASSERT_OK(request.init_and_post());
        wait_gently(me.team, [&] { return request.test() != UCC_INPROGRESS; });
        EXPECT_EQ(request.test(), UCC_ERR_TIMED_OUT);
    };
    play(3, time_out, [](const Rank &me) {
        me.all.await(finished);
        expect_failure(me, tagged(bcast(8, 1), 5), "timed out");
    });
}

TEST_P(LastNotice, OfARankThatRefusesSeveralInits)
{
    Deed refuse_all = [](const Rank &me) {
        for (int i = 0; i < 100; i++)
            refuse(me, bcast(8, 1));
    };
    play(2, refuse_all, [](const Rank &me) {
        sleep_for(0.05);
        me.team.progress(1000);
        expect_failure(me, bcast(8, 1), "rank 1 refused");
    });
}

TEST_P(LastNotice, OfARankThatRefusesATagWhileItsLastUseRuns)
{
    Deed refuse_second = [](const Rank &me) {
        Request first(me.team, me.rank, tagged(bcast(8, 0), 5));
        ASSERT_OK(first.init_and_post());
        refuse(me, tagged(bcast(8, 1), 5));
        wait_gently(me.team, [&] { return first.test() != UCC_INPROGRESS; });
        ASSERT_OK(first.test());
    };
    play(2, refuse_second, [](const Rank &me) {
        ASSERT_OK(outcome(me.team, tagged(bcast(8, 0), 5)));
        expect_failure(me, tagged(bcast(8, 1), 5), "rank 1 refused");
    });
}

// The id has been used before by two of the three, so the pairs know the team by different names.
TEST_P(LastNotice, OfARankThatDestroysATeamThatTheOthersShrink)
{
    std::unique_ptr<Team> doomed;
    Deed prelude = [&](const Rank &me) {
        auto same_id = [](ucc_team_params_t &params, int) { params.id = 7; };
        Team earlier(me.job, {1, 2}, same_id);
        doomed = std::make_unique<Team>(me.job, std::vector{0, 1, 2}, same_id);
    };
    Deed go_on = [&](const Rank &me) {
        std::unique_ptr<Team> survivors = shrink(me.job, *doomed);
        doomed.reset();
        EXPECT_EQ(survivors->size(), 2);
        EXPECT_EQ(outcome(*survivors, {UCC_COLL_TYPE_ALLREDUCE, 10}), UCC_OK);
    };
    play(
        3, [&](const Rank &) { doomed.reset(); }, go_on, prelude);
}

// Rank 0's verdict must reach both others, and rank 1's the last.
TEST_P(LastNotice, OfARankThatHasShrunk)
{
    Deed shrink_all = [](const Rank &me) { EXPECT_EQ(shrink(me.job, me.team)->size(), 3); };
    play(3, shrink_all, shrink_all);
}

} // namespace
