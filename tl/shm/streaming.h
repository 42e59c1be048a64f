/* Writes to a cold chunk: one whose lines another core has read last. Between some caches, taking those lines back is
 * several times slower than going round through memory. That depends on where the two cores are and on how busy memory
 * is, and a hypervisor may change it at any time. So a rank keeps timing both ways, on parts of its own messages. */
#ifndef TUTTI_TL_SHM_STREAMING_H
#define TUTTI_TL_SHM_STREAMING_H

#include "exec/copy.h"

enum streaming_mode { STREAMING_AUTO, STREAMING_ALWAYS, STREAMING_NEVER };

struct streaming {
    enum streaming_mode mode;
    unsigned votes; /* rises with each trial that streaming wins, and falls with each other */
    unsigned copies_to_trial;
};

/* `cached` is the kernel that would serve for a warm chunk. */
void streaming_copy(struct streaming *self, copy_function *cached, copy_function *streaming, char *to, const char *from,
                    size_t bytes);

#endif
