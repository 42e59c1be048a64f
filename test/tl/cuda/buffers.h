// The GPU's kinds of memory, for the tests that only a device has.
#ifndef TUTTI_TEST_DEVICE_BUFFERS_H
#define TUTTI_TEST_DEVICE_BUFFERS_H

#include "conformance/suite.h"
#include "gpu.h"

#include <ucc/api/tutti.h>

template <gpu_memory kind> constexpr Memory memory_of(ucc_memory_type_t type)
{
    return {type, [](size_t bytes) { return gpu_allocate(kind, bytes); }, [](void *at) { gpu_release(kind, at); },
            gpu_copy};
}

inline constexpr Memory device_memory = memory_of<GPU_PLAIN>(UCC_MEMORY_TYPE_CUDA);
inline constexpr Memory managed_memory = memory_of<GPU_MANAGED>(UCC_MEMORY_TYPE_CUDA_MANAGED);
inline constexpr Memory virtual_memory = memory_of<GPU_VIRTUAL>(UCC_MEMORY_TYPE_CUDA);
inline constexpr Memory pooled_memory = memory_of<GPU_POOLED>(UCC_MEMORY_TYPE_CUDA);
inline constexpr Memory pinned_memory = memory_of<GPU_PINNED>(UCC_MEMORY_TYPE_HOST);

class Ints
{
public:
    explicit Ints(const std::vector<int> &values, const Memory &memory = device_memory)
        : count_(values.size()), data_(memory.allocate(count_ * sizeof(int)), memory.release)
    {
        gpu_copy(data(), values.data(), count_ * sizeof(int));
    }
    int *data() const
    {
        return static_cast<int *>(data_.get());
    }
    std::vector<int> values() const
    {
        std::vector<int> values(count_);
        gpu_copy(values.data(), data(), count_ * sizeof(int));
        return values;
    }
    ucc_coll_args_t sum(ucc_datatype_t type = UCC_DT_INT32, size_t count = 0) const
    {
        ucc_coll_args_t args = vector_args(UCC_COLL_TYPE_ALLREDUCE, nullptr, data(), count ? count : count_, type);
        args.mask = UCC_COLL_ARGS_FIELD_FLAGS;
        args.flags = UCC_COLL_ARGS_FLAG_IN_PLACE;
        args.dst.info.mem_type = UCC_MEMORY_TYPE_UNKNOWN;
        return args;
    }

private:
    size_t count_;
    std::shared_ptr<void> data_;
};

#endif
