// Collectives that lie on a stream whole, in graphs too. Each rank of the process has a thread.
#include "buffers.h"

#include <atomic>
#include <thread>

namespace
{

bool has_gpu_each()
{
    return launched() && getenv("NCCL_HOSTID");
}

class Enqueued : public testing::Test
{
protected:
    // `body` calls meet() round all that may wait for the whole device: allocating, freeing and copying to the host.
    void on_each_rank(const std::function<void(int rank, ucc_team_h team, void *stream)> &body)
    {
        Team team(*own, own->size());
        std::vector<std::thread> threads;
        threads.reserve(team.local().size());
        for (int rank : team.local())
            threads.emplace_back([&, rank] {
                void *stream = gpu_stream_create();
                int is_alone = 0;
                EXPECT_EQ(tutti_team_prepare_enqueue(team.handle(rank), stream, &is_alone), UCC_OK);
                EXPECT_EQ(is_alone, has_gpu_each() || own->size() == 1);
                body(rank, team.handle(rank), stream);
                gpu_stream_destroy(stream);
            });
        for (std::thread &thread : threads)
            thread.join();
    }

    void meet()
    {
        size_t ranks = own->local().size();
        for (size_t goal = (arrivals_++ / ranks + 1) * ranks; arrivals_ < goal;)
            std::this_thread::yield();
    }

    void finish(void *stream)
    {
        gpu_stream_synchronize(stream);
        meet();
    }

    static std::string await_failure(ucc_team_h team)
    {
        for (double end = now() + 10; !tutti_team_failure(team) && now() < end;)
            sleep_for(0.01);
        return tutti_team_failure(team) ? tutti_team_failure(team) : "";
    }

    // The smallest mailbox takes many steps.
    std::unique_ptr<Job> own = new_job(3, config().options.with({{"UCC_TL_CUDA_MAILBOX_BYTES", "256k"}}));

private:
    std::atomic<size_t> arrivals_{0};
};

} // namespace

// Needs a process in which no stream has been used, so it comes first.
TEST(Nccl, ServesPostsInAnyOrderButNotTaggedOnesOrHostMemory)
{
    if (!has_gpu_each())
        GTEST_SKIP();
    auto own = new_job(2, config().options.with({{"UCC_TL_NCCL_LEAST_BYTES", "1k"}}));
    Team team(*own, own->size());
    const int rank = team.local()[0];
    std::vector<std::unique_ptr<Collective>> all;
    for (ucc_coll_type_t kind :
         {UCC_COLL_TYPE_ALLREDUCE, UCC_COLL_TYPE_REDUCE, UCC_COLL_TYPE_BCAST, UCC_COLL_TYPE_ALLGATHER,
          UCC_COLL_TYPE_ALLGATHERV, UCC_COLL_TYPE_ALLTOALL, UCC_COLL_TYPE_GATHER, UCC_COLL_TYPE_SCATTER}) {
        all.push_back(std::make_unique<Collective>(team, Spec{kind, large_count}));
        all.back()->init();
    }
    uint64_t before = tutti_device_get_counts().nccl;
    for (int index : shuffled(static_cast<int>(all.size()), rank))
        all[index]->post();
    for (const auto &collective : all)
        ASSERT_RIGHT(collective->finish());
    EXPECT_EQ(tutti_device_get_counts().nccl - before, all.size());

    Spec mixed{UCC_COLL_TYPE_ALLREDUCE, large_count};
    ASSERT_RIGHT(run(team, tagged(mixed, 1)));
    mixed.memory = rank ? &host_memory : &device_memory;
    ASSERT_RIGHT(run(team, mixed));
    EXPECT_EQ(tutti_device_get_counts().nccl - before, all.size());

    auto exacting =
        new_job(2, config().options.with({{"UCC_TL_NCCL_LEAST_BYTES", "1k"}, {"UCC_TL_NCCL_KEEP_BITS", "y"}}));
    ASSERT_RIGHT(run(Team(*exacting, exacting->size()), {UCC_COLL_TYPE_ALLREDUCE, large_count, UCC_DT_FLOAT16}));
    EXPECT_EQ(tutti_device_get_counts().nccl - before, all.size());
}

