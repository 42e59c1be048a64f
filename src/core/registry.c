/* The one place that lists the components. */
#include "core/cl.h"
#include "tl/ucp/algorithms/algorithms.h"

const struct tl *const all_tls[TL_COUNT] = {
    [TL_SELF] = &tl_self, [TL_SHM] = &tl_shm, [TL_UCP] = &tl_ucp, [TL_CUDA] = &tl_cuda};
const struct cl *const all_cls[CL_COUNT] = {[CL_BASIC] = &cl_basic, [CL_HIER] = &cl_hier};

const struct setting_table *setting_table_at(unsigned index)
{
    const struct setting_table *const tables[] = {
        &lib_setting_table, &context_setting_table, &watchdog_setting_table,      cl_basic.settings, cl_hier.settings,
        tl_shm.settings,    tl_ucp.settings,        &ucp_algorithm_setting_table, tl_cuda.settings,
    };
    for (size_t i = 0; i < ARRAY_LENGTH(tables); i++) {
        if (tables[i] && index-- == 0)
            return tables[i];
    }
    return NULL;
}
