/* Device memory, as accessors over the CUDA module. A process that has not loaded CUDA's driver never opens that. */
#ifndef TUTTI_MEMORY_DEVICE_H
#define TUTTI_MEMORY_DEVICE_H

#include "cuda/module.h"
#include "memory/buffer.h"

/* Whether the host has a GPU driver at all. */
extern bool device_possible __attribute__((visibility("hidden")));

/* Whether the process has loaded CUDA's driver or its runtime. */
bool device_expected(void);

#define NO_CUDA "this process has not loaded CUDA's driver, or the library has no CUDA module"

/* NULL while the process has not loaded the driver, or if the module is missing. */
const struct device_module *device_module(void);

ucc_memory_type_t device_classify(const void *address);

static inline ucc_memory_type_t memory_type_at(const void *address)
{
    return unlikely(device_possible) ? device_classify(address) : UCC_MEMORY_TYPE_HOST;
}

/* The accessor of all contiguous device memory. Its offsets are addresses. */
extern struct accessor device_accessor;

/* Makes a plain or strided buffer one in device memory. A datatype's own callbacks are left to deal with that. */
void device_adopt(struct buffer *buffer);

ucc_status_t device_copy(struct buffer to, struct buffer from, size_t bytes);

#endif
