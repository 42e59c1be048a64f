#include "memory/device.h"

#include "memory/packer.h"
#include "memory/strided.h"
#include "util/module.h"

#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

bool device_possible;

static const struct device_module *_Atomic module;
static atomic_bool has_driver, has_runtime;

/* The first is Linux's own; containers may have only the second, and WSL has the third. */
__attribute__((constructor)) static void look_for_driver(void)
{
    device_possible =
        !access("/proc/driver/nvidia", F_OK) || !access("/dev/nvidiactl", F_OK) || !access("/dev/dxg", F_OK);
}

/* CUDA may be loaded at any time. The loader counts its loads, so a search mostly ends at the first library. */
static int visit_library(struct dl_phdr_info *library, size_t size, void *loads)
{
    (void)size;
    unsigned long long *counts = loads;
    if (library->dlpi_adds == counts[0])
        return 1;
    counts[1] = library->dlpi_adds;
    if (strstr(library->dlpi_name, "libcuda.so"))
        has_driver = true;
    if (strstr(library->dlpi_name, "libcudart"))
        has_runtime = true;
    return 0;
}

static void search_libraries(void)
{
    static atomic_ullong searched;
    unsigned long long loads[2] = {searched, 0};
    dl_iterate_phdr(visit_library, loads);
    if (loads[1])
        searched = loads[1];
}

bool device_expected(void)
{
    if (device_possible)
        search_libraries();
    return has_driver || has_runtime;
}

static void open_module(void)
{
    module = module_open("cuda", LOG_WARN);
}

const struct device_module *device_module(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!module && device_expected() && has_driver)
        pthread_once(&once, open_module);
    return module;
}

ucc_memory_type_t device_classify(const void *address)
{
    return device_module() ? module->classify(address) : UCC_MEMORY_TYPE_HOST;
}

static ucc_status_t outcome(bool succeeded)
{
    return succeeded ? UCC_OK : log_failure(UCC_ERR_NO_MESSAGE, "cannot copy CUDA memory: %s", module->last_error());
}

static struct device_view view_of(struct accessor *accessor)
{
    if (accessor == &device_accessor)
        return (struct device_view){0};
    const struct strided *strided = container_of(accessor, struct strided, accessor);
    const struct layout *layout = strided->layout;
    struct device_view view = {strided->address, layout->run, layout->dimensions};
    for (unsigned i = 0; i < layout->dimensions; i++) {
        view.extents[i] = layout->axes[i].extent;
        view.strides[i] = layout->axes[i].stride;
    }
    return view;
}

static ucc_status_t device_read(struct accessor *self, size_t offset, void *to, size_t bytes)
{
    struct device_view view = view_of(self);
    return outcome(!bytes || module->read(&view, offset, to, bytes));
}

static ucc_status_t device_write(struct accessor *self, size_t offset, const void *from, size_t bytes)
{
    struct device_view view = view_of(self);
    return outcome(!bytes || module->write(&view, offset, from, bytes));
}

struct accessor device_accessor = {.read = device_read, .write = device_write};

void device_adopt(struct buffer *buffer)
{
    if (!buffer->accessor)
        buffer->accessor = &device_accessor;
    else if (!packer_of(buffer->accessor))
        *buffer->accessor = device_accessor;
}

ucc_status_t device_copy(struct buffer to, struct buffer from, size_t bytes)
{
    return outcome(!bytes || module->copy(buffer_address(to), buffer_address(from), bytes));
}
