// The process group that PyTorch sees.
#pragma once

#include "work.hpp"

#include <torch/csrc/distributed/c10d/Backend.hpp>

namespace tutti
{

class Backend final : public c10d::Backend
{
    using Tensors = std::vector<at::Tensor>;
    using Lists = std::vector<Tensors>;
    using Handle = c10::intrusive_ptr<c10d::Work>;
    using Op = c10d::OpType;

public:
    // Shares the connections of `world`, the default group's backend. Without one it makes its own over the store.
    Backend(const c10d::DistributedBackendOptions &group, const Backend *world)
        : c10d::Backend(group.group_rank, group.group_size), timeout_(group.timeout.count())
    {
        CompletionThread::get().start();
        if (world) {
            team_ = std::make_shared<Team>(world->team()->context, group, group.global_ranks_in_group);
        } else {
            auto context = std::make_shared<Context>(Rendezvous(*group.store, rank_, size_, clamped(group.timeout)));
            team_ = std::make_shared<Team>(std::move(context), group, std::vector<int64_t>{});
            // The rank that serves the store may exit as soon as it has left here.
            barrier({.asyncOp = false});
        }
        init();
    }

    // Gives this thread's next operations on this group a tag, or none. Returns the one that they had.
    std::optional<uint64_t> exchange_tag(std::optional<uint64_t> tag) const
    {
        auto previous = tags.extract(this);
        if (tag)
            tags[this] = *tag;
        return previous ? std::optional(previous.mapped()) : std::nullopt;
    }

    const std::string getBackendName() const override
    {
        return "tutti";
    }

    void setTimeout(std::chrono::milliseconds timeout) override
    {
        timeout_ = std::chrono::duration<double>(timeout).count();
    }

    void setSequenceNumberForGroup() override
    {
    }

    uint64_t getSequenceNumberForGroup() override
    {
        return operations_;
    }

    void abort() override
    {
        if (std::shared_ptr<Team> team = take_team())
            team->abort();
    }

    void shutdown() override
    {
        std::shared_ptr<Team> team = take_team();
        if (!team)
            return;
        Work::wind_up(*team);
        TORCH_CHECK_WITH(DistBackendError, !team->failed_a_stream || team->has_raised, team->failure(UCC_OK));
    }

    Handle barrier(const c10d::BarrierOptions &options) override
    {
        return run(Op::BARRIER, options, {}, [](Calls &calls) { calls.barrier(); });
    }

    Handle broadcast(Tensors &tensors, const c10d::BroadcastOptions &options) override
    {
        return run(Op::BROADCAST, options, tensors,
                   [&](Calls &calls) { calls.broadcast(only(tensors), options.rootRank); });
    }

    Handle allreduce(Tensors &tensors, const c10d::AllreduceOptions &options) override
    {
        if (only(tensors).is_sparse())
            return allreduce_sparse(tensors, options);
        return run(Op::ALLREDUCE, options, tensors,
                   [&](Calls &calls) { calls.all_reduce(tensors[0], options.reduceOp); });
    }

    // Gathers everyone's entries and adds them up. The sizes must be known first, so this completes before it returns.
    Handle allreduce_sparse(Tensors &tensors, const c10d::AllreduceOptions &options) override
    {
        TORCH_CHECK_VALUE(options.reduceOp.op_ == c10d::ReduceOp::SUM, "tutti: sparse tensors can only be summed");
        at::NoGradGuard untracked;
        at::Tensor mine = only(tensors).coalesce(), indices = mine.indices(), values = mine.values();
        at::Tensor counts = at::empty({size_}, at::kLong);
        c10d::AllgatherOptions blocking{.timeout = options.timeout, .asyncOp = false};
        run(Op::ALLGATHER, blocking, {},
            [&](Calls &calls) { calls.all_gather(counts, at::full({1}, mine._nnz(), at::kLong)); });
        Tensors all_indices, all_values;
        for (int64_t count : c10::IntArrayRef(counts.data_ptr<int64_t>(), size_)) {
            std::vector<int64_t> shape = values.sizes().vec();
            shape[0] = count;
            all_indices.push_back(indices.new_empty({indices.size(0), count}));
            all_values.push_back(values.new_empty(shape));
        }
        run(Op::ALLGATHER, blocking, {}, [&](Calls &calls) {
            calls.all_gather_list(all_indices, indices);
            calls.all_gather_list(all_values, values);
        });
        indices = at::cat(all_indices, 1);
        values = at::cat(all_values);
        at::_validate_sparse_coo_tensor_args(indices, values, mine.sizes());
        tensors[0].copy_(at::_sparse_coo_tensor_unsafe(indices, values, mine.sizes(), mine.options()).coalesce());
        return run(Op::_ALLREDUCE_SPARSE, options, tensors, [](Calls &) {});
    }

