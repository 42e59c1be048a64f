/* The tools that settings name. Each is loaded once in a process, however many libraries it opens. */
#include "entry/intercept/intercept.h"
#include "entry/settings.h"
#include "util/ascii.h"
#include "util/module.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

struct loaded {
    struct loaded *next;
    const tutti_tool_t *tool;
    char argument[];
};

static struct loaded *all_loaded;

static ucc_status_t register_once(const tutti_tool_t *tool, const char *argument)
{
    for (const struct loaded *loaded = all_loaded; loaded; loaded = loaded->next)
        if (loaded->tool == tool && strcmp(loaded->argument, argument) == 0)
            return UCC_OK;
    size_t bytes = strlen(argument) + 1;
    struct loaded *loaded = malloc(sizeof *loaded + bytes);
    ucc_status_t status =
        loaded ? tutti_tool_register(tool, NULL, argument) : log_failure(UCC_ERR_NO_MEMORY, "no memory for a tool");
    if (status != UCC_OK) {
        free(loaded);
        return status;
    }
    loaded->next = all_loaded;
    loaded->tool = tool;
    memcpy(loaded->argument, argument, bytes);
    all_loaded = loaded;
    return UCC_OK;
}

static ucc_status_t load(const char *path, const char *argument, bool is_shipped)
{
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    const tutti_tool_t *tool = handle ? dlsym(handle, "tutti_tool") : NULL;
    if (!tool)
        return log_failure(UCC_ERR_NOT_FOUND, "cannot load the tool %s: %s", path, dlerror());
    TRY(register_once(tool, argument));
    if (is_shipped) {
        intercept_note_shipped(tool);
        intercept_stop_on_terminate();
    }
    return UCC_OK;
}

static ucc_status_t load_shipped(const char *name, const char *file)
{
    if (!*file)
        return UCC_OK;
    char path[PATH_MAX + 64];
    snprintf(path, sizeof path, "%s/tutti/libtutti_%s.so", module_library_folder(), name);
    return load(path, file, true);
}

/* The profile also keeps its totals in a file, whose name ends in .json. */
static ucc_status_t check_files_differ(const char *profile, const char *timeline)
{
    size_t length = strlen(profile);
    if (length && strncmp(profile, timeline, length) == 0 &&
        (!timeline[length] || strcmp(timeline + length, ".json") == 0))
        return log_failure(UCC_ERR_INVALID_PARAM, "UCC_PROFILE and UCC_TIMELINE would both write the file %s",
                           timeline);
    return UCC_OK;
}

/* From the last to the first, since each goes in front. */
static ucc_status_t load_list(const char *setting)
{
    char *list = strdup(setting);
    if (!list)
        return log_failure(UCC_ERR_NO_MEMORY, "no memory for the list of tools");
    ucc_status_t status = UCC_OK;
    for (bool more = true; more && status == UCC_OK;) {
        char *comma = strrchr(list, ','), *argument = comma ? comma + 1 : list;
        more = comma != NULL;
        if (comma)
            *comma = '\0';
        const char *path = ascii_trim(strsep(&argument, "="));
        if (*path)
            status = load(path, argument ? ascii_trim(argument) : "", false);
    }
    free(list);
    return status;
}

ucc_status_t intercept_load_tools(const struct config *config)
{
    static pthread_mutex_t lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
    const struct lib_settings *settings = config_values(config, &lib_setting_table);
    if (pthread_mutex_lock(&lock) != 0)
        return UCC_OK; /* a tool that is starting has opened a library of its own */
    ucc_status_t status = check_files_differ(settings->profile, settings->timeline);
    if (status == UCC_OK)
        status = load_shipped("timeline", settings->timeline);
    if (status == UCC_OK)
        status = load_shipped("profile", settings->profile);
    if (status == UCC_OK)
        status = load_list(settings->tools);
    pthread_mutex_unlock(&lock);
    return status;
}
