// Collectives that are ordered with streams.
#include "buffers.h"

#include <atomic>
#include <thread>

// One stream of one rank, with two sums of a buffer that it fills, and then a copy of the result.
class StreamedSums
{
public:
    StreamedSums(ucc_team_h team, size_t count, uint64_t tag = 0)
        : data_(std::vector<int>(count)), result_(data_.values()), bytes_(count * sizeof(int))
    {
        ucc_ee_params_t params{UCC_EE_CUDA_STREAM, stream, sizeof stream};
        require(ucc_ee_create(team, &params, &engine_), "ucc_ee_create");
        for (ucc_coll_req_h &request : requests_) {
            ucc_coll_args_t args = data_.sum();
            args.mask |= UCC_COLL_ARGS_FIELD_TAG;
            args.tag = tag;
            require(ucc_collective_init(&args, &request, team), "ucc_collective_init");
        }
        // The first use of one of CUDA's own kernels may wait for a held stream, and this thread plays all ranks.
        gpu_stream_fill(stream, data_.data(), 0, bytes_);
        gpu_stream_copy(stream, result_.data(), data_.data(), bytes_);
        gpu_stream_synchronize(stream);
    }

    void trigger(int byte)
    {
        gpu_stream_fill(stream, data_.data(), byte, bytes_);
        for (ucc_coll_req_h request : requests_) {
            ucc_ev_t event{UCC_EVENT_COMPUTE_COMPLETE, nullptr, 0, request}, *posted;
            ASSERT_OK(ucc_collective_triggered_post(engine_, &event));
            ASSERT_OK(ucc_ee_get_event(engine_, &posted));
            EXPECT_EQ(posted->ev_type, UCC_EVENT_COLLECTIVE_POST);
            ASSERT_OK(ucc_ee_ack_event(engine_, posted));
        }
        gpu_stream_copy(stream, result_.data(), data_.data(), bytes_);
    }

    // The fill is on another stream. The requests have one tag, so the second waits for the first.
    void post_after(void *other, int byte)
    {
        gpu_stream_fill(other, data_.data(), byte, bytes_);
        for (ucc_coll_req_h request : requests_)
            ASSERT_OK(tutti_collective_post_after(request, other));
        ASSERT_OK(tutti_stream_wait(stream, requests_[1]));
        gpu_stream_copy(stream, result_.data(), data_.data(), bytes_);
    }

    // Never calls progress. Without a byte the sums must have failed.
    void finish(std::optional<int> byte, int ranks)
    {
        gpu_stream_synchronize(stream);
        for (ucc_coll_req_h request : requests_) {
            while (ucc_collective_test(request) == UCC_INPROGRESS)
                std::this_thread::yield();
            EXPECT_EQ(ucc_collective_test(request) == UCC_OK, byte.has_value());
            ucc_collective_finalize(request);
        }
        require(ucc_ee_destroy(engine_), "ucc_ee_destroy");
        gpu_stream_destroy(stream);
        EXPECT_TRUE(!byte ||
                    result_.values() == std::vector<int>(bytes_ / sizeof(int), *byte * 0x01010101 * ranks * ranks));
    }

    void *const stream = gpu_stream_create();

private:
    Ints data_, result_;
    size_t bytes_;
    ucc_ee_h engine_;
    ucc_coll_req_h requests_[2];
};

// Their contexts get progress threads, so they are not the shared ones.
class Streams : public testing::Test
{
protected:
    std::vector<std::unique_ptr<StreamedSums>> sums_of(const Team &team, size_t count, uint64_t tag = 0)
    {
        std::vector<std::unique_ptr<StreamedSums>> ranks;
        for (int rank : team.local())
            ranks.push_back(std::make_unique<StreamedSums>(team.handle(rank), count, tag));
        return ranks;
    }

    void pause(void *stream)
    {
        __atomic_store_n(&go_, false, __ATOMIC_RELEASE);
        gpu_stream_pause(stream, &go_);
    }

    // A collective that starts too soon has had its chance by then.
    void go_soon()
    {
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
        __atomic_store_n(&go_, true, __ATOMIC_RELEASE);
    }

    std::unique_ptr<Job> own = new_job(2, config().options);

private:
    bool go_ = false;
};

TEST_F(Streams, ACollectiveRunsBetweenTheEarlierAndTheLaterWorkOrFailsAndLetsThatGoOn)
{
    for (size_t count : {small_count, size_t{1} << 20, large_count}) {
        bool aborts = count == large_count;
        Team team(*own, own->size());
        auto ranks = sums_of(team, count);
        for (const auto &rank : ranks) {
            pause(rank->stream);
            rank->trigger(1);
        }
        if (aborts)
            tutti_team_abort(team.handle(team.local()[0]));
        go_soon();
        for (const auto &rank : ranks)
            rank->finish(aborts ? std::nullopt : std::optional(1), team.size());
    }
}

TEST_F(Streams, OfOneRankMayTakeTheirCollectivesInAnyOrder)
{
    constexpr int streams = 3;
    Team team(*own, own->size());
    std::vector<std::vector<std::unique_ptr<StreamedSums>>> by_tag;
    for (int tag = 0; tag < streams; tag++)
        by_tag.push_back(sums_of(team, tag ? large_count : small_count, tag));
    for (size_t i = 0; i < team.local().size(); i++) {
        for (int turn = 0; turn < streams; turn++) {
            int tag = team.local()[i] % 2 ? streams - 1 - turn : turn;
            by_tag[tag][i]->trigger(tag + 1);
        }
    }
    for (int tag = 0; tag < streams; tag++) {
        for (const auto &rank : by_tag[tag])
            rank->finish(tag + 1, team.size());
    }
}