    Handle allreduce_coalesced(Tensors &tensors, const c10d::AllreduceCoalescedOptions &options) override
    {
        return run(Op::ALLREDUCE_COALESCED, options, tensors, [&](Calls &calls) {
            for (const at::Tensor &tensor : tensors)
                calls.all_reduce(tensor, options.reduceOp);
        });
    }

    Handle reduce(Tensors &tensors, const c10d::ReduceOptions &options) override
    {
        return run(Op::REDUCE, options, tensors,
                   [&](Calls &calls) { calls.reduce(only(tensors), options.reduceOp, options.rootRank); });
    }

    Handle allgather(Lists &outputs, Tensors &inputs, const c10d::AllgatherOptions &options) override
    {
        return run(Op::ALLGATHER, options, only(outputs),
                   [&](Calls &calls) { calls.all_gather_list(outputs[0], only(inputs)); });
    }

    Handle _allgather_base(at::Tensor &output, at::Tensor &input, const c10d::AllgatherOptions &options) override
    {
        return run(Op::_ALLGATHER_BASE, options, output, [&](Calls &calls) { calls.all_gather(output, input); });
    }

    // outputs[r][i] receives inputs[i] of rank r.
    Handle allgather_coalesced(Lists &outputs, Tensors &inputs, const c10d::AllgatherOptions &options) override
    {
        Tensors results;
        Lists columns(inputs.size());
        for (const Tensors &row : outputs) {
            for (size_t i = 0, count = pairs(row, inputs); i < count; i++)
                columns[i].push_back(results.emplace_back(row[i]));
        }
        return run(Op::ALLGATHER_COALESCED, options, results, [&](Calls &calls) {
            for (size_t i = 0; i < inputs.size(); i++)
                calls.all_gather_list(columns[i], inputs[i]);
        });
    }

    Handle allgather_into_tensor_coalesced(Tensors &outputs, Tensors &inputs,
                                           const c10d::AllgatherOptions &options) override
    {
        return run(Op::COALESCED, options, outputs, [&](Calls &calls) {
            for (size_t i = 0, count = pairs(outputs, inputs); i < count; i++)
                calls.all_gather(outputs[i], inputs[i]);
        });
    }

    Handle gather(Lists &outputs, Tensors &inputs, const c10d::GatherOptions &options) override
    {
        at::TensorList results = at_root(outputs, options.rootRank);
        return run(Op::GATHER, options, results,
                   [&](Calls &calls) { calls.gather(results, only(inputs), options.rootRank); });
    }

    Handle scatter(Tensors &outputs, Lists &inputs, const c10d::ScatterOptions &options) override
    {
        return run(Op::SCATTER, options, outputs, [&](Calls &calls) {
            calls.scatter(only(outputs), at_root(inputs, options.rootRank), options.rootRank);
        });
    }

    Handle reduce_scatter(Tensors &outputs, Lists &inputs, const c10d::ReduceScatterOptions &options) override
    {
        return run(Op::REDUCE_SCATTER, options, outputs,
                   [&](Calls &calls) { calls.reduce_scatter_list(only(outputs), only(inputs), options.reduceOp); });
    }

    Handle _reduce_scatter_base(at::Tensor &output, at::Tensor &input,
                                const c10d::ReduceScatterOptions &options) override
    {
        return run(Op::_REDUCE_SCATTER_BASE, options, output,
                   [&](Calls &calls) { calls.reduce_scatter(output, input, options.reduceOp); });
    }

    Handle reduce_scatter_tensor_coalesced(Tensors &outputs, Tensors &inputs,
                                           const c10d::ReduceScatterOptions &options) override
    {
        return run(Op::COALESCED, options, outputs, [&](Calls &calls) {
            for (size_t i = 0, count = pairs(outputs, inputs); i < count; i++)
                calls.reduce_scatter(outputs[i], inputs[i], options.reduceOp);
        });
    }

    Handle alltoall_base(at::Tensor &output, at::Tensor &input, std::vector<int64_t> &output_rows,
                         std::vector<int64_t> &input_rows, const c10d::AllToAllOptions &options) override
    {
        return run(Op::ALLTOALL_BASE, options, output,
                   [&](Calls &calls) { calls.all_to_all(output, input, output_rows, input_rows); });
    }

    Handle alltoall(Tensors &outputs, Tensors &inputs, const c10d::AllToAllOptions &options) override
    {
        return run(Op::ALLTOALL, options, outputs, [&](Calls &calls) { calls.all_to_all_list(outputs, inputs); });
    }

