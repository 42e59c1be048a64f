// Failures in which no process dies: timeouts, ranks that disagree or stall, and aborts.
#include "conformance/suite.h"

#include <ucc/api/tutti.h>

#include <algorithm>
#include <cstring>
#include <regex.h>
#include <thread>

static const Spec allreduce{UCC_COLL_TYPE_ALLREDUCE, small_count};

static bool ended(Request &request)
{
    return request.test() <= UCC_OK;
}

// Each rank of a team has its own idea of the collective.
struct Trial {
    Trial(Job &job, const std::vector<int> &ranks, const std::function<Spec(int rank)> &spec_of) : team(job, ranks)
    {
        for (int rank : team.local())
            requests.push_back(std::make_unique<Request>(team, rank, spec_of(rank)));
    }
    bool ended() const
    {
        return std::all_of(requests.begin(), requests.end(), [](const auto &request) { return ::ended(*request); });
    }
    size_t errors() const
    {
        return std::count_if(requests.begin(), requests.end(), [](const auto &request) { return request->test() < 0; });
    }

    Team team;
    std::vector<std::unique_ptr<Request>> requests;
};

using Trials = std::vector<std::unique_ptr<Trial>>;

TEST(Timeouts, ALateRankGetsAnErrorOrTheRightData)
{
    NEEDS_ONE_PROCESS();
    constexpr int late = 2;
    Team everyone(job(), job().size());
    Trials trials;
    // The late rank has not posted, or has stopped in the middle.
    for (int steps : {-1, 0, 2}) {
        trials.clear();
        for (ucc_coll_type_t kind : all_kinds()) {
            for (size_t count : {small_count, 3 * large_count}) {
                trials.push_back(std::make_unique<Trial>(job(), std::vector<int>{0, 1, 5}, [&](int rank) {
                    Spec spec{kind, count, UCC_DT_INT32, UCC_OP_SUM, count == small_count || steps ? 0 : late};
                    spec.timeout = rank == late ? 0 : 0.02;
                    return spec;
                }));
                for (const auto &request : trials.back()->requests)
                    ASSERT_OK(request->rank() == late && steps < 0 ? request->init() : request->init_and_post());
                trials.back()->team.progress(steps);
            }
        }
        Team punctual(job(), 2);
        for (const auto &trial : trials) {
            for (int rank = 0; rank < late; rank++) {
                Request &request = *trial->requests[rank];
                wait_gently(punctual, [&] { return ended(request); });
                ASSERT_TRUE(request.test() == UCC_OK || request.test() == UCC_ERR_TIMED_OUT)
                    << describe(request.spec());
                ASSERT_RIGHT(request.problem());
                ASSERT_OK(request.finalize());
            }
        }
        for (const auto &trial : trials) {
            Request &request = *trial->requests[late];
            ASSERT_OK(steps < 0 ? request.post() : UCC_OK);
            wait_gently(everyone, [&] { return ended(request); });
            for (const auto &each : trial->requests)
                ASSERT_RIGHT(each->check_untouched());
        }
    }
    ASSERT_RIGHT(run(everyone, allreduce));
}

static int lines_matching(const std::string &log, const std::string &pattern)
{
    regex_t expression;
    if (regcomp(&expression, pattern.c_str(), REG_EXTENDED | REG_NEWLINE | REG_ICASE) != 0)
        fatal("bad pattern " + pattern);
    int count = 0;
    regmatch_t match;
    for (const char *at = log.c_str(); regexec(&expression, at, 1, &match, 0) == 0; count++)
        at = strchrnul(at + match.rm_eo, '\n');
    regfree(&expression);
    return count;
}

struct Disagreement {
    const char *field; // as a pattern
    uint64_t kinds;
    std::function<void(Spec &)> change;
};

constexpr uint64_t unrooted =
    UCC_COLL_TYPE_ALLREDUCE | UCC_COLL_TYPE_ALLGATHER | UCC_COLL_TYPE_ALLTOALL | UCC_COLL_TYPE_REDUCE_SCATTER;
