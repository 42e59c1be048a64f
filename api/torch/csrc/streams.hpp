// PyTorch's CUDA streams, without linking its CUDA libraries: one build serves a PyTorch with them or without.
#pragma once

#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/DeviceGuard.h>

#include <atomic>
#include <cstdlib>
#include <dlfcn.h>
#include <string_view>

namespace tutti
{

// Null while the process has not loaded CUDA's driver.
template <typename Function> Function *from_driver(const char *name)
{
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    return reinterpret_cast<Function *>(driver ? dlsym(driver, name) : nullptr);
}

// The default stream is a null pointer on every device, so it means something only while that device is current.
class CurrentStream
{
public:
    explicit CurrentStream(c10::Device gpu) : guard_(gpu)
    {
        static const auto find = reinterpret_cast<int32_t (*)(int32_t, void **)>(
            dlsym(dlopen("libtorch_cuda.so", RTLD_LAZY | RTLD_NOLOAD), "aoti_torch_get_current_cuda_stream"));
        TORCH_CHECK_WITH(DistBackendError, find && !find(gpu.index(), &handle), "tutti: cannot find the CUDA stream");
    }

    bool is_capturing() const
    {
        static const auto ask = from_driver<int(void *, int *)>("cuStreamIsCapturing");
        int status = 0;
        return handle && ask && !ask(handle, &status) && status;
    }

    void *handle = nullptr;

private:
    c10::DeviceGuard guard_;
};

// The GPU that this thread works with, if any. Asking PyTorch would start CUDA.
inline std::optional<c10::Device> current_gpu()
{
    static std::atomic<int (*)(int *)> known;
    if (!c10::impl::hasDeviceGuardImpl(c10::kCUDA))
        return std::nullopt;
    // Looking for a library that is not loaded searches the disk, so that is done only once PyTorch has started CUDA.
    if (!known && c10::getDeviceAllocator(c10::kCUDA)->initialized())
        known = from_driver<int(int *)>("cuCtxGetDevice");
    auto find = known.load();
    int index = 0;
    if (!find || find(&index))
        return std::nullopt;
    return c10::Device(c10::kCUDA, c10::DeviceIndex(index));
}

inline bool is_set(const char *variable)
{
    const char *value = std::getenv(variable);
    return value && std::string_view(value) == "1";
}

inline bool host_must_wait()
{
    static const bool must = is_set("TORCH_TUTTI_BLOCKING_WAIT");
    return must;
}

} // namespace tutti
