// What matches what: order, tags and active sets.
#include "conformance/suite.h"

#include <algorithm>
#include <cinttypes>

static Spec seeded(Spec spec, uint64_t seed)
{
    spec.seed = seed;
    return spec;
}

static Spec on_set(Spec spec, ActiveSet set)
{
    spec.set = set;
    return spec;
}

// Many collectives in flight at once, which each rank inits and posts in an order of its own.
class Batch
{
public:
    using Order = std::function<std::vector<int>(int rank, int count)>;

    static std::vector<int> in_order(int, int count)
    {
        return first_ranks(count);
    }
    static std::vector<int> opposed(int rank, int count)
    {
        std::vector<int> order = first_ranks(count);
        if (rank % 2)
            std::reverse(order.begin(), order.end());
        return order;
    }
    static std::vector<int> at_random(int rank, int count)
    {
        return shuffled(count, mix(rank, count));
    }

    explicit Batch(const Team &team) : team_(team)
    {
    }
    // `team` has the batch's ranks.
    void add(const Spec &spec, const Team *team = nullptr)
    {
        collectives_.push_back(std::make_unique<Collective>(team ? *team : team_, spec));
    }
    Batch &init(const Order &order)
    {
        return each(order, &Request::init);
    }
    Batch &post(const Order &order)
    {
        return each(order, &Request::post);
    }
    std::string wait() const
    {
        std::string problems;
        for (const auto &collective : collectives_)
            problems += collective->wait();
        return problems;
    }
    std::string finish() const
    {
        std::string problems = wait();
        for (const auto &collective : collectives_)
            problems += problems.empty() ? collective->finish() : "";
        return problems;
    }

private:
    // Ranks take turns at random, and now and then one is held up while all progress.
    Batch &each(const Order &order, ucc_status_t (Request::*call)())
    {
        std::vector<std::vector<int>> orders(team_.size());
        std::vector<int> turns, taken(team_.size());
        for (int rank : team_.local()) {
            orders[rank] = order(rank, static_cast<int>(collectives_.size()));
            turns.insert(turns.end(), orders[rank].size(), rank);
        }
        for (int turn : shuffled(static_cast<int>(turns.size()), ++steps_)) {
            int rank = turns[turn];
            if (Request *request = collectives_[orders[rank][taken[rank]++]]->at(rank))
                require((request->*call)(), describe(request->spec()).c_str());
            if (mix(steps_, turn) % 8 == 0)
                team_.progress(1 + turn % 4);
        }
        return *this;
    }

    const Team &team_;
    std::vector<std::unique_ptr<Collective>> collectives_;
    uint64_t steps_ = 0;
};

static void add_every_kind(Batch &batch, const std::function<Spec(Spec spec, uint64_t index)> &adjust)
{
    uint64_t index = 0;
    for (ucc_coll_type_t kind : all_kinds()) {
        for (size_t count : {size_t{0}, small_count, medium_count, large_count / 2}) {
            index++;
            batch.add(
                adjust(seeded({kind, count, UCC_DT_INT32, UCC_OP_SUM, static_cast<int>(index % 2)}, index), index));
        }
    }
}

static Team::Adjust with_ordering(ucc_post_ordering_t ordering)
{
    return [ordering](ucc_team_params_t &params, int) {
        params.mask |= UCC_TEAM_PARAM_FIELD_ORDERING;
        params.ordering = ordering;
    };
}

TEST(Order, UntaggedCollectivesMatchInInitOrderWhateverThePostOrder)
{
    Team team(job(), some_ranks(4));
    Batch batch(team);
    add_every_kind(batch, [](const Spec &spec, uint64_t) { return persistent(spec); });
    ASSERT_RIGHT(batch.init(Batch::in_order).post(Batch::opposed).wait());
    ASSERT_RIGHT(batch.post(Batch::at_random).finish());
}

TEST(Order, TheTeamsOrderingSaysWhetherInitsOrPostsMatch)
{
    for (int value = 0; value <= UCC_COLLECTIVE_INIT_AND_POST_UNORDERED; value++) {
        auto ordering = static_cast<ucc_post_ordering_t>(value);
        bool by_post = ordering == UCC_COLLECTIVE_POST_ORDERED || ordering == UCC_COLLECTIVE_INIT_UNORDERED;
        Team team(job(), some_ranks(3), with_ordering(ordering));
        Batch batch(team);
        for (uint64_t seed = 0; seed < 20; seed++)
            batch.add(persistent(random_spec(seed, team.size(), 20000)));
        batch.init(by_post ? Batch::at_random : Batch::in_order);
        for (int round = 0; round < 2; round++)
            ASSERT_RIGHT(batch.post(by_post ? Batch::in_order : Batch::at_random).wait()) << ordering;
    }
}

