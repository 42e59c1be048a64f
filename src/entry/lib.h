#ifndef TUTTI_ENTRY_LIB_H
#define TUTTI_ENTRY_LIB_H

#include "entry/settings.h"

#include <stdatomic.h>

struct ucc_lib_info {
    struct config *config;
    ucc_thread_mode_t thread_mode;
    ucc_coll_sync_type_t sync_type;
    atomic_uint contexts;
    const struct tutti_messenger *messenger; /* for the next context, or NULL */
    unsigned outside_components;             /* a bit for the id of each that its settings have loaded */
};

/* In registry.c. The first gives a bit for the id of each built-in component that CLS and TLS allow. */
unsigned components_allowed(const struct config *config);
ucc_status_t components_load(const struct config *config, unsigned *loaded);

#endif