    Handle send(Tensors &tensors, int to, int tag) override
    {
        return run(Op::SEND, Manner{}, tensors, [&](Calls &calls) { calls.transfer(only(tensors), rank_, to, tag); });
    }

    Handle recv(Tensors &tensors, int from, int tag) override
    {
        c10::intrusive_ptr<Work> work =
            run(Op::RECV, Manner{}, tensors, [&](Calls &calls) { calls.transfer(only(tensors), from, rank_, tag); });
        work->source_rank = from;
        return work;
    }

    Handle recvAnysource(Tensors &, int) override
    {
        C10_THROW_ERROR(NotImplementedError, "tutti: receiving from any source is not supported; give src");
    }

private:
    // What the options of all operations have in common.
    struct Manner {
        Manner() = default;
        template <typename Given> Manner(const Given &options) : timeout(options.timeout), async(options.asyncOp)
        {
        }
        std::chrono::milliseconds timeout = c10d::kUnsetTimeout;
        bool async = true;
    };

    template <typename Item> static const Item &only(const std::vector<Item> &items)
    {
        TORCH_CHECK_VALUE(items.size() == 1, "tutti: a rank takes part with one tensor or list, not ", items.size());
        return items[0];
    }

    static size_t pairs(const Tensors &outputs, const Tensors &inputs)
    {
        TORCH_CHECK_VALUE(outputs.size() == inputs.size(), "tutti: ", outputs.size(), " outputs for ", inputs.size(),
                          " inputs");
        return inputs.size();
    }

    at::TensorList at_root(const Lists &lists, int64_t root) const
    {
        return root == rank_ ? at::TensorList(only(lists)) : at::TensorList();
    }

    std::shared_ptr<Team> team() const
    {
        TORCH_CHECK_WITH(DistBackendError, !origin_.inherited(),
                         "tutti: a forked process cannot use its parent's group");
        std::lock_guard lock(mutex_);
        TORCH_CHECK_WITH(DistBackendError, team_, "tutti: the group has been destroyed");
        return team_;
    }

    std::shared_ptr<Team> take_team()
    {
        if (origin_.inherited())
            return nullptr;
        std::lock_guard lock(mutex_);
        return std::move(team_);
    }

    // A blocking call waits here, or has its stream wait, and returns no work, as PyTorch allows.
    c10::intrusive_ptr<Work> run(Op type, Manner manner, at::TensorList results,
                                 c10::function_ref<void(Calls &)> describe)
    {
        std::shared_ptr<Team> team = this->team();
        Calls calls(rank_, size_);
        describe(calls);
        // Threads share the default stream, and there a held operation would keep one with another tag from starting.
        bool holds_stream = calls.buffers.is_all_on_gpu() && !tag() && !host_must_wait();
        bool holds_now = holds_stream && !manner.async;
        if (holds_now && calls.buffers.suits_pinned_memory())
            describe(calls = Calls(rank_, size_, true));
        for (ucc_coll_args_t &args : calls.list)
            add_options(args, manner);
        Buffers copies = holds_now ? calls.buffers.take_copies() : Buffers();
        auto work = c10::make_intrusive<Work>(team, rank_, type, manner.async ? results.vec() : Tensors{}, tag());
        work->launch(calls, holds_stream && !calls.buffers.copies_back());
        operations_++;
        if (manner.async)
            return work;
        try {
            work->wait(kNoTimeout);
        } catch (const pybind11::error_already_set &) {
            team->abort(); // the caller has no work to wait for, so nothing may go on writing its tensors
            throw;
        }
        copies.copy_back();
        return {};
    }

    std::optional<uint64_t> tag() const
    {
        auto found = tags.find(this);
        return found == tags.end() ? std::nullopt : std::optional(found->second);
    }

    void add_options(ucc_coll_args_t &args, Manner manner) const
    {
        args.timeout = manner.timeout >= 0ms ? std::chrono::duration<double>(manner.timeout).count() : timeout_.load();
        if (args.timeout > 0)
            args.flags |= UCC_COLL_ARGS_FLAG_TIMEOUT;
        if (!manner.async)
            args.flags |= UCC_COLL_ARGS_HINT_OPTIMIZE_LATENCY;
        if (std::optional<uint64_t> given = tag()) {
            args.mask |= UCC_COLL_ARGS_FIELD_TAG;
            args.tag = *given;
        }
    }

    static inline thread_local std::unordered_map<const Backend *, uint64_t> tags;

    Origin origin_;
    mutable std::mutex mutex_;
    std::shared_ptr<Team> team_;
    std::atomic<double> timeout_; // in seconds
    std::atomic<uint64_t> operations_{0};
};

} // namespace tutti