// The host's own results are compared with MPFR's in test/reproducible.
TEST_F(Enqueued, AReproducibleReductionHasTheBitsThatItHasOnTheHost)
{
    own = new_job(6, config().options.with({{"UCC_TL_CUDA_MAILBOX_BYTES", "256k"}, {"UCC_TL_CUDA_LEAST_BYTES", "0"}}));
    on_each_rank([&](int rank, ucc_team_h team, void *stream) {
        auto reduce = [&](ucc_coll_args_t args) {
            EXPECT_EQ(tutti_collective_run(own->context(rank), team, &args), UCC_OK);
        };
        for (auto [level, op] : {std::pair{TUTTI_REPRODUCIBLE_ORDERED, UCC_OP_AVG},
                                 {TUTTI_REPRODUCIBLE_ORDERED, UCC_OP_PROD},
                                 {TUTTI_REPRODUCIBLE_EXACT, UCC_OP_SUM}}) {
            tutti_team_set_reproducible(team, level);
            for (auto [type, size] :
                 {std::pair{UCC_DT_FLOAT16, 2}, {UCC_DT_BFLOAT16, 2}, {UCC_DT_FLOAT32, 4}, {UCC_DT_FLOAT64, 8}}) {
                // Half of them are near 1 in every format, and the others any bits at all.
                std::vector<int> values(10002);
                for (size_t i = 0; i < values.size(); i++)
                    values[i] = static_cast<int>(i < 5000 ? mix(rank, i) : (mix(rank, i) & 0x807f807f) | 0x3f803f80);
                Ints posted(values), enqueued(values);
                ucc_coll_args_t args = posted.sum(type, values.size() * sizeof(int) / size);
                args.op = op;
                meet();
                reduce(args);
                args.dst.info.buffer = values.data();
                reduce(args);
                args.dst.info.buffer = enqueued.data();
                meet();
                bool is_exact = level == TUTTI_REPRODUCIBLE_EXACT;
                EXPECT_EQ(tutti_collective_enqueue(&args, team, stream), is_exact ? UCC_ERR_NOT_SUPPORTED : UCC_OK);
                finish(stream);
                EXPECT_TRUE(posted.values() == values) << type << " " << op;
                EXPECT_TRUE(is_exact || enqueued.values() == values) << type << " " << op;
            }
        }
    });
}

// The harness knows results only of requests, so these are captured posts, and each graph runs once.
TEST_F(Enqueued, EveryKindAndTypeIsCapturedOrRefusedOnAllRanks)
{
    Team team(*own, own->size());
    std::vector<Spec> specs;
    for (ucc_coll_type_t kind : all_kinds()) {
        for (size_t count : {small_count, large_count + 1}) {
            Spec &spec = specs.emplace_back(Spec{kind, count});
            spec.seed = kind + count;
            spec.placement =
                mix(spec.seed) % 2 && kind != UCC_COLL_TYPE_ALLTOALL ? Placement::in_place : Placement::separate;
        }
    }
    for (ucc_datatype_t type = UCC_DT_INT8; type <= UCC_DT_FLOAT128 && !has_gpu_each(); type += 8)
        specs.push_back({UCC_COLL_TYPE_ALLREDUCE, 1001, type, type < UCC_DT_FLOAT16 ? UCC_OP_MAX : UCC_OP_AVG});
    tutti_device_counts_t before = tutti_device_get_counts();
    for (const Spec &spec : specs) {
        bool is_unsized = spec.kind & (UCC_COLL_TYPE_ALLTOALLV | UCC_COLL_TYPE_GATHERV | UCC_COLL_TYPE_SCATTERV);
        bool is_wide = spec.type == UCC_DT_INT128 || spec.type == UCC_DT_UINT128 || spec.type == UCC_DT_FLOAT128;
        if (is_unsized && has_gpu_each() && spec.placement == Placement::in_place)
            continue;
        bool is_refused = team.size() > 1 && (is_wide || (is_unsized && !has_gpu_each()));
        Collective collective(team, spec);
        std::vector<std::thread> threads;
        for (const auto &request : collective.init().requests())
            threads.emplace_back([&, request = request.get()] {
                void *stream = gpu_stream_create();
                request->post_by([&](ucc_coll_req_h handle) {
                    if (has_gpu_each())
                        tutti_team_prepare_enqueue(team.handle(request->rank()), stream, nullptr);
                    meet();
                    gpu_capture_begin(stream);
                    ucc_status_t status = tutti_collective_post_after(handle, stream);
                    void *graph = gpu_capture_end(stream);
                    EXPECT_EQ(status, is_refused ? UCC_ERR_NOT_SUPPORTED : UCC_OK) << kind_name(spec.kind);
                    meet();
                    gpu_graph_launch(graph, stream);
                    finish(stream);
                    gpu_graph_destroy(graph);
                    return status;
                });
                gpu_stream_destroy(stream);
            });
        for (std::thread &thread : threads)
            thread.join();
        if (!is_refused) {
            ASSERT_RIGHT(collective.finish());
        }
    }
    tutti_device_counts_t after = tutti_device_get_counts();
    EXPECT_EQ(after.mailbox > before.mailbox, team.size() > 1);
    EXPECT_EQ(after.nccl > before.nccl, has_gpu_each());
    EXPECT_EQ(after.staged + after.direct, before.staged + before.direct);
}