constexpr uint64_t to_root = UCC_COLL_TYPE_REDUCE | UCC_COLL_TYPE_GATHER;
constexpr uint64_t from_root = UCC_COLL_TYPE_BCAST | UCC_COLL_TYPE_SCATTER;
constexpr uint64_t reductions = UCC_COLL_TYPE_ALLREDUCE | UCC_COLL_TYPE_REDUCE | UCC_COLL_TYPE_REDUCE_SCATTER;

static const Disagreement disagreements[] = {
    {"bytes|size", unrooted | to_root | from_root, [](Spec &spec) { spec.count--; }},
    {"bytes|size", unrooted | to_root | from_root,
     [](Spec &spec) { spec.count = spec.count == small_count ? large_count : small_count; }},
    {"bytes|size", unrooted, [](Spec &spec) { spec.count = 0; }},
    {"type", reductions, [](Spec &spec) { spec.type = UCC_DT_FLOAT32; }},
    {"operation", reductions, [](Spec &spec) { spec.op = UCC_OP_MAX; }},
    {"root", to_root | from_root, [](Spec &spec) { spec.root = spec.kind & to_root ? 3 : 1; }},
    {"collective", unrooted | to_root, [](Spec &spec) { spec.kind = UCC_COLL_TYPE_BARRIER; }},
    {"collective", UCC_COLL_TYPE_GATHER, [](Spec &spec) { spec.kind = UCC_COLL_TYPE_BCAST; }},
};

// Rank 3 of 4 differs in each way, in a team for each. Returns the log.
static std::string run_disagreements(Job &on, Trials &trials, std::vector<const char *> &fields)
{
    for (const Disagreement &disagreement : disagreements) {
        for (ucc_coll_type_t kind : all_kinds()) {
            for (size_t count : {small_count, large_count}) {
                if (!(kind & disagreement.kinds))
                    continue;
                fields.push_back(disagreement.field);
                trials.push_back(std::make_unique<Trial>(on, std::vector<int>{0, 1, 4, 3}, [&](int rank) {
                    Spec spec{kind, count};
                    if (rank == 3)
                        disagreement.change(spec);
                    return spec;
                }));
            }
        }
    }
    return capture_log([&] {
        for (const auto &trial : trials)
            for (const auto &request : trial->requests)
                ASSERT_OK(request->init_and_post());
        double posted = now();
        for (const auto &trial : trials)
            wait_gently(trial->team, [&] { return trial->ended(); });
        EXPECT_LT(now() - posted, 5);
    });
}

TEST(Disagreement, GivesAnErrorThatNamesTwoRanksAndTheField)
{
    NEEDS_ONE_PROCESS();
    Trials trials;
    std::vector<const char *> fields;
    std::string log = run_disagreements(job(), trials, fields);
    for (size_t i = 0; i < trials.size(); i++) {
        const Trial &trial = *trials[i];
        const Spec &usual = trial.requests[0]->spec(), &odd = trial.requests[3]->spec();
        SCOPED_TRACE(describe(usual) + " against " + describe(odd));
        for (const auto &request : trial.requests)
            EXPECT_EQ(request->problem(), "");
        // Only ranks that need nothing from across the disagreement may finish.
        EXPECT_GE(trial.errors(), usual.kind & unrooted ? 4 - (odd.count == 0) : 1);
        EXPECT_TRUE(usual.kind & from_root || trial.requests[0]->test() < UCC_OK);
        const char *message = nullptr;
        for (const auto &request : trial.requests)
            message = request->test() < UCC_OK ? tutti_team_failure(trial.team.handle(request->rank())) : message;
        ASSERT_NE(message, nullptr);
        EXPECT_TRUE(lines_matching(message, "rank [0-2].*rank 3|rank 3.*rank [0-2]|ranks ([0-2] and 3|3 and [0-2])") &&
                    lines_matching(message, fields[i]) && occurrences(log, message))
            << message;
    }
    ASSERT_RIGHT(run(Team(job(), job().size()), allreduce));
}

