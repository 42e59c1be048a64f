#include "util/module.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

static char library_folder[PATH_MAX];

/* At load time, because a relative path means something else after the program changes directory. */
__attribute__((constructor)) static void find_library_folder(void)
{
    Dl_info self;
    /* A tool that links our objects is known to dladdr only by argv[0]. */
    bool in_library = dladdr(library_folder, &self) && strstr(self.dli_fname, "libucc");
    if (!realpath(in_library ? self.dli_fname : "/proc/self/exe", library_folder)) {
        library_folder[0] = '\0';
        return;
    }
    char *name = strrchr(library_folder, '/');
    snprintf(name, sizeof library_folder - (size_t)(name - library_folder), "%s",
             in_library ? "" : "/" TUTTI_BIN_TO_LIB);
}

const char *module_library_folder(void)
{
    return library_folder;
}

const void *module_open(const char *name, enum log_level level)
{
    char path[PATH_MAX + 64];
    snprintf(path, sizeof path, "%s/tutti/libtutti_%s.so", library_folder, name);
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    const void *table = handle ? dlsym(handle, "tutti_module") : NULL;
    if (!table)
        log_message(level, "cannot load the %s module: %s", name, dlerror());
    return table;
}
