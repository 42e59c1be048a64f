/* The settings of the library and of a context. Components have their own tables. */
#ifndef TUTTI_ENTRY_SETTINGS_H
#define TUTTI_ENTRY_SETTINGS_H

#include "health/client.h"
#include "team/host_settings.h"

struct lib_settings {
    uint64_t cls;
    unsigned log_level;    /* enum log_level */
    unsigned coll_trace;   /* enum log_level */
    unsigned reproducible; /* tutti_reproducible_t */
    struct client_settings client;
    char *log_file;
    char *config_file;
    char *components, *tools, *profile, *timeline;
};

struct context_settings {
    uint64_t tls, scratch_limit;
    uint64_t estimated_num_eps, estimated_num_ppn, node_local_id; /* clients set these; nothing depends on them */
    struct host_settings host;
    bool progress_thread; /* start the context's progress thread at once */
    char *port_host;
};

/* By the bits of CLS and TLS. They include UCC's other names, which select nothing. */
extern const char *const cl_names[], *const tl_names[];

extern const struct setting_table lib_setting_table, context_setting_table;

/* Both config handles of the API point at a config, which holds the values of all tables. */
static inline struct config *config_of(void *handle)
{
    return (struct config *)handle;
}

#endif
