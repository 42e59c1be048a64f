/* The API's two kinds of config, and the order in which their sources are read. */
#include "entry/lib.h"
#include "plan/component.h"
#include "util/ascii.h"
#include "util/config_store.h"
#include "util/module.h"
#include "util/standard_descriptors.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>

static ucc_status_t read_file(struct config *config, const char *path, enum source source)
{
    if (!path || !*path)
        return UCC_OK;
    FILE *stream = fopen(path, "re");
    if (!stream) {
        ucc_status_t status = errno == ENOENT ? UCC_ERR_NOT_FOUND : UCC_ERR_IO_ERROR;
        if (source > SOURCE_USER_FILE)
            return log_failure(status, "cannot open the settings file %s: %s", path, strerror(errno));
        /* It may be missing on one host only, and a rank that gave up here would leave the others waiting. */
        log_warn_once("cannot open the settings file %s: %s; going on without it", path, strerror(errno));
        return UCC_OK;
    }
    ucc_status_t status = config_read_stream(config, stream, path, source);
    fclose(stream);
    text_append(config->files, sizeof config->files, "%s%s", *config->files ? ", " : "", path);
    return status;
}

static bool file_exists(char path[PATH_MAX], const char *folder, const char *rest)
{
    return folder && snprintf(path, PATH_MAX, "%s/%s", folder, rest) < PATH_MAX && access(path, F_OK) == 0;
}

static ucc_status_t read_site_and_user_files(struct config *config, const struct lib_settings *settings)
{
    char site[PATH_MAX], user[PATH_MAX];
    if (!*settings->config_file)
        return UCC_OK;
    if (!ascii_same(settings->config_file, "auto"))
        snprintf(user, sizeof user, "%s", settings->config_file);
    else if (!file_exists(user, getenv("HOME"), "ucc.conf"))
        *user = '\0';
    if (file_exists(site, module_library_folder(), TUTTI_LIB_TO_DATA "/ucc.conf"))
        TRY(read_file(config, site, SOURCE_SITE_FILE));
    return read_file(config, user, SOURCE_USER_FILE);
}

/* The environment comes first because it names the file, and says where the file's messages go. */
static ucc_status_t read_lib_sources(struct config *config, const char *filename)
{
    const struct lib_settings *settings = config_values(config, &lib_setting_table);
    ucc_status_t status = config_read_environment(config);
    log_configure_early(settings->log_level, settings->log_file);
    TRY(status);
    TRY(read_site_and_user_files(config, settings));
    TRY(read_file(config, filename, SOURCE_LIB_FILE));
    log_configure_early(settings->log_level, settings->log_file);
    config_warn_of_misspelt_variables(config);
    return UCC_OK;
}

ucc_status_t pucc_lib_config_read(const char *env_prefix, const char *filename, ucc_lib_config_h *config)
{
    if (!config)
        return log_failure(UCC_ERR_INVALID_PARAM, "ucc_lib_config_read: the pointer for the config is NULL");
    reserve_standard_descriptors();
    struct config *made = NULL;
    TRY(config_create(env_prefix, &made));
    ucc_status_t status = read_lib_sources(made, filename);
    if (status == UCC_OK)
        *config = (ucc_lib_config_h)made;
    else
        config_release(made);
    return status;
}

ucc_status_t pucc_context_config_read(ucc_lib_h lib, const char *filename, ucc_context_config_h *config)
{
    if (!lib || !config)
        return log_failure(UCC_ERR_INVALID_PARAM, "ucc_context_config_read: the %s is NULL",
                           lib ? "pointer for the config" : "library");
    struct config *made = config_clone(lib->config);
    if (!made)
        return log_failure(UCC_ERR_NO_MEMORY, "no memory for the settings");
    ucc_status_t status = config_read_environment(made);
    made->of_context = true;
    if (status == UCC_OK && (status = read_file(made, filename, SOURCE_CONTEXT_FILE)) == UCC_OK)
        *config = (ucc_context_config_h)made;
    else
        config_release(made);
    return status;
}

void pucc_lib_config_release(ucc_lib_config_h config)
{
    config_release(config_of(config));
}

void pucc_context_config_release(ucc_context_config_h config)
{
    config_release(config_of(config));
}

static void print(const struct config *config, FILE *stream, const char *title, ucc_config_print_flags_t flags)
{
    if (config && stream)
        config_print(config, stream, title, flags);
    else
        log_message(LOG_ERROR, "cannot print a config: the %s is NULL", config ? "stream" : "config");
}

void pucc_lib_config_print(ucc_lib_config_h config, FILE *stream, const char *title, ucc_config_print_flags_t flags)
{
    print(config_of(config), stream, title, flags);
}

void pucc_context_config_print(ucc_context_config_h config, FILE *stream, const char *title,
                               ucc_config_print_flags_t flags)
{
    print(config_of(config), stream, title, flags);
}

static bool is_component(const char *name)
{
    unsigned id = 0;
    while (components[id] && !ascii_same(name, components[id]->name))
        id++;
    return components[id];
}

static ucc_status_t modify(struct config *config, const char *component, const char *name, const char *value)
{
    if (!config || !name || !value)
        return log_failure(UCC_ERR_INVALID_PARAM, "cannot modify a config: the %s is NULL",
                           config ? (name ? "value" : "name") : "config");
    if (component && !is_component(component))
        return log_failure(UCC_ERR_NOT_FOUND, "cannot set %.200s: there is no component %.200s", name, component);
    /* UCC gives each layer its own TLS; here the context has one for all. */
    if (component && ascii_same(component, "cl/basic") && ascii_same(name, "TLS"))
        component = NULL;
    const struct assignment assignment = {"", name, name, value, SOURCE_MODIFY, .component = component};
    ucc_status_t status = config_assign(config, &assignment);
    if (status != UCC_ERR_NO_MESSAGE)
        return status;
    if (config_is_foreign_name(component, name)) {
        log_message(LOG_INFO, "the setting %.200s has no effect in Tutti", name);
        return UCC_OK;
    }
    char nearest[SETTING_NAME_BYTES];
    const char *bare = ascii_after(name, "UCC_");
    config_nearest_name(config, component, bare ? bare : name, nearest);
    return log_failure(status, "%s has no setting %.200s%s%s", component ? component : "Tutti", name,
                       *nearest ? "; the nearest is " : "", nearest);
}

ucc_status_t pucc_lib_config_modify(ucc_lib_config_h config, const char *name, const char *value)
{
    return modify(config_of(config), NULL, name, value);
}

ucc_status_t pucc_context_config_modify(ucc_context_config_h config, const char *component, const char *name,
                                        const char *value)
{
    return modify(config_of(config), component, name, value);
}
