/* The table of the module that links hwloc. */
#ifndef TUTTI_TOPO_HWLOC_MODULE_H
#define TUTTI_TOPO_HWLOC_MODULE_H

#include "topo/topo.h"

struct hwloc_module {
    /* Overwrites the placement and those cache fields that hwloc knows. False if it has no topology. */
    bool (*describe)(struct topo *topo, const char *synthetic, unsigned core);
    /* Leaves `name` alone if there is no device. */
    void (*nearest_device)(char *name, size_t size);
};

#endif
