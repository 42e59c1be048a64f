/* The one place that lists the built-in components, and the loading of others. */
#include "entry/lib.h"
#include "exec/exec_settings.h"
#include "health/watchdog.h"
#include "team/tl.h"
#include "util/ascii.h"
#include "util/log.h"

#include <component_version.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

extern struct component tl_self, cl_basic_host, tl_shm, tl_ucp, tl_mpi, cl_basic, tl_cuda, tl_nccl, cl_hier;

/* Of equal offers the earlier one wins, and transports start in this order. */
static struct component *const built_in[] = {&tl_self,  &cl_basic_host, &tl_shm,  &tl_ucp, &tl_mpi,
                                             &cl_basic, &tl_cuda,       &tl_nccl, &cl_hier};

__attribute__((constructor)) static void register_built_in(void)
{
    config_register(&lib_setting_table);
    config_register(&context_setting_table);
    config_register(&watchdog_setting_table);
    config_register(&exec_setting_table);
    for (size_t i = 0; i < ARRAY_LENGTH(built_in); i++) {
        component_register(built_in[i], built_in[i]->name);
        if (built_in[i]->settings)
            config_register(built_in[i]->settings);
    }
}

static bool is_chosen(const char *name, const char *const *names, uint64_t chosen)
{
    for (; name && *names; names++, chosen >>= 1) {
        if (ascii_same(name, *names))
            return chosen & 1;
    }
    return false;
}

unsigned components_allowed(const struct config *config)
{
    const struct lib_settings *lib = config_values(config, &lib_setting_table);
    const struct context_settings *context = config_values(config, &context_setting_table);
    /* Everything else is built on these, so they cannot be left out. */
    unsigned allowed = 1U << tl_self.id | 1U << cl_basic.id | 1U << cl_basic_host.id;
    for (size_t i = 0; i < ARRAY_LENGTH(built_in); i++) {
        if (is_chosen(ascii_after(built_in[i]->name, "cl/"), cl_names, lib->cls) ||
            is_chosen(ascii_after(built_in[i]->name, "tl/"), tl_names, context->tls))
            allowed |= 1U << built_in[i]->id;
    }
    return allowed;
}

/* What it lacks, or NULL. */
static const char *find_lack(const struct component *component)
{
    const struct tl *tl = component->tl;
    if (!component->name || strncmp(component->name, tl ? "tl/" : "cl/", 3) != 0)
        return "a name that begins with tl/ if it has `tl`, and else with cl/";
    if (tl ? !tl->connect || !tl->close || !tl->progress || !component->reaches : component->link || component->reaches)
        return "`reaches`, and a `tl` with `connect`, `close` and `progress`, to be a transport";
    if (tl && tl->notify && (!tl->inquire || !tl->watch || !component->link))
        return "`inquire`, `watch` and a link, to carry notices";
    return component->settings ? "to do without `settings`, which only built-in components have" : NULL;
}

static ucc_status_t load(const char *path, unsigned *loaded)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    const char *version = handle ? dlsym(handle, "tutti_component_version") : NULL;
    struct component *component = version ? dlsym(handle, "tutti_component") : NULL;
    if (!component)
        return log_failure(UCC_ERR_NOT_FOUND, "UCC_COMPONENTS: cannot load %s as a component of Tutti %s: %s", path,
                           COMPONENT_VERSION, dlerror());
    if (strcmp(version, COMPONENT_VERSION) != 0)
        return log_failure(UCC_ERR_NOT_SUPPORTED, "UCC_COMPONENTS: %s was built for Tutti %s; build it again for %s",
                           path, version, COMPONENT_VERSION);
    if (find_lack(component))
        return log_failure(UCC_ERR_INVALID_PARAM, "UCC_COMPONENTS: %s needs %s", path, find_lack(component));
    pthread_mutex_lock(&lock);
    if (!component->is_outside) /* other threads may be reading it */
        component->is_outside = true;
    ucc_status_t status = component_register(component, path);
    pthread_mutex_unlock(&lock);
    if (status == UCC_OK)
        *loaded |= 1U << component->id;
    return status;
}

ucc_status_t components_load(const struct config *config, unsigned *loaded)
{
    const struct lib_settings *settings = config_values(config, &lib_setting_table);
    char *list = strdup(settings->components), *rest = list;
    ucc_status_t status = list ? UCC_OK : log_failure(UCC_ERR_NO_MEMORY, "no memory for the list of components");
    while (rest && status == UCC_OK) {
        const char *path = ascii_trim(strsep(&rest, ","));
        if (*path)
            status = load(path, loaded);
    }
    free(list);
    return status;
}
