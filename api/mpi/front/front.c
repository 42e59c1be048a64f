/* libtutti_mpi.so knows no MPI's binary interface, so it can be loaded into any program. At the first call it finds the
 * MPI that the process has, and a back end that was built for it.
 *
 * A call by its MPI_ name goes to the next profiling tool, if there is one. By its PMPI_ name, as from a tool or a
 * Fortran binding, it goes to the back end. */
#include "stand_in.h"

#include <dlfcn.h>
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NAME_FUNCTION(name, count) #name,
static const char *const names[FUNCTIONS] = {INTERCEPTED(NAME_FUNCTION)};

/* NULL before the first call, and for what the MPI lacks. */
typedef _Atomic(any_function *) binding;
static binding by_mpi_name[FUNCTIONS], by_pmpi_name[FUNCTIONS];
static atomic_bool is_bound;
static void *mpi_library;
static char library_folder[PATH_MAX];

/* At load time, because a relative path means something else after the program changes directory. */
__attribute__((constructor)) static void find_library_folder(void)
{
    Dl_info self;
    if (!*library_folder && dladdr(library_folder, &self) && realpath(self.dli_fname, library_folder))
        *strrchr(library_folder, '/') = '\0';
}

/* As far as the launcher says. */
static bool is_first_rank(void)
{
    static const char *const variables[] = {"PMIX_RANK", "PMI_RANK", "OMPI_COMM_WORLD_RANK", "SLURM_PROCID"};
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
        const char *rank = getenv(variables[i]);
        if (rank)
            return !strcmp(rank, "0");
    }
    return true;
}

struct object_search {
    unsigned to_skip;
    char path[PATH_MAX];
};

static int name_object(struct dl_phdr_info *object, size_t size, void *argument)
{
    (void)size;
    struct object_search *search = argument;
    return !search->to_skip-- && snprintf(search->path, sizeof search->path, "%s", object->dlpi_name) >= 0;
}

/* Python loads its MPI privately, so that is looked for in each object. The back end needs it to be global. */
static void *open_mpi_library(void)
{
    void *known = dlsym(RTLD_DEFAULT, "PMPI_Comm_rank");
    struct object_search search;
    for (unsigned index = 1; !known && (search.to_skip = index, dl_iterate_phdr(name_object, &search)); index++) {
        void *object = dlopen(search.path, RTLD_LAZY | RTLD_NOLOAD);
        known = object ? dlsym(object, "PMPI_Comm_rank") : NULL;
        if (object)
            dlclose(object);
    }
    Dl_info home;
    return known && dladdr(known, &home) ? dlopen(home.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL) : NULL;
}

static enum mpi_family family_of(void *mpi)
{
    int major = 0, minor = 0, (*abi_version)(int *, int *) = dlsym(mpi, "PMPI_Abi_get_version");
    if (abi_version && abi_version(&major, &minor) == 0 && major > 0)
        return major == 1 ? FAMILY_STANDARD : FAMILY_UNKNOWN;
    return dlsym(mpi, "ompi_mpi_comm_world") ? FAMILY_OPEN_MPI
           : dlsym(mpi, "MPIR_Dup_fn")       ? FAMILY_MPICH
                                             : FAMILY_UNKNOWN;
}

/* One that needs something which this MPI lacks does not load. */
static void *open_backend(void *mpi)
{
    enum mpi_family family = family_of(mpi);
    bool has_sessions = dlsym(mpi, "PMPI_Session_init");
    char pattern[2 * PATH_MAX + 32], *end = pattern;
    for (const char *at = library_folder; *at; *end++ = *at++) {
        if (strchr("*?[\\", *at))
            *end++ = '\\';
    }
    (void)snprintf(end, sizeof pattern - (size_t)(end - pattern), "/tutti/mpi/*/backend.so");
    glob_t found = {0};
    void *best = NULL;
    glob(pattern, 0, NULL, &found);
    for (size_t i = 0, best_score = 0; i < found.gl_pathc; i++) {
        void *candidate = dlopen(found.gl_pathv[i], RTLD_NOW | RTLD_LOCAL), *loser = candidate;
        const struct mpi_backend *backend = candidate ? dlsym(candidate, "tutti_mpi_backend") : NULL;
        bool fits = backend && backend->functions == FUNCTIONS && backend->family == family &&
                    backend->has_sessions <= has_sessions;
        if (fits && 1U + (backend->has_sessions == has_sessions) > best_score) {
            best_score = 1U + (backend->has_sessions == has_sessions);
            loser = best;
            best = candidate;
        }
        if (loser)
            dlclose(loser);
    }
    globfree(&found);
    return best;
}

