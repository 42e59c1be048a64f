/* Our own context costs a switch each way. So a stream that is to be held is first given kernels that read their
 * errands from pinned memory, each behind a wait of its own: the host can start those with a store.
 *
 *     arrived = 1, wait for 1, errand 0, arrived = 2, wait for 2, errand 1, arrived = 3 */
#include "cuda/internal.h"
#include "util/clock.h"

/* How long to wait for a stream that is about to arrive, and for an errand that a failed device will never finish. */
static const double ARRIVAL_SECONDS = 100e-6, ERRAND_SECONDS = 10;

static bool has_arrived(const struct station *station, uint32_t number)
{
    return (int32_t)(__atomic_load_n(&station->arrived, __ATOMIC_ACQUIRE) - number) >= 0;
}

static bool await_arrival(const struct station *station, uint32_t number, double seconds)
{
    for (double deadline = clock_now() + seconds; !has_arrived(station, number);) {
        if (clock_now() > deadline)
            return false;
    }
    return true;
}

void station_open(struct device_gate *gate)
{
    struct device *device = gate->device;
    struct station *station = &device->words->stations[device->next_station++ % STATIONS];
    if (!has_arrived(station, station->last) || __atomic_load_n(&station->closed, __ATOMIC_ACQUIRE) != station->last)
        return;
    for (size_t i = 0; i < ERRANDS; i++)
        station->orders[i].errand.fold.count = station->orders[i].errand.copies = 0;
    __atomic_store_n(&station->awaited, station->last, __ATOMIC_RELEASE);
    station->last += ERRANDS + 1;
    gate->station = station;
}

void station_close(struct station *station)
{
    __atomic_store_n(&station->released, station->last, __ATOMIC_RELEASE);
    __atomic_store_n(&station->closed, station->last, __ATOMIC_RELEASE);
}

/* It is not free again before the stream has come to its end. */
bool station_enqueue(const struct device_gate *gate, CUstream stream)
{
    struct station *station = gate->station;
    CUdeviceptr fetched =
        gate->device->fetched + (size_t)(station - gate->device->words->stations) * sizeof(struct order);
    for (uint32_t i = 0, number = station->last - ERRANDS; i < ERRANDS; i++, number++) {
        if (!enqueue_signals(stream, &station->arrived, number, &station->released, number) ||
            !succeeded(kernels_errand(stream, gate, &station->orders[i], fetched)))
            return false;
    }
    return enqueue_signals(stream, &station->arrived, station->last, NULL, 0);
}

bool takes_errand(const struct device_gate *gate)
{
    const struct station *station = gate->station;
    return station && station->last - station->released > 1 &&
           await_arrival(station, station->released + 1, ARRIVAL_SECONDS);
}

void start_errand(const struct device_gate *gate, const struct device_errand *errand, bool is_last)
{
    struct station *station = gate->station;
    uint32_t number = station->released + 1;
    kernels_prepare(&station->orders[number - (station->last - ERRANDS)], errand);
    __atomic_store_n(&station->awaited, number + 1, __ATOMIC_RELEASE);
    __atomic_store_n(&station->released, is_last ? station->last : number, __ATOMIC_RELEASE);
}

bool errand_done(const struct device_gate *gate)
{
    return has_arrived(gate->station, gate->station->awaited);
}

void await_errands(struct device *device)
{
    for (struct station *station = device->words->stations; station < device->words->stations + STATIONS; station++)
        await_arrival(station, __atomic_load_n(&station->awaited, __ATOMIC_ACQUIRE), ERRAND_SECONDS);
}
