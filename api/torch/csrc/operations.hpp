// The operations of torch.distributed.
#pragma once

#include "group.hpp"

namespace tutti
{

class Operations : public Group
{
    using Tensors = std::vector<at::Tensor>;
    using Lists = std::vector<Tensors>;

public:
    Handle barrier(const c10d::BarrierOptions &given) override
    {
        // As with NCCL, a rank arrives when its stream does.
        if (std::optional<c10::Device> gpu = current_gpu())
            run(Op::UNKNOWN, Manner{}, {}, {}, [&](Calls &calls) { calls.await_stream(*gpu); });
        return run(Op::BARRIER, given, {}, {}, [](Calls &calls) { calls.barrier(); });
    }

    // Rank 0 hears from every rank, so that it can name those that stay away. The words are those of Gloo's errors,
    // which programs look for.
    void monitoredBarrier(const c10d::BarrierOptions &given, bool names_all) override
    {
        std::chrono::milliseconds timeout = given.timeout >= 0ms ? given.timeout : timeout_.load();
        const uint64_t tag = mix(~++monitored_barriers_);
        std::shared_ptr<Team> team = this->team();
        if (rank_ != 0) {
            try {
                JointWork(rank_, {signal(Op::SEND, 0, tag), signal(Op::RECV, 0, tag)}).wait(kNoTimeout);
                return;
            } catch (const c10::DistBackendError &error) {
                C10_THROW_ERROR(DistBackendError,
                                c10::str("tutti: Rank ", rank_,
                                         " successfully reached monitoredBarrier, but received errors ",
                                         "while waiting for send/recv from rank 0: ", error.what_without_backtrace()));
            }
        }
        std::string failure = timeout == 0ms && size_ > 1 ? "Rank 0 timed out in monitoredBarrier"
                                                          : find_absent(tag, clamped(timeout), names_all);
        if (!failure.empty())
            team->abort();
        TORCH_CHECK_WITH(DistBackendError, failure.empty(), "tutti: ", failure, " in ", timeout.count(), " ms");
        JointWork::Parts releases;
        for (int rank = 1; rank < size_; rank++)
            releases.push_back(signal(Op::SEND, rank, tag));
        JointWork(rank_, std::move(releases)).wait(kNoTimeout);
    }

    Handle broadcast(Tensors &tensors, const c10d::BroadcastOptions &given) override
    {
        return run(Op::BROADCAST, given, tensors, tensors,
                   [&](Calls &calls) { calls.broadcast(only(tensors), given.rootRank); });
    }

    Handle allreduce(Tensors &tensors, const c10d::AllreduceOptions &given) override
    {
        if (only(tensors).is_sparse())
            return allreduce_sparse(tensors, given);
        premultiplied(tensors[0], given.reduceOp, true);
        return run(Op::ALLREDUCE, given, tensors, tensors,
                   [&](Calls &calls) { calls.all_reduce(tensors[0], given.reduceOp); });
    }

    // Gathers everyone's entries and adds them up. The sizes must be known first, so this completes before it returns.
    Handle allreduce_sparse(Tensors &tensors, const c10d::AllreduceOptions &given) override
    {
        TORCH_CHECK_VALUE(given.reduceOp.op_ == c10d::ReduceOp::SUM, "tutti: sparse tensors can only be summed");
        at::NoGradGuard untracked;
        at::Tensor mine = only(tensors).coalesce(), indices = mine.indices(), values = mine.values();
        at::Tensor counts = at::empty({size_}, at::kLong);
        c10d::AllgatherOptions blocking{.timeout = given.timeout, .asyncOp = false};
        run(Op::ALLGATHER, blocking, {}, {},
            [&](Calls &calls) { calls.all_gather(counts, at::full({1}, mine._nnz(), at::kLong)); });
        Tensors all_indices, all_values;
        for (int64_t count : c10::IntArrayRef(counts.data_ptr<int64_t>(), size_)) {
            std::vector<int64_t> shape = values.sizes().vec();
            shape[0] = count;
            all_indices.push_back(indices.new_empty({indices.size(0), count}));
            all_values.push_back(values.new_empty(shape));
        }
        run(Op::ALLGATHER, blocking, {}, {}, [&](Calls &calls) {
            calls.all_gather_list(all_indices, indices);
            calls.all_gather_list(all_values, values);
        });
        indices = at::cat(all_indices, 1);
        values = at::cat(all_values);
        at::_validate_sparse_coo_tensor_args(indices, values, mine.sizes());
        tensors[0].copy_(at::_sparse_coo_tensor_unsafe(indices, values, mine.sizes(), mine.options()).coalesce());
        return run(Op::_ALLREDUCE_SPARSE, given, tensors, tensors, [](Calls &) {});
    }

