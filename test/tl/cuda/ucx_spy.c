/* The program exports these, so the ucp module calls them in place of UCX's own. */
#include "gpu.h"

#include <dlfcn.h>
#include <err.h>
#include <stdlib.h>
#include <ucp/api/ucp.h>

bool ucx_has_cuda, ucx_ranks_differ = true;
size_t ucx_device_sends;

#define REAL(name)                                                                                                     \
    static __typeof__(name) *_Atomic real;                                                                             \
    if (!real)                                                                                                         \
    real = dlsym(dlopen("libucp.so.0", RTLD_LAZY | RTLD_NOLOAD), #name)

ucs_status_t ucp_context_query(ucp_context_h context, ucp_context_attr_t *attr)
{
    static _Atomic unsigned queries; /* two for each rank */
    REAL(ucp_context_query);
    ucs_status_t status = real(context, attr);
    if (!(attr->field_mask & UCP_ATTR_FIELD_MEMORY_TYPES))
        return status;
    if (gpu_simulation && getenv("SIMULATE_CUDA_IN_UCX") && (queries++ / 2 % 4 != 3 || !ucx_ranks_differ))
        attr->memory_types |= 1U << UCS_MEMORY_TYPE_CUDA;
    if (attr->memory_types >> UCS_MEMORY_TYPE_CUDA & 1)
        ucx_has_cuda = true;
    return status;
}

static bool names_cuda(const ucp_request_param_t *param)
{
    return param->op_attr_mask & UCP_OP_ATTR_FIELD_MEMORY_TYPE && param->memory_type == UCS_MEMORY_TYPE_CUDA;
}

static void *as_ucx_can_take_it(const void *buffer, ucp_request_param_t *param)
{
    if (!gpu_simulation || !names_cuda(param))
        return (void *)buffer;
    if (gpu_simulation->host_address(buffer) == buffer)
        errx(1, "UCX was told that host memory is on the device");
    param->memory_type = UCS_MEMORY_TYPE_HOST;
    return gpu_simulation->host_address(buffer);
}

ucs_status_ptr_t ucp_tag_send_nbx(ucp_ep_h ep, const void *buffer, size_t count, ucp_tag_t tag,
                                  const ucp_request_param_t *param)
{
    REAL(ucp_tag_send_nbx);
    ucp_request_param_t copy = *param;
    __atomic_fetch_add(&ucx_device_sends, names_cuda(param), __ATOMIC_RELAXED);
    return real(ep, as_ucx_can_take_it(buffer, &copy), count, tag, &copy);
}

ucs_status_ptr_t ucp_tag_recv_nbx(ucp_worker_h worker, void *buffer, size_t count, ucp_tag_t tag, ucp_tag_t tag_mask,
                                  const ucp_request_param_t *param)
{
    REAL(ucp_tag_recv_nbx);
    ucp_request_param_t copy = *param;
    return real(worker, as_ucx_can_take_it(buffer, &copy), count, tag, tag_mask, &copy);
}