static Spec rooted(ucc_coll_type_t kind, int root, std::optional<uint64_t> tag, uint64_t seed = 1)
{
    Spec spec{kind, small_count, UCC_DT_INT32, UCC_OP_SUM, root, Placement::separate, tag};
    spec.seed = seed;
    return spec;
}

// Whether the team has failed, and one rank's message names two ranks and matches the pattern.
static bool names(const Team &team, const std::string &pattern)
{
    return std::any_of(team.local().begin(), team.local().end(), [&](int rank) {
        const char *message = tutti_team_failure(team.handle(rank));
        return message && lines_matching(message, "rank [0-9].*rank [0-9]") && lines_matching(message, pattern);
    });
}

static Request &post(Trial &trial, int rank, const Spec &spec)
{
    trial.requests.push_back(std::make_unique<Request>(trial.team, rank, spec));
    require(trial.requests.back()->init_and_post(), "init and post");
    return *trial.requests.back();
}

static Trial &new_trial(Trials &trials, const std::vector<int> &ranks)
{
    trials.push_back(std::make_unique<Trial>(job(), ranks, [](int) { return allreduce; }));
    trials.back()->requests.clear();
    return *trials.back();
}

// The first use of a tag can finish on some ranks though they disagree. The second is right, and has other data.
TEST(Disagreement, LeavesNothingForAnotherUseOfTheTag)
{
    NEEDS_ONE_PROCESS();
    Spec bcast = rooted(UCC_COLL_TYPE_BCAST, 0, 7), empty = bcast, other_root = rooted(UCC_COLL_TYPE_BCAST, 1, 7);
    Spec reduce = rooted(UCC_COLL_TYPE_REDUCE, 1, 7), sum = tagged(allreduce, 7), empty_sum = sum;
    empty.count = empty_sum.count = 0;
    const std::tuple<const char *, std::vector<Spec>, Spec> cases[] = {
        {"root", {bcast, other_root}, bcast},
        {"root", {bcast, other_root, other_root}, bcast},
        {"root", {reduce, rooted(UCC_COLL_TYPE_REDUCE, 2, 7), rooted(UCC_COLL_TYPE_REDUCE, 0, 7)}, reduce},
        {"size", {bcast, empty}, bcast},
        {"size", {empty, bcast}, bcast},
        {"size", {sum, empty_sum}, sum},
    };
    Trials trials;
    for (auto [field, first, second] : cases) {
        for (int pause : {0, 300}) {
            Trial &trial = new_trial(trials, some_ranks(static_cast<int>(first.size()), pause));
            second.seed = 2;
            for (int rank : trial.team.local()) {
                post(trial, rank, first[rank]);
                post(trial, rank, second);
                trial.team.progress(pause);
            }
        }
    }
    for (size_t i = 0; i < trials.size(); i++) {
        const Trial &trial = *trials[i];
        wait_gently(trial.team, [&] { return trial.ended() && names(trial.team, std::get<0>(cases[i / 2])); });
        for (const auto &request : trial.requests)
            EXPECT_EQ(request->problem(), "") << "case " << i / 2;
    }
}

