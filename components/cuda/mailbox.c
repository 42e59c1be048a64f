/* Enqueues the kernels of exchange.cuh. Processes that share a GPU take turns on it, so there no kernel spins: the
 * stream itself waits at a gate, between a kernel that writes and one that reads. */
#include "cuda/internal.h"
#include "util/thread.h"

#include <stdlib.h>
#include <string.h>
#include <sys/shm.h>
#include <unistd.h>

enum { VECTOR_BYTES = 16, LEAST_BLOCK_BYTES = EXCHANGE_THREADS * VECTOR_BYTES };

bool open_mailbox(struct device_mailboxes *boxes)
{
    struct device_mailbox *own = boxes->own[boxes->rank] = calloc(1, sizeof *own);
    if (!own)
        return succeeded(CUDA_ERROR_OUT_OF_MEMORY);
    if (!enter(boxes->device->shared.context))
        return false;
    CUdeviceptr address = 0;
    CUstream stream = boxes->device->shared.stream;
    bool is_ready = succeeded(cuMemAlloc(&address, boxes->bytes)) &&
                    succeeded(cuMemsetD8Async(address, 0, MAILBOX_HEADER_BYTES, stream)) &&
                    succeeded(cuStreamSynchronize(stream));
    *own = (struct device_mailbox){(char *)(uintptr_t)address, boxes->bytes, 1}; // NOLINT(performance-no-int-to-ptr)
    return leave(is_ready);
}

bool open_gates(struct device_mailboxes *boxes, struct device_gate *gates)
{
    const unsigned flags = CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP;
    CUdeviceptr seen = 0;
    boxes->gates = gates;
    return enter(boxes->device->shared.context) &&
           leave(succeeded(cuMemHostRegister(gates, boxes->size * sizeof *gates, flags)) &&
                 succeeded(cuMemHostGetDevicePointer(&seen, gates, 0)) &&
                 succeeded(seen == device_pointer(gates) ? CUDA_SUCCESS : CUDA_ERROR_NOT_SUPPORTED));
}

struct gate_steps {
    CUstreamBatchMemOpParams steps[6 * DEVICE_MOST_RANKS + 2];
    unsigned count;
};

static void add_write(struct gate_steps *list, const void *word, uint32_t value)
{
    list->steps[list->count++] =
        (CUstreamBatchMemOpParams){.writeValue = {CU_STREAM_MEM_OP_WRITE_VALUE_32, device_pointer(word), {value}}};
}

/* The wait reads all 64 bits, so an abort opens the gate for good. */
static void add_wait_and_reset(struct gate_steps *list, const uint64_t *word)
{
    list->steps[list->count++] = (CUstreamBatchMemOpParams){
        .waitValue = {CU_STREAM_MEM_OP_WAIT_VALUE_64, device_pointer(word), {.value64 = 1}, CU_STREAM_WAIT_VALUE_GEQ}};
    add_write(list, word, 0);
}

/* A graph can only wait for constants, so each word is reset by its reader, who says so before it may be set again. */
static bool enqueue_gate(const struct device_mailboxes *boxes, CUstream stream)
{
    struct gate_steps list = {.count = 0};
    struct device_gate *gates = boxes->gates, *own = &gates[boxes->rank];
    add_write(&list, &boxes->watch->is_waiting, 1);
    for (unsigned distance = 1; distance < boxes->size; distance++) {
        unsigned peer = (boxes->rank + distance) % boxes->size;
        add_wait_and_reset(&list, &own->passed[peer]);
        add_write(&list, &gates[peer].arrived[boxes->rank], 1);
    }
    for (unsigned distance = 1; distance < boxes->size; distance++) {
        unsigned peer = (boxes->rank + distance) % boxes->size;
        add_wait_and_reset(&list, &own->arrived[peer]);
        add_write(&list, &gates[peer].passed[boxes->rank], 1);
    }
    add_write(&list, &boxes->watch->is_waiting, 0);
    return succeeded(cuStreamBatchMemOp(stream, list.count, list.steps, 0));
}

