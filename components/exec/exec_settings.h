/* The settings that force a kernel, and what is chosen where they do not. */
#ifndef TUTTI_EXEC_EXEC_SETTINGS_H
#define TUTTI_EXEC_EXEC_SETTINGS_H

#include "exec/copy.h"
#include "topo/topo.h"
#include "util/config.h"

struct exec_settings {
    unsigned vector_bits;           /* 0 for auto, or n for 64 << n */
    unsigned kernels[COPY_REACHES]; /* 0 for auto, or 1 + enum copy_kernel */
    uint64_t far_bytes, memory_bytes;
};

extern const struct setting_table exec_setting_table;

/* Sets the variant and copy_policy, for the whole process. `l3_ranks` share this rank's L3, itself included. */
void exec_configure(const struct exec_settings *settings, const struct topo *topo, rank_t l3_ranks);

/* Of the kernel in use, as the settings call it. */
const char *exec_copy_name(enum copy_reach reach);

#endif
