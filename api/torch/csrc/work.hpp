// One operation in flight, which may be several of the library's requests.
//
// The library's callback only counts. The rest, settle(), is done once, by whoever comes first: a thread that waits
// for the work or asks after it, or else the completion thread.
#pragma once

#include "calls.hpp"
#include "completion_thread.hpp"
#include "streams.hpp"

#include <torch/csrc/distributed/c10d/Work.hpp>

#include <utility>

namespace tutti
{

// How an operation is known, on every rank that takes part.
struct Identity {
    c10d::OpType type;
    uint64_t number;               // among the group's collectives, or its messages
    std::optional<uint64_t> tag;   // with which it matches
    std::optional<uint64_t> order; // the tag that the user gave: barriers wait for their own
    uint64_t lineage;              // from which its callbacks get their tags
};

class Work final : public c10d::Work
{
public:
    Work(const std::shared_ptr<Team> &team, int rank, const Identity &identity, at::TensorList inputs,
         at::TensorList results, std::chrono::milliseconds timeout)
        : c10d::Work(rank, identity.type, at::hasCallbacks() ? title_of(identity.type) : nullptr,
                     at::hasCallbacks() ? std::optional(inputs.vec()) : std::nullopt),
          identity(identity), group(team->observers->serial), team_(team), results_(results.begin(), results.end()),
          trace_(team->observers->begin(identity.type, identity.number, inputs, results, timeout))
    {
    }

    // With `holds_stream`, a wait makes the current stream wait in place of the host.
    void launch(Calls &calls, bool holds_stream)
    {
        std::shared_ptr<Team> team = team_.lock();
        std::optional<CurrentStream> stream;
        if (calls.buffers.gpu)
            stream.emplace(*calls.buffers.gpu);
        if (holds_stream)
            gpu_to_hold_ = calls.buffers.gpu;
        init_requests(calls, *team);
        buffers_ = std::move(calls.buffers);
        held_team_ = team;
        running_ = requests_.size();
        stand_by(0s);
        // The requests share a reference, since the user may drop the work at once.
        if (!requests_.empty())
            c10::raw::intrusive_ptr::incref(this);
        if (enlist(*team))
            attend([&] { post_requests(stream); });
    }

    // For the group's end. Finishes what peers may be waiting for, unless the user has given up a wait for it.
    static void wind_up(Team &team)
    {
        std::vector<Ref> works = unsettled(team);
        if (std::ranges::any_of(works, [](const Ref &work) { return work->given_up_.load(); }))
            team.abort();
        for (const Ref &work : works)
            if (!work->is_receive() || work->has_held_)
                work->wait_on(team, kNoTimeout);
        if (std::ranges::all_of(works, [](const Ref &work) { return work->settled_.load(); }))
            return;
        // An abort would also end what the other ranks are still doing.
        check(tutti_team_withdraw(team.handle()), "leave the group");
        for (const Ref &work : works)
            work->wait_on(team, kNoTimeout);
    }

    static void wait_for_all(Team &team)
    {
        for (const Ref &work : unsettled(team))
            if (!work->is_receive())
                work->wait_on(team, kNoTimeout);
        // Their hooks may still run on other threads.
        nap_until([&] { return !team.observers->running_hooks; }, [] { return false; }, {});
    }

    bool isCompleted() override
    {
        if (std::shared_ptr<Team> team = live_team()) {
            stand_by(watch_time);
            attend([&] { team->context->advance(); });
        }
        return settled_;
    }

    bool isSuccess() const override
    {
        return !exception();
    }

    std::exception_ptr exception() const override
    {
        return settled_ ? exception_ : nullptr;
    }

    // A timeout or an exception from a signal handler ends only the wait: the operation goes on.
    bool wait(std::chrono::milliseconds timeout) override
    {
        std::shared_ptr<Team> team = live_team();
        if (team && !(gpu_to_hold_ && timeout == kNoTimeout && hold_stream(*team)))
            wait_on(*team, timeout);
        synchronize();
        if (!exception())
            return true;
        if ((team = team_.lock()))
            team->has_raised = true;
        std::rethrow_exception(exception_);
    }

    void abort() override
    {
        if (std::shared_ptr<Team> team = live_team())
            team->abort();
    }

    std::vector<at::Tensor> result() override
    {
        TORCH_CHECK(has_held_ || isCompleted(), "tutti: wait for the work before asking for its result");
        return {results_.begin(), results_.end()};
    }

    int sourceRank() const override
    {
        return source_rank >= 0 ? source_rank.load() : c10d::Work::sourceRank();
    }

    uint64_t getSequencenumber() const override
    {
        return identity.number;
    }

    float getDuration() const override
    {
        TORCH_CHECK(settled_ && trace_.is_timed(),
                    "tutti: only work that has ended since timing was enabled has a duration");
        return std::chrono::duration<float, std::milli>(trace_.finished - trace_.started).count();
    }

#ifdef C10D_BACKEND_HAS_HOOKS
    bool hasFutureResult() const override
    {
        return true;
    }
#endif

