#include "topo/topo.h"

#include "topo/cgroup.h"
#include "topo/hwloc_module.h"
#include "util/module.h"

#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

enum { KERNEL_MAX_CPUS = 8192 };

static const struct hwloc_module *hwloc;

static void open_module(void)
{
    hwloc = module_open("hwloc", LOG_INFO);
}

static bool have_hwloc(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_module);
    return hwloc != NULL;
}

static size_t system_value(int name, size_t otherwise)
{
    long value = sysconf(name);
    return value > 0 ? (size_t)value : otherwise;
}

static void read_affinity(struct topo *topo)
{
    uint64_t mask[KERNEL_MAX_CPUS / 64];
    if (sched_getaffinity(0, sizeof mask, (cpu_set_t *)mask) != 0)
        memset(mask, 0xff, sizeof mask);
    for (size_t word = 0; word < ARRAY_LENGTH(mask); word++)
        topo->cpus[word % ARRAY_LENGTH(topo->cpus)] |= mask[word];
}

void topo_query(struct topo *topo, const char *synthetic, unsigned core)
{
    /* Ranks exchange these bytes, padding included. */
    memset(topo, 0, sizeof *topo);
    topo->placement = (struct placement){TOPO_ANYWHERE, TOPO_ANYWHERE, TOPO_ANYWHERE};
    topo->l1_bytes = system_value(_SC_LEVEL1_DCACHE_SIZE, (size_t)32 * KIB);
    topo->l2_bytes = system_value(_SC_LEVEL2_CACHE_SIZE, (size_t)512 * KIB);
    topo->l3_bytes = system_value(_SC_LEVEL3_CACHE_SIZE, (size_t)8 * MIB);
    topo->l3_cores = (unsigned)system_value(_SC_NPROCESSORS_ONLN, 1);
    topo->cpu_quota = cgroup_cpu_quota("/proc/self/cgroup", "/sys/fs/cgroup");
    read_affinity(topo);

    if (!have_hwloc() || hwloc->describe(topo, synthetic, core))
        return;
    if (*synthetic)
        log_message(LOG_WARN, "hwloc cannot build the synthetic topology '%s'", synthetic);
    else
        log_message(LOG_INFO, "hwloc cannot read the topology of this host");
}

void topo_nearest_device(char *name, size_t size)
{
    if (!size)
        return;
    name[0] = '\0';
    if (have_hwloc())
        hwloc->nearest_device(name, size);
}
