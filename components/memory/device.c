#include "memory/device.h"

#include "memory/packer.h"
#include "memory/strided.h"
#include "util/module.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <ucc/api/tutti/memory.h>
#include <ucc/api/tutti/stream.h>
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

/* So that device memory is refused, and not read as the host's. The numbers are those of cuda.h. */
static ucc_memory_type_t classify_without_module(const void *address)
{
    enum { ATTRIBUTE_MEMORY_TYPE = 2, MEMORY_TYPE_DEVICE = 2 };
    void *driver = has_driver ? dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (!driver)
        return UCC_MEMORY_TYPE_HOST;
    int (*ask)(void *, int, uintptr_t) = (int (*)(void *, int, uintptr_t))dlsym(driver, "cuPointerGetAttribute");
    unsigned type = 0;
    bool is_on_device = ask && !ask(&type, ATTRIBUTE_MEMORY_TYPE, (uintptr_t)address) && type == MEMORY_TYPE_DEVICE;
    dlclose(driver);
    return is_on_device ? UCC_MEMORY_TYPE_CUDA : UCC_MEMORY_TYPE_HOST;
}

ucc_memory_type_t device_classify(const void *address)
{
    return device_module() ? module->classify(address) : classify_without_module(address);
}

static _Atomic uint64_t counts[DEVICE_PATHS];

void device_count(enum device_path path)
{
    atomic_fetch_add_explicit(&counts[path], 1, memory_order_relaxed);
}

tutti_device_counts_t tutti_device_get_counts(void)
{
    return (tutti_device_counts_t){counts[PATH_DIRECT], counts[PATH_MAILBOX], counts[PATH_NCCL], counts[PATH_STAGED],
                                   counts[PATH_FALLBACK]};
}

struct device_view device_view_of(struct accessor *accessor)
{
    const struct strided *strided = container_of(accessor, struct strided, accessor);
    const struct layout *layout = strided->layout;
    struct device_view view = {strided->address, layout->run, layout->dimensions};
    for (unsigned i = 0; i < layout->dimensions; i++) {
        view.extents[i] = layout->axes[i].extent;
        view.strides[i] = layout->axes[i].stride;
    }
    return view;
}

struct accessor device_accessor;

ucc_memory_type_t tutti_memory_type(const void *address)
{
    return memory_type_at(address);
}

void device_adopt(struct buffer *buffer)
{
    if (!buffer->accessor)
        buffer->accessor = &device_accessor;
    else if (is_strided(buffer->accessor))
        *buffer->accessor = device_accessor;
}

bool device_wait(struct device *device, uint64_t fence)
{
    enum { TESTS_PER_YIELD = 256 };
    ucc_status_t status = UCC_OK;
    for (unsigned tests = 1; fence && (status = module->test_fence(device, fence)) == UCC_INPROGRESS; tests++) {
        if (tests % TESTS_PER_YIELD == 0)
            sched_yield();
    }
    return status == UCC_OK;
}

bool device_name_reduction(const struct reduction *reduction, struct device_fold *fold)
{
    for (unsigned id = 0; id < UCC_DT_PREDEFINED_LAST; id++) {
        fold->datatype = (ucc_datatype_t)id * 8;
        for (fold->op = 0; fold->op < UCC_OP_LAST; fold->op++) {
            if (exec_reductions[id][fold->op] == reduction)
                return true;
        }
    }
    return false;
}

bool device_find_kernel(const struct reduction *reduction, struct device_fold *fold)
{
    fold->goes_up_tree = reduction->order == ORDER_TREE;
    return reduction->order != ORDER_EXACT && device_name_reduction(exec_plain(reduction), fold) &&
           module->can_fold(fold->datatype, fold->op);
}
