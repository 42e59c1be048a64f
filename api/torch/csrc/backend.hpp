// The process group that PyTorch sees: how one is made, and how it changes its members.
#pragma once

#include "operations.hpp"

#include <torch/csrc/api/include/torch/version.h>

namespace tutti
{

class Backend final : public Operations
{
public:
    using Store = c10::intrusive_ptr<c10d::Store>;
    using Ref = c10::intrusive_ptr<Backend>;

    Backend(int rank, int size, const GroupOptions &given) : Operations(rank, size, given)
    {
    }

    // Shares the connections of `parent`, of which it has the `members`. Without one, or with other settings, it makes
    // its own over the store.
    static Ref make(const Store &store, int rank, int size, const GroupOptions &given, const Backend *parent,
                    const Ranks &members)
    {
        TORCH_CHECK_VALUE(rank >= 0 && rank < size, "tutti: there is no rank ", rank, " in a group of ", size);
        auto self = c10::make_intrusive<Backend>(rank, size, given);
        uint64_t id = std::hash<std::string>{}(given.group_name);
        std::shared_ptr<Team> shared = parent ? parent->team() : nullptr;
        if (shared && !shared->context_ranks.empty() &&
            (given.settings.empty() || given.settings == parent->options->settings)) {
            self->exchange_team(
                std::make_shared<Team>(shared->context, select(shared->context_ranks, members), rank, id));
            return self;
        }
        TORCH_CHECK_VALUE(store, "tutti: a group that has been reconfigured can only be reconfigured again");
        auto context = std::make_shared<Context>(
            given.settings, [&] { return Rendezvous(*store, rank, size, clamped(given.timeout)); });
        self->exchange_team(std::make_shared<Team>(std::move(context), first_ranks(size), rank, id));
        // The rank that serves the store may exit as soon as it has left here.
        self->run(Op::UNKNOWN, c10d::BarrierOptions{.asyncOp = false}, {}, {}, [](Calls &calls) { calls.barrier(); });
        return self;
    }

    std::vector<uint32_t> failed_ranks() const
    {
        return team()->agree_on_losses(clamped(timeout_.load()));
    }

    bool supportsSplitting() const override
    {
        return true;
    }

    c10::intrusive_ptr<c10d::Backend> split(const Store &store, const std::vector<int> &ranks,
                                            const c10::intrusive_ptr<Options> &given) override
    {
        return subgroup(store, Ranks(ranks.begin(), ranks.end()), read_options(given.get()));
    }

    c10::intrusive_ptr<c10d::Backend> merge(const Store &store, const c10::intrusive_ptr<Options> &given,
                                            const int &rank, const int &size) override
    {
        return make(store, rank, size, read_options(given.get()), nullptr, {});
    }

#if TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= 10
    bool supportsShrinking() const override
    {
        return true;
    }

    // The survivors name the same ranks, so this needs no communication, and the group may have failed.
    c10::intrusive_ptr<c10d::Backend> shrink(const std::vector<int64_t> &excluded, int /* flags */,
                                             const c10::intrusive_ptr<Options> &given) override
    {
        Ranks members = first_ranks(size_);
        std::erase_if(members, [&](uint64_t rank) { return std::ranges::count(excluded, int64_t(rank)); });
        GroupOptions shrunk = read_options(given.get());
        shrunk.group_name = options->group_name + ":shrunk";
        return subgroup(nullptr, members, shrunk);
    }
#endif

#ifdef C10D_BACKEND_HAS_RECONFIGURE
    bool supportsReconfigure() const override
    {
        return true;
    }

    // The address of a port, so reconfiguring needs no store.
    c10d::ReconfigureHandle get_reconfigure_handle() const override
    {
        std::lock_guard lock(reconfiguring_);
        return open_port();
    }