    // The flight recorder asks this of all work, so it does not count as a wait.
    c10::intrusive_ptr<c10::ivalue::Future> getFutureResult() override
    {
        std::lock_guard lock(mutex_);
        if (settled_ && !outcome_)
            return finished_outcome(result_code());
        if (!outcome_)
            outcome_ = c10::make_intrusive<c10::ivalue::Future>(c10::IntType::get());
        return outcome_;
    }

    c10::intrusive_ptr<c10::ivalue::Future> getFuture() override
    {
        std::shared_ptr<Team> team = live_team();
        // Waits for a future cannot be seen from here, so asking for it counts as one.
        if (team)
            begin_waiting();
        std::unique_lock lock(mutex_);
        if (future_)
            return future_;
        // A future that knows its device makes each waiter's stream wait for the work of its callbacks.
        std::vector<c10::Device> gpus;
        if (!results_.empty() && results_[0].is_cuda())
            gpus.push_back(results_[0].device());
        future_ = c10::make_intrusive<c10::ivalue::Future>(c10::ListType::ofTensors(), gpus);
        if (settled_) {
            lock.unlock();
            fulfil();
        } else {
            CompletionThread::get().count_futures(team->context, 1);
        }
        return future_;
    }

    const Identity identity;
    const uint64_t group;
    std::atomic<int> source_rank{-1};

private:
    using Ref = c10::intrusive_ptr<Work>;
    static constexpr auto watch_time = 500ms; // the library looks for lost peers several times within this

    static std::vector<Ref> unsettled(Team &team)
    {
        std::vector<Ref> works;
        std::lock_guard lock(team.mutex);
        for (Work *work : team.unsettled)
            works.push_back(Ref::reclaim_copy(work));
        return works;
    }

    bool is_message() const
    {
        return tutti::is_message(opType_);
    }

    bool is_receive() const
    {
        return is_message() && opType_ != c10d::OpType::SEND;
    }

    c10d::WorkResult result_code() const
    {
        using Result = c10d::WorkResult;
        return !exception_ ? Result::SUCCESS : status_ == UCC_ERR_TIMED_OUT ? Result::TIMEOUT : Result::COMM_ERROR;
    }

    // A send or receive may stay unmatched for as long as nobody waits for it.
    void stand_by(std::chrono::duration<double> watch)
    {
        if (!is_message())
            return;
        std::lock_guard lock(requests_mutex_);
        if (!waiters_ && running_)
            check(tutti_collective_stand_by(requests_[0], watch.count()), "put the operation aside");
    }

    void begin_waiting()
    {
        if (!is_message())
            return;
        std::lock_guard lock(requests_mutex_);
        if (!waiters_++ && running_)
            check(tutti_collective_await(requests_[0]), "wait for the operation");
    }

    // A barrier follows the earlier collectives that share its order. False if it is posted when they have settled, so
    // that it tells the other ranks of their end too. Equal tags match by post, and the library queues those itself.
    bool enlist(Team &team)
    {
        std::lock_guard lock(team.mutex);
        for (auto at = team.unsettled.rbegin(); opType_ == c10d::OpType::BARRIER && at != team.unsettled.rend(); ++at) {
            Work *earlier = *at;
            if (earlier->is_message() || earlier->identity.order != identity.order)
                continue;
            earlier->barriers_.push_back(Ref::reclaim_copy(this));
            predecessors_++;
            if (earlier->opType_ == c10d::OpType::BARRIER)
                break;
        }
        place_ = team.unsettled.insert(team.unsettled.end(), this);
        running_ += identity.tag && predecessors_;
        return identity.tag || !predecessors_;
    }

    void predecessor_settled()
    {
        if (--predecessors_)
            return;
        if (identity.tag)
            request_done(this, UCC_OK);
        else
            post_requests(std::nullopt);
    }

    // Null once the work has settled.
    std::shared_ptr<Team> live_team() const
    {
        std::shared_ptr<Team> team = settled_ ? nullptr : team_.lock();
        TORCH_CHECK_WITH(DistBackendError, !team || !team->inherited(),
                         "tutti: a forked process cannot wait for its parent's work");
        return team;
    }

    void init_requests(Calls &calls, const Team &team)
    {
        for (ucc_coll_args_t &args : calls.list) {
            args.mask |= UCC_COLL_ARGS_FIELD_CB;
            args.cb = {request_done, this};
            ucc_coll_req_h request = nullptr;
            ucc_status_t status = ucc_collective_init(&args, &request, team.handle());
            if (status != UCC_OK)
                finalize_requests();
            check(status, "start the operation");
            requests_.push_back(request);
        }
    }

    // Another thread may settle the work as soon as the last one is posted.
    void post_requests(const std::optional<CurrentStream> &stream)
    {
        for (ucc_coll_req_h request : Requests(std::as_const(requests_))) {
            ucc_status_t status =
                stream ? tutti_collective_post_after(request, stream->handle) : ucc_collective_post(request);
            if (status != UCC_OK)
                request_done(this, status);
        }
    }