// Each of these takes a second or two to be found, so they run side by side, each on a team of its own.
TEST(Silence, HidesNoDisagreementAndNoRefusal)
{
    NEEDS_ONE_PROCESS();
    Trials trials;
    std::vector<const char *> patterns;
    auto expect = [&](const char *pattern) -> Trial & {
        patterns.push_back(pattern);
        return new_trial(trials, {0, 5});
    };
    auto refuse = [](const Trial &trial, int rank, uint64_t tag) {
        Request request(trial.team, rank, rooted(UCC_COLL_TYPE_BCAST, 0, tag));
        request.args().root = 99;
        EXPECT_EQ(request.init(), UCC_ERR_INVALID_PARAM);
    };
    auto run_empty = [](const Trial &trial, uint64_t tags) {
        ucc_coll_args_t args = vector_args(UCC_COLL_TYPE_BCAST, nullptr, nullptr, 0, UCC_DT_INT8);
        args.mask = UCC_COLL_ARGS_FIELD_TAG;
        for (uint64_t i = 0; i < 2 * tags; i++) {
            ucc_coll_req_h request = nullptr;
            args.tag = 100 + i / 2;
            require(ucc_collective_init_and_post(&args, &request, trial.team.handle(i % 2)), "an empty bcast");
            require(ucc_collective_finalize(request), "ucc_collective_finalize");
        }
    };
    Spec empty = rooted(UCC_COLL_TYPE_BCAST, 0, {});
    empty.count = 0;

    // Later posts push it out of the journal before its rank calls progress.
    Trial &forgotten = expect("disagree on bcast number 0.*12 bytes");
    post(forgotten, 0, rooted(UCC_COLL_TYPE_BCAST, 0, {}));
    post(forgotten, 1, empty);
    forgotten.requests.pop_back();
    run_empty(forgotten, 300);

    // All only send: also with a tag past those that a team counts.
    Trial &uncounted = expect("the root");
    run_empty(uncounted, 4200);
    for (std::optional<uint64_t> tag : {std::optional<uint64_t>{}, {7}, {8}}) {
        Trial &trial = tag == 8 ? uncounted : expect("the root");
        for (int rank : {0, 1})
            post(trial, rank, rooted(UCC_COLL_TYPE_BCAST, rank, tag));
    }

    // All only receive, with the next use of the tag queued behind.
    Trial &queued = expect("the root");
    for (int rank : {0, 1}) {
        post(queued, rank, rooted(UCC_COLL_TYPE_BCAST, 1 - rank, 7));
        post(queued, rank, tagged(allreduce, 7));
    }

    Trial &refused = expect("rank 1 refused its arguments for bcast tag 0x7");
    refuse(refused, 1, 7);
    post(refused, 0, rooted(UCC_COLL_TYPE_BCAST, 1, 7));

    // No failure: all refuse a tag and one is then late to post it, or one tries again and is then late for the next.
    Trials healthy;
    Trial &all_refuse = new_trial(healthy, {0, 5}), &retried = new_trial(healthy, {0, 5});
    for (int rank : {0, 1})
        refuse(all_refuse, rank, 7);
    refuse(retried, 1, 7);
    ASSERT_RIGHT(run(retried.team, tagged(allreduce, 7)));
    for (const auto &trial : healthy)
        post(*trial, 0, tagged(allreduce, 7));

    double posted = now();
    for (size_t i = 0; i < trials.size(); i++) {
        const Trial &trial = *trials[i];
        wait_gently(trial.team, [&] { return trial.ended() && tutti_team_failure(trial.team.handle(0)); });
        EXPECT_TRUE(names(trial.team, patterns[i])) << patterns[i];
    }
    EXPECT_LT(now() - posted, 5);
    wait_gently(retried.team, [&] { return now() - posted > 1.5; });
    for (const auto &trial : healthy) {
        post(*trial, 1, tagged(allreduce, 7));
        wait_gently(trial->team, [&] { return trial->ended(); });
        EXPECT_EQ(trial->errors(), 0);
    }
}

// Runs each v collective with other counts on rank 3.
static Trials with_other_counts(Job &on)
{
    Trials trials;
    for (ucc_coll_type_t kind : all_kinds()) {
        for (size_t count : {size_t{100}, large_count}) {
            if (!is_v(kind))
                continue;
            trials.push_back(std::make_unique<Trial>(on, std::vector<int>{0, 1, 4, 3}, [&](int rank) {
                Spec spec{kind, count};
                spec.count_error = rank == 3 ? 7 : 0;
                return spec;
            }));
            for (const auto &request : trials.back()->requests)
                require(request->init_and_post(), "init and post");
        }
    }
    for (const auto &trial : trials)
        wait_gently(trial->team, [&] { return trial->ended(); });
    return trials;
}

