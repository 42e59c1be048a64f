/* The supervisor: starts the ranks, and sees each of them end. */
#include "run.h"
#include "util/clock.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* After a failure the other ranks get a moment to say what they saw, then SIGTERM, then SIGKILL. */
static const double SECONDS_BEFORE_TERM = 0.5, SECONDS_BEFORE_KILL = 2;

struct supervisor {
    const struct job *job;
    struct hub *hub;
    pid_t *processes; /* 0 once reaped */
    rank_t running, succeeded;
    int status;
    double deadline; /* 0 until a failure ends the job */
    bool terminated;
    struct rlimit initial_file_limit;
};

static bool describe_rank(const struct job *job, rank_t rank, int socket)
{
    char own[16], size[16], channel[48];
    struct stat file;
    if (fstat(socket, &file) != 0 || fcntl(socket, F_SETFD, 0) != 0)
        return false;
    snprintf(own, sizeof own, "%u", rank);
    snprintf(size, sizeof size, "%u", job->size);
    snprintf(channel, sizeof channel, "%d:%ju", socket, (uintmax_t)file.st_ino);
    return setenv(RELAY_RANK_VARIABLE, own, 1) == 0 && setenv(RELAY_SIZE_VARIABLE, size, 1) == 0 &&
           setenv(RELAY_SOCKET_VARIABLE, channel, 1) == 0;
}

/* Returns only when it fails, with errno set. */
static void become_rank(const struct supervisor *self, rank_t rank, int socket, const cpu_set_t *cores)
{
    if (!describe_rank(self->job, rank, socket) || (rank > 0 && !freopen("/dev/null", "r", stdin)))
        return;
    if (cores && sched_setaffinity(0, sizeof *cores, cores) != 0)
        warn("rank %u stays unbound", rank);
    setrlimit(RLIMIT_NOFILE, &self->initial_file_limit);
    sigprocmask(SIG_SETMASK, &self->job->initial_mask, NULL);
    execvp(self->job->command[0], self->job->command);
}

/* Returns 0, or an exit status. A pipe that exec closes brings back why the program could not be run. */
static int start_rank(struct supervisor *self, rank_t rank, const cpu_set_t *cores)
{
    int socket = hub_connect(self->hub, rank), report[2], error = 0;
    pid_t supervisor = getpid(), process = socket < 0 || pipe2(report, O_CLOEXEC) != 0 ? -1 : fork();
    if (process < 0) {
        warn("cannot start rank %u", rank);
        return EXIT_OWN_FAILURE;
    }
    if (process == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL); /* for when both of our processes are killed at once */
        if (getppid() == supervisor)
            become_rank(self, rank, socket, cores);
        error = errno;
        _exit(write(report[1], &error, sizeof error) < 0 ? EXIT_OWN_FAILURE : EXIT_CANNOT_RUN);
    }
    self->processes[rank] = process;
    self->running++;
    close(socket);
    close(report[1]);
    bool failed = read(report[0], &error, sizeof error) > 0;
    close(report[0]);
    if (!failed)
        return 0;
    warnx("cannot run %s: %s", self->job->command[0], strerror(error));
    return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

static int start_ranks(struct supervisor *self)
{
    getrlimit(RLIMIT_NOFILE, &self->initial_file_limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){self->initial_file_limit.rlim_max, self->initial_file_limit.rlim_max});
    cpu_set_t *shares = self->job->bind ? share_cores(self->job->size) : NULL;
    int status = 0;
    for (rank_t rank = 0; rank < self->job->size && !status; rank++)
        status = start_rank(self, rank, shares ? &shares[rank] : NULL);
    free(shares);
    return status;
}

static void signal_ranks(const struct supervisor *self, int number)
{
    for (rank_t rank = 0; rank < self->job->size; rank++)
        if (self->processes[rank])
            kill(self->processes[rank], number);
}

static void rank_ended(struct supervisor *self, rank_t rank, int how)
{
    self->processes[rank] = 0;
    self->running--;
    self->succeeded += how == 0;
    hub_rank_ended(self->hub, rank);
    if (how == 0 || self->deadline)
        return;
    if (WIFSIGNALED(how))
        warnx("rank %u was ended by signal %d (%s)", rank, WTERMSIG(how), strsignal(WTERMSIG(how)));
    else
        warnx("rank %u exited with status %d", rank, WEXITSTATUS(how));
    bool forgiven = self->job->keep_going && WIFSIGNALED(how) && WTERMSIG(how) == SIGKILL;
    if (!self->status && !forgiven)
        self->status = WIFSIGNALED(how) ? EXIT_SIGNAL_BASE + WTERMSIG(how) : WEXITSTATUS(how);
    if (!self->job->keep_going)
        self->deadline = clock_now() + SECONDS_BEFORE_TERM;
}

/* Reaps that child, or any for -1. False when there is none to reap. */
static bool reap(struct supervisor *self, pid_t which)
{
    int how;
    pid_t process = waitpid(which, &how, WNOHANG);
    for (rank_t rank = 0; process > 0 && rank < self->job->size; rank++)
        if (self->processes[rank] == process)
            rank_ended(self, rank, how);
    return process > 0;
}

static void take_signals(struct supervisor *self, int signals)
{
    struct signalfd_siginfo info;
    while (read(signals, &info, sizeof info) == sizeof info) {
        if (info.ssi_signo == SIGCHLD) {
            reap(self, (pid_t)info.ssi_pid); /* the first to end, where -1 would give the oldest */
            while (reap(self, -1))
                continue;
        } else if ((pid_t)info.ssi_pid == self->job->front) { /* any other sent it to the ranks as well */
            signal_ranks(self, (int)info.ssi_signo);
        }
    }
}

static void watch(struct supervisor *self, struct pollfd *polls, int signals)
{
    rank_t size = self->job->size;
    while (self->running && getppid() == self->job->front) {
        if (self->deadline && clock_now() >= self->deadline) {
            if (self->terminated)
                return;
            signal_ranks(self, SIGTERM);
            self->terminated = true;
            self->deadline = clock_now() + SECONDS_BEFORE_KILL;
        }
        hub_prepare(self->hub, polls);
        polls[size] = (struct pollfd){signals, POLLIN, 0};
        poll(polls, size + 1, self->deadline ? 50 : -1);
        hub_serve(self->hub, polls);
        take_signals(self, signals);
    }
}

int supervise(const struct job *job)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_PDEATHSIG, SIGHUP); /* only to wake us */
    struct supervisor self = {job, hub_create(job->size), calloc(job->size, sizeof(pid_t))};
    struct pollfd *polls = calloc(job->size + 1, sizeof *polls);
    int signals = signalfd(-1, &job->handled, SFD_NONBLOCK | SFD_CLOEXEC);
    if (!self.processes || !polls || signals < 0)
        err(EXIT_OWN_FAILURE, "cannot start");
    self.status = start_ranks(&self);
    if (!self.status)
        watch(&self, polls, signals);
    end_descendants();
    hub_destroy(self.hub);
    free(self.processes);
    free(polls);
    return self.status || self.succeeded ? self.status : EXIT_SIGNAL_BASE + SIGKILL;
}
