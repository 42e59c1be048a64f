/* Whether a process of this host has ended. UCX asks only every 20 seconds, and takes a zombie for alive. */
#ifndef TUTTI_TL_UCP_PROCESS_H
#define TUTTI_TL_UCP_PROCESS_H

#include "util/base.h"

struct process {
    uint64_t space; /* the kernel and PID namespace; 0 where the process cannot be seen */
    uint64_t started;
    int64_t pid;
};

void process_identify(struct process *self);

/* For a process that is alive now: clears its `space` unless process_ended will be able to tell. */
void process_adopt(struct process *other, const struct process *self);

bool process_ended(const struct process *process);

#endif
