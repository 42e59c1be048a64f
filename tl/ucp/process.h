/* Whether a rank of this host has ended. UCX asks only every 20 seconds, and takes a zombie or a closed worker for
 * alive. So this looks at a thread that lives exactly as long as the worker. */
#ifndef TUTTI_TL_UCP_PROCESS_H
#define TUTTI_TL_UCP_PROCESS_H

#include "util/base.h"

struct process {
    uint64_t space; /* the kernel and PID namespace; 0 where the process cannot be seen */
    uint64_t started;
    int64_t thread;
};

/* A hash of the running kernel and of this process's namespace of that kind, or 0 if /proc does not tell. */
uint64_t process_namespace(const char *kind);

void process_identify(struct process *self, int thread);

/* For a process that is alive now: clears its `space` unless process_ended will be able to tell. */
void process_adopt(struct process *other, const struct process *self);

bool process_ended(const struct process *process);

#endif
