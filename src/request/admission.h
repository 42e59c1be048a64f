/* Keeps a context's scratch near SCRATCH_LIMIT: past it, a long collective is held back before it takes any. None
 * waits for ever for that, since health/held.c releases those that other ranks need. All under the context's lock. */
#ifndef TUTTI_REQUEST_ADMISSION_H
#define TUTTI_REQUEST_ADMISSION_H

#include "request/request.h"

bool admission_applies(const struct task *task);

/* In place of task_start. */
ucc_status_t admission_start(struct request *request);

/* The task's `done` has come. False if that has only released it, and it runs now. */
bool admission_end(struct request *request);

#endif
