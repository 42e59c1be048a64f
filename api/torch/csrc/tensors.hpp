// Tensors as the library's buffers, and PyTorch's types and operations as the library's.
#pragma once

#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/ops/empty.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <torch/csrc/distributed/c10d/Types.hpp>
#include <ucc/api/tutti.h>

namespace tutti
{

inline ucc_memory_type_t memory_type(const at::Tensor &tensor)
{
    TORCH_CHECK_VALUE(tensor.is_cpu() || tensor.is_cuda(), "tutti: tensors on ", tensor.device(), " are not supported");
    return tensor.is_cuda() ? UCC_MEMORY_TYPE_CUDA : UCC_MEMORY_TYPE_HOST;
}

struct Span {
    char *data;
    size_t bytes;
    ucc_memory_type_t memory;

    bool overlaps(const Span &other) const
    {
        return bytes && other.bytes && data < other.data + other.bytes && other.data < data + bytes;
    }

    ucc_coll_buffer_info_t info() const
    {
        return {data, bytes, UCC_DT_UINT8, memory};
    }
};

using Spans = c10::SmallVector<Span, 8>;

// Keeps an operation's tensors alive, with contiguous stand-ins for those that need one.
class Buffers
{
public:
    // With `pinned`, the stand-ins are for all CUDA tensors and in pinned memory, and the current stream copies them.
    explicit Buffers(bool pinned = false) : pinned_(pinned)
    {
    }

    // Is copied if it overlaps what the operation writes, unless it starts at `in_place`.
    Span source(const at::Tensor &tensor, c10::ArrayRef<Span> written = {}, const char *in_place = nullptr)
    {
        if (serves_as_it_is(tensor)) {
            Span span = keep(tensor);
            auto overlaps = [&](const Span &other) { return span.overlaps(other); };
            if (span.data == in_place || std::none_of(written.begin(), written.end(), overlaps))
                return span;
        }
        return keep(stand_in(tensor, true));
    }

    Span destination(const at::Tensor &tensor, bool also_read = false)
    {
        if (serves_as_it_is(tensor))
            return keep(tensor);
        staged_.emplace_back(tensor, stand_in(tensor, also_read));
        return keep(staged_.back().second);
    }

    Spans sources(at::TensorList tensors, c10::ArrayRef<Span> written)
    {
        Spans spans;
        for (const at::Tensor &tensor : tensors)
            spans.push_back(source(tensor, written));
        return spans;
    }

    Spans destinations(at::TensorList tensors)
    {
        Spans spans;
        for (const at::Tensor &tensor : tensors)
            spans.push_back(destination(tensor));
        return spans;
    }

    // Enqueues the copies on the current stream.
    void copy_back() const
    {
        at::AutoDispatchBelowADInplaceOrView untracked;
        for (const auto &[tensor, contiguous] : staged_)
            tensor.copy_(contiguous, pinned_);
    }

    void copy_back_and_wait() const
    {
        copy_back();
        if (!copies_back() || !gpu)
            return;
        c10::impl::VirtualGuardImpl streams(gpu->type());
        streams.synchronizeStream(streams.getStream(*gpu));
    }

    // PyTorch's allocator then keeps the memory until that stream is through with it.
    void lend_to(c10::Stream stream) const
    {
        for (const c10::Storage &storage : kept_)
            c10::impl::VirtualGuardImpl(stream.device_type()).recordDataPtrOnStream(storage.data_ptr(), stream);
        for (const auto &[tensor, contiguous] : staged_)
            c10::impl::VirtualGuardImpl(stream.device_type())
                .recordDataPtrOnStream(tensor.storage().data_ptr(), stream);
    }

    bool copies_back() const
    {
        return !staged_.empty();
    }

    // Leaves the copying back to the result.
    Buffers take_copies()
    {
        Buffers copies(pinned_);
        copies.staged_.swap(staged_);
        return copies;
    }

    bool is_all_on_gpu() const
    {
        return gpu && !has_cpu_tensor_;
    }

    // While a stream is held, the library's own copies cost two switches of context, and the stream's cost none.
    bool suits_pinned_memory() const
    {
        return is_all_on_gpu() && all_plain_ && bytes_ < 256 << 10;
    }

    std::optional<c10::Device> gpu;

private:
    bool serves_as_it_is(const at::Tensor &tensor)
    {
        all_plain_ &= is_plain(tensor);
        bytes_ += tensor.nbytes();
        if (memory_type(tensor) == UCC_MEMORY_TYPE_HOST)
            has_cpu_tensor_ = true;
        else if (!gpu)
            gpu = tensor.device();
        TORCH_CHECK_VALUE(tensor.is_cpu() || tensor.device() == *gpu, "tutti: an operation takes tensors of one GPU");
        return !pinned_ && is_plain(tensor);
    }

    static bool is_plain(const at::Tensor &tensor)
    {
        TORCH_CHECK_VALUE(tensor.layout() == at::kStrided && !tensor.is_nested(),
                          "tutti: this operation takes only dense tensors");
        return tensor.is_contiguous() && !tensor.is_conj() && !tensor.is_neg();
    }