TEST(Order, OutstandingCollsIsNoCap)
{
    Team team(job(), some_ranks(3), [](ucc_team_params_t &params, int) {
        params.mask |= UCC_TEAM_PARAM_FIELD_OUTSTANDING_COLLS;
        params.outstanding_colls = 2;
    });
    Batch batch(team);
    for (uint64_t tag = 0; tag < 300; tag++)
        batch.add(tagged(seeded({}, tag), tag));
    ASSERT_RIGHT(batch.init(Batch::opposed).post(Batch::opposed).finish());
}

TEST(Order, APersistentRequestOutlivesAnyNumberOfOthers)
{
    NEEDS_ONE_PROCESS();
    Team team(job(), some_ranks(2));
    Collective old(team, persistent({UCC_COLL_TYPE_ALLREDUCE, small_count}));
    ASSERT_OK(old.init().at(0)->post());
    uint64_t others = 0;
    for (uint64_t wrap : {1 << 15, 1 << 16}) {
        for (; others < wrap - 20; others++)
            Collective(team, {UCC_COLL_TYPE_BARRIER}).init();
        for (; others < wrap + 20; others++)
            ASSERT_RIGHT(run(team, seeded({UCC_COLL_TYPE_ALLREDUCE, small_count}, others)));
    }
    ASSERT_OK(old.at(1)->post());
    ASSERT_RIGHT(old.finish());
}

TEST(Tags, MatchInAnyOrderOfInitAndPost)
{
    for (int size : {2, 5}) {
        Team team(job(), some_ranks(size));
        Batch batch(team);
        add_every_kind(batch, [](const Spec &spec, uint64_t index) { return persistent(tagged(spec, mix(index))); });
        ASSERT_RIGHT(batch.init(Batch::at_random).post(Batch::opposed).wait());
        ASSERT_RIGHT(batch.post(Batch::at_random).finish());
    }
}

TEST(Tags, EveryBitCountsAndEveryValueIsLegal)
{
    Team team(job(), some_ranks(3));
    for (size_t count : {small_count, 2 * medium_count}) {
        Batch batch(team);
        for (uint64_t base : {uint64_t{0}, UINT64_MAX})
            for (int bit = 0; bit <= 64; bit++)
                batch.add(tagged(seeded({UCC_COLL_TYPE_ALLREDUCE, count}, base + bit + bit),
                                 base ^ (bit < 64 ? uint64_t{1} << bit : 0)));
        ASSERT_RIGHT(batch.init(Batch::at_random).post(Batch::opposed).finish());
    }
}

TEST(Tags, NeverMeetUntaggedCollectivesAndTakeNoPlaceInTheirOrder)
{
    Team team(job(), some_ranks(3));
    Batch with_tags(team), without(team);
    for (uint64_t index = 0; index < 20; index++) {
        with_tags.add(tagged(seeded({}, index), index));
        without.add(seeded({}, 100 + index));
    }
    auto only = [](bool odd) {
        return [odd](int rank, int count) { return rank % 2 == odd ? first_ranks(count) : std::vector<int>{}; };
    };
    with_tags.init(only(false)).post(only(false));
    without.init(Batch::in_order).post(Batch::opposed);
    with_tags.init(only(true)).post(only(true));
    ASSERT_RIGHT(without.finish() + with_tags.finish());
}

TEST(Tags, EqualOnesMatchInPostOrder)
{
    Team team(job(), some_ranks(4));
    Batch batch(team);
    add_every_kind(batch, [](const Spec &spec, uint64_t) { return tagged(spec, 7); });
    ASSERT_RIGHT(batch.init(Batch::at_random).post(Batch::in_order).finish());
}