    // False if the work is over or bound to fail, so that the host may as well wait and learn the result.
    bool hold_stream(Team &team)
    {
        begin_waiting();
        std::lock_guard lock(requests_mutex_);
        if (!running_ || status_ != UCC_OK || tutti_team_failure(team.handle()))
            return false;
        CurrentStream stream(*gpu_to_hold_);
        for (ucc_coll_req_h request : requests_)
            check(tutti_stream_wait(stream.handle, request), "hold the stream");
        if (!has_held_.exchange(true))
            CompletionThread::get().held_streams++;
        return true;
    }

    void finalize_requests()
    {
        std::lock_guard lock(requests_mutex_);
        for (ucc_coll_req_h request : requests_)
            ucc_collective_finalize(request);
    }

    static void request_done(void *data, ucc_status_t status)
    {
        auto *work = static_cast<Work *>(data);
        if (status != UCC_OK)
            work->status_ = status;
        if (--work->running_)
            return;
        auto reference = c10::intrusive_ptr<Work>::reclaim(work);
        if (work != attended)
            CompletionThread::get().add([reference = std::move(reference)] { reference->settle(); });
    }

    // If the work completes within `call`, this thread settles it and no other is woken.
    template <typename Call> void attend(Call call)
    {
        attended = this;
        call();
        attended = nullptr;
        if (!running_)
            settle();
    }

    bool settles_within(const Team &team, std::chrono::duration<double> time)
    {
        attend([&] { team.context->wait([&] { return settled_ || (!running_ && !settling_); }, time); });
        return settled_;
    }

    // A wait with a timeout of its own is not cut short by the group's.
    void wait_on(Team &team, std::chrono::milliseconds timeout)
    {
        if (timeout == kNoTimeout)
            begin_waiting();
        else
            stand_by(clamped(timeout) + watch_time);
        try {
            if (wait_until([&](auto time) { return settles_within(team, time); }, clamped(timeout)))
                return;
        } catch (...) {
            given_up_ = true;
            waiters_ -= is_message() && timeout == kNoTimeout;
            stand_by(0s);
            throw;
        }
        // Looking in vain for a message is no sign that the group is stuck.
        if (!is_receive())
            given_up_ = true;
        C10_THROW_ERROR(DistBackendError,
                        c10::str("tutti: ", c10d::opTypeToString(opType_), " on rank ", rank_,
                                 " timed out: it is still running after a wait of ", timeout.count(), " ms"));
    }

    void settle()
    {
        if (settling_.exchange(true))
            return;
        if (uint32_t source;
            is_receive() && status_ == UCC_OK && !tutti_collective_received(requests_[0], &source, nullptr))
            source_rank = int(source);
        finalize_requests();
        try {
            TORCH_CHECK_WITH(DistBackendError, status_ == UCC_OK, held_team_->failure(status_));
            buffers_.copy_back_and_wait();
        } catch (...) {
            exception_ = std::current_exception();
        }
        buffers_ = Buffers();
        if (status_ != UCC_OK)
            held_team_->status = status_.load();
        held_team_->observers->end(trace_, !exception_);
        if (recordFunctionEndCallback_)
            std::exchange(recordFunctionEndCallback_, nullptr)();

        std::unique_lock lock(mutex_);
        std::shared_ptr<Team> team = std::move(held_team_);
        bool has_future = bool(future_), has_outcome = bool(outcome_);
        if (has_held_ && exception_)
            team->failed_a_stream = true;
        CompletionThread::get().held_streams -= has_held_;
        settled_ = true;
        lock.unlock();
        team->context->wake();
        {
            std::lock_guard listed(team->mutex);
            team->unsettled.erase(place_);
        }
        for (const Ref &barrier : std::exchange(barriers_, {}))
            barrier->predecessor_settled();
        if (has_outcome)
            outcome_->markCompleted(int64_t(result_code()));
        // The second status comes of an abort or of leaving, which were asked for.
        team->observers->run_hooks(trace_, opType_, identity.number,
                                   status_ != UCC_OK && status_ != UCC_ERR_NO_RESOURCE);
        if (has_future) {
            CompletionThread::get().count_futures(team->context, -1);
            fulfil();
        }
    }

    void fulfil()
    {
        if (exception_)
            future_->setError(exception_);
        else
            future_->markCompleted(c10::IValue(std::vector(results_.begin(), results_.end())));
    }

    using Requests = c10::SmallVector<ucc_coll_req_h, 4>;
    static inline thread_local const Work *attended = nullptr;

    std::weak_ptr<Team> team_;
    std::shared_ptr<Team> held_team_; // until it settles: work that the user keeps must not keep a destroyed group
    c10::SmallVector<at::Tensor, 1> results_;
    Trace trace_;
    std::list<Work *>::iterator place_; // in the team's list
    std::vector<Ref> barriers_;         // that follow it
    Buffers buffers_;
    Requests requests_;
    std::mutex requests_mutex_; // keeps them from being finalized
    std::optional<c10::Device> gpu_to_hold_;
    std::atomic<size_t> running_{0}, predecessors_{0}, waiters_{0};
    std::atomic<ucc_status_t> status_{UCC_OK};
    std::atomic<bool> settling_{false}, settled_{false}, has_held_{false}, given_up_{false};
    c10::intrusive_ptr<c10::ivalue::Future> future_, outcome_;
};

} // namespace tutti
