// Several threads on one context, with UCC_THREAD_MULTIPLE.
#include "conformance/suite.h"

#include <atomic>
#include <thread>

static std::unique_ptr<Job> threaded_job(int size)
{
    Options options = config().options;
    options.thread_mode = UCC_THREAD_MULTIPLE;
    return new_job(size, options);
}

// Runs `count` threads on each local rank.
static void in_threads(const Team &team, int count, const std::function<void(int rank, int thread)> &body)
{
    std::vector<std::thread> threads;
    for (int rank : team.local())
        for (int thread = 0; thread < count; thread++)
            threads.emplace_back(body, rank, thread);
    for (std::thread &thread : threads)
        thread.join();
}

static void progress_until(const Team &team, int rank, const std::function<bool()> &done)
{
    for (double start = now(); !done(); sleep_for(20e-6)) {
        NoYield sleeps_instead;
        for (int call = 0; call < 4; call++)
            ucc_context_progress(team.context(rank));
        if (now() - start > Team::patience)
            fatal(format("a thread of rank %d hangs", rank));
    }
}

TEST(Threads, AnyMayInitPostProgressAndFinalizeOnOneTeam)
{
    constexpr int threads = 3, each = 30;
    auto own = threaded_job(4);
    Team team(*own, own->size());
    in_threads(team, threads, [&](int rank, int thread) {
        // Which thread runs a collective differs by rank.
        std::vector<int> order = shuffled(threads * each, rank);
        std::vector<std::unique_ptr<Request>> requests;
        for (int i = thread * each; i < (thread + 1) * each; i++) {
            Spec spec = tagged(random_spec(order[i], team.size(), 100000), mix(order[i]));
            requests.push_back(std::make_unique<Request>(team, rank, spec));
            ASSERT_OK(requests.back()->init_and_post());
        }
        for (const auto &request : requests) {
            progress_until(team, rank, [&] { return request->test() != UCC_INPROGRESS; });
            ASSERT_OK(request->test());
            ASSERT_OK(request->finalize());
            ASSERT_RIGHT(request->problem());
        }
    });
}

// As PyTorch does.
TEST(Threads, OnePostsWhileAnotherProgressesAndFinalizes)
{
    constexpr int total = 80;
    auto own = threaded_job(3);
    Team team(*own, own->size());
    std::vector<std::vector<std::atomic<Request *>>> posted;
    for (int rank = 0; rank < team.size(); rank++)
        posted.emplace_back(total);
    in_threads(team, 2, [&](int rank, int thread) {
        for (int index = 0; index < total && thread == 0; index++) {
            Spec spec = random_spec(index, team.size(), 100000);
            spec.timeout = 1800;
            auto request = std::make_unique<Request>(team, rank, spec);
            require(request->init_and_post(), "init and post");
            posted[rank][index] = request.release();
        }
        for (int index = 0; index < total && thread == 1; index++) {
            std::atomic<Request *> &slot = posted[rank][index];
            progress_until(team, rank, [&] { return slot && slot.load()->test() != UCC_INPROGRESS; });
            std::unique_ptr<Request> request(slot);
            EXPECT_EQ(request->test(), UCC_OK);
            EXPECT_EQ(request->problem(), "");
        }
    });
}

TEST(Threads, MakeAndDestroyTeamsOnOneContextAtOnce)
{
    auto own = threaded_job(3);
    Team world(*own, own->size());
    std::vector<int> ranks = first_ranks(own->size());
    in_threads(world, 3, [&](int rank, int thread) {
        for (uint64_t round = 0; round < 15; round++) {
            std::vector<ucc_team_h> handles(ranks.size());
            ucc_context_h context = own->context(rank);
            ucc_team_params_t params = mapped_team_params(ranks, rank, thread);
            ASSERT_OK(ucc_team_create_post(&context, 1, &params, &handles[rank]));
            Team team(*own, ranks, handles);
            Request request(team, rank, random_spec(mix(round, thread), team.size(), 20000));
            ASSERT_OK(request.init_and_post());
            progress_until(team, rank, [&] { return request.test() != UCC_INPROGRESS; });
            ASSERT_OK(request.test());
            ASSERT_RIGHT(request.problem());
        }
    });
}