    at::Tensor stand_in(const at::Tensor &tensor, bool filled) const
    {
        at::AutoDispatchBelowADInplaceOrView untracked;
        at::Tensor contiguous = pinned_ ? at::empty(tensor.sizes(), at::dtype(tensor.dtype()).pinned_memory(true))
                                        : tensor.new_empty(tensor.sizes());
        return filled ? contiguous.copy_(tensor, pinned_) : contiguous;
    }

    // Holds the storage and not the tensor, which Python may point elsewhere meanwhile.
    Span keep(const at::Tensor &tensor)
    {
        Span span{static_cast<char *>(tensor.data_ptr()), tensor.nbytes(), memory_type(tensor)};
        kept_.push_back(tensor.storage());
        return span;
    }

    bool pinned_, has_cpu_tensor_ = false, all_plain_ = true;
    size_t bytes_ = 0;
    c10::SmallVector<c10::Storage, 2> kept_;
    std::vector<std::pair<at::Tensor, at::Tensor>> staged_;
};

// The operand of a reduction: the tensor itself, unless the operation is PREMUL_SUM.
inline at::Tensor premultiplied(const at::Tensor &tensor, const c10d::ReduceOp &op, bool in_place)
{
    if (op.op_ != c10d::ReduceOp::PREMUL_SUM)
        return tensor;
    TORCH_CHECK_TYPE(tensor.is_floating_point() && tensor.element_size() > 1,
                     "tutti: ReduceOp.PREMUL_SUM is not supported for ", tensor.scalar_type());
    const auto *given = static_cast<const c10d::NCCLPreMulSumSupplement *>(op.supplement_.get());
    TORCH_CHECK_VALUE(given, "tutti: ReduceOp.PREMUL_SUM needs a factor");
    at::AutoDispatchBelowADInplaceOrView untracked;
    if (!given->tensor_factor.defined())
        return in_place ? tensor.mul_(given->double_factor) : tensor.mul(given->double_factor);
    at::Tensor factor = given->tensor_factor.reshape({}).to(tensor.options());
    return in_place ? tensor.mul_(factor) : tensor.mul(factor);
}

// How the elements of one dtype are combined.
class Reduction
{
public:
    Reduction(at::ScalarType type, c10d::ReduceOp::RedOpType requested)
    {
        using Op = c10d::ReduceOp;
        static constexpr std::pair<ucc_reduction_op_t, const char *> operations[] = {
            {UCC_OP_SUM, "SUM"}, {UCC_OP_AVG, "AVG"},   {UCC_OP_PROD, "PRODUCT"}, {UCC_OP_MIN, "MIN"},
            {UCC_OP_MAX, "MAX"}, {UCC_OP_BAND, "BAND"}, {UCC_OP_BOR, "BOR"},      {UCC_OP_BXOR, "BXOR"}};
        requested = requested == Op::PREMUL_SUM ? Op::SUM : requested; // see premultiplied
        TORCH_CHECK_VALUE(requested <= Op::BXOR, "tutti: there is no such ReduceOp");
        bool linear = requested == Op::SUM || requested == Op::AVG;
        bool meaningful = type == at::kBool           ? requested != Op::AVG
                          : c10::isComplexType(type)  ? linear
                          : c10::isFloatingType(type) ? requested < Op::BAND
                                                      : true;
        TORCH_CHECK_VALUE(meaningful, "tutti: ReduceOp.", operations[requested].second, " is not supported for ", type);
        // A sum of booleans must stay 0 or 1.
        op = type == at::kBool && requested == Op::SUM ? UCC_OP_MAX : operations[requested].first;
        type = c10::toRealValueType(type);
        datatype_ = datatype(type);
        element_bytes_ = c10::elementSize(type);
    }

    ucc_coll_buffer_info_t info(const Span &span) const
    {
        return {span.data, span.bytes / element_bytes_, datatype_, span.memory};
    }

    ucc_reduction_op_t op;

private:
    static ucc_datatype_t datatype(at::ScalarType type)
    {
        switch (type) {
        case at::kBool:
        case at::kByte: return UCC_DT_UINT8;
        case at::kChar: return UCC_DT_INT8;
        case at::kShort: return UCC_DT_INT16;
        case at::kInt: return UCC_DT_INT32;
        case at::kLong: return UCC_DT_INT64;
        case at::kUInt16: return UCC_DT_UINT16;
        case at::kUInt32: return UCC_DT_UINT32;
        case at::kUInt64: return UCC_DT_UINT64;
        case at::kHalf: return UCC_DT_FLOAT16;
        case at::kBFloat16: return UCC_DT_BFLOAT16;
        case at::kFloat: return UCC_DT_FLOAT32;
        case at::kDouble: return UCC_DT_FLOAT64;
        default: C10_THROW_ERROR(TypeError, c10::str("tutti: tensors of ", type, " can be moved but not reduced"));
        }
    }

    ucc_datatype_t datatype_;
    size_t element_bytes_;
};

} // namespace tutti
