/* A stream reports that it has come to a hold by writing a word, and then waits for another. No kernel spins. */
#include "cuda/internal.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_uint holds;

bool gates_forbid(void)
{
    if (holds || pthread_mutex_trylock(&lock))
        return false;
    if (!holds)
        return true;
    gates_allow();
    return false;
}

void gates_allow(void)
{
    pthread_mutex_unlock(&lock);
}

static struct device *device_of_stream(CUstream stream)
{
    CUcontext context;
    CUdevice ordinal;
    if (!succeeded(cuStreamGetCtx(stream, &context)) || !succeeded(cuCtxPushCurrent(context)))
        return NULL;
    return leave(succeeded(cuCtxGetDevice(&ordinal))) ? device_open(ordinal) : NULL;
}

struct device_gate *gate_open(void *stream)
{
    struct device *device = device_of_stream(stream);
    if (!device)
        return NULL;
    pthread_mutex_lock(&lock);
    struct device_gate *gate = device->gates;
    while (gate < device->gates + GATES && gate->device)
        gate++;
    bool found = succeeded(gate < device->gates + GATES ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY);
    if (found) {
        gate->device = device;
        gate->stream = stream;
    }
    pthread_mutex_unlock(&lock);
    return found ? gate : NULL;
}

void gate_close(struct device_gate *gate)
{
    pthread_mutex_lock(&lock);
    gate->device = NULL;
    pthread_mutex_unlock(&lock);
}

static bool enqueue_hold(struct device_gate *gate, uint32_t number)
{
    CUstreamCaptureStatus capture;
    CUstreamBatchMemOpParams steps[] = {
        {.writeValue = {CU_STREAM_MEM_OP_WRITE_VALUE_32, device_pointer(&gate->reached), {number}}},
        {.waitValue = {
             CU_STREAM_MEM_OP_WAIT_VALUE_32, device_pointer(&gate->lifted), {number}, CU_STREAM_WAIT_VALUE_GEQ}}};
    return succeeded(cuStreamIsCapturing(gate->stream, &capture)) &&
           succeeded(capture == CU_STREAM_CAPTURE_STATUS_NONE ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED) &&
           succeeded(cuStreamBatchMemOp(gate->stream, ARRAY_LENGTH(steps), steps, 0));
}

bool gate_hold(struct device_gate *gate)
{
    pthread_mutex_lock(&lock);
    holds++;
    pthread_mutex_unlock(&lock);
    bool held = enter(gate->device) && leave(enqueue_hold(gate, gate->held + 1));
    gate->held += held;
    holds -= !held;
    return held;
}

bool gate_reached(const struct device_gate *gate)
{
    return __atomic_load_n(&gate->reached, __ATOMIC_ACQUIRE) != gate->lifted;
}

void gate_lift(struct device_gate *gate)
{
    __atomic_store_n(&gate->lifted, gate->lifted + 1, __ATOMIC_RELEASE);
    holds--;
}
