/* A GPU and the CUDA module, in host memory. A device address has high bits set, so that touching it is a crash. Queued
 * work is done as late as possible, one step for each question, so that a missing wait gives wrong data. */
#include "gpu.h"
#include "simulated.h"

#include "util/log.h"

#include <err.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

enum { KIND_SHIFT = 52, SEMAPHORES = 4096 };

struct semaphore_words {
    uint32_t reached, signalled, opened;
    _Atomic bool has_arrived;
    uint64_t batch_fence;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct device gpu = {{&gpu.steps, &gpu.steps}};
static struct list streams = {&streams, &streams};
static _Atomic bool gave_a_stream;

static char *pointer(uintptr_t address)
{
    return (char *)address; // NOLINT(performance-no-int-to-ptr)
}

static uintptr_t kind_bits(const void *address)
{
    return (uintptr_t)address >> KIND_SHIFT;
}

static void *host_address(const void *address)
{
    return pointer((uintptr_t)address & ((UINT64_C(1) << KIND_SHIFT) - 1));
}

char *on_device(const void *address)
{
    if (!kind_bits(address))
        errx(1, "host memory was taken for the device's");
    return host_address(address);
}

static struct gpu_simulation simulation = {.host_address = host_address};
struct gpu_simulation *const gpu_simulation = &simulation;

uint64_t simulated_enqueue(struct device *queue, struct step step)
{
    struct step *copy = malloc(sizeof step);
    if (!copy)
        errx(1, "no memory");
    *copy = step;
    queue = queue->graph ? queue->graph : queue;
    pthread_mutex_lock(&lock);
    list_append(&queue->steps, &copy->link);
    uint64_t fence = ++queue->queued;
    pthread_mutex_unlock(&lock);
    return fence;
}

static void take_step(struct device *queue)
{
    struct step *step = container_of(queue->steps.next, struct step, link);
    if (queue->done < queue->queued && step->run(step)) {
        list_remove(&step->link);
        free(step);
        queue->done++;
    }
}

static void run_streams(void)
{
    pthread_mutex_lock(&lock);
    list_for_each (node, &streams)
        take_step(container_of(node, struct device, in_streams));
    pthread_mutex_unlock(&lock);
}

static uint64_t last_fence(struct device *queue)
{
    pthread_mutex_lock(&lock);
    uint64_t fence = queue->queued;
    pthread_mutex_unlock(&lock);
    return fence;
}

static ucc_status_t test_fence(struct device *queue, uint64_t fence)
{
    pthread_mutex_lock(&lock);
    bool passed = queue->done >= fence;
    if (!passed)
        take_step(queue);
    pthread_mutex_unlock(&lock);
    return passed ? UCC_OK : UCC_INPROGRESS;
}

static bool run_copy(const struct step *step)
{
    const struct device_copy *copy = &step->copy;
    const struct device_view *view = &copy->view;
    char *packed = copy->is_pinned ? copy->packed : on_device(copy->packed);
    simulation.pinned_copies += copy->is_pinned;
    for (size_t done = 0, part; done < copy->bytes; done += part) {
        size_t at = copy->offset + done, rest = view->dimensions ? at / view->run : 0, within = at - rest * view->run;
        uintptr_t place = (uintptr_t)view->address + within;
        for (unsigned axis = 0; axis < view->dimensions; rest /= view->extents[axis++])
            place += rest % view->extents[axis] * (size_t)view->strides[axis];
        part = min_size(copy->bytes - done, view->dimensions ? view->run - within : SIZE_MAX);
        char *spread = on_device(pointer(place));
        memcpy(copy->unpacks ? spread : packed + done, copy->unpacks ? packed + done : spread, part);
    }
    return true;
}

void simulated_fold(const struct device_fold *fold, void *out, const void *const *inputs, size_t bytes)
{
    const struct reduction *reduction = exec_reduction(
        fold->datatype / 8, fold->op, fold->goes_up_tree ? TUTTI_REPRODUCIBLE_ORDERED : TUTTI_REPRODUCIBLE_NO);
    reduction->fold(reduction, out, inputs, fold->inputs, bytes / reduction->element_size, fold->divisor);
}

static bool run_fold(const struct step *step)
{
    const struct device_fold *fold = &step->fold;
    size_t bytes = fold->count * exec_element_sizes[fold->datatype / 8];
    const void *inputs[DEVICE_MOST_RANKS];
    for (unsigned i = 0; i < fold->inputs; i++)
        inputs[i] = on_device(fold->in[i]);
    simulated_fold(fold, on_device(fold->out[0]), inputs, bytes);
    for (unsigned i = 1; i < fold->outputs; i++)
        memcpy(on_device(fold->out[i]), on_device(fold->out[0]), bytes);
    simulation.folds++;
    return true;
}

static bool run_fill(const struct step *step)
{
    return memset(on_device(step->copy.packed), (int)step->copy.offset, step->copy.bytes);
}

static bool run_pause(const struct step *step)
{
    return __atomic_load_n(step->flag, __ATOMIC_ACQUIRE);
}

static bool run_mark(const struct step *step)
{
    __atomic_store_n(&step->semaphore.words->reached, step->semaphore.number, __ATOMIC_RELEASE);
    return true;
}

static bool run_hold(const struct step *step)
{
    step->semaphore.words->has_arrived = true;
    return __atomic_load_n(&step->semaphore.words->signalled, __ATOMIC_ACQUIRE) >= step->semaphore.number;
}

bool gpu_present(void)
{
    return true;
}

void *gpu_allocate(enum gpu_memory kind, size_t bytes)
{
    uintptr_t address = (uintptr_t)malloc(bytes);
    return pointer(kind == GPU_PINNED || !address ? address : address | (UINT64_C(8) + kind) << KIND_SHIFT);
}

void gpu_release(enum gpu_memory kind, void *address)
{
    (void)kind;
    free(host_address(address));
}

void gpu_copy(void *to, const void *from, size_t bytes)
{
    memcpy(host_address(to), host_address(from), bytes);
}

void *gpu_stream_create(void)
{
    struct device *stream = calloc(1, sizeof *stream);
    if (!stream)
        errx(1, "no memory");
    list_init(&stream->steps);
    pthread_mutex_lock(&lock);
    list_append(&streams, &stream->in_streams);
    pthread_mutex_unlock(&lock);
    return stream;
}

void gpu_stream_destroy(void *stream)
{
    pthread_mutex_lock(&lock);
    list_remove(&((struct device *)stream)->in_streams);
    pthread_mutex_unlock(&lock);
    free(stream);
}

void gpu_stream_pause(void *stream, const bool *until)
{
    simulated_enqueue(stream, (struct step){.run = run_pause, .flag = until});
}

void gpu_stream_fill(void *stream, void *to, int byte, size_t bytes)
{
    simulated_enqueue(stream, (struct step){.run = run_fill, .copy = {.offset = (size_t)byte, bytes, to}});
}

void gpu_stream_copy(void *stream, void *to, const void *from, size_t bytes)
{
    simulated_enqueue(stream, (struct step){.run = run_copy, .copy = {.offset = (uintptr_t)from, bytes, to}});
}

void gpu_stream_synchronize(void *stream)
{
    while (test_fence(stream, last_fence(stream)) != UCC_OK) {
        run_streams();
        sched_yield();
    }
}

void gpu_stream_obstruct(void *stream, enum gpu_obstacle obstacle)
{
    (void)obstacle;
    gpu_stream_synchronize(stream);
}

static const char *last_error(void)
{
    return "a simulated error";
}

static ucc_memory_type_t classify(const void *address)
{
    return !kind_bits(address)                     ? UCC_MEMORY_TYPE_HOST
           : kind_bits(address) % 8 == GPU_MANAGED ? UCC_MEMORY_TYPE_CUDA_MANAGED
                                                   : UCC_MEMORY_TYPE_CUDA;
}

static struct device *device_at(const void *address)
{
    return kind_bits(address) ? &gpu : NULL;
}

static char *allocate(struct device *device, bool pinned, size_t bytes)
{
    (void)device;
    return gpu_allocate(pinned ? GPU_PINNED : GPU_PLAIN, bytes);
}

static bool release(struct device *device, bool pinned, char *address)
{
    (void)device, (void)pinned;
    free(host_address(address));
    return true;
}

static struct device_home home_of(const struct device *device)
{
    return (struct device_home){(uint64_t)getpid(), (uintptr_t)device};
}

static bool export_range(struct device *device, const void *address, size_t bytes, struct device_export *result)
{
    *result = (struct device_export){home_of(device), (uintptr_t)address, bytes};
    return kind_bits(address) == 8 + GPU_PLAIN;
}

static char *import_range(struct device *device, const struct device_export *range, size_t bytes,
                          struct device_mapping **mapping)
{
    (void)mapping;
    return range->home.process == home_of(device).process && bytes <= range->size ? pointer(range->base) : NULL;
}

static void nothing(void)
{
}

static bool can_fold(ucc_datatype_t datatype, ucc_reduction_op_t op)
{
    return exec_element_sizes[datatype / 8] <= sizeof(double) && (op != UCC_OP_AVG || datatype >= UCC_DT_FLOAT16);
}

static bool enqueue_fold(struct device *device, const struct device_fold *fold, uint64_t *fence)
{
    return (*fence = simulated_enqueue(device, (struct step){.run = run_fold, .fold = *fold}));
}

static bool enqueue_copy(struct device *device, const struct device_copy *copy, uint64_t *fence)
{
    return (*fence = simulated_enqueue(device, (struct step){.run = run_copy, .copy = *copy}));
}

static bool has_streams(const struct device *device)
{
    return device && gave_a_stream;
}

static void lend_context(struct device *device)
{
    (void)device;
}

static struct device *device_of_stream(void *stream)
{
    gave_a_stream = true;
    return stream ? &gpu : NULL;
}

static bool open_semaphore(struct device *device, struct device_semaphore *semaphore)
{
    static struct semaphore_words words[SEMAPHORES];
    static _Atomic size_t next;
    struct semaphore_words *chosen = &words[next++ % SEMAPHORES];
    chosen->has_arrived = false;
    *semaphore = (struct device_semaphore){device, chosen, ++chosen->opened};
    return true;
}

static void announce_hold(struct device_semaphore *semaphore)
{
    semaphore->holds = true;
}

static bool enqueue_semaphore(const struct device_semaphore *semaphore, void *stream, bool marks)
{
    if (marks)
        simulated_enqueue(stream, (struct step){.run = run_mark, .semaphore = *semaphore});
    if (semaphore->holds)
        simulated_enqueue(stream, (struct step){.run = run_hold, .semaphore = *semaphore});
    return true;
}

static bool reached(const struct device_semaphore *semaphore)
{
    run_streams();
    return __atomic_load_n(&semaphore->words->reached, __ATOMIC_ACQUIRE) == semaphore->number;
}

static void signal(const struct device_semaphore *semaphore, bool was_enqueued)
{
    (void)was_enqueued;
    __atomic_store_n(&semaphore->words->signalled, semaphore->number, __ATOMIC_RELEASE);
}

static void drain(struct device *device)
{
    while (test_fence(device, last_fence(device)) != UCC_OK)
        continue;
}

static bool takes_batch(const struct device_semaphore *semaphore)
{
    run_streams();
    return semaphore->bytes && semaphore->words->has_arrived;
}

static void start_batch(const struct device_semaphore *semaphore, const struct device_batch *batch, bool is_last)
{
    (void)is_last;
    if (batch->fold.count && batch->fold.datatype != semaphore->datatype)
        errx(1, "the stream has the kernel of another datatype");
    if (batch->fold.count)
        enqueue_fold(&gpu, &batch->fold, &semaphore->words->batch_fence);
    for (unsigned i = 0; i < batch->copies; i++) {
        struct device_copy copy = {
            .offset = (uintptr_t)batch->parts[i].from, batch->parts[i].bytes, batch->parts[i].to};
        enqueue_copy(&gpu, &copy, &semaphore->words->batch_fence);
    }
}

static bool batch_done(const struct device_semaphore *semaphore)
{
    return test_fence(&gpu, semaphore->words->batch_fence) == UCC_OK;
}

static struct device_module module = {.last_error = last_error,
                                      .classify = classify,
                                      .device_at = device_at,
                                      .allocate = allocate,
                                      .release = release,
                                      .home_of = home_of,
                                      .export_range = export_range,
                                      .import_range = import_range,
                                      .close_idle_mappings = nothing,
                                      .can_fold = can_fold,
                                      .enqueue_fold = enqueue_fold,
                                      .enqueue_copy = enqueue_copy,
                                      .drain = drain,
                                      .test_fence = test_fence,
                                      .has_streams = has_streams,
                                      .lend_context = lend_context,
                                      .reclaim_context = nothing,
                                      .device_of_stream = device_of_stream,
                                      .open_semaphore = open_semaphore,
                                      .announce_hold = announce_hold,
                                      .enqueue_semaphore = enqueue_semaphore,
                                      .reached = reached,
                                      .signal = signal,
                                      .takes_batch = takes_batch,
                                      .start_batch = start_batch,
                                      .batch_done = batch_done};

/* The linker sends the library's calls here: the host has a driver, the process has loaded it, and this is the module.
 * NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
int __real_access(const char *path, int mode);
const void *__real_module_open(const char *name, enum log_level level);

int __wrap_access(const char *path, int mode)
{
    return strcmp(path, "/dev/nvidiactl") ? __real_access(path, mode) : 0;
}

int __wrap_dl_iterate_phdr(int (*visit)(struct dl_phdr_info *, size_t, void *), void *argument)
{
    struct dl_phdr_info driver = {.dlpi_name = "libcuda.so.1", .dlpi_adds = 1};
    return visit(&driver, sizeof driver, argument);
}

const void *__wrap_module_open(const char *name, enum log_level level)
{
    if (strcmp(name, "cuda") != 0)
        return strcmp(name, "nccl") ? __real_module_open(name, level) : NULL;
    simulate_enqueuing(&module);
    return &module;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