TEST(Disagreement, OnVCountsIsAnErrorAndOverrunsNothing)
{
    NEEDS_ONE_PROCESS();
    for (const auto &trial : with_other_counts(job())) {
        EXPECT_GE(trial->errors(), 1) << describe(trial->requests[0]->spec());
        for (const auto &request : trial->requests)
            EXPECT_EQ(request->problem(), "");
    }
}

TEST(Disagreement, InStrictModeFailsEveryRankBeforeDataMoves)
{
    NEEDS_ONE_PROCESS();
    Job strict(5, config().options.with({{"UCC_STRICT", "y"}}));
    Trials trials;
    std::vector<const char *> fields;
    run_disagreements(strict, trials, fields);
    for (auto &trial : with_other_counts(strict))
        trials.push_back(std::move(trial));
    for (const auto &trial : trials) {
        EXPECT_EQ(trial->errors(), 4) << describe(trial->requests[3]->spec());
        for (const auto &request : trial->requests)
            EXPECT_FALSE(request->result_touched()) << describe(request->spec());
    }
    Team team(strict, 5);
    for (uint64_t seed = 0; seed < 100; seed++) {
        Spec spec = persistent(random_spec(seed, team.size(), 20000));
        ASSERT_RIGHT(run(team, seed % 2 ? tagged(spec, seed) : spec));
    }
}

TEST(Stalls, OneReportNamesTheCollectiveAndTheMissingRanks)
{
    NEEDS_ONE_PROCESS();
    Job impatient(6, config().options.with({{"UCC_STALL_REPORT_DELAY", "200ms"}}));
    Team team(impatient, first_ranks(6), [](ucc_team_params_t &params, int) { params.id = 4242; });
    Collective collective(team, tagged(allreduce, 0x7a6));
    collective.init();
    std::string log = capture_log([&] {
        for (int rank : {0, 1, 3, 4})
            ASSERT_OK(collective.at(rank)->post());
        // In steps, so that time in which the machine holds up this process does not count.
        for (int step = 0; step < 30; step++) {
            double start = now();
            wait_gently(team, [&] { return now() - start > 0.05; });
        }
    });
    EXPECT_EQ(occurrences(log, "\n"), 1);
    for (const char *part : {"4242", "0x7a6", "allreduce", "2 of 6 ranks.*rank 2.*rank 5"})
        EXPECT_EQ(lines_matching(log, part), 1) << part;
    for (int rank : {2, 5})
        ASSERT_OK(collective.at(rank)->post());
    ASSERT_RIGHT(collective.finish());
}

TEST(Aborts, FromAnotherThreadEndTheTeamOnAllRanksAndNoOther)
{
    NEEDS_ONE_PROCESS();
    Options options = config().options;
    options.thread_mode = UCC_THREAD_MULTIPLE;
    Job own(5, options);
    Team team(own, 5), other(own, 5);
    Collective pending(team, {UCC_COLL_TYPE_ALLTOALL, large_count});
    for (const auto &request : pending.init().requests())
        ASSERT_OK(request->rank() == 2 ? UCC_OK : request->post());
    std::thread([&] { EXPECT_EQ(tutti_team_abort(team.handle(4)), UCC_OK); }).join();
    wait_gently(team, [&] { return tutti_team_failure(team.handle(2)) != nullptr; });
    ASSERT_OK(pending.at(2)->post());
    wait_gently(team, [&] { return pending.finished(); });
    for (const auto &request : pending.requests()) {
        EXPECT_LT(request->test(), UCC_OK);
        EXPECT_EQ(request->problem(), "");
        EXPECT_EQ(lines_matching(tutti_team_failure(team.handle(request->rank())), "rank 4.*abort|abort.*rank 4"), 1);
    }
    ASSERT_RIGHT(run(other, {UCC_COLL_TYPE_ALLTOALL, large_count}));

    // Nobody has died, so the shrunken team has everyone.
    std::vector<ucc_team_h> handles(team.size());
    for (int rank : team.local())
        ASSERT_OK(tutti_team_shrink(team.handle(rank), &handles[rank]));
    ASSERT_RIGHT(run(Team(own, team.local(), handles), {UCC_COLL_TYPE_ALLGATHER, large_count}));
}

