/* Mapped memory. An export lets the transports register it ahead of time. They keep track of that by themselves, until
 * the memory is unmapped, so a handle only records which memory is meant. */
#include "memory/device.h"
#include "plan/component.h"
#include "team/context.h"
#include "team/tl.h"
#include "util/log.h"

#include <stdlib.h>
#include <string.h>

#define HANDLE_MAGIC UINT64_C(0x747574746d656d68)

struct mem_handle {
    uint64_t magic;
    uint64_t address, bytes;
};

static void preregister(struct ucc_context *context, void *address, size_t bytes)
{
    if (!bytes || memory_type_at(address) != UCC_MEMORY_TYPE_HOST)
        return;
    context_lock(context);
    list_for_each_item (struct fabric, fabric, &context->fabrics, in_context) {
        for (unsigned id = 0; id < MOST_COMPONENTS && !fabric->setup; id++) {
            if (fabric->tl_state[id] && components[id]->tl->preregister)
                components[id]->tl->preregister(fabric, address, bytes);
        }
    }
    context_unlock(context);
}

static ucc_status_t export_segment(struct ucc_context *context, const ucc_mem_map_params_t *params, size_t *size,
                                   ucc_mem_map_mem_h *result)
{
    if (!params || !size)
        return log_failure(UCC_ERR_INVALID_PARAM, "ucc_mem_map: %s is NULL", params ? "memh_size" : "params");
    if (params->n_segments != 1 || !params->segments)
        return log_failure(UCC_ERR_INVALID_PARAM, "ucc_mem_map: an export takes exactly one segment");
    if (!params->segments->address && params->segments->len)
        return log_failure(UCC_ERR_INVALID_PARAM, "ucc_mem_map: the address of the segment is NULL");
    struct mem_handle *handle = malloc(sizeof *handle);
    if (!handle)
        return log_failure(UCC_ERR_NO_MEMORY, "ucc_mem_map: no memory");
    *handle = (struct mem_handle){HANDLE_MAGIC, (uintptr_t)params->segments->address, params->segments->len};
    preregister(context, params->segments->address, params->segments->len);
    *size = sizeof *handle;
    *result = handle;
    return UCC_OK;
}

static ucc_status_t check_handle(const void *handle, const char *function)
{
    uint64_t magic = 0;
    if (handle)
        memcpy(&magic, handle, sizeof magic);
    if (magic != HANDLE_MAGIC)
        return log_failure(UCC_ERR_INVALID_PARAM, "%s: the handle is %s", function,
                           handle ? "not one that ucc_mem_map exported" : "NULL");
    return UCC_OK;
}

ucc_status_t pucc_mem_map(ucc_context_h context, ucc_mem_map_mode_t mode, const ucc_mem_map_params_t *params,
                          size_t *size, ucc_mem_map_mem_h *handle)
{
    if (!context || !handle)
        return log_failure(UCC_ERR_INVALID_PARAM, "ucc_mem_map: %s is NULL", context ? "memh" : "the context");
    if ((unsigned)mode >= UCC_MEM_MAP_MODE_LAST)
        return log_failure(UCC_ERR_INVALID_PARAM, "ucc_mem_map: unknown mode %d", (int)mode);
    if (mode == UCC_MEM_MAP_MODE_EXPORT || mode == UCC_MEM_MAP_MODE_EXPORT_OFFLOAD)
        return export_segment(context, params, size, handle);
    return check_handle(*handle, "ucc_mem_map");
}

ucc_status_t pucc_mem_unmap(ucc_mem_map_mem_h *handle)
{
    TRY(check_handle(handle ? *handle : NULL, "ucc_mem_unmap"));
    free(*handle);
    *handle = NULL;
    return UCC_OK;
}