    Handle allreduce_coalesced(Tensors &tensors, const c10d::AllreduceCoalescedOptions &given) override
    {
        operands(tensors, given.reduceOp, true);
        return run(Op::ALLREDUCE_COALESCED, given, tensors, tensors, [&](Calls &calls) {
            for (const at::Tensor &tensor : tensors)
                calls.all_reduce(tensor, given.reduceOp);
        });
    }

    Handle reduce(Tensors &tensors, const c10d::ReduceOptions &given) override
    {
        at::Tensor operand = premultiplied(only(tensors), given.reduceOp, given.rootRank == rank_);
        return run(Op::REDUCE, given, tensors, tensors,
                   [&](Calls &calls) { calls.reduce(operand, given.reduceOp, given.rootRank); });
    }

    Handle allgather(Lists &outputs, Tensors &inputs, const c10d::AllgatherOptions &given) override
    {
        return run(Op::ALLGATHER, given, inputs, only(outputs),
                   [&](Calls &calls) { calls.all_gather_list(outputs[0], only(inputs)); });
    }

    Handle _allgather_base(at::Tensor &output, at::Tensor &input, const c10d::AllgatherOptions &given) override
    {
        return run(Op::_ALLGATHER_BASE, given, input, output, [&](Calls &calls) { calls.all_gather(output, input); });
    }

    // outputs[r][i] receives inputs[i] of rank r.
    Handle allgather_coalesced(Lists &outputs, Tensors &inputs, const c10d::AllgatherOptions &given) override
    {
        Tensors results;
        Lists columns(inputs.size());
        for (const Tensors &row : outputs) {
            for (size_t i = 0, count = pairs(row, inputs); i < count; i++)
                columns[i].push_back(results.emplace_back(row[i]));
        }
        return run(Op::ALLGATHER_COALESCED, given, inputs, results, [&](Calls &calls) {
            for (size_t i = 0; i < inputs.size(); i++)
                calls.all_gather_list(columns[i], inputs[i]);
        });
    }

    Handle allgather_into_tensor_coalesced(Tensors &outputs, Tensors &inputs,
                                           const c10d::AllgatherOptions &given) override
    {
        return run(Op::COALESCED, given, inputs, outputs, [&](Calls &calls) {
            for (size_t i = 0, count = pairs(outputs, inputs); i < count; i++)
                calls.all_gather(outputs[i], inputs[i]);
        });
    }

    Handle gather(Lists &outputs, Tensors &inputs, const c10d::GatherOptions &given) override
    {
        at::TensorList results = at_root(outputs, given.rootRank);
        return run(Op::GATHER, given, inputs, results,
                   [&](Calls &calls) { calls.gather(results, only(inputs), given.rootRank); });
    }

    Handle scatter(Tensors &outputs, Lists &inputs, const c10d::ScatterOptions &given) override
    {
        at::TensorList blocks = at_root(inputs, given.rootRank);
        return run(Op::SCATTER, given, blocks, outputs,
                   [&](Calls &calls) { calls.scatter(only(outputs), blocks, given.rootRank); });
    }

    Handle reduce_scatter(Tensors &outputs, Lists &inputs, const c10d::ReduceScatterOptions &given) override
    {
        Tensors blocks = operands(only(inputs), given.reduceOp, false);
        return run(Op::REDUCE_SCATTER, given, blocks, outputs,
                   [&](Calls &calls) { calls.reduce_scatter_list(only(outputs), blocks, given.reduceOp); });
    }

