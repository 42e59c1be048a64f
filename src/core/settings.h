/* The settings of the library and of a context. Components have their own tables. */
#ifndef TUTTI_CORE_SETTINGS_H
#define TUTTI_CORE_SETTINGS_H

#include "util/config.h"

struct lib_settings {
    uint64_t cls;
    unsigned log_level;  /* enum log_level */
    unsigned coll_trace; /* enum log_level */
    unsigned client;     /* enum client_kind */
    unsigned on_failure; /* enum on_failure */
    char *log_file;
    char *config_file;
    char *components, *tools, *profile, *timeline;
};

enum crowded { CROWDED_AUTO, CROWDED_ALWAYS, CROWDED_NEVER };

struct context_settings {
    uint64_t tls;
    uint64_t estimated_num_eps, estimated_num_ppn, node_local_id; /* clients set these; nothing depends on them */
    char *host_name; /* replaces the real one; ranks with different names never share memory */
    char *synthetic_topology;
    unsigned crowded;     /* enum crowded */
    bool progress_thread; /* start the context's progress thread at once */
};

/* By the bits of CLS and TLS. They include UCC's other names, which select nothing. */
extern const char *const cl_names[], *const tl_names[];

extern const struct setting_table lib_setting_table, context_setting_table, watchdog_setting_table;

/* Both config handles of the API hold the values of all tables. */
struct ucc_lib_config {
    struct config *config;
};

struct ucc_context_config {
    struct config *config;
};

#endif
