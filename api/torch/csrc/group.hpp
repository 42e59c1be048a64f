// What all operations of a process group have in common: its team, its tags and options, and how one is started.
#pragma once

#include "joint_work.hpp"
#include "stream_work.hpp"

#include <torch/csrc/distributed/c10d/Backend.hpp>

namespace tutti
{

struct GroupOptions final : c10d::Backend::Options {
    explicit GroupOptions(Settings given = {}) : Options("tutti"), settings(std::move(given))
    {
    }

#ifdef C10D_BACKEND_HAS_HOOKS
    c10::intrusive_ptr<Options> clone() const override
    {
        return c10::make_intrusive<GroupOptions>(*this);
    }
#endif

    Settings settings;
};

// The tag that a thread gives its operations on one group.
struct ThreadTag {
    uint64_t value;
    bool is_inherited; // by a callback: then each collective takes the next of a series, and messages keep their own

    // Returns the one that they had.
    static std::optional<ThreadTag> exchange(uint64_t group, std::optional<ThreadTag> tag)
    {
        auto previous = all.extract(group);
        if (tag)
            all[group] = *tag;
        return previous ? std::optional(previous.mapped()) : std::nullopt;
    }

    static ThreadTag *find(uint64_t group)
    {
        auto found = all.empty() ? all.end() : all.find(group);
        return found == all.end() ? nullptr : &found->second;
    }

    static thread_local std::map<uint64_t, ThreadTag> all;
};

inline thread_local std::map<uint64_t, ThreadTag> ThreadTag::all;

// The finalizer of SplitMix64, which is one to one.
inline uint64_t mix(uint64_t word)
{
    word += 0x9e3779b97f4a7c15;
    word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
    word = (word ^ word >> 27) * 0x94d049bb133111eb;
    return word ^ word >> 31;
}

class Group : public c10d::Backend
{
public:
    using Handle = c10::intrusive_ptr<c10d::Work>;
    using Op = c10d::OpType;

    uint64_t serial() const
    {
        return observers_->serial;
    }

    const std::string getBackendName() const override
    {
        return "tutti";
    }

    c10::intrusive_ptr<Options> getBackendOptions() override
    {
        return options;
    }

    void setTimeout(std::chrono::milliseconds timeout) override
    {
        timeout_ = options->timeout = timeout;
    }

    void setSequenceNumberForGroup() override
    {
    }

    uint64_t getSequenceNumberForGroup() override
    {
        return collectives_ + messages_;
    }

    void abort() override
    {
        if (std::shared_ptr<Team> team = exchange_team(nullptr))
            team->abort();
    }

    void shutdown() override
    {
        std::shared_ptr<Team> team = exchange_team(nullptr);
        if (!team)
            return;
        Work::wind_up(*team);
        team->finish_enqueued();
        TORCH_CHECK_WITH(DistBackendError, !team->failed_a_stream || team->has_raised, team->failure(UCC_OK));
    }

    // PyTorch calls it for a group that has a `device_id`. With a GPU for each rank it then behaves as NCCL's does.
    void eagerConnectSingleDevice(at::Device gpu) override
    {
        int has_gpu_each = 0;
        if (gpu.is_cuda() && has_team())
            check(tutti_team_prepare_enqueue(team()->handle(), CurrentStream(gpu).handle, &has_gpu_each),
                  "connect the GPUs");
        enqueues_ = enqueues_ || has_gpu_each;
    }

    c10d::ErrorType getError() override
    {
        std::lock_guard lock(mutex_);
        if (!team_ || !tutti_team_failure(team_->handle()))
            return c10d::ErrorType::SUCCESS;
        return team_->status == UCC_ERR_TIMED_OUT ? c10d::ErrorType::TIMEOUT : c10d::ErrorType::COMM_ERROR;
    }

    // Operations start at once all the same. So supportsCoalescing stays false, and batch_isend_irecv gives a work for
    // each of them, as with Gloo.
    void startCoalescing() override
    {
        std::lock_guard lock(mutex_);
        coalesced_.clear();
        is_coalescing_ = true;
    }

    Handle endCoalescing() override
    {
        std::lock_guard lock(mutex_);
        is_coalescing_ = false;
        return c10::make_intrusive<JointWork>(rank_, std::exchange(coalesced_, {}));
    }

    void registerOnCompletionHook(Observers::CompletionHook &&hook) override
    {
        observers_->set_completion_hook(std::move(hook));
        onCompletionHook_ = [](const auto & /* info */) {}; // for hasHooks
    }

    void waitForPendingWorks() override
    {
        Work::wait_for_all(*team());
    }

    void enableCollectivesTiming() override
    {
        observers_->times = true;
    }

#ifdef C10D_BACKEND_HAS_HOOKS
    bool collectivesTimingEnabled() const override
    {
        return observers_->times;
    }

    bool supportsAbortHooks() const override
    {
        return true;
    }

    void registerAbortHook(int64_t id, c10d::AbortHook hook) override
    {
        observers_->set_abort_hook(id, std::move(hook));
    }

    void unregisterAbortHook(int64_t id) override
    {
        observers_->set_abort_hook(id, nullptr);
    }
#endif

    std::shared_ptr<Team> team() const
    {
        TORCH_CHECK_WITH(DistBackendError, !origin_.inherited(),
                         "tutti: a forked process cannot use its parent's group");
        std::lock_guard lock(mutex_);
        TORCH_CHECK_WITH(DistBackendError, team_,
                         "tutti: the group has been destroyed, or is still to be reconfigured");
        return team_;
    }