static bool launch(const struct device_mailboxes *boxes, struct exchange_args *args, unsigned blocks, CUstream stream)
{
    if (!boxes->gates)
        return succeeded(kernels_exchange(stream, args, blocks));
    bool counts = args->counts, goes_on = true;
    for (size_t end = args->end; goes_on && args->first < end; args->first = args->end) {
        args->end = args->first + args->place_bytes;
        args->counts = counts && args->end >= end;
        args->reads = !(args->writes = true);
        goes_on = succeeded(kernels_exchange(stream, args, blocks)) && enqueue_gate(boxes, stream);
        args->writes = !(args->reads = true);
        goes_on = goes_on && succeeded(kernels_exchange(stream, args, blocks));
    }
    return goes_on;
}

/* An event for each collective would cost a third of its time, and the last stream may be gone by now. */
static bool follow_last_stream(struct device_mailboxes *boxes, CUstream stream)
{
    struct mailbox_header *header = (struct mailbox_header *)(void *)boxes->addresses[boxes->rank];
    bool is_same = stream == boxes->last_stream && stream != CU_STREAM_PER_THREAD;
    boxes->last_stream = stream;
    return is_same || enqueue_signals(stream, NULL, 0, &header->blocks_finished, boxes->blocks_launched);
}

bool enqueue_exchange(struct device_mailboxes *boxes, const struct device_exchange *exchange, void *stream)
{
    size_t longest = max_size(exchange->longest, 1);
    size_t places = (size_t)boxes->blocks * 2 * boxes->size;
    unsigned blocks = (unsigned)min_size(divide_up(longest, LEAST_BLOCK_BYTES), boxes->blocks);
    struct exchange_args args = {*exchange,
                                 .watch = boxes->watch,
                                 boxes->rank,
                                 boxes->size,
                                 (boxes->bytes - MAILBOX_HEADER_BYTES) / places / CACHE_LINE * CACHE_LINE,
                                 round_up(divide_up(longest, blocks), VECTOR_BYTES)};
    memcpy(args.mailboxes, boxes->addresses, sizeof args.mailboxes);
    args.end = args.span;
    args.writes = args.reads = true;
    args.is_one_gpu = boxes->is_one_gpu && !boxes->gates;
    if (!enter(boxes->device->shared.context))
        return false;
    bool counts = args.counts = !is_capturing(boxes->device, stream);
    if (!leave((!counts || follow_last_stream(boxes, stream)) && launch(boxes, &args, blocks, stream)))
        return false;
    boxes->blocks_launched += counts ? blocks : 0;
    return true;
}

/* Each of these calls waits for the device. */
static void *release_all(void *argument)
{
    struct device_mailboxes *boxes = argument;
    if (!enter(boxes->device->shared.context))
        return NULL;
    for (unsigned rank = 0; rank < boxes->size; rank++) {
        struct device_mailbox *own = boxes->own[rank];
        if (own && !__atomic_sub_fetch(&own->users, 1, __ATOMIC_ACQ_REL)) {
            cuMemFree(device_pointer(own->address));
            free(own);
        }
        if (boxes->mappings[rank])
            release_mapping(boxes->mappings[rank]);
    }
    if (boxes->gates) {
        cuMemHostUnregister(boxes->gates);
        shmdt(boxes->gates);
    }
    leave(true);
    free(boxes);
    return NULL;
}

/* While they wait they may lock the context, so no stream may be held meanwhile. */
static void *release_when_allowed(void *boxes)
{
    enum { PAUSE_US = 10000 };
    while (!semaphores_forbid())
        usleep(PAUSE_US);
    release_all(boxes);
    semaphores_allow();
    return NULL;
}

void close_mailboxes(struct device_mailboxes *boxes)
{
    if (!thread_start_detached(release_when_allowed, boxes))
        free(boxes);
}
