#include "entry/lib.h"

#include "collective/collective.h"
#include "entry/intercept/intercept.h"
#include "util/log.h"

#include <stdlib.h>
#include <ucc/api/tutti/messenger.h>

static ucc_status_t configure(struct ucc_lib_info *lib, ucc_lib_config_h given)
{
    ucc_lib_config_h own = NULL;
    if (!given)
        TRY(pucc_lib_config_read(NULL, NULL, &own));
    lib->config = given ? config_clone(config_of(given)) : config_of(own);
    if (!lib->config)
        return log_failure(UCC_ERR_NO_MEMORY, "ucc_init: no memory for the settings");
    const struct lib_settings *settings = config_values(lib->config, &lib_setting_table);
    log_configure(settings->log_level, settings->log_file);
    TRY(components_load(lib->config, &lib->outside_components));
    return intercept_load_tools(lib->config);
}

ucc_status_t pucc_init_version(unsigned major, unsigned minor, const ucc_lib_params_t *params, ucc_lib_config_h config,
                               ucc_lib_h *result)
{
    if (!params || !result)
        return log_failure(UCC_ERR_INVALID_PARAM, "ucc_init: %s is NULL", params ? "the place for lib" : "params");
    ucc_thread_mode_t mode = params->mask & UCC_LIB_PARAM_FIELD_THREAD_MODE ? params->thread_mode : UCC_THREAD_SINGLE;
    if ((unsigned)mode > UCC_THREAD_MULTIPLE)
        return log_failure(UCC_ERR_INVALID_PARAM, "ucc_init: unknown thread mode %d", (int)mode);
    struct ucc_lib_info *lib = calloc(1, sizeof *lib);
    if (!lib)
        return log_failure(UCC_ERR_NO_MEMORY, "ucc_init: no memory");
    ucc_status_t status = configure(lib, config);
    if (status != UCC_OK) {
        pucc_finalize(lib);
        return status;
    }
    if (major != UCC_API_MAJOR || minor > 9) /* UCC 1.9 added nothing to the API of 1.8 */
        log_message(LOG_WARN, "the program was built for API %u.%u, and this library has %d.%d", major, minor,
                    UCC_API_MAJOR, UCC_API_MINOR);
    lib->thread_mode = mode;
    lib->sync_type = params->mask & UCC_LIB_PARAM_FIELD_SYNC_TYPE ? params->sync_type : UCC_NO_SYNC_COLLECTIVES;
    *result = lib;
    return UCC_OK;
}

ucc_status_t pucc_finalize(ucc_lib_h lib)
{
    if (!lib)
        return log_failure(UCC_ERR_INVALID_PARAM, "ucc_finalize: lib is NULL");
    if (atomic_load(&lib->contexts))
        return log_failure(UCC_ERR_INVALID_PARAM, "ucc_finalize: a context of this library has not been destroyed");
    config_release(lib->config);
    free(lib);
    return UCC_OK;
}

ucc_status_t tutti_lib_set_messenger(ucc_lib_h lib, const tutti_messenger_t *messenger)
{
    if (!lib || !messenger)
        return log_failure(UCC_ERR_INVALID_PARAM, "tutti_lib_set_messenger: %s is NULL", lib ? "the messenger" : "lib");
    if (messenger->most_tag < 1 || !messenger->is_available || !messenger->send || !messenger->receive ||
        !messenger->test || !messenger->abandon || !messenger->is_lost)
        return log_failure(UCC_ERR_INVALID_PARAM, "tutti_lib_set_messenger: it needs two tags and every function");
    lib->messenger = messenger;
    return UCC_OK;
}

ucc_status_t pucc_lib_get_attr(ucc_lib_h lib, ucc_lib_attr_t *attr)
{
    if (!lib || !attr)
        return log_failure(UCC_ERR_INVALID_PARAM, "ucc_lib_get_attr: %s is NULL", lib ? "attr" : "lib");
    if (attr->mask & UCC_LIB_ATTR_FIELD_THREAD_MODE)
        attr->thread_mode = lib->thread_mode;
    if (attr->mask & UCC_LIB_ATTR_FIELD_COLL_TYPES)
        attr->coll_types = UCC_MASK(COLL_KINDS);
    if (attr->mask & UCC_LIB_ATTR_FIELD_REDUCTION_TYPES)
        attr->reduction_types = UCC_MASK(UCC_OP_LAST) & ~(UCC_BIT(UCC_OP_MAXLOC) | UCC_BIT(UCC_OP_MINLOC));
    if (attr->mask & UCC_LIB_ATTR_FIELD_SYNC_TYPE)
        attr->sync_type = lib->sync_type;
    return UCC_OK;
}
