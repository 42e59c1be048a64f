// The work of all operations that were started while a group was coalescing.
#pragma once

#include "work.hpp"

namespace tutti
{

class JointWork final : public c10d::Work
{
public:
    using Parts = std::vector<c10::intrusive_ptr<c10d::Work>>;

    JointWork(int rank, Parts parts) : c10d::Work(rank, c10d::OpType::COALESCED), parts_(std::move(parts))
    {
    }

    bool isCompleted() override
    {
        return std::ranges::all_of(parts_, [](const auto &part) { return part->isCompleted(); });
    }

    bool isSuccess() const override
    {
        return !exception();
    }

    std::exception_ptr exception() const override
    {
        auto failed = std::ranges::find_if(parts_, [](const auto &part) { return !part->isSuccess(); });
        return failed == parts_.end() ? nullptr : (*failed)->exception();
    }

    bool wait(std::chrono::milliseconds timeout) override
    {
        Clock::time_point end = Clock::now() + clamped(timeout);
        for (const auto &part : parts_)
            part->wait(timeout == kNoTimeout ? timeout : time_until(end));
        return true;
    }

    std::vector<at::Tensor> result() override
    {
        std::vector<at::Tensor> all;
        for (const auto &part : parts_)
            std::ranges::copy(part->result(), std::back_inserter(all));
        return all;
    }

    c10::intrusive_ptr<c10::ivalue::Future> getFuture() override
    {
        c10::List<c10::intrusive_ptr<c10::ivalue::Future>> futures(c10::FutureType::create(c10::ListType::ofTensors()));
        for (const auto &part : parts_)
            futures.push_back(part->getFuture());
        auto self = c10::intrusive_ptr<JointWork>::reclaim_copy(this);
        auto results = [self](c10::ivalue::Future & /* all */) {
            self->wait(kNoTimeout);
            return c10::IValue(self->result());
        };
        return c10::collectAll(futures)->then(results, c10::ListType::ofTensors());
    }

private:
    Parts parts_;
};

} // namespace tutti
