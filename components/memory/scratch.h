/* The process's pool of device and pinned memory. CUDA is slow to allocate both, and waits for the device to free them.
 */
#ifndef TUTTI_MEMORY_SCRATCH_H
#define TUTTI_MEMORY_SCRATCH_H

#include "memory/device.h"

struct scratch {
    char *address; /* NULL for none */
    struct slab *slab;
};

/* None when memory is short, or if the pool would keep more than 1 GiB on devices. Pinned memory serves all devices. */
struct scratch scratch_on_device(struct device *device, size_t bytes);
struct scratch scratch_pinned(struct device *device, size_t bytes);

/* The device must have finished with it. Leaves none, and takes none too. */
void scratch_put(struct scratch *scratch);

/* Gives back to CUDA what is idle, unless a stream is held. */
void scratch_trim(void);

#endif
