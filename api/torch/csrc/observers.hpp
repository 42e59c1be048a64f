// Who hears of a group's operations: the flight recorder, the completion hook and the abort hooks.
#pragma once

#include "flight_recorder.hpp"

#include <torch/csrc/distributed/c10d/Backend.hpp>

#include <map>

namespace tutti
{

inline bool is_message(c10d::OpType type)
{
    return type == c10d::OpType::SEND || type == c10d::OpType::RECV || type == c10d::OpType::RECVANYSOURCE;
}

// For the profiler and the flight recorder, after the pattern of PyTorch's own backends. Null for an inner step.
inline const char *title_of(c10d::OpType type)
{
    using Op = c10d::OpType;
    switch (type) {
    case Op::BROADCAST: return "tutti:broadcast";
    case Op::ALLREDUCE:
    case Op::ALLREDUCE_COALESCED: return "tutti:all_reduce";
    case Op::_ALLREDUCE_SPARSE: return "tutti:sparse_all_reduce";
    case Op::REDUCE: return "tutti:reduce";
    case Op::ALLGATHER:
    case Op::_ALLGATHER_BASE:
    case Op::ALLGATHER_COALESCED: return "tutti:all_gather";
    case Op::GATHER: return "tutti:gather";
    case Op::SCATTER: return "tutti:scatter";
    case Op::REDUCE_SCATTER:
    case Op::_REDUCE_SCATTER_BASE: return "tutti:reduce_scatter";
    case Op::ALLTOALL:
    case Op::ALLTOALL_BASE: return "tutti:all_to_all";
    case Op::COALESCED: return "tutti:coalesced";
    case Op::SEND: return "tutti:send";
    case Op::RECV: return "tutti:recv";
    case Op::RECVANYSOURCE: return "tutti:recvAnySource";
    case Op::BARRIER: return "tutti:barrier";
    default: return nullptr;
    }
}

inline c10::intrusive_ptr<c10::ivalue::Future> finished_outcome(c10d::WorkResult result)
{
    auto make = [](c10d::WorkResult value) {
        auto future = c10::make_intrusive<c10::ivalue::Future>(c10::IntType::get());
        future->markCompleted(int64_t(value));
        return future;
    };
    static const auto success = make(c10d::WorkResult::SUCCESS);
    return result == c10d::WorkResult::SUCCESS ? success : make(result);
}

// What the observers keep of one operation.
struct Trace {
    using Time = decltype(c10d::WorkInfo::timeStarted);
    Time started, finished;
    uint64_t record = 0;
    bool has_hook = false;

    bool is_timed() const
    {
        return started != Time();
    }
};

class Observers
{
public:
    using CompletionHook = std::function<void(std::shared_ptr<c10d::WorkInfo>)>;

    explicit Observers(GroupFacts facts) : facts_(std::make_shared<const GroupFacts>(std::move(facts)))
    {
    }

    Trace begin(c10d::OpType type, [[maybe_unused]] uint64_t number, [[maybe_unused]] at::TensorList inputs,
                [[maybe_unused]] at::TensorList outputs, [[maybe_unused]] std::chrono::milliseconds timeout) const
    {
        Trace trace;
        if (!title_of(type))
            return trace;
        if (times)
            trace.started = Trace::Time::clock::now();
#ifndef C10D_BACKEND_HAS_HOOKS
        trace.record =
            FlightRecorder::get().record({facts_, title_of(type), number, is_message(type), timeout}, inputs, outputs);
#endif
        return trace;
    }

    // Before any waiter learns of the end; run_hooks follows.
    void end(Trace &trace, bool has_succeeded)
    {
        if (trace.is_timed())
            trace.finished = Trace::Time::clock::now();
        if (trace.record)
            FlightRecorder::get().retire(trace.record, has_succeeded);
        trace.has_hook = has_hook_ && trace.is_timed() && has_succeeded;
        if (trace.has_hook)
            running_hooks++;
    }

    void run_hooks(const Trace &trace, c10d::OpType type, uint64_t number, bool has_failed)
    {
        try {
            if (has_failed)
                run_abort_hooks();
            if (trace.has_hook)
                hook_(std::make_shared<c10d::WorkInfo>(type, number, trace.started, trace.finished,
                                                       trace.finished - trace.started));
        } catch (const std::exception &error) {
            TORCH_WARN("tutti: a hook has raised: ", error.what());
        }
        if (trace.has_hook)
            running_hooks--;
    }

    void set_completion_hook(CompletionHook hook)
    {
        std::lock_guard lock(mutex_);
        TORCH_CHECK_VALUE(!has_hook_, "tutti: the group already has a completion hook");
        hook_ = std::move(hook);
        times = has_hook_ = true;
    }

    // An empty one removes that of the id.
    void set_abort_hook(int64_t id, std::function<void()> hook)
    {
        std::lock_guard lock(mutex_);
        abort_hooks_[id] = std::move(hook);
    }

    const uint64_t serial = ++serials; // tells the group from all others of this process
    std::atomic<bool> times{false}, has_aborted{false};
    std::atomic<size_t> running_hooks{0};

private:
    void run_abort_hooks()
    {
        if (has_aborted.exchange(true))
            return;
        std::unique_lock lock(mutex_);
        auto hooks = abort_hooks_;
        lock.unlock();
        for (const auto &[id, hook] : hooks) {
            if (hook)
                hook();
        }
    }

    static inline std::atomic<uint64_t> serials{0};
    std::shared_ptr<const GroupFacts> facts_;
    std::mutex mutex_;
    std::atomic<bool> has_hook_{false};
    CompletionHook hook_;
    std::map<int64_t, std::function<void()>> abort_hooks_;
};

} // namespace tutti
