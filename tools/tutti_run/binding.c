#include "run.h"

#include <stdio.h>
#include <stdlib.h>

struct cpu {
    long package, core; /* a core is known by its first hardware thread */
    int number;
};

static long read_topology(int cpu, const char *name, long otherwise)
{
    char path[128], text[32];
    snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%d/topology/%s", cpu, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return otherwise;
    long value = fgets(text, sizeof text, file) ? strtol(text, NULL, 10) : otherwise;
    fclose(file);
    return value;
}

static int by_position(const void *left, const void *right)
{
    const struct cpu *a = left, *b = right;
    if (a->package != b->package)
        return a->package < b->package ? -1 : 1;
    return a->core != b->core ? (int)(a->core - b->core) : a->number - b->number;
}

static size_t list_allowed_cpus(struct cpu cpus[CPU_SETSIZE])
{
    cpu_set_t allowed;
    size_t count = 0;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return 0;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed))
            cpus[count++] = (struct cpu){read_topology(cpu, "physical_package_id", 0),
                                         read_topology(cpu, "thread_siblings_list", cpu), cpu};
    qsort(cpus, count, sizeof *cpus, by_position);
    return count;
}

cpu_set_t *share_cores(rank_t size)
{
    struct cpu cpus[CPU_SETSIZE];
    size_t count = list_allowed_cpus(cpus), cores = 0, core_of[CPU_SETSIZE];
    for (size_t i = 0; i < count; i++) {
        cores += i == 0 || cpus[i].core != cpus[i - 1].core;
        core_of[i] = cores - 1;
    }
    cpu_set_t *shares = size <= count ? calloc(size, sizeof *shares) : NULL;
    /* Ranks share a core's hardware threads only when there are too few cores. */
    for (size_t i = 0; shares && i < count; i++)
        CPU_SET(cpus[i].number, &shares[size <= cores ? core_of[i] * size / cores : i * size / count]);
    return shares;
}
