// An operation that lies on a CUDA stream whole, as NCCL's do. So it can be captured, and no host waits for it.
#pragma once

#include "work.hpp"

#include <c10/core/Event.h>
#include <c10/core/StreamGuard.h>

namespace tutti
{

class StreamWork final : public c10d::Work
{
public:
    // An asynchronous one runs on a stream beside the current one.
    StreamWork(const std::shared_ptr<Team> &team, int rank, c10d::OpType type, at::TensorList inputs,
               at::TensorList results, c10::Device gpu, bool is_async)
        : c10d::Work(rank, type, at::hasCallbacks() ? title_of(type) : nullptr,
                     at::hasCallbacks() ? std::optional(inputs.vec()) : std::nullopt),
          team_(team), results_(results.vec()), stream_(streams().getStream(gpu)), is_async_(is_async)
    {
        if (!is_async)
            return;
        ended_.record(stream_);
        stream_ = team->side_stream(gpu);
        ended_.block(stream_);
    }

    // Takes out the calls that the library has enqueued. If any is left, the current stream follows the others.
    bool launch(Calls &calls, Team &team)
    {
        c10::OptionalStreamGuard on_own(stream_);
        CurrentStream stream(stream_.device());
        team.note_enqueuing(stream_.device());
        while (!calls.list.empty()) {
            ucc_status_t status = tutti_collective_enqueue(&calls.list[0], team.handle(), stream.handle);
            if (status == UCC_ERR_NOT_SUPPORTED)
                break;
            raise_failure(team);
            check(status, "start the operation");
            calls.list.erase(calls.list.begin());
        }
        if (calls.list.empty())
            calls.buffers.copy_back();
        if (is_async_) {
            calls.buffers.lend_to(stream_);
            ended_.record(stream_);
        }
        on_own.reset();
        if (!calls.list.empty())
            synchronize();
        if (recordFunctionEndCallback_)
            recordFunctionEndCallback_();
        return calls.list.empty();
    }

    bool isCompleted() override
    {
        return is_async_ ? ended_.query() : stream_.query();
    }

    bool isSuccess() const override
    {
        std::shared_ptr<Team> team = team_.lock();
        return !team || !tutti_team_failure(team->handle());
    }

    void synchronize() override
    {
        if (is_async_)
            ended_.block(streams().getStream(stream_.device()));
    }

    bool wait(std::chrono::milliseconds timeout) override
    {
        synchronize();
        if (timeout != kNoTimeout || (host_must_wait() && !CurrentStream(stream_.device()).is_capturing()))
            TORCH_CHECK_WITH(DistBackendError,
                             nap_until([&] { return isCompleted(); }, [] { return false; }, clamped(timeout)),
                             "tutti: the operation is still running after a wait of ", timeout.count(), " ms");
        if (std::shared_ptr<Team> team = team_.lock())
            raise_failure(*team);
        return true;
    }

    std::vector<at::Tensor> result() override
    {
        return results_;
    }

    // It is complete at once, and makes each waiter's stream wait.
    c10::intrusive_ptr<c10::ivalue::Future> getFuture() override
    {
        c10::StreamGuard on_own(stream_);
        auto future =
            c10::make_intrusive<c10::ivalue::Future>(c10::ListType::ofTensors(), std::vector{stream_.device()});
        future->markCompleted(c10::IValue(results_));
        return future;
    }

private:
    static c10::impl::VirtualGuardImpl streams()
    {
        return {c10::kCUDA};
    }

    static void raise_failure(Team &team)
    {
        bool has_failed = tutti_team_failure(team.handle());
        team.has_raised = team.has_raised || has_failed;
        TORCH_CHECK_WITH(DistBackendError, !has_failed, team.failure(UCC_OK));
    }

    std::weak_ptr<Team> team_;
    std::vector<at::Tensor> results_;
    c10::Stream stream_;
    c10::Event ended_{c10::kCUDA};
    bool is_async_;
};

} // namespace tutti