static void explain_no_backend(void *mpi)
{
    Dl_info home = {"the program's MPI"};
    dladdr(dlsym(mpi, "PMPI_Comm_rank"), &home);
    if (is_first_rank())
        fprintf(
            stderr,
            "tutti_mpi: %s/tutti/mpi has nothing that was built for %s, so the MPI runs all collectives. Build Tutti "
            "with that MPI in TUTTI_MPI_PREFIXES\n",
            library_folder, home.dli_fname);
}

static any_function *find(void *library, const char *prefix, enum mpi_function function)
{
    char name[64];
    (void)snprintf(name, sizeof name, "%s%s", prefix, names[function]);
    return (any_function *)dlsym(library, name);
}

static void bind_all(void)
{
    find_library_folder();
    void *mpi = mpi_library = open_mpi_library(), *ours = mpi ? open_backend(mpi) : NULL;
    const struct mpi_backend *backend = ours ? dlsym(ours, "tutti_mpi_backend") : NULL;
    if (mpi && !ours)
        explain_no_backend(mpi);
    for (enum mpi_function function = 0; backend && function < FUNCTIONS; function++)
        backend->real[function] = find(mpi, "PMPI_", function);
    for (enum mpi_function function = 0; function < FUNCTIONS; function++) {
        any_function *real = mpi ? find(mpi, "PMPI_", function) : NULL;
        any_function *own = ours && real ? find(ours, "tutti_mpi_", function) : NULL;
        char name[64];
        (void)snprintf(name, sizeof name, "MPI_%s", names[function]);
        any_function *next = (any_function *)dlsym(RTLD_NEXT, name);
        by_pmpi_name[function] = own ? own : real;
        by_mpi_name[function] = next && (!mpi || next != find(mpi, "MPI_", function)) ? next : by_pmpi_name[function];
    }
    is_bound = true;
}

static __attribute__((cold, noinline)) int call_unbound(binding *table, enum mpi_function function, word *with)
{
    enum { SOME_ERROR = 15 };
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, bind_all);
    any_function *target = table[function];
    if (!target && function > FUNCTION_Request_get_status && table[FUNCTION_Request_get_status])
        return get_statuses(mpi_library, table[FUNCTION_Request_get_status], function, with);
    const char *name = names[function], *problem = "nothing can stand in for it";
    for (enum mpi_function other = 0; !target && other < FUNCTIONS; other++) {
        size_t length = strlen(names[other]);
        if (table[other] && !strncmp(name, names[other], length) && !strcmp(name + length, "_c")) {
            problem = narrow_arguments(mpi_library, name, with);
            target = problem ? NULL : table[other];
        }
    }
    if (target)
        return ((int (*)(word, word, word, word, word, word, word, word, word, word, word))target)(
            with[0], with[1], with[2], with[3], with[4], with[5], with[6], with[7], with[8], with[9], with[10]);
    fprintf(stderr, "tutti_mpi: the program has called MPI_%s, which its MPI does not have, and %s\n", name, problem);
    return SOME_ERROR;
}

/* tutti_exec names the process that it has started, since its children inherit this library too. */
__attribute__((destructor)) static void report_if_unused(void)
{
    const char *started = getenv("TUTTI_MPI_REPORTING_PROCESS");
    if (!is_bound && started && strtol(started, NULL, 10) == getpid() && is_first_rank())
        fprintf(stderr,
                "tutti_mpi: no MPI call of %s came to Tutti. It made none itself, or its MPI is linked statically\n",
                program_invocation_short_name);
}

#define WORDS_1(type) type a
#define WORDS_2(type) WORDS_1(type), type b
#define WORDS_3(type) WORDS_2(type), type c
#define WORDS_4(type) WORDS_3(type), type d
#define WORDS_5(type) WORDS_4(type), type e
#define WORDS_6(type) WORDS_5(type), type f
#define WORDS_7(type) WORDS_6(type), type g
#define WORDS_8(type) WORDS_7(type), type h
#define WORDS_9(type) WORDS_8(type), type i
#define WORDS_10(type) WORDS_9(type), type j
#define WORDS_11(type) WORDS_10(type), type k

#define FORWARD(symbol, table, name, count)                                                                            \
    __attribute__((visibility("default"))) int symbol(WORDS_##count(word))                                             \
    {                                                                                                                  \
        any_function *target = atomic_load_explicit(&(table)[FUNCTION_##name], memory_order_acquire);                  \
        if (!target)                                                                                                   \
            return call_unbound(table, FUNCTION_##name, (word[MOST_WORDS]){WORDS_##count()});                          \
        return ((int (*)(WORDS_##count(word)))target)(WORDS_##count());                                                \
    }
#define FORWARD_BOTH(name, count)                                                                                      \
    FORWARD(MPI_##name, by_mpi_name, name, count) FORWARD(PMPI_##name, by_pmpi_name, name, count)

INTERCEPTED(FORWARD_BOTH)
