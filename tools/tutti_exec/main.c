/* Runs an MPI program with libtutti_mpi.so, which finds the program's MPI by itself. */
#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { USAGE_ERROR = 2, CANNOT_RUN = 126, NOT_FOUND = 127 };

static const char usage[] =
    "usage: mpirun -n 4 tutti_exec [--report] [--compare] PROGRAM [ARGUMENT]...\n"
    "Runs the program's MPI collectives in Tutti. It works under any launcher, and for Python too.\n"
    "  --report   at the end, print the calls and their time, and what went to the MPI and why\n"
    "  --compare  also time the program's own collectives once more, in Tutti and in the MPI\n";

static void set(const char *variable, const char *value)
{
    if (setenv(variable, value, 1) != 0)
        err(CANNOT_RUN, "%s", variable);
}

/* Last, since a sanitizer must come first. A profiling tool works on either side. */
static void preload(void)
{
    char own[PATH_MAX], *beside, library[PATH_MAX], *list;
    if (!realpath("/proc/self/exe", own) ||
        asprintf(&beside, "%.*s/" TUTTI_BIN_TO_LIB "/libtutti_mpi.so", (int)(strrchr(own, '/') - own), own) < 0)
        err(CANNOT_RUN, "cannot find its own folder");
    if (!realpath(beside, library))
        err(CANNOT_RUN, "%s", beside);
    if (strpbrk(library, " :"))
        errx(CANNOT_RUN, "the loader cannot preload a path with a space or a colon: %s", library);
    const char *earlier = getenv("LD_PRELOAD");
    if (asprintf(&list, "%s%s%s", earlier ? earlier : "", earlier && *earlier ? ":" : "", library) < 0)
        err(CANNOT_RUN, "LD_PRELOAD");
    set("LD_PRELOAD", list);
    free(list);
    free(beside);
}

int main(int argc, char **argv)
{
    static const struct option options[] = {
        {"report", 0, NULL, 'r'}, {"compare", 0, NULL, 'c'}, {"help", 0, NULL, 'h'}, {0}};
    char process[16];
    (void)snprintf(process, sizeof process, "%d", (int)getpid());
    for (int option; (option = getopt_long(argc, argv, "+h", options, NULL)) != -1;) {
        if (option == 'h' || option == '?') {
            (void)fputs(usage, option == 'h' ? stdout : stderr);
            return option == 'h' ? EXIT_SUCCESS : USAGE_ERROR;
        }
        set(option == 'r' ? "TUTTI_MPI_REPORT" : "TUTTI_MPI_COMPARE", "y");
        set("TUTTI_MPI_REPORTING_PROCESS", process);
    }
    if (optind == argc) {
        (void)fputs(usage, stderr);
        return USAGE_ERROR;
    }
    preload();
    execvp(argv[optind], argv + optind);
    err(errno == ENOENT ? NOT_FOUND : CANNOT_RUN, "%s", argv[optind]);
}
