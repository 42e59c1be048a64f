#include "perftest.h"

#include <err.h>
#include <stdlib.h>

void *allocate_zeroed(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size);
    if (!memory)
        errx(EXIT_FAILURE, "no memory for %zu times %zu bytes", count, size);
    return memory;
}

static void host_open(const tutti_world_t *world, ucc_ee_params_t *engine)
{
    (void)world;
    *engine = (ucc_ee_params_t){.ee_type = UCC_EE_CPU_THREAD};
}

static void *host_allocate(size_t bytes)
{
    void *buffer;
    if (posix_memalign(&buffer, 4096, bytes) != 0)
        errx(EXIT_FAILURE, "no memory for a buffer of %zu bytes", bytes);
    return buffer;
}

static const struct memory host_memory = {.name = "host",
                                          .type = UCC_MEMORY_TYPE_HOST,
                                          .open = host_open,
                                          .allocate = host_allocate,
                                          .release = free,
                                          .trigger = ucc_ee_set_event};

const struct memory *const memories[] = {
    &host_memory,
#ifdef WITH_CUDA
    &cuda_memory,
#endif
    NULL,
};