    // It has ended when it returns. The work of the old members fails.
    Handle reconfigure(const c10d::ReconfigureOptions &given) override
    {
        std::lock_guard lock(reconfiguring_);
        auto handles = std::visit([](const auto &all) { return std::vector(all.begin(), all.end()); }, given.handles);
        if (!std::holds_alternative<decltype(handles)>(given.handles))
            std::ranges::sort(handles);
        size_t rank = std::ranges::find(handles, open_port()) - handles.begin();
        TORCH_CHECK_VALUE(rank < handles.size(), "tutti: this rank's own handle is not among those given");
        // Another rank may still be in a collective that this one has finished.
        if (std::shared_ptr<Team> old = exchange_team(nullptr))
            check(tutti_team_withdraw(old->handle()), "leave the group");
        std::chrono::milliseconds timeout = given.timeout.value_or(timeout_.load());
        OwnedTeam team = meet(handles, rank, clamped(timeout));
        Place place = place_in(team.get());
        rank_ = int(place.rank);
        size_ = int(place.size);
        options->global_ranks_in_group.clear();
        exchange_team(std::make_shared<Team>(port_context_, std::move(team)));

        // A rank of another attempt may have come to the same port.
        at::Tensor marks =
            at::tensor({given.uuid, ~given.uuid, int64_t(place.rank != rank || place.size != handles.size())});
        at::Tensor expected = at::tensor({given.uuid, ~given.uuid, int64_t(0)});
        Handle work = run(Op::UNKNOWN, c10d::BarrierOptions{.timeout = timeout, .asyncOp = false}, {}, {},
                          [&](Calls &calls) { calls.all_reduce(marks, c10d::ReduceOp::MAX); });
        if (!marks.equal(expected))
            abort();
        TORCH_CHECK_WITH(DistBackendError, marks.equal(expected), "tutti: the ranks differ in their uuid or handles");
        return work;
    }
#endif

    // DDP's buckets, in memory that the ranks of a host read where it lies.
    bool supportsTensorAlloc(c10::DeviceIndex device) override
    {
        return device < 0;
    }

    at::Tensor allocateTensor(long size, at::TensorOptions kind) override
    {
        if (!kind.device().is_cpu() || size <= 0)
            return at::empty({size}, kind);
        void *data = nullptr;
        check(tutti_memory_alloc(size * kind.dtype().itemsize(), &data), "allocate a tensor");
        return at::from_blob(
            data, {size}, [](void *address) { tutti_memory_free(address); }, kind);
    }

private:
    static Ranks select(const Ranks &ranks, const Ranks &indices)
    {
        Ranks selected;
        for (uint64_t index : indices) {
            TORCH_CHECK_VALUE(index < ranks.size(), "tutti: there is no rank ", index, " in a group of ", ranks.size());
            selected.push_back(ranks[index]);
        }
        return selected;
    }

    GroupOptions read_options(const Options *given) const
    {
        const auto *ours = dynamic_cast<const GroupOptions *>(given);
        GroupOptions result = ours ? *ours : *options;
        result.timeout = given ? given->timeout : timeout_.load();
        result.group_name = given ? given->group_name : result.group_name;
        return result;
    }

    // Null for a rank that is no member.
    Ref subgroup(const Store &store, const Ranks &members, GroupOptions given) const
    {
        size_t rank = std::ranges::find(members, uint64_t(rank_)) - members.begin();
        if (rank == members.size())
            return {};
        const Ranks &global = team()->global_ranks;
        given.global_ranks_in_group = global.empty() ? members : select(global, members);
        Ref made = make(store, int(rank), int(members.size()), given, this, members);
        made->enqueues_ = enqueues_;
        return made;
    }

    // Both under `reconfiguring_`.
    std::string open_port() const
    {
        if (!port_) {
            port_context_ = std::make_shared<Context>(options->settings, nullptr);
            tutti_port_h port = nullptr;
            check(tutti_port_open(port_context_->handle(), nullptr, &port), "open a port");
            port_.reset(port);
        }
        return tutti_port_address(port_.get());
    }

    OwnedTeam meet(const std::vector<std::string> &addresses, size_t rank, Clock::duration timeout) const
    {
        OwnedTeam alone, all;
        if (!rank)
            check(make_team_of_one(port_context_->handle(), 0, alone), "make the group");
        if (addresses.size() == 1)
            return alone;
        auto call = [&](tutti_patience_t patience) {
            ucc_team_h team = nullptr;
            ucc_status_t status =
                rank ? tutti_team_join(port_context_->handle(), addresses[0].c_str(), rank, patience, &team)
                     : tutti_team_grow(alone.get(), port_.get(), addresses.size() - 1, patience, &team);
            all.reset(team);
            return status;
        };
        check(call_with_patience(timeout, call), "reconfigure the group");
        return all;
    }

    mutable std::mutex reconfiguring_;
    mutable std::shared_ptr<Context> port_context_;
    mutable OwnedPort port_;
};

} // namespace tutti
