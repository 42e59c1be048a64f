#include "run.h"
#include "util/standard_descriptors.h"

#include <err.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_RANKS = 16384 };

static const char usage[] =
    "Usage: tutti_run -n RANKS [OPTION]... PROGRAM [ARGUMENT]...\n"
    "Runs RANKS copies of PROGRAM on this host, which tutti_world_create joins into one team.\n"
    "\n"
    "  -n, --ranks RANKS  the number of processes; also -np, as for mpirun\n"
    "  -k, --keep-going   leave the other ranks running when one fails\n"
    "      --no-bind      do not give each rank its own share of the cores\n"
    "  -h, --help         print this text\n"
    "\n"
    "Each rank finds TUTTI_RANK and TUTTI_SIZE in its environment. Rank 0 gets the standard input.\n"
    "The exit status is that of the first rank to fail, or 128 plus the signal that ended it.\n"
    "With --keep-going, ranks ended by SIGKILL do not count as long as another succeeds.\n";

static rank_t parse_size(const char *text)
{
    char *end;
    long size = strtol(text, &end, 10);
    if (*end || size < 1 || size > MOST_RANKS)
        errx(EXIT_OWN_FAILURE, "-n takes a number from 1 to %d, not '%s'", MOST_RANKS, text);
    return (rank_t)size;
}

static struct job parse_options(int argc, char **argv)
{
    static const struct option options[] = {
        {"ranks", required_argument, NULL, 'n'}, {"np", required_argument, NULL, 'n'},
        {"keep-going", no_argument, NULL, 'k'},  {"no-bind", no_argument, NULL, 'B'},
        {"help", no_argument, NULL, 'h'},        {0}};
    struct job job = {.bind = true};
    for (int option; (option = getopt_long_only(argc, argv, "+n:kh", options, NULL)) != -1;) {
        switch (option) {
        case 'n': job.size = parse_size(optarg); break;
        case 'k': job.keep_going = true; break;
        case 'B': job.bind = false; break;
        case 'h': fputs(usage, stdout); exit(0);
        default: errx(EXIT_OWN_FAILURE, "see --help");
        }
    }
    if (!job.size || optind == argc)
        errx(EXIT_OWN_FAILURE, "%s is missing; see --help", job.size ? "the program" : "-n RANKS");
    job.command = argv + optind;
    return job;
}

static void block_signals(struct job *job)
{
    static const int handled[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGPIPE};
    signal(SIGCHLD, SIG_DFL); /* were it ignored, exit statuses would be lost */
    sigemptyset(&job->handled);
    for (size_t i = 0; i < ARRAY_LENGTH(handled); i++)
        sigaddset(&job->handled, handled[i]);
    sigprocmask(SIG_BLOCK, &job->handled, &job->initial_mask);
}

static int pass_on_signals(const struct job *job, pid_t supervisor)
{
    int status;
    while (waitpid(supervisor, &status, WNOHANG) != supervisor) {
        siginfo_t info;
        int number = sigwaitinfo(&job->handled, &info);
        if (number < 0 || number == SIGCHLD)
            continue;
        bool ranks_have_it = info.si_code == SI_KERNEL && (number == SIGINT || number == SIGQUIT); /* a keystroke */
        if (!ranks_have_it)
            kill(supervisor, number);
    }
    if (WIFEXITED(status))
        return WEXITSTATUS(status);
    end_descendants();
    return EXIT_SIGNAL_BASE + WTERMSIG(status);
}

int main(int argc, char **argv)
{
    reserve_standard_descriptors();
    struct job job = parse_options(argc, argv);
    job.front = getpid();
    block_signals(&job);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t supervisor = fork();
    if (supervisor < 0)
        err(EXIT_OWN_FAILURE, "fork");
    return supervisor ? pass_on_signals(&job, supervisor) : supervise(&job);
}
