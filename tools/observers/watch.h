/* Follows each request from post to completion, by putting a callback of its own in front of the application's. */
#ifndef TUTTI_OBSERVERS_WATCH_H
#define TUTTI_OBSERVERS_WATCH_H

#include <pthread.h>
#include <time.h>
#include <ucc/api/tutti/tool.h>

#define NS_PER_SECOND INT64_C(1000000000)

/* One post that has completed. */
struct run {
    tutti_request_info_t request;
    int64_t posted, ended; /* nanoseconds of CLOCK_MONOTONIC */
    ucc_status_t status;
};

/* The start of a tool's state. Its functions run under `lock`. */
struct watch {
    void (*record)(struct watch *watch, const struct run *run); /* in the order of `ended` */
    void (*write_out)(struct watch *watch);                     /* at each ucc_finalize, and at exit */
    const tutti_services_t *services;
    pthread_mutex_t lock;
    struct watched *requests;
};

static inline int64_t nanoseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

/* For the tool's `start`, once it has set `record` and `write_out`. */
void watch_start(tutti_link_t *self, struct watch *watch);
void watch_stop(const tutti_link_t *self);

#endif
