/* Enqueued collectives on one host: kernels write into each other's mailboxes. */
#ifndef TUTTI_TL_CUDA_MAILBOX_H
#define TUTTI_TL_CUDA_MAILBOX_H

#include "request/enqueue.h"

extern const struct enqueuer mailbox_enqueuer;

void mailbox_forget(struct group *group);

#endif