TEST(Tags, MayBeUsedAgainAsSoonAsTheLocalRequestCompletes)
{
    constexpr uint64_t uses = 120;
    Team team(job(), some_ranks(4));
    std::vector<std::unique_ptr<Request>> current(team.size());
    std::vector<uint64_t> started(team.size());
    auto step = [&](int rank) {
        if (current[rank] && current[rank]->test() == UCC_INPROGRESS)
            return false;
        EXPECT_EQ(current[rank] ? current[rank]->test() : UCC_OK, UCC_OK);
        EXPECT_EQ(current[rank] ? current[rank]->problem() : "", "");
        if (started[rank] == uses)
            return true;
        current[rank] =
            std::make_unique<Request>(team, rank, tagged(random_spec(started[rank]++, team.size(), 50000), 7));
        require(current[rank]->init_and_post(), "init and post");
        return false;
    };
    ASSERT_TRUE(team.progress_until([&] {
        return static_cast<size_t>(std::count_if(team.local().begin(), team.local().end(), step)) ==
               team.local().size();
    }));
}

TEST(Tags, OnTwoTeamsNeverMeet)
{
    Team first(job(), some_ranks(3)), second(job(), some_ranks(3));
    Batch batch(first);
    for (size_t count : {small_count, large_count})
        for (const Team *team : {&first, &second})
            batch.add(tagged(seeded({UCC_COLL_TYPE_ALLREDUCE, count}, team == &first), count), team);
    ASSERT_RIGHT(batch.init(Batch::opposed).post(Batch::opposed).finish());
}

TEST(Tags, Tag16NamesTheSameSpace)
{
    Team team(job(), 2);
    for (uint16_t tag : {0, 0x7fff, 0x8000, 0xffff}) {
        Collective collective(team, seeded({}, tag)), above(team, tagged({}, tag + 0x10000));
        for (const auto &request : collective.requests()) {
            request->args().mask |= request->rank() ? UCC_COLL_ARGS_FIELD_TAG16 : UCC_COLL_ARGS_FIELD_TAG;
            if (request->rank())
                request->args().tag16 = tag;
            else
                request->args().tag = tag;
        }
        above.init().post();
        ASSERT_RIGHT(collective.init().post().finish() + above.finish());
    }
}

TEST(Tags, ACollectiveThatWaitsHoldsNothingThatAnotherNeeds)
{
    NEEDS_ONE_PROCESS();
    constexpr int late = 2;
    Team team(job(), some_ranks(4));
    std::vector<std::unique_ptr<Collective>> stuck;
    for (uint64_t tag = 0; tag < 160; tag++) {
        size_t count = tag < 32 ? large_count : tag < 96 ? medium_count : small_count;
        stuck.push_back(std::make_unique<Collective>(team, tagged(seeded({all_kinds()[tag % 16], count}, tag), tag)));
        for (const auto &request : stuck.back()->init().requests())
            ASSERT_OK(request->rank() == late ? UCC_OK : request->post());
        team.progress();
    }
    for (ucc_coll_type_t kind : all_kinds())
        for (size_t count : {small_count, large_count})
            ASSERT_RIGHT(run(team, {kind, count}));
    for (auto each = stuck.rbegin(); each != stuck.rend(); ++each) {
        ASSERT_OK((*each)->at(late)->post());
        ASSERT_RIGHT((*each)->finish());
    }
}

static ActiveSet random_set(uint64_t seed, int team_size)
{
    int start = static_cast<int>(mix(seed, 1) % team_size), step = 1 + static_cast<int>(mix(seed, 2) % 3);
    bool downwards = mix(seed, 3) % 2;
    int room = (downwards ? start : team_size - 1 - start) / step + 1;
    return {start, downwards ? -step : step, mix(seed, 4) % 2 ? room : 1 + static_cast<int>(mix(seed, 5) % room)};
}

TEST(ActiveSets, WorkForEveryCollectiveWithAnyStride)
{
    Team team(job(), job().size());
    int last = team.size() - 1;
    for (ActiveSet set : {ActiveSet{0, 2, last / 2 + 1}, {last, -1, last + 1}, {last, -3, last / 3 + 1}, {1, 5, 1}}) {
        for (ucc_coll_type_t kind : all_kinds()) {
            for (size_t count : {small_count, 3 * medium_count}) {
                Spec spec = on_set(seeded({kind, count}, kind + count), set);
                spec.root = static_cast<int>(spec.seed % set.size);
                spec.op = count == small_count ? UCC_OP_AVG : UCC_OP_SUM;
                ASSERT_RIGHT(run(team, spec.seed % 3 ? tagged(spec, 5) : spec));
            }
        }
    }
    // Those that were left out have kept their place in the team's order.
    ASSERT_RIGHT(run(team, {}));
}

