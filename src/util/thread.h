#ifndef TUTTI_UTIL_THREAD_H
#define TUTTI_UTIL_THREAD_H

#include <pthread.h>
#include <signal.h>

/* As pthread_create, with all signals blocked in the new thread: they are the application's. */
static inline int thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

/* For a job that may block for long, and whose end nobody awaits. Returns whether it has started. */
static inline int thread_start_detached(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    return !thread_start(&thread, run, argument) && !pthread_detach(thread);
}

#endif
