/* Made-up components with a setting of every type. Linking tables.c puts them in place of the real components. */
#ifndef TUTTI_TEST_CONFIG_TABLES_H
#define TUTTI_TEST_CONFIG_TABLES_H

#include "entry/settings.h"

struct sample_settings {
    bool eager;
    unsigned mode;
    uint64_t radix, chunk, lanes;
    double patience;
    char *tune;
};

extern const struct setting_table ucp_sample_table, hier_sample_table;

/* ucc_context_config_read for a library that was opened with `lib_config`. */
ucc_status_t read_context_config(ucc_lib_config_h lib_config, const char *filename, ucc_context_config_h *config);

#endif