    Handle _reduce_scatter_base(at::Tensor &output, at::Tensor &input, const c10d::ReduceScatterOptions &given) override
    {
        at::Tensor operand = premultiplied(input, given.reduceOp, false);
        return run(Op::_REDUCE_SCATTER_BASE, given, input, output,
                   [&](Calls &calls) { calls.reduce_scatter(output, operand, given.reduceOp); });
    }

    Handle reduce_scatter_tensor_coalesced(Tensors &outputs, Tensors &inputs,
                                           const c10d::ReduceScatterOptions &given) override
    {
        Tensors wholes = operands(inputs, given.reduceOp, false);
        return run(Op::COALESCED, given, inputs, outputs, [&](Calls &calls) {
            for (size_t i = 0, count = pairs(outputs, inputs); i < count; i++)
                calls.reduce_scatter(outputs[i], wholes[i], given.reduceOp);
        });
    }

    Handle alltoall_base(at::Tensor &output, at::Tensor &input, std::vector<int64_t> &output_rows,
                         std::vector<int64_t> &input_rows, const c10d::AllToAllOptions &given) override
    {
        return run(Op::ALLTOALL_BASE, given, input, output,
                   [&](Calls &calls) { calls.all_to_all(output, input, output_rows, input_rows); });
    }

    Handle alltoall(Tensors &outputs, Tensors &inputs, const c10d::AllToAllOptions &given) override
    {
        return run(Op::ALLTOALL, given, inputs, outputs, [&](Calls &calls) { calls.all_to_all_list(outputs, inputs); });
    }

    Handle send(Tensors &tensors, int to, int tag) override
    {
        return run(Op::SEND, manner_of_message(only(tensors), to == rank_), tensors, tensors,
                   [&](Calls &calls) { calls.send(tensors[0], to, int64_t(tag)); });
    }

    Handle recv(Tensors &tensors, int from, int tag) override
    {
        Handle work = run(Op::RECV, manner_of_message(only(tensors), from == rank_), tensors, tensors,
                          [&](Calls &calls) { calls.receive(tensors[0], from, int64_t(tag)); });
        static_cast<Work &>(*work).source_rank = from;
        return work;
    }

    Handle recvAnysource(Tensors &tensors, int tag) override
    {
        return run(Op::RECVANYSOURCE, manner_of_message(only(tensors), true), tensors, tensors,
                   [&](Calls &calls) { calls.receive(tensors[0], std::nullopt, int64_t(tag)); });
    }

protected:
    using Group::Group;

private:
    // The library takes a message to oneself only in host memory.
    static Manner manner_of_message(const at::Tensor &tensor, bool may_be_own)
    {
        Manner manner;
        manner.pinned = tensor.is_cuda() && may_be_own;
        return manner;
    }

    // An empty message.
    Handle signal(Op type, int peer, uint64_t tag)
    {
        at::Tensor nothing = at::empty({0});
        return run(type, Manner{}, {}, {}, [&](Calls &calls) {
            type == Op::SEND ? calls.send(nothing, peer, tag) : calls.receive(nothing, peer, tag);
        });
    }

    std::string find_absent(uint64_t tag, Clock::duration timeout, bool names_all)
    {
        Clock::time_point end = Clock::now() + timeout;
        std::vector<int> absent;
        for (int rank = 1; rank < size_ && (names_all || absent.empty()); rank++) {
            try {
                signal(Op::RECV, rank, tag)->wait(time_until(end));
            } catch (const c10::DistBackendError &) {
                absent.push_back(rank);
            }
        }
        return absent.empty() ? ""
                              : c10::str(names_all ? "Ranks " : "Rank ", c10::Join(", ", absent),
                                         " failed to pass monitoredBarrier");
    }

    static Tensors operands(Tensors tensors, const c10d::ReduceOp &op, bool in_place)
    {
        for (at::Tensor &tensor : tensors)
            tensor = premultiplied(tensor, op, in_place);
        return tensors;
    }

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

    std::atomic<uint64_t> monitored_barriers_{0};
};

} // namespace tutti
