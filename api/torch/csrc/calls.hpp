// Turns each operation of torch.distributed into arguments for the library. Everything is checked here, before the
// first of them takes its place in the group's order.
#pragma once

#include "tensors.hpp"

#include <forward_list>

namespace tutti
{

class Calls
{
public:
    Calls(int rank, int size, bool pinned = false) : buffers(pinned), rank_(rank), size_(size)
    {
    }

    void barrier()
    {
        add(UCC_COLL_TYPE_BARRIER);
    }

    void broadcast(const at::Tensor &tensor, int64_t root)
    {
        Span span = root == rank_ ? buffers.source(tensor) : buffers.destination(tensor);
        add(UCC_COLL_TYPE_BCAST, root).src.info = span.info();
    }

    // A barrier of this rank alone, which only waits for the stream.
    void await_stream(c10::Device gpu)
    {
        ucc_coll_args_t &args = add(UCC_COLL_TYPE_BARRIER);
        args.mask |= UCC_COLL_ARGS_FIELD_ACTIVE_SET;
        args.active_set = {uint64_t(rank_), 1, 1};
        buffers.gpu = gpu;
    }

    void send(const at::Tensor &tensor, int to, uint64_t tag)
    {
        add_message(TUTTI_COLL_ARGS_FLAG_SEND, to, tag).src.info = buffers.source(tensor).info();
    }

    // The message may be shorter, so a stand-in must have the rest of the tensor.
    void receive(const at::Tensor &tensor, std::optional<int> from, uint64_t tag)
    {
        ucc_coll_args_t &args = add_message(TUTTI_COLL_ARGS_FLAG_RECEIVE, from.value_or(0), tag);
        args.src.info = buffers.destination(tensor, true).info();
        args.root = from ? args.root : TUTTI_ANY_SOURCE;
    }

    void all_reduce(const at::Tensor &tensor, c10d::ReduceOp::RedOpType op)
    {
        Reduction reduction(tensor.scalar_type(), op);
        Span span = buffers.destination(tensor, true);
        add_reduction(UCC_COLL_TYPE_ALLREDUCE, reduction, span, span);
    }

    void reduce(const at::Tensor &tensor, c10d::ReduceOp::RedOpType op, int64_t root)
    {
        Reduction reduction(tensor.scalar_type(), op);
        Span span = root == rank_ ? buffers.destination(tensor, true) : buffers.source(tensor);
        add_reduction(UCC_COLL_TYPE_REDUCE, reduction, span, span, root);
    }

    void all_gather(const at::Tensor &output, const at::Tensor &input)
    {
        check_block(input, output, size_);
        Span all = buffers.destination(output), mine = buffers.source(input, all, all.data + rank_ * input.nbytes());
        ucc_coll_args_t &args = add(UCC_COLL_TYPE_ALLGATHER);
        args.src.info = mine.info();
        args.dst.info = all.info();
    }

    void all_gather_list(at::TensorList outputs, const at::Tensor &input)
    {
        collect(UCC_COLL_TYPE_ALLGATHERV, outputs, input, 0);
    }

    void gather(at::TensorList outputs, const at::Tensor &input, int64_t root)
    {
        if (root == rank_)
            collect(UCC_COLL_TYPE_GATHERV, outputs, input, root);
        else
            add(UCC_COLL_TYPE_GATHERV, root).src.info = buffers.source(input).info();
    }

    void scatter(const at::Tensor &output, at::TensorList inputs, int64_t root)
    {
        Span mine = buffers.destination(output);
        ucc_coll_args_t &args = add(UCC_COLL_TYPE_SCATTERV, root);
        args.dst.info = mine.info();
        if (root != rank_)
            return;
        check_list(inputs, output);
        args.src.info_v = blocks(buffers.sources(inputs, mine));
    }

    void reduce_scatter(const at::Tensor &output, const at::Tensor &input, c10d::ReduceOp::RedOpType op)
    {
        check_block(output, input, size_);
        Reduction reduction(input.scalar_type(), op);
        Span mine = buffers.destination(output);
        const char *in_place = mine.data - rank_ * mine.bytes;
        Span all = buffers.source(input, mine, in_place);
        add_reduction(UCC_COLL_TYPE_REDUCE_SCATTER, reduction, all, all.data == in_place ? all : mine);
    }

    // One reduce for each block, since the blocks lie apart and joining them would be a copy.
    void reduce_scatter_list(const at::Tensor &output, at::TensorList inputs, c10d::ReduceOp::RedOpType op)
    {
        check_list(inputs, output);
        Reduction reduction(output.scalar_type(), op);
        Span mine = buffers.destination(output);
        for (int root = 0; root < size_; root++) {
            Span block = buffers.source(inputs[root], mine, root == rank_ ? mine.data : nullptr);
            add_reduction(UCC_COLL_TYPE_REDUCE, reduction, block, mine, root);
        }
    }

    void all_to_all(const at::Tensor &output, const at::Tensor &input, c10::IntArrayRef output_rows,
                    c10::IntArrayRef input_rows)
    {
        Span to = buffers.destination(output), from = buffers.source(input, to);
        if (!output_rows.empty() || !input_rows.empty()) {
            exchange(split(output, to, output_rows), split(input, from, input_rows));
            return;
        }
        check_block(input, output, 1);
        check_even(input);
        ucc_coll_args_t &args = add(UCC_COLL_TYPE_ALLTOALL);
        args.src.info = from.info();
        args.dst.info = to.info();
    }

