/* This host as ranks see it: the thread visits each CPU that it may use, and asks what a rank bound there would. */
#include "topo/topo.h"
#include "view.h"

#include <errno.h>
#include <limits.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

/* The entry of `parent[key]` with this index, which is added if it is new. */
static json_t *domain(json_t *parent, const char *key, uint16_t index)
{
    if (!json_object_get(parent, key))
        json_object_set_new(parent, key, json_array());
    json_t *list = json_object_get(parent, key), *entry;
    long long number = index == TOPO_ANYWHERE ? -1 : index;
    size_t at;
    json_array_foreach (list, at, entry) {
        if (number_at(entry, "index") == number)
            return entry;
    }
    entry = json_pack("{sI}", "index", (json_int_t)number);
    json_array_append_new(list, entry);
    return entry;
}

static void add_current_cpu(json_t *host, int cpu)
{
    struct topo topo;
    topo_query(&topo, "", 0);
    json_t *numa = domain(domain(host, "sockets", topo.placement.socket), "numa_domains", topo.placement.numa);
    if (!json_object_get(numa, "nearest_device")) {
        char device[64];
        topo_nearest_device(device, sizeof device);
        json_object_set_new(numa, "nearest_device", *device ? user_text(device) : json_null());
    }
    json_t *l3 = domain(numa, "l3_caches", topo.placement.l3);
    if (!json_object_get(l3, "cpus"))
        json_object_update_new(l3, json_pack("{sI sI sI s[]}", "bytes", (json_int_t)topo.l3_bytes, "l2_bytes",
                                             (json_int_t)topo.l2_bytes, "l1_bytes", (json_int_t)topo.l1_bytes, "cpus"));
    json_array_append_new(json_object_get(l3, "cpus"), json_integer(cpu));
}

static json_t *collect(const struct config *config)
{
    (void)config;
    enum { MOST_CPUS = 8 * CPU_SETSIZE };
    cpu_set_t allowed[MOST_CPUS / CPU_SETSIZE], one[MOST_CPUS / CPU_SETSIZE];
    char name[HOST_NAME_MAX + 1] = "";
    if (gethostname(name, sizeof name - 1) != 0 || sched_getaffinity(0, sizeof allowed, allowed) != 0)
        return complain("cannot learn this host's name and CPUs: %s", strerror(errno));

    json_t *host = json_pack("{so s[]}", "host", user_text(name), "sockets");
    for (int cpu = 0; cpu < MOST_CPUS; cpu++) {
        if (!CPU_ISSET_S(cpu, sizeof allowed, allowed))
            continue;
        CPU_ZERO_S(sizeof one, one);
        CPU_SET_S(cpu, sizeof one, one);
        if (sched_setaffinity(0, sizeof one, one) == 0)
            add_current_cpu(host, cpu);
    }
    sched_setaffinity(0, sizeof allowed, allowed);
    return host;
}

static void print_domain(const char *branch, const char *name, const json_t *entry)
{
    if (number_at(entry, "index") < 0)
        printf("%s unknown %s", branch, name);
    else
        printf("%s %s %lld", branch, name, number_at(entry, "index"));
}

static void print_numa_domain(const json_t *numa)
{
    print_domain("   +-", "NUMA domain", numa);
    const char *device = text_at(numa, "nearest_device");
    printf(", nearest network device: %s\n", device ? device : "none");
    size_t at;
    const json_t *l3;
    json_array_foreach (json_object_get(numa, "l3_caches"), at, l3) {
        print_domain("      +-", "L3", l3);
        printf(" (%lld KiB; each L2 %lld KiB, L1 %lld KiB): CPUs ", number_at(l3, "bytes") / KIB,
               number_at(l3, "l2_bytes") / KIB, number_at(l3, "l1_bytes") / KIB);
        print_numbers(json_object_get(l3, "cpus"));
    }
}

static void print(const json_t *facts)
{
    printf("host %s\n", text_at(facts, "host"));
    size_t i, j;
    const json_t *socket, *numa;
    json_array_foreach (json_object_get(facts, "sockets"), i, socket) {
        print_domain("+-", "socket", socket);
        putchar('\n');
        json_array_foreach (json_object_get(socket, "numa_domains"), j, numa)
            print_numa_domain(numa);
    }
}

const struct view topology_view = {
    {0, "topology", NULL, "this host's sockets, NUMA domains, caches and nearest network devices"},
    NULL,
    collect,
    print};
