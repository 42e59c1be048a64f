/* A stream reports that it has come to a semaphore by writing a word, and waits for another. No kernel spins. */
#include "cuda/internal.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* taken before a device's */
static atomic_uint holds;                                /* on all devices */

bool semaphores_forbid(void)
{
    if (holds || pthread_mutex_trylock(&lock))
        return false;
    if (!holds)
        return true;
    semaphores_allow();
    return false;
}

void semaphores_allow(void)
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
bool semaphore_open(struct device *device, struct device_semaphore *semaphore)
{
    *semaphore = (struct device_semaphore){device};
    pthread_mutex_lock(&lock);
    for (size_t tried = 0; tried < SEMAPHORES && !semaphore->words; tried++) {
        struct semaphore_words *words = &device->words->semaphores[device->next_semaphore++ % SEMAPHORES];
        if (__atomic_load_n(&words->signalled, __ATOMIC_ACQUIRE) == words->opened &&
            __atomic_load_n(&words->reached, __ATOMIC_ACQUIRE) == words->opened)
            *semaphore = (struct device_semaphore){device, words, ++words->opened};
    }
    pthread_mutex_unlock(&lock);
    return succeeded(semaphore->words ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY);
}

void semaphore_announce_hold(struct device_semaphore *semaphore)
{
    struct device *device = semaphore->device;
    if (semaphore->holds)
        return;
    pthread_mutex_lock(&lock);
    pthread_mutex_lock(&device->lock);
    /* Now: making a context waits for held streams, and any other collective may come to need it. */
    open_own_queue(device);
    semaphore->holds = true;
    device->holds++;
    holds++;
    if (semaphore->bytes)
        prelaunch_open(semaphore);
    pthread_mutex_unlock(&device->lock);
    pthread_mutex_unlock(&lock);
}

bool enqueue_signals(CUstream stream, const uint32_t *written, uint32_t value, const uint32_t *awaited, uint32_t least)
{
    CUstreamBatchMemOpParams steps[] = {
        {.writeValue = {CU_STREAM_MEM_OP_WRITE_VALUE_32, device_pointer(written), {value}}},
        {.waitValue = {CU_STREAM_MEM_OP_WAIT_VALUE_32, device_pointer(awaited), {least}, CU_STREAM_WAIT_VALUE_GEQ}}};
    return succeeded(cuStreamBatchMemOp(stream, !!written + !!awaited, steps + !written, 0));
}

static bool enqueue_steps(const struct device_semaphore *semaphore, CUstream stream, bool marks)
{
    const uint32_t *reached = marks ? &semaphore->words->reached : NULL,
                   *signalled = semaphore->holds ? &semaphore->words->signalled : NULL;
    CUstreamCaptureStatus capture;
    if (!succeeded(cuStreamIsCapturing(stream, &capture)) ||
        !succeeded(capture == CU_STREAM_CAPTURE_STATUS_NONE ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED))
        return false;
    if (!semaphore->prelaunch)
        return enqueue_signals(stream, reached, semaphore->number, signalled, semaphore->number);
    if ((marks && !enqueue_signals(stream, reached, semaphore->number, NULL, 0)) ||
        !prelaunch_enqueue(semaphore, stream))
        return false;
    /* After a copy the stream waits in a copy engine, and can then end without its process's turn on the GPU. */
    struct device *device = semaphore->device;
    return (!device->has_other_process ||
            succeeded(cuMemcpyDtoHAsync(&device->words->ignored, device->fetched, sizeof(uint64_t), stream))) &&
           enqueue_signals(stream, NULL, 0, signalled, semaphore->number);
}

bool semaphore_enqueue(const struct device_semaphore *semaphore, void *stream, bool marks)
{
    return enter(semaphore->device->shared.context) && leave(enqueue_steps(semaphore, stream, marks));
}

bool semaphore_reached(const struct device_semaphore *semaphore)
{
    return __atomic_load_n(&semaphore->words->reached, __ATOMIC_ACQUIRE) == semaphore->number;
}

void semaphore_signal(const struct device_semaphore *semaphore, bool was_enqueued)
{
    if (!was_enqueued)
        __atomic_store_n(&semaphore->words->reached, semaphore->number, __ATOMIC_RELEASE);
    if (semaphore->prelaunch)
        prelaunch_close(semaphore->prelaunch);
    __atomic_store_n(&semaphore->words->signalled, semaphore->number, __ATOMIC_RELEASE);
    semaphore->device->holds -= semaphore->holds;
    holds -= semaphore->holds;
}