    const c10::intrusive_ptr<GroupOptions> options;

protected:
    Group(int rank, int size, const GroupOptions &given)
        : c10d::Backend(rank, size), options(c10::make_intrusive<GroupOptions>(given)), timeout_(given.timeout),
          observers_(std::make_shared<Observers>(GroupFacts{
              given.group_name, given.global_ranks_in_group.empty() ? first_ranks(size) : given.global_ranks_in_group}))
    {
        CompletionThread::get().start();
        init();
    }

    static Ranks first_ranks(int size)
    {
        Ranks ranks(size);
        std::iota(ranks.begin(), ranks.end(), 0);
        return ranks;
    }

    // What the options of all operations have in common.
    struct Manner {
        Manner() = default;
        template <typename Given> Manner(const Given &given) : timeout(given.timeout), async(given.asyncOp)
        {
        }
        std::chrono::milliseconds timeout = c10d::kUnsetTimeout;
        bool async = true;
        bool pinned = false; // CUDA tensors go by way of the host
    };

    bool has_team() const
    {
        std::lock_guard lock(mutex_);
        return bool(team_);
    }

    std::shared_ptr<Team> exchange_team(std::shared_ptr<Team> team)
    {
        if (origin_.inherited())
            return nullptr;
        std::lock_guard lock(mutex_);
        if (team) {
            team->observers = observers_;
            team->global_ranks = options->global_ranks_in_group;
            observers_->has_aborted = false;
            collectives_ = messages_ = untagged_ = 0;
        }
        return std::exchange(team_, std::move(team));
    }

    // A blocking call waits here, or has its stream wait. Op::UNKNOWN is a step that other ranks need not take.
    Handle run(Op type, Manner manner, at::TensorList inputs, at::TensorList results,
               c10::function_ref<void(Calls &)> describe)
    {
        std::shared_ptr<Team> team = this->team();
        Calls calls(rank_, size_, manner.pinned);
        describe(calls);
        Identity identity = identify(type);
        manner.timeout = manner.timeout >= 0ms ? manner.timeout : timeout_.load();
        bool is_capturing = calls.buffers.gpu && CurrentStream(*calls.buffers.gpu).is_capturing();
        bool tries_stream = calls.buffers.is_all_on_gpu() && (enqueues_ || is_capturing) && !identity.tag &&
                            !is_message(type) && type != Op::UNKNOWN;
        add_options(calls, manner, identity.tag);
        if (tries_stream) {
            auto work =
                c10::make_intrusive<StreamWork>(team, rank_, type, inputs, results, *calls.buffers.gpu, manner.async);
            if (work->launch(calls, *team))
                return coalesced(work);
        }
        TORCH_CHECK_NOT_IMPLEMENTED(!is_capturing, "tutti: this operation cannot be captured into a CUDA graph");
        // Threads share the default stream, and there a held operation would keep one with another tag from starting.
        bool holds_stream = calls.buffers.is_all_on_gpu() && !identity.tag && !host_must_wait() && type != Op::UNKNOWN;
        bool holds_now = holds_stream && !manner.async;
        if (holds_now && !tries_stream && calls.buffers.suits_pinned_memory()) {
            describe(calls = Calls(rank_, size_, true));
            add_options(calls, manner, identity.tag);
        }
        Buffers copies = holds_now ? calls.buffers.take_copies() : Buffers();
        auto work = c10::make_intrusive<Work>(team, rank_, identity, inputs, results, manner.timeout);
        work->launch(calls, holds_stream && !calls.buffers.copies_back());
        coalesced(work);
        if (manner.async)
            return work;
        try {
            work->wait(kNoTimeout);
        } catch (const pybind11::error_already_set &) {
            team->abort(); // the caller has no work to wait for, so nothing may go on writing its tensors
            throw;
        }
        copies.copy_back();
        return work;
    }

    Origin origin_;
    mutable std::mutex mutex_;
    std::atomic<std::chrono::milliseconds> timeout_;
    bool enqueues_ = is_set("TORCH_TUTTI_ENQUEUE"); // outside graphs too

private:
    Handle coalesced(Handle work)
    {
        if (is_coalescing_) {
            std::lock_guard lock(mutex_);
            coalesced_.push_back(work);
        }
        return work;
    }

    Identity identify(Op type)
    {
        bool is_collective = !is_message(type) && type != Op::UNKNOWN;
        Identity identity{type, is_collective ? ++collectives_ : is_message(type) ? ++messages_ : 0};
        if (ThreadTag *tag = ThreadTag::find(serial()); tag && !tag->is_inherited)
            identity.tag = identity.order = tag->value;
        else if (tag && is_collective)
            identity.tag = tag->value = mix(tag->value);
        if (is_collective)
            identity.lineage = mix(identity.tag ? ~*identity.tag : mix(++untagged_));
        return identity;
    }

    static void add_options(Calls &calls, Manner manner, std::optional<uint64_t> tag)
    {
        for (ucc_coll_args_t &args : calls.list) {
            args.timeout = std::chrono::duration<double>(manner.timeout).count();
            args.flags |= (args.timeout > 0 ? UCC_COLL_ARGS_FLAG_TIMEOUT : 0) |
                          (manner.async ? 0 : UCC_COLL_ARGS_HINT_OPTIMIZE_LATENCY);
            args.mask |= tag ? UCC_COLL_ARGS_FIELD_TAG : 0;
            args.tag = tag.value_or(args.tag);
        }
    }

    std::shared_ptr<Observers> observers_;
    std::shared_ptr<Team> team_;
    std::atomic<uint64_t> collectives_{0}, messages_{0}, untagged_{0};
    std::atomic<bool> is_coalescing_{false};
    JointWork::Parts coalesced_;
};

} // namespace tutti