    void all_to_all_list(at::TensorList outputs, at::TensorList inputs)
    {
        check_length(outputs.size());
        check_list(inputs, outputs[rank_]);
        Spans to = buffers.destinations(outputs);
        exchange(to, buffers.sources(inputs, to));
    }

    c10::SmallVector<ucc_coll_args_t, 1> list;
    Buffers buffers;

private:
    void check_length(size_t length) const
    {
        TORCH_CHECK_VALUE(length == size_t(size_), "tutti: rank ", rank_, " gave a list of ", length,
                          " for a group of ", size_);
    }

    void check_rank(int64_t rank) const
    {
        TORCH_CHECK_VALUE(rank >= 0 && rank < size_, "tutti: there is no rank ", rank, " in a group of ", size_);
    }

    void check_block(const at::Tensor &block, const at::Tensor &whole, int blocks) const
    {
        TORCH_CHECK_TYPE(block.scalar_type() == whole.scalar_type(), "tutti: rank ", rank_, " gave tensors of both ",
                         block.scalar_type(), " and ", whole.scalar_type());
        TORCH_CHECK_VALUE(block.numel() * blocks == whole.numel(), "tutti: rank ", rank_, " gave a tensor of shape ",
                          whole.sizes(), " that must hold ", blocks, " of shape ", block.sizes());
    }

    void check_list(at::TensorList tensors, const at::Tensor &mine) const
    {
        check_length(tensors.size());
        for (const at::Tensor &tensor : tensors)
            TORCH_CHECK_TYPE(tensor.scalar_type() == mine.scalar_type() && tensor.device() == mine.device(),
                             "tutti: rank ", rank_, " gave tensors that differ in dtype or device");
        check_block(mine, tensors[rank_], 1);
    }

    void check_even(const at::Tensor &tensor) const
    {
        TORCH_CHECK_VALUE(tensor.size(0) % size_ == 0, "tutti: rank ", rank_, " gave ", tensor.size(0), " rows, which ",
                          size_, " ranks cannot share equally");
    }

    ucc_coll_args_t &add(ucc_coll_type_t type, int64_t root = 0)
    {
        check_rank(root);
        ucc_coll_args_t &args = list.emplace_back();
        args.mask = UCC_COLL_ARGS_FIELD_FLAGS;
        args.flags = UCC_COLL_ARGS_FLAG_COUNT_64BIT | UCC_COLL_ARGS_FLAG_DISPLACEMENTS_64BIT;
        args.coll_type = type;
        args.root = root;
        return args;
    }

    ucc_coll_args_t &add_message(uint64_t flag, int peer, uint64_t tag)
    {
        ucc_coll_args_t &args = add(UCC_COLL_TYPE_BCAST, peer);
        args.mask |= UCC_COLL_ARGS_FIELD_TAG;
        args.flags |= flag;
        args.tag = tag;
        return args;
    }

    void add_reduction(ucc_coll_type_t type, const Reduction &reduction, Span from, Span to, int64_t root = 0)
    {
        ucc_coll_args_t &args = add(type, root);
        args.op = reduction.op;
        args.src.info = reduction.info(from);
        args.dst.info = reduction.info(to);
        if (from.data == to.data && from.bytes == to.bytes)
            args.flags |= UCC_COLL_ARGS_FLAG_IN_PLACE;
    }

    void collect(ucc_coll_type_t type, at::TensorList outputs, const at::Tensor &input, int64_t root)
    {
        check_list(outputs, input);
        Spans all = buffers.destinations(outputs);
        ucc_coll_args_t &args = add(type, root);
        args.src.info = buffers.source(input, all, all[rank_].data).info();
        args.dst.info_v = blocks(all);
    }

    void exchange(const Spans &to, const Spans &from)
    {
        TORCH_CHECK_VALUE(to[rank_].bytes == from[rank_].bytes, "tutti: rank ", rank_, " sends itself ",
                          from[rank_].bytes, " bytes and expects ", to[rank_].bytes);
        ucc_coll_args_t &args = add(UCC_COLL_TYPE_ALLTOALLV);
        args.src.info_v = blocks(from);
        args.dst.info_v = blocks(to);
    }

    Spans split(const at::Tensor &tensor, Span span, c10::IntArrayRef rows) const
    {
        int64_t total = tensor.size(0), left = total;
        size_t row_bytes = total ? span.bytes / total : 0;
        if (rows.empty())
            check_even(tensor);
        else
            check_length(rows.size());
        Spans spans;
        for (int rank = 0; rank < size_; rank++) {
            int64_t count = rows.empty() ? total / size_ : rows[rank];
            TORCH_CHECK_VALUE(count >= 0 && (rank + 1 < size_ ? count <= left : count == left), "tutti: rank ", rank_,
                              " gave the split sizes ", rows, " for ", total, " rows");
            spans.push_back({span.data + (total - left) * row_bytes, count * row_bytes, span.memory});
            left -= count;
        }
        return spans;
    }

    // The blocks may lie anywhere, so their displacements are addresses.
    ucc_coll_buffer_info_v_t blocks(const Spans &spans)
    {
        std::vector<uint64_t> &numbers = arrays_.emplace_front(2 * spans.size());
        uint64_t *counts = numbers.data(), *addresses = counts + spans.size();
        for (size_t i = 0; i < spans.size(); i++) {
            counts[i] = spans[i].bytes;
            addresses[i] = reinterpret_cast<uintptr_t>(spans[i].data);
        }
        return {nullptr, counts, addresses, UCC_DT_UINT8, spans[0].memory};
    }

    int rank_, size_;
    std::forward_list<std::vector<uint64_t>> arrays_;
};

} // namespace tutti