TEST_F(Enqueued, GraphsAreReplayedBetweenOthersOnAnyStream)
{
    on_each_rank([&](int /* rank */, ucc_team_h team, void *stream) {
        void *other = gpu_simulation ? stream : gpu_stream_create();
        for (size_t count : {small_count, large_count}) {
            Ints data(std::vector<int>(count, 1));
            ucc_coll_args_t args = data.sum();
            meet();
            gpu_capture_begin(stream);
            EXPECT_EQ(tutti_collective_enqueue(&args, team, stream), UCC_OK);
            EXPECT_EQ(tutti_collective_enqueue(&args, team, stream), UCC_OK);
            void *graph = gpu_capture_end(stream);
            meet();
            unsigned expected = 1;
            for (int round = 0; round < 5; round++) {
                gpu_graph_launch(graph, stream);
                for (void *each : {stream, other, stream})
                    EXPECT_EQ(tutti_collective_enqueue(&args, team, each), UCC_OK);
                for (int sum = 0; sum < 5; sum++)
                    expected *= own->size();
            }
            finish(stream);
            gpu_graph_destroy(graph);
            EXPECT_TRUE(data.values() == std::vector<int>(count, static_cast<int>(expected)));
        }
        if (other != stream)
            gpu_stream_destroy(other);
    });
}

TEST_F(Enqueued, AnAbortATimeoutAndADisagreementFreeTheStreams)
{
    for (const std::string cause : {"aborted", "timed out", "disagree"}) {
        if (own->size() == 1 || (cause == "disagree" && has_gpu_each()))
            continue;
        on_each_rank([&](int rank, ucc_team_h team, void *stream) {
            Ints data(std::vector<int>(large_count, 1));
            ucc_coll_args_t args = data.sum(), first = args;
            args.flags |= UCC_COLL_ARGS_FLAG_TIMEOUT;
            args.timeout = cause == "timed out" ? 0.1 : 60;
            args.dst.info.count -= rank == 1;
            meet();
            EXPECT_EQ(tutti_collective_enqueue(&first, team, stream), UCC_OK);
            finish(stream);
            if (rank != 1 || cause == "disagree") {
                tutti_collective_enqueue(&args, team, stream);
            } else if (cause == "aborted") {
                sleep_for(0.1);
                tutti_team_abort(team);
            }
            finish(stream);
            EXPECT_EQ(occurrences(await_failure(team), cause), 1) << await_failure(team);
            EXPECT_LT(tutti_collective_enqueue(&args, team, stream), UCC_OK);
        });
    }
}

TEST_F(Enqueued, WhatCannotBeIsRefused)
{
    on_each_rank([&](int /* rank */, ucc_team_h team, void *stream) {
        Ints data({1}), on_host({1}, host_memory);
        ucc_coll_args_t with_tag = data.sum(), of_host = on_host.sum();
        with_tag.mask |= UCC_COLL_ARGS_FIELD_TAG;
        for (auto [args, cause] : {std::pair(&with_tag, "no tag"), std::pair(&of_host, "contiguous device memory")}) {
            EXPECT_EQ(tutti_collective_enqueue(args, team, stream), UCC_ERR_INVALID_PARAM);
            EXPECT_EQ(occurrences(tutti_last_error(), cause), 1);
        }
    });
}
