/* Device memory, by way of the CUDA module. A process that has not loaded CUDA's driver never opens that. */
#ifndef TUTTI_MEMORY_DEVICE_H
#define TUTTI_MEMORY_DEVICE_H

#include "cuda/module.h"
#include "exec/exec.h"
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

enum device_path { PATH_DIRECT, PATH_MAILBOX, PATH_NCCL, PATH_STAGED, PATH_FALLBACK, DEVICE_PATHS };

/* For tutti_device_get_counts. */
void device_count(enum device_path path);

/* The accessor of all contiguous device memory. Its offsets are addresses. Like that of a view on the device it has no
 * functions: each run of a collective gets others from staging.h. */
extern struct accessor device_accessor;

static inline bool buffer_on_device(struct buffer buffer)
{
    return buffer.accessor && !buffer.accessor->read;
}

/* Makes a plain or strided buffer one in device memory. A datatype's own callbacks are left to deal with that. */
void device_adopt(struct buffer *buffer);

struct device_view device_view_of(struct accessor *accessor);

/* False if the device has failed. Every device has passed the fence 0. */
bool device_wait(struct device *device, uint64_t fence);

/* Both set the datatype and the operation. False if it is no predefined one; or if the device has no kernel for it. */
bool device_name_reduction(const struct reduction *reduction, struct device_fold *fold);
bool device_find_kernel(const struct reduction *reduction, struct device_fold *fold);

#endif
