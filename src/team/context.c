#include "team/context.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

void context_wake_sleepers(struct ucc_context *context)
{
    int saved = errno; /* this may be a signal handler */
    unsigned sleepers = atomic_exchange(&context->sleepers, 0);
    if (sleepers & SLEEPER_THREAD)
        (void)eventfd_write(context->thread_event, 1);
    if (sleepers & SLEEPER_LOOP)
        (void)timerfd_settime(context->loop_timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL);
    errno = saved;
}
