/* A batch system ends a job that is over its time by SIGTERM, and a profile is most wanted then. Where that signal
 * would end the process, a thread first stops the tools, which a handler could not do safely. */
#include "entry/intercept/intercept.h"
#include "util/thread.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <unistd.h>

/* The interrupted thread goes on, so it lets go of any lock; but a file system may hang. */
enum { MOST_SECONDS = 10 };

static sem_t terminated;
static pid_t owner;

static void end_by_signal(void)
{
    sigset_t term;
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    (void)signal(SIGTERM, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &term, NULL);
    (void)raise(SIGTERM);
}

/* A later handler that passes the signal on to this one has taken over the decision to end. */
static void on_signal(int number)
{
    struct sigaction current;
    if (sigaction(number, NULL, &current) != 0 || current.sa_handler != on_signal)
        return;
    if (getpid() == owner)
        sem_post(&terminated);
    else
        end_by_signal();
}

static void *stop_tools(void *unused)
{
    intercept_stop_shipped_tools();
    return unused;
}

static void *await_signal(void *unused)
{
    pthread_t stopper;
    struct timespec deadline;
    while (sem_wait(&terminated) != 0)
        continue;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += MOST_SECONDS;
    if (pthread_create(&stopper, NULL, stop_tools, NULL) == 0)
        pthread_timedjoin_np(stopper, NULL, &deadline);
    end_by_signal();
    return unused;
}

void intercept_stop_on_terminate(void)
{
    struct sigaction current;
    if (sigaction(SIGTERM, NULL, &current) != 0 || current.sa_handler != SIG_DFL)
        return;
    owner = getpid();
    sem_init(&terminated, 0, 0);
    pthread_t thread;
    if (thread_start(&thread, await_signal, NULL) == 0) {
        pthread_detach(thread);
        sigaction(SIGTERM, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART}, NULL);
    }
}
