#ifndef TUTTI_TEAM_HOST_SETTINGS_H
#define TUTTI_TEAM_HOST_SETTINGS_H

#include <stdbool.h>

enum crowded { CROWDED_AUTO, CROWDED_ALWAYS, CROWDED_NEVER };
enum wait_policy { WAIT_AUTO, WAIT_SPIN, WAIT_SLEEP };

struct host_settings {
    char *name; /* replaces the real one; ranks with different names never share memory */
    char *synthetic_topology;
    unsigned crowded;     /* enum crowded */
    unsigned wait_policy; /* enum wait_policy */
    bool own_cuda_context;
};

#endif
