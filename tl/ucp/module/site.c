/* What the user or the site has set. ucp_config_modify would override that, and UCX's public calls do not say where a
 * value came from, so this reads the files that UCX reads. */
#include "tl/ucp/module/worker.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* In any section: one that is meant for another processor only costs us our preference. */
static bool file_sets(const char *folder, const char *file, const char *name)
{
    char path[PATH_MAX + 32], *line = NULL;
    snprintf(path, sizeof path, "%s/%s", folder ? folder : "", file);
    FILE *stream = folder ? fopen(path, "re") : NULL;
    if (!stream)
        return false;
    bool found = false;
    for (size_t room = 0, length = strlen(name); !found && getline(&line, &room, stream) > 0;) {
        const char *key = line + strspn(line, " \t");
        found = strcspn(key, " \t=:") == length && strncmp(key, name, length) == 0;
    }
    free(line);
    (void)fclose(stream);
    return found;
}

bool site_sets(const char *prefix, const char *key)
{
    char name[128], library[PATH_MAX] = "";
    snprintf(name, sizeof name, "UCX_%s%s", prefix, key);
    Dl_info ucs;
    if (dladdr(ucs_status_string(UCS_OK), &ucs) && strchr(ucs.dli_fname, '/'))
        snprintf(library, sizeof library, "%.*s", (int)(strrchr(ucs.dli_fname, '/') - ucs.dli_fname), ucs.dli_fname);
    return getenv(name) || file_sets("/etc/ucx", "ucx.conf", name) || file_sets(library, "../etc/ucx.conf", name) ||
           file_sets(library, "../etc/ucx/ucx.conf", name) || file_sets(getenv("HOME"), "ucx.conf", name) ||
           file_sets(getenv("UCX_CONFIG_DIR"), "ucx.conf", name) || file_sets(".", "ucx.conf", name);
}
