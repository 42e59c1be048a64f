/* The algorithm of every request with a device buffer. It runs the chosen one on staged buffers. */
#ifndef TUTTI_CORE_STAGED_H
#define TUTTI_CORE_STAGED_H

#include "core/task.h"

extern const struct algorithm staged_algorithm;

/* The part of this rank's src that `reader` needs, and the part of its dst that `sender` has a share in. */
struct block task_sent_to(const struct task *task, rank_t reader);
struct block task_received_from(const struct task *task, rank_t sender);

#endif
