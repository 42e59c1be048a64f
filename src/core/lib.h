#ifndef TUTTI_CORE_LIB_H
#define TUTTI_CORE_LIB_H

#include "core/settings.h"

#include <stdatomic.h>

struct ucc_lib_info {
    struct config *config;
    ucc_thread_mode_t thread_mode;
    ucc_coll_sync_type_t sync_type;
    atomic_uint contexts;
};

#endif
