// PyTorch's CUDA streams, without linking its CUDA libraries: one build serves a PyTorch with them or without.
#pragma once

#include <c10/core/DeviceGuard.h>

#include <cstdlib>
#include <dlfcn.h>
#include <string_view>

namespace tutti
{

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

    void *handle = nullptr;

private:
    c10::DeviceGuard guard_;
};

// The GPU that this thread works with, if any. Asking PyTorch would start CUDA.
inline std::optional<c10::Device> current_gpu()
{
    static void *const driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    static const auto find = reinterpret_cast<int (*)(int *)>(driver ? dlsym(driver, "cuCtxGetDevice") : nullptr);
    int index = 0;
    if (!find || find(&index) || !c10::impl::hasDeviceGuardImpl(c10::kCUDA))
        return std::nullopt;
    return c10::Device(c10::kCUDA, c10::DeviceIndex(index));
}

inline bool host_must_wait()
{
    static const char *const setting = std::getenv("TORCH_TUTTI_BLOCKING_WAIT");
    return setting && std::string_view(setting) == "1";
}

} // namespace tutti