TEST(ActiveSets, ThatDifferNeverMeetThoughTheirTagsAreEqual)
{
    NEEDS_ONE_PROCESS();
    Team team(job(), some_ranks(5));
    Batch batch(team);
    uint64_t seed = 0;
    for (ActiveSet set : {ActiveSet{0, 1, 2}, {1, -1, 2}, {0, 1, 3}, {0, 2, 2}, {0, 2, 3}, {4, -2, 3}, {1, 1, 2}}) {
        batch.add(on_set(seeded({UCC_COLL_TYPE_ALLGATHER}, seed++), set));
        batch.add(tagged(on_set(seeded({UCC_COLL_TYPE_ALLGATHER}, seed++), set), 0));
    }
    batch.add(seeded({UCC_COLL_TYPE_ALLGATHER}, seed++));
    batch.add(tagged(seeded({UCC_COLL_TYPE_ALLGATHER}, seed), 0));
    ASSERT_RIGHT(batch.init(Batch::at_random).post(Batch::opposed).finish());
}

TEST(ActiveSets, OfTwoAreTaggedSendAndReceive)
{
    Team team(job(), some_ranks(4));
    Batch batch(team);
    uint64_t seed = 0;
    for (int from = 0; from < team.size(); from++)
        for (int to = 0; to < team.size(); to++)
            for (size_t count : {small_count, large_count})
                if (from != to)
                    batch.add(
                        tagged(on_set(seeded({UCC_COLL_TYPE_BCAST, count}, seed++), {from, to - from, 2}), count));
    ASSERT_RIGHT(batch.init(Batch::at_random).post(Batch::at_random).finish());
}

TEST(Eager, ASmallSendFinishesBeforeItsReceiverPosts)
{
    NEEDS_ONE_PROCESS();
    Team team(job(), 5);
    Collective message(team, tagged(on_set({UCC_COLL_TYPE_BCAST, small_count}, {4, -3, 2}), 9));
    ASSERT_OK(message.at(4)->init_and_post());
    EXPECT_TRUE(team.progress_until([&] { return message.at(4)->test() == UCC_OK; }, 5));
    ASSERT_OK(message.at(1)->init_and_post());
    ASSERT_RIGHT(message.finish());
}

// A random order in which the collectives that `fixed` puts into one class keep theirs.
static std::vector<int> order_keeping(const std::vector<std::string> &fixed, uint64_t seed)
{
    std::vector<int> order = shuffled(static_cast<int>(fixed.size()), seed);
    for (size_t i = 0; i < order.size(); i++)
        for (size_t j = i + 1; j < order.size(); j++)
            if (order[j] < order[i] && !fixed[order[i]].empty() && fixed[order[i]] == fixed[order[j]])
                std::swap(order[i], order[j]);
    return order;
}

// --gtest_random_seed=N tries other cases.
TEST(Property, RandomCollectivesInADifferentOrderOnEachRank)
{
    static const uint64_t near[] = {0, uint64_t{1} << 15, uint64_t{1} << 16, uint64_t{1} << 32, uint64_t{1} << 63};
    for (uint64_t round = 0; round < 16; round++) {
        uint64_t seed = mix(round, testing::GTEST_FLAG(random_seed)), draws = 0;
        auto below = [&](uint64_t limit) { return mix(seed, draws++) % limit; };
        Team team(job(), some_ranks(2 + static_cast<int>(round % 8), seed));
        Batch batch(team);
        std::vector<std::string> init_classes, post_classes;
        const uint64_t bases[] = {0, UINT64_MAX, mix(seed)};
        for (int index = 0; index < 40; index++) {
            std::optional<ActiveSet> set;
            if (below(3) == 0)
                set = random_set(below(1000), team.size());
            Spec spec = persistent(random_spec(below(1000000), set ? set->size : team.size(), 400000 / team.size()));
            spec.set = set;
            if (below(4))
                spec.tag = bases[below(3)] ^ near[below(5)];
            batch.add(spec);
            bool numbered = !spec.tag && !set;
            init_classes.emplace_back(numbered ? "untagged" : "");
            post_classes.push_back(numbered ? "" : format("%d %" PRIx64, spec.tag.has_value(), spec.tag.value_or(0)));
            if (set && set->size < team.size())
                post_classes.back() += format(" %d %d", set->start, set->size);
        }
        batch.init([&](int rank, int) { return order_keeping(init_classes, mix(seed, rank)); });
        for (int run = 1; run <= 2; run++) {
            batch.post([&](int rank, int) { return order_keeping(post_classes, mix(seed, rank, run)); });
            ASSERT_RIGHT(run == 1 ? batch.wait() : batch.finish()) << "in round " << round;
        }
    }
}
