/* Uses nothing newer than hwloc 2.1, because the copy that runs is the one that the application loaded. */
#include "topo/hwloc_module.h"
#include "util/module.h"

#include <hwloc.h>
#include <pthread.h>
#include <stdio.h>

/* x86 moves the thread to every CPU in turn, and the others start device runtimes or open displays. */
static const char *const unwanted_backends[] = {"x86", "pci", "gl", "opencl", "cuda", "nvml", "rsmi", "levelzero"};

static const hwloc_obj_type_t wanted_types[] = {HWLOC_OBJ_PACKAGE, HWLOC_OBJ_L3CACHE, HWLOC_OBJ_L2CACHE,
                                                HWLOC_OBJ_L1CACHE, HWLOC_OBJ_CORE};

static hwloc_topology_t load(const char *synthetic, bool devices)
{
    hwloc_topology_t topology = NULL;
    if (hwloc_topology_init(&topology) != 0)
        return NULL;
    for (size_t i = 0; i < ARRAY_LENGTH(unwanted_backends); i++)
        hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, unwanted_backends[i]);
    hwloc_topology_set_all_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
    for (size_t i = 0; i < ARRAY_LENGTH(wanted_types); i++)
        hwloc_topology_set_type_filter(topology, wanted_types[i], HWLOC_TYPE_FILTER_KEEP_ALL);
    /* A NUMA node that is smaller than a socket hangs from a group. */
    hwloc_topology_set_type_filter(topology, HWLOC_OBJ_GROUP, HWLOC_TYPE_FILTER_KEEP_STRUCTURE);
    if (devices)
        hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
    /* Ranks in different control groups must number the domains alike. */
    hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);

    if ((*synthetic && hwloc_topology_set_synthetic(topology, synthetic) != 0) || hwloc_topology_load(topology) != 0) {
        hwloc_topology_destroy(topology);
        return NULL;
    }
    return topology;
}

static hwloc_topology_t host;

static void load_host(void)
{
    host = load("", false);
}

/* Where the calling thread may run. */
static hwloc_cpuset_t binding(hwloc_topology_t topology)
{
    hwloc_cpuset_t cpus = hwloc_bitmap_dup(hwloc_topology_get_topology_cpuset(topology));
    if (cpus && hwloc_get_cpubind(topology, cpus, HWLOC_CPUBIND_THREAD) != 0)
        hwloc_bitmap_copy(cpus, hwloc_topology_get_topology_cpuset(topology));
    return cpus;
}

static hwloc_cpuset_t cpus_of_core(hwloc_topology_t topology, unsigned core)
{
    int depth = hwloc_get_type_or_below_depth(topology, HWLOC_OBJ_CORE);
    core %= hwloc_get_nbobjs_by_depth(topology, depth);
    return hwloc_bitmap_dup(hwloc_get_obj_by_depth(topology, depth, core)->cpuset);
}

static hwloc_obj_t first_touching(hwloc_topology_t topology, hwloc_const_cpuset_t cpus, hwloc_obj_type_t type)
{
    return hwloc_get_next_obj_covering_cpuset_by_type(topology, cpus, type, NULL);
}

static uint16_t index_of(const struct hwloc_obj *domain, hwloc_const_cpuset_t cpus)
{
    return hwloc_bitmap_isincluded(cpus, domain->cpuset) ? (uint16_t)domain->logical_index : TOPO_ANYWHERE;
}

static void take_size(const struct hwloc_obj *cache, size_t *bytes)
{
    if (cache && cache->attr->cache.size)
        *bytes = cache->attr->cache.size;
}

static void describe_cpus(struct topo *topo, hwloc_topology_t topology, hwloc_const_cpuset_t cpus)
{
    hwloc_obj_t socket = first_touching(topology, cpus, HWLOC_OBJ_PACKAGE);
    hwloc_obj_t numa = first_touching(topology, cpus, HWLOC_OBJ_NUMANODE);
    hwloc_obj_t l3 = first_touching(topology, cpus, HWLOC_OBJ_L3CACHE);
    take_size(first_touching(topology, cpus, HWLOC_OBJ_L1CACHE), &topo->l1_bytes);
    take_size(first_touching(topology, cpus, HWLOC_OBJ_L2CACHE), &topo->l2_bytes);
    take_size(l3, &topo->l3_bytes);

    /* A level that the host lacks is the one above it. */
    socket = socket ? socket : hwloc_get_root_obj(topology);
    numa = numa ? numa : socket;
    l3 = l3 ? l3 : socket;
    topo->placement = (struct placement){index_of(socket, cpus), index_of(numa, cpus), index_of(l3, cpus)};
    int core_depth = hwloc_get_type_or_below_depth(topology, HWLOC_OBJ_CORE);
    topo->l3_cores = (unsigned)max_size(1, hwloc_get_nbobjs_inside_cpuset_by_depth(topology, l3->cpuset, core_depth));
}

static bool describe(struct topo *topo, const char *synthetic, unsigned core)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!*synthetic)
        pthread_once(&once, load_host);
    hwloc_topology_t topology = *synthetic ? load(synthetic, false) : host;
    if (!topology)
        return false;

    hwloc_cpuset_t cpus = *synthetic ? cpus_of_core(topology, core) : binding(topology);
    bool described = cpus != NULL;
    if (described)
        describe_cpus(topo, topology, cpus);
    hwloc_bitmap_free(cpus);
    if (*synthetic)
        hwloc_topology_destroy(topology);
    return described;
}

/* 0 for no network device. A distant RDMA adapter still beats a near Ethernet port. */
static int device_rank(hwloc_topology_t topology, hwloc_obj_t device, hwloc_const_cpuset_t cpus)
{
    hwloc_obj_osdev_type_t type = device->attr->osdev.type;
    if (type != HWLOC_OBJ_OSDEV_OPENFABRICS && type != HWLOC_OBJ_OSDEV_NETWORK)
        return 0;
    hwloc_const_cpuset_t local = hwloc_get_non_io_ancestor_obj(topology, device)->cpuset;
    bool everywhere = hwloc_bitmap_isequal(local, hwloc_topology_get_topology_cpuset(topology));
    int nearness = !hwloc_bitmap_intersects(local, cpus) ? 1 : everywhere ? 2 : 3;
    return type == HWLOC_OBJ_OSDEV_OPENFABRICS ? 3 + nearness : nearness;
}

static void nearest_device(char *name, size_t size)
{
    hwloc_topology_t topology = load("", true);
    if (!topology)
        return;
    hwloc_cpuset_t cpus = binding(topology);
    int best = 0;
    for (hwloc_obj_t device = NULL; cpus && (device = hwloc_get_next_osdev(topology, device));) {
        int rank = device_rank(topology, device, cpus);
        if (rank > best && device->name) {
            best = rank;
            snprintf(name, size, "%s", device->name);
        }
    }
    hwloc_bitmap_free(cpus);
    hwloc_topology_destroy(topology);
}

MODULE_EXPORT const struct hwloc_module tutti_module = {describe, nearest_device};
