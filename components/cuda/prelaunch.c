/* Our own context costs a switch each way. So a stream that is to be held is first given kernels that read their
 * batches from pinned memory, each behind a wait of its own: the host can start those with a store.
 *
 *     arrived = 1, wait for 1, batch 0, arrived = 2, wait for 2, batch 1, arrived = 3 */
#include "cuda/internal.h"
#include "util/clock.h"

/* How long to wait for a stream that is about to arrive, and for a batch that a failed device will never finish. */
static const double ARRIVAL_SECONDS = 100e-6, BATCH_SECONDS = 10;

static bool has_arrived(const struct prelaunch *prelaunch, uint32_t number)
{
    return (int32_t)(__atomic_load_n(&prelaunch->arrived, __ATOMIC_ACQUIRE) - number) >= 0;
}

static bool await_arrival(const struct prelaunch *prelaunch, uint32_t number, double seconds)
{
    for (double deadline = clock_now() + seconds; !has_arrived(prelaunch, number);) {
        if (clock_now() > deadline)
            return false;
    }
    return true;
}

void prelaunch_open(struct device_semaphore *semaphore)
{
    struct device *device = semaphore->device;
    struct prelaunch *prelaunch = &device->words->prelaunches[device->next_prelaunch++ % PRELAUNCHES];
    if (!has_arrived(prelaunch, prelaunch->last) ||
        __atomic_load_n(&prelaunch->closed, __ATOMIC_ACQUIRE) != prelaunch->last)
        return;
    for (size_t i = 0; i < BATCHES; i++)
        prelaunch->args[i].batch.fold.count = prelaunch->args[i].batch.copies = 0;
    __atomic_store_n(&prelaunch->awaited, prelaunch->last, __ATOMIC_RELEASE);
    prelaunch->last += BATCHES + 1;
    semaphore->prelaunch = prelaunch;
}

void prelaunch_close(struct prelaunch *prelaunch)
{
    __atomic_store_n(&prelaunch->released, prelaunch->last, __ATOMIC_RELEASE);
    __atomic_store_n(&prelaunch->closed, prelaunch->last, __ATOMIC_RELEASE);
}

/* It is not free again before the stream has come to its end. */
bool prelaunch_enqueue(const struct device_semaphore *semaphore, CUstream stream)
{
    struct prelaunch *prelaunch = semaphore->prelaunch;
    CUdeviceptr fetched = semaphore->device->fetched +
                          (size_t)(prelaunch - semaphore->device->words->prelaunches) * sizeof(struct batch_args);
    for (uint32_t i = 0, number = prelaunch->last - BATCHES; i < BATCHES; i++, number++) {
        if (!enqueue_signals(stream, &prelaunch->arrived, number, &prelaunch->released, number) ||
            !succeeded(kernels_batch(stream, semaphore, &prelaunch->args[i], fetched)))
            return false;
    }
    return enqueue_signals(stream, &prelaunch->arrived, prelaunch->last, NULL, 0);
}

bool takes_batch(const struct device_semaphore *semaphore)
{
    const struct prelaunch *prelaunch = semaphore->prelaunch;
    return prelaunch && prelaunch->last - prelaunch->released > 1 &&
           await_arrival(prelaunch, prelaunch->released + 1, ARRIVAL_SECONDS);
}

void start_batch(const struct device_semaphore *semaphore, const struct device_batch *batch, bool is_last)
{
    struct prelaunch *prelaunch = semaphore->prelaunch;
    uint32_t number = prelaunch->released + 1;
    kernels_prepare(&prelaunch->args[number - (prelaunch->last - BATCHES)], batch);
    __atomic_store_n(&prelaunch->awaited, number + 1, __ATOMIC_RELEASE);
    __atomic_store_n(&prelaunch->released, is_last ? prelaunch->last : number, __ATOMIC_RELEASE);
}

bool batch_done(const struct device_semaphore *semaphore)
{
    return has_arrived(semaphore->prelaunch, semaphore->prelaunch->awaited);
}

void await_batches(struct device *device)
{
    for (struct prelaunch *prelaunch = device->words->prelaunches; prelaunch < device->words->prelaunches + PRELAUNCHES;
         prelaunch++)
        await_arrival(prelaunch, __atomic_load_n(&prelaunch->awaited, __ATOMIC_ACQUIRE), BATCH_SECONDS);
}