TEST_F(Streams, OneMayStartACollectiveAndAnotherWaitForIt)
{
    Team team(*own, own->size());
    auto ranks = sums_of(team, large_count);
    void *other = gpu_stream_create();
    pause(other);
    for (const auto &rank : ranks)
        rank->post_after(other, 3);
    go_soon();
    for (const auto &rank : ranks)
        rank->finish(3, team.size());
    gpu_stream_synchronize(other);
    gpu_stream_destroy(other);
}

static void run_while_held(const Team &team, const Spec &spec)
{
    Collective collective(team, spec);
    bool go = false;
    std::vector<void *> streams;
    for (const auto &request : collective.init().requests()) {
        void *stream = streams.emplace_back(gpu_stream_create());
        gpu_stream_pause(stream, &go);
        ASSERT_OK(request->post_by([&](ucc_coll_req_h handle) { return tutti_collective_post_after(handle, stream); }));
    }
    for (size_t i = 0; i < streams.size(); i++)
        ASSERT_OK(tutti_stream_wait(streams[i], collective.requests()[i]->handle()));
    __atomic_store_n(&go, true, __ATOMIC_RELEASE);
    for (void *stream : streams) {
        gpu_stream_synchronize(stream);
        gpu_stream_destroy(stream);
    }
    ASSERT_RIGHT(collective.finish());
}

static void run_triggered(const Team &team, const Spec &spec, const std::vector<void *> &streams)
{
    Collective collective(team, spec);
    std::vector<std::pair<void *, ucc_ee_h>> engines;
    for (const auto &request : collective.init().requests()) {
        ucc_ee_params_t params{UCC_EE_CUDA_STREAM, streams[engines.size()], sizeof(void *)};
        ASSERT_OK(ucc_ee_create(team.handle(request->rank()), &params,
                                &engines.emplace_back(params.ee_context, nullptr).second));
    }
    std::vector<std::thread> ranks;
    // Filling a rank's buffers may wait for the streams of the others.
    std::atomic<size_t> filled{0};
    for (size_t i = 0; i < engines.size(); i++)
        ranks.emplace_back([&, i] {
            EXPECT_EQ(UCC_OK, collective.requests()[i]->post_by([&](ucc_coll_req_h handle) {
                for (filled++; filled < engines.size();)
                    std::this_thread::yield();
                ucc_ev_t event{UCC_EVENT_COMPUTE_COMPLETE, nullptr, 0, handle};
                return ucc_collective_triggered_post(engines[i].second, &event);
            }));
            gpu_stream_synchronize(engines[i].first);
        });
    for (std::thread &rank : ranks)
        rank.join();
    ASSERT_RIGHT(collective.finish());
    for (auto [stream, engine] : engines)
        ASSERT_OK(ucc_ee_destroy(engine));
}

TEST_F(Streams, WaitForEveryKindAndTypeInAnyMemory)
{
    Team team(*own, own->size());
    for (const Memory *memory : {&device_memory, &managed_memory, &virtual_memory, &host_memory}) {
        for (ucc_coll_type_t kind : all_kinds()) {
            Spec spec{kind, memory == &managed_memory ? medium_count : large_count};
            spec.memory = memory;
            spec.seed = kind + memory->type;
            spec.placement = mix(spec.seed, 0) % 2 ? Placement::in_place : Placement::separate;
            run_while_held(team, spec);
        }
    }
    for (ucc_datatype_t type = UCC_DT_INT8; type <= UCC_DT_BFLOAT16; type += 8) {
        Spec spec{UCC_COLL_TYPE_ALLREDUCE, 20011, type};
        spec.seed = type;
        run_while_held(team, spec);
    }
}

TEST_F(Streams, CopyShortCollectivesByThemselvesAndAllWhereWeHaveNoContext)
{
    // Once the context is ruled out, that holds for the process.
    for (const char *may_have_context : {"y", gpu_simulation ? "n" : "y"}) {
        own = new_job(2, config().options.with(
                             {{"UCC_TL_CUDA_LEAST_BYTES", "256k"}, {"UCC_OWN_CUDA_CONTEXT", may_have_context}}));
        Team team(*own, own->size());
        std::vector<void *> streams(team.local().size());
        std::generate(streams.begin(), streams.end(), gpu_stream_create);
        for (ucc_coll_type_t kind : all_kinds()) {
            for (Placement placement : {Placement::in_place, Placement::separate}) {
                Spec spec{kind, *may_have_context == 'y' ? medium_count : 2 * large_count};
                spec.placement = placement;
                spec.seed = kind;
                run_triggered(team, spec, streams);
            }
        }
        std::for_each(streams.begin(), streams.end(), gpu_stream_destroy);
    }
}

TEST_F(Streams, AreReleasedWhileTheirThreadWaitsInsideCuda)
{
    Team team(*own, own->size());
    for (int obstacle = 0; obstacle < GPU_OBSTACLES; obstacle++) {
        for (size_t count : {small_count, large_count}) {
            auto ranks = sums_of(team, count);
            for (const auto &rank : ranks) {
                pause(rank->stream);
                rank->trigger(2);
            }
            std::thread later([&] { go_soon(); });
            gpu_stream_obstruct(ranks[0]->stream, static_cast<gpu_obstacle>(obstacle));
            later.join();
            for (const auto &rank : ranks)
                rank->finish(2, team.size());
        }
    }
}
