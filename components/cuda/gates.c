/* A stream reports that it has come to a gate by writing a word, and waits for another. No kernel spins. */
#include "cuda/internal.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* taken before a device's */
static atomic_uint holds;                                /* on all devices */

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

/* As in CUDA's runtime, the default stream of a thread that has chosen no device is that of the first. */
struct device *device_of_stream(void *stream)
{
    CUcontext context;
    CUdevice ordinal = 0;
    CUresult result = cuStreamGetCtx(stream, &context);
    if (result != CUDA_ERROR_INVALID_CONTEXT &&
        !(succeeded(result) && enter(context) && leave(succeeded(cuCtxGetDevice(&ordinal)))))
        return NULL;
    struct device *device = device_open(ordinal);
    if (device)
        device->has_streams = true;
    return device;
}

/* The words count on from one use to the next, so a stream that comes late to an old hold still passes. */
bool gate_open(struct device *device, struct device_gate *gate)
{
    *gate = (struct device_gate){device};
    pthread_mutex_lock(&lock);
    for (size_t tried = 0; tried < GATES && !gate->words; tried++) {
        struct gate_words *words = &device->words->gates[device->next_gate++ % GATES];
        if (__atomic_load_n(&words->lifted, __ATOMIC_ACQUIRE) == words->opened &&
            __atomic_load_n(&words->reached, __ATOMIC_ACQUIRE) == words->opened)
            *gate = (struct device_gate){device, words, ++words->opened};
    }
    pthread_mutex_unlock(&lock);
    return succeeded(gate->words ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY);
}

bool gate_announce_hold(struct device_gate *gate)
{
    struct device *device = gate->device;
    if (gate->holds)
        return true;
    pthread_mutex_lock(&lock);
    pthread_mutex_lock(&device->lock);
    gate->holds = device->own.stream || open_own_side(device);
    device->holds += gate->holds;
    holds += gate->holds;
    if (gate->holds && gate->bytes)
        station_open(gate);
    pthread_mutex_unlock(&device->lock);
    pthread_mutex_unlock(&lock);
    return gate->holds;
}

bool enqueue_signals(CUstream stream, const uint32_t *written, uint32_t value, const uint32_t *awaited, uint32_t least)
{
    CUstreamBatchMemOpParams steps[] = {
        {.writeValue = {CU_STREAM_MEM_OP_WRITE_VALUE_32, device_pointer(written), {value}}},
        {.waitValue = {CU_STREAM_MEM_OP_WAIT_VALUE_32, device_pointer(awaited), {least}, CU_STREAM_WAIT_VALUE_GEQ}}};
    return succeeded(cuStreamBatchMemOp(stream, !!written + !!awaited, steps + !written, 0));
}

static bool enqueue_steps(const struct device_gate *gate, CUstream stream, bool marks)
{
    const uint32_t *reached = marks ? &gate->words->reached : NULL, *lifted = gate->holds ? &gate->words->lifted : NULL;
    CUstreamCaptureStatus capture;
    if (!succeeded(cuStreamIsCapturing(stream, &capture)) ||
        !succeeded(capture == CU_STREAM_CAPTURE_STATUS_NONE ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED))
        return false;
    if (!gate->station)
        return enqueue_signals(stream, reached, gate->number, lifted, gate->number);
    if ((marks && !enqueue_signals(stream, reached, gate->number, NULL, 0)) || !station_enqueue(gate, stream))
        return false;
    /* After a copy the stream waits in a copy engine, and can then end without its process's turn on the GPU. */
    struct device *device = gate->device;
    return (!device->has_other_process ||
            succeeded(cuMemcpyDtoHAsync(&device->words->ignored, device->fetched, sizeof(uint64_t), stream))) &&
           enqueue_signals(stream, NULL, 0, lifted, gate->number);
}

bool gate_enqueue(const struct device_gate *gate, void *stream, bool marks)
{
    return enter(gate->device->shared.context) && leave(enqueue_steps(gate, stream, marks));
}

bool gate_reached(const struct device_gate *gate)
{
    return __atomic_load_n(&gate->words->reached, __ATOMIC_ACQUIRE) == gate->number;
}

void gate_lift(const struct device_gate *gate, bool was_enqueued)
{
    if (!was_enqueued)
        __atomic_store_n(&gate->words->reached, gate->number, __ATOMIC_RELEASE);
    if (gate->station)
        station_close(gate->station);
    __atomic_store_n(&gate->words->lifted, gate->number, __ATOMIC_RELEASE);
    gate->device->holds -= gate->holds;
    holds -= gate->holds;
}
