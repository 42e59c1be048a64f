#include "gpu.h"

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <err.h>
#include <sched.h>

struct gpu_simulation *const gpu_simulation = nullptr;

static void check(int error)
{
    if (error)
        errx(1, "CUDA: %s", cudaGetErrorString(cudaError_t(error)));
}

// The program must start where there is no driver, so it cannot link that.
template <typename Function> static Function *from_driver(const char *name)
{
    void *function;
    check(cudaGetDriverEntryPointByVersion(name, &function, CUDA_VERSION, cudaEnableDefault));
    return reinterpret_cast<Function *>(function);
}
#define DRIVER(name) from_driver<decltype(name)>(#name)

static cudaStream_t as_stream(void *stream)
{
    return static_cast<cudaStream_t>(stream);
}

bool gpu_present()
{
    int devices = 0;
    return cudaGetDeviceCount(&devices) == cudaSuccess && devices;
}

static void *allocate_virtual(size_t bytes)
{
    check(cudaSetDevice(0));
    CUmemAllocationProp properties{CU_MEM_ALLOCATION_TYPE_PINNED, {}, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle handle;
    CUdeviceptr address;
    bytes = ((bytes >> 21) + 1) << 21;
    check(DRIVER(cuMemCreate)(&handle, bytes, &properties, 0));
    check(DRIVER(cuMemAddressReserve)(&address, bytes, 0, 0, 0));
    check(DRIVER(cuMemMap)(address, bytes, 0, handle, 0));
    check(DRIVER(cuMemRelease)(handle));
    check(DRIVER(cuMemSetAccess)(address, bytes, &access, 1));
    return reinterpret_cast<void *>(address);
}

static void release_virtual(CUdeviceptr address)
{
    size_t bytes;
    check(DRIVER(cuPointerGetAttribute)(&bytes, CU_POINTER_ATTRIBUTE_MAPPING_SIZE, address));
    check(DRIVER(cuMemUnmap)(address, bytes));
    check(DRIVER(cuMemAddressFree)(address, bytes));
}

void *gpu_allocate(gpu_memory kind, size_t bytes)
{
    void *address = nullptr;
    switch (kind) {
    case GPU_PLAIN: check(cudaMalloc(&address, bytes)); break;
    case GPU_MANAGED: check(cudaMallocManaged(&address, bytes)); break;
    case GPU_VIRTUAL: return allocate_virtual(bytes);
    case GPU_POOLED: check(cudaMallocAsync(&address, bytes, nullptr)); break;
    case GPU_PINNED: check(cudaMallocHost(&address, bytes));
    }
    return address;
}

void gpu_release(gpu_memory kind, void *address)
{
    if (kind == GPU_VIRTUAL)
        release_virtual(CUdeviceptr(address));
    else
        check(kind == GPU_PINNED ? cudaFreeHost(address) : cudaFree(address));
}

void gpu_copy(void *to, const void *from, size_t bytes)
{
    check(cudaMemcpy(to, from, bytes, cudaMemcpyDefault));
    check(cudaStreamSynchronize(nullptr));
}

void *gpu_stream_create()
{
    cudaStream_t stream;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

void gpu_stream_destroy(void *stream)
{
    check(cudaStreamDestroy(as_stream(stream)));
}

void gpu_stream_pause(void *stream, const bool *until)
{
    auto pause = [](void *flag) {
        while (!__atomic_load_n(static_cast<bool *>(flag), __ATOMIC_ACQUIRE))
            sched_yield();
    };
    check(cudaLaunchHostFunc(as_stream(stream), pause, const_cast<bool *>(until)));
}

void gpu_stream_fill(void *stream, void *to, int byte, size_t bytes)
{
    check(cudaMemsetAsync(to, byte, bytes, as_stream(stream)));
}

void gpu_stream_copy(void *stream, void *to, const void *from, size_t bytes)
{
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, as_stream(stream)));
}

__global__ void never_launched_before()
{
}

void gpu_stream_obstruct(void *stream, gpu_obstacle obstacle)
{
    void *some = gpu_allocate(GPU_PLAIN, 1 << 22);
    int pageable;
    if (obstacle == GPU_FIRST_LAUNCH)
        never_launched_before<<<1, 1, 0, as_stream(stream)>>>();
    if (obstacle == GPU_PAGEABLE_COPY)
        gpu_stream_copy(stream, &pageable, some, sizeof pageable);
    for (int i = 0; obstacle == GPU_FULL_QUEUE && i < 5000; i++)
        gpu_stream_fill(stream, some, 0, 4);
    gpu_release(GPU_PLAIN, some);
}

void gpu_stream_synchronize(void *stream)
{
    check(cudaStreamSynchronize(as_stream(stream)));
}

void gpu_capture_begin(void *stream)
{
    // Other ranks of the process go on with their own work meanwhile.
    check(cudaStreamBeginCapture(as_stream(stream), cudaStreamCaptureModeThreadLocal));
}

void *gpu_capture_end(void *stream)
{
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    check(cudaStreamEndCapture(as_stream(stream), &graph));
    check(cudaGraphInstantiate(&executable, graph));
    check(cudaGraphDestroy(graph));
    check(cudaGraphUpload(executable, as_stream(stream)));
    return executable;
}

void gpu_graph_launch(void *graph, void *stream)
{
    check(cudaGraphLaunch(static_cast<cudaGraphExec_t>(graph), as_stream(stream)));
}

void gpu_graph_destroy(void *graph)
{
    check(cudaGraphExecDestroy(static_cast<cudaGraphExec_t>(graph)));
}