TEST(Aborts, SpareATeamThatAnMpiHasFreedWithACollectivePending)
{
    NEEDS_ONE_PROCESS();
    Job own(2, config().options.with({{"UCC_CLIENT", "checked_mpi"}}));
    Team aborted(own, 2);
    std::vector<int> members = {0, 1};
    ucc_team_h freed[2];
    ucc_coll_req_h barriers[2];
    for (int rank : members) {
        ucc_context_h context = own.context(rank);
        ucc_team_params_t params = mapped_team_params(members, rank, 7);
        ucc_coll_args_t args{};
        args.coll_type = UCC_COLL_TYPE_BARRIER;
        ASSERT_OK(ucc_team_create_post(&context, 1, &params, &freed[rank]));
        ASSERT_OK(ucc_team_create_test(freed[rank]));
        ASSERT_OK(ucc_collective_init_and_post(&args, &barriers[rank], freed[rank]));
        ASSERT_OK(ucc_team_destroy(freed[rank]));
        ASSERT_OK(tutti_team_abort(aborted.handle(rank)));
        aborted.progress();
    }
    for (ucc_coll_req_h barrier : barriers) {
        wait_gently(aborted, [&] { return ucc_collective_test(barrier) != UCC_INPROGRESS; });
        EXPECT_EQ(ucc_collective_test(barrier), UCC_OK);
        ASSERT_OK(ucc_collective_finalize(barrier));
    }
}

TEST(Aborts, LeaveNoMessageForTheNextTeamWithTheId)
{
    NEEDS_ONE_PROCESS();
    auto same_id = [](ucc_team_params_t &params, int) { params.id = 99; };
    for (size_t count : {small_count, medium_count, large_count}) {
        {
            Team team(job(), {0, 1, 5}, same_id);
            Request alone(team, 0,
                          {UCC_COLL_TYPE_ALLGATHER, count, UCC_DT_INT32, UCC_OP_SUM, 0, Placement::separate, 1});
            ASSERT_OK(alone.init_and_post());
            ASSERT_OK(tutti_team_abort(team.handle(0)));
            while (!ended(alone))
                ucc_context_progress(team.context(0));
        }
        Spec spec = tagged({UCC_COLL_TYPE_ALLGATHER, count}, 1);
        spec.seed = 2;
        ASSERT_RIGHT(run(Team(job(), {0, 1, 5}, same_id), spec));
    }
}

TEST(Faults, RanksWhoseSettingsDifferAllFailOrAllAgree)
{
    NEEDS_ONE_PROCESS();
    const Setting odd_ones[] = {
        {"UCC_TLS", "ucp,self", 1}, {"UCC_TLS", "self", 1}, {"UCC_TL_UCP_TUNE", "allreduce:@ring:inf", 1}};
    for (const Setting &odd : odd_ones) {
        std::string problem;
        std::string log = capture_log([&] {
            try {
                Job mixed(4, config().options.with({odd}));
                problem = run(Team(mixed, 4), {UCC_COLL_TYPE_ALLREDUCE, medium_count});
            } catch (const std::runtime_error &error) {
                printf("refused: %s\n", error.what());
            }
        });
        EXPECT_EQ(problem, "");
        EXPECT_TRUE(!occurrences(log, "refused") || lines_matching(log, "setting|TLS|transport")) << log;
    }
}
