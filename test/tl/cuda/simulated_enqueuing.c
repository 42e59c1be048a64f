/* The simulated GPU's graphs, and its mailboxes: one step writes to all and another reads, whatever the length. */
#include "gpu.h"
#include "simulated.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

struct letter {
    uint32_t step, signature;
    char *data;
};

/* At the start of a mailbox. */
struct letters {
    uint32_t step;
    bool has_failed;
    struct letter from[2][DEVICE_MOST_RANKS];
};

static void *zeroed(size_t bytes)
{
    void *memory = calloc(1, bytes + 1);
    if (!memory)
        errx(1, "no memory");
    return memory;
}

static struct letters *letters_of(const struct device_mailboxes *boxes, unsigned rank)
{
    return (struct letters *)(void *)on_device(boxes->addresses[rank]);
}

static bool write_to_all(const struct step *step)
{
    const struct device_mailboxes *boxes = step->boxes;
    struct letters *own = letters_of(boxes, boxes->rank);
    own->step++;
    for (unsigned rank = 0; rank < boxes->size && !own->has_failed; rank++) {
        struct letter *letter = &letters_of(boxes, rank)->from[own->step % 2][boxes->rank];
        size_t bytes = step->exchange.sent[rank];
        if (bytes > step->exchange.longest)
            errx(1, "a part is longer than the longest");
        free(letter->data);
        *letter = (struct letter){own->step, step->exchange.signature, zeroed(bytes)};
        if (bytes)
            memcpy(letter->data, on_device(step->exchange.from[rank]), bytes);
    }
    return true;
}

static bool read_own(const struct step *step)
{
    const struct device_mailboxes *boxes = step->boxes;
    const struct device_exchange *exchange = &step->exchange;
    struct letters *own = letters_of(boxes, boxes->rank);
    const struct letter *letters = own->from[own->step % 2];
    const void *inputs[DEVICE_MOST_RANKS];
    for (unsigned rank = 0; rank < boxes->size && !own->has_failed; rank++) {
        if (letters[rank].step != own->step) {
            __atomic_compare_exchange_n(&boxes->watch->is_waiting, &(uint32_t){0}, 1, false, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED);
            if (!(own->has_failed = __atomic_load_n(&boxes->watch->is_aborted, __ATOMIC_ACQUIRE)))
                return false;
        } else if ((own->has_failed = letters[rank].signature != exchange->signature)) {
            __atomic_store_n(&boxes->watch->error, DEVICE_RANKS_DISAGREE | rank << 8, __ATOMIC_RELEASE);
        }
        inputs[rank] = letters[rank].data;
    }
    __atomic_store_n(&boxes->watch->is_waiting, 0, __ATOMIC_RELAXED);
    if (own->has_failed)
        return true;
    if (exchange->fold.inputs)
        simulated_fold(&exchange->fold, on_device(exchange->to[0]), inputs, exchange->received[0]);
    for (unsigned rank = 0; rank < boxes->size && !exchange->fold.inputs; rank++) {
        if (exchange->received[rank])
            memcpy(on_device(exchange->to[rank]), letters[rank].data, exchange->received[rank]);
    }
    return true;
}

static bool enqueue_exchange(struct device_mailboxes *boxes, const struct device_exchange *exchange, void *stream)
{
    simulated_enqueue(stream, (struct step){.run = write_to_all, .boxes = boxes, .exchange = *exchange});
    simulated_enqueue(stream, (struct step){.run = read_own, .boxes = boxes, .exchange = *exchange});
    return true;
}

/* Mailboxes and watches are kept to the end. */
static bool open_mailbox(struct device_mailboxes *boxes)
{
    struct device_mailbox *own = boxes->own[boxes->rank] = zeroed(sizeof *own);
    *own = (struct device_mailbox){gpu_allocate(GPU_PLAIN, sizeof(struct letters)), boxes->bytes, 1};
    memset(on_device(own->address), 0, sizeof(struct letters));
    return true;
}

static void close_mailboxes(struct device_mailboxes *boxes)
{
    free(boxes);
}

static struct device_watch *open_watch(struct device *device)
{
    (void)device;
    return zeroed(sizeof(struct device_watch));
}

static bool copy_plain(const struct step *step)
{
    void *packed = gpu_simulation->host_address(step->copy.packed),
         *place = gpu_simulation->host_address(step->copy.view.address);
    return memcpy(step->copy.unpacks ? place : packed, step->copy.unpacks ? packed : place, step->copy.bytes);
}

static bool copy_on(struct device *device, void *stream, const struct device_copy *copy)
{
    (void)device;
    return simulated_enqueue(stream, (struct step){.run = copy_plain, .copy = *copy});
}

static bool has_own_context(struct device *device, bool is_allowed)
{
    (void)device;
    return is_allowed;
}

static bool is_capturing(struct device *device, void *stream)
{
    (void)device;
    return stream && ((struct device *)stream)->graph;
}

/* The tests give a team one stream at a time. */
static bool follow(struct device *device, const struct device_order *order, void *stream, bool always)
{
    (void)device, (void)order, (void)stream, (void)always;
    return true;
}

static bool lead(struct device *device, struct device_order *order, void *stream)
{
    return follow(device, order, stream, false);
}

static unsigned multiprocessors(const struct device *device)
{
    return device != NULL;
}

void simulate_enqueuing(struct device_module *module)
{
    module->has_own_context = has_own_context;
    module->is_capturing = is_capturing;
    module->follow = follow;
    module->lead = lead;
    module->copy_on = copy_on;
    module->multiprocessors = multiprocessors;
    module->open_watch = open_watch;
    module->open_mailbox = open_mailbox;
    module->enqueue_exchange = enqueue_exchange;
    module->close_mailboxes = close_mailboxes;
}

void gpu_capture_begin(void *stream)
{
    struct device *graph = zeroed(sizeof *graph);
    list_init(&graph->steps);
    ((struct device *)stream)->graph = graph;
}

void *gpu_capture_end(void *stream)
{
    struct device *graph = ((struct device *)stream)->graph;
    ((struct device *)stream)->graph = NULL;
    return graph;
}

void gpu_graph_launch(void *graph, void *stream)
{
    list_for_each_item (const struct step, step, &((struct device *)graph)->steps, link)
        simulated_enqueue(stream, *step);
}

void gpu_graph_destroy(void *graph)
{
    list_for_each (node, &((struct device *)graph)->steps)
        free(container_of(node, struct step, link));
    free(graph);
}
