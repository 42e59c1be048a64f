/* The topology query on synthetic machines, made-up control groups and this host. */
#include "topo/cgroup.h"
#include "topo/topo.h"

#include <ftw.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static unsigned failures;

#define EXPECT(condition) ((condition) ? 0 : (failures++, printf("FAILED line %d: %s\n", __LINE__, #condition)))

static bool placed(const struct topo *topo, unsigned socket, unsigned numa, unsigned l3)
{
    return topo->placement.socket == socket && topo->placement.numa == numa && topo->placement.l3 == l3;
}

static void check_synthetic(void)
{
    struct topo topo;
    for (unsigned core = 0; core < 64; core += 5) {
        topo_query(&topo, "pack:2 numa:2 l3:2 core:8 pu:1", core);
        EXPECT(placed(&topo, core / 32, core / 16, core / 8) && topo.l3_cores == 8);
    }
    /* Cores are counted, not their threads, and numbers past the last core go round. */
    topo_query(&topo, "pack:2 l3:2(size=3145728) l2:3(size=262144) l1d:1(size=16384) core:1 pu:2", 12 + 10);
    EXPECT(placed(&topo, 1, 0, 3) && topo.l3_cores == 3);
    EXPECT(topo.l1_bytes == 16384 && topo.l2_bytes == 262144 && topo.l3_bytes == 3145728);

    topo_query(&topo, "pack:3 core:4 pu:1", 9);
    EXPECT(placed(&topo, 2, 0, 2) && topo.l3_cores == 4 && topo.l1_bytes && topo.l2_bytes && topo.l3_bytes);
    topo_query(&topo, "pu:4", 3);
    EXPECT(placed(&topo, 0, 0, 0) && topo.l3_cores == 4);
    topo_query(&topo, "no such machine", 0);
    EXPECT(placed(&topo, TOPO_ANYWHERE, TOPO_ANYWHERE, TOPO_ANYWHERE) && topo.l1_bytes && topo.l3_cores);
}

static void write_file(const char *path, const char *text)
{
    char folder[256];
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
        mkdir(folder, 0700);
    }
    FILE *file = fopen(path, "we");
    EXPECT(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static unsigned quota_of(const char *membership, const char *mount)
{
    write_file("membership", membership);
    return cgroup_cpu_quota("membership", mount);
}

static void check_quotas(void)
{
    write_file("v2/job/cpu.max", "250000 100000\n");
    write_file("v2/job/free/cpu.max", "max 100000\n");
    write_file("v2/job/tight/cpu.max", "1000 100000\n");
    write_file("v2/job/loose/cpu.max", "800000 100000\n");
    write_file("v2/broken/cpu.max", "5 0\n");
    EXPECT(quota_of("0::/job/free\n", "v2") == 3);
    EXPECT(quota_of("0::/job/tight\n", "v2") == 1);
    EXPECT(quota_of("0::/job/loose", "v2") == 3);
    EXPECT(quota_of("0::/\n", "v2/job") == 3);
    EXPECT(quota_of("0::/\n", "v2") == 0);
    EXPECT(quota_of("0::/broken\nnonsense\n\n", "v2") == 0);

    write_file("v1/cpu/cpu.cfs_quota_us", "-1\n");
    write_file("v1/cpu/cpu.cfs_period_us", "100000\n");
    write_file("v1/cpu/a:b/cpu.cfs_quota_us", "100000\n");
    write_file("v1/cpu/a:b/cpu.cfs_period_us", "50000\n");
    EXPECT(quota_of("4:memory:/x\n3:cpuacct,cpu:/a:b\n0::/\n", "v1") == 2);
    EXPECT(quota_of("4:cpuset:/a:b\n3:cpu:/\n", "v1") == 0);
    write_file("v1/cpu/cpu.cfs_quota_us", "400000\n");
    EXPECT(quota_of("3:cpu,cpuacct:/docker/not-visible-from-inside\n", "v1") == 4);
    EXPECT(cgroup_cpu_quota("missing", "v1") == 0);
}

static void *query_host(void *topo)
{
    topo_query(topo, "", 0);
    return NULL;
}

/* Leaves the thread bound to the CPU that it returns. */
static int check_host(void)
{
    struct topo topo, other;
    pthread_t thread;
    EXPECT(pthread_create(&thread, NULL, query_host, &other) == 0);
    query_host(&topo);
    pthread_join(thread, NULL);
    EXPECT(placed(&other, topo.placement.socket, topo.placement.numa, topo.placement.l3));

    cpu_set_t one;
    EXPECT(sched_getaffinity(0, sizeof one, &one) == 0);
    /* Not CPU 0 if there is another, so that the nearest device is not simply the first. */
    int cpu = CPU_ISSET(1, &one) ? 1 : sched_getcpu();
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    EXPECT(sched_setaffinity(0, sizeof one, &one) == 0);
    query_host(&topo);
    for (int word = 0; word < 8; word++)
        EXPECT(topo.cpus[word] == (word == cpu / 64 % 8 ? UINT64_C(1) << cpu % 64 : 0));
    EXPECT(topo.placement.socket != TOPO_ANYWHERE && topo.placement.numa != TOPO_ANYWHERE);
    EXPECT(topo.placement.l3 != TOPO_ANYWHERE && topo.l1_bytes && topo.l1_bytes <= topo.l2_bytes);
    return cpu;
}

#define SETS "cpuset=\"0x%x\" complete_cpuset=\"0x%x\" nodeset=\"0x1\" complete_nodeset=\"0x1\""
#define PACKAGE                                                                                                        \
    "<object type=\"Package\" " SETS ">\n<object type=\"PU\" os_index=\"%d\" " SETS "/>\n"                             \
    "<object type=\"OSDev\" name=\"%s\" osdev_type=\"%d\"/>\n</object>\n"

enum { BLOCK = 0, NETWORK = 2, OPENFABRICS = 3 };

/* On a recorded machine of two sockets, with this thread on the one that holds "near". */
static bool nearest_is(const char *expected, int cpu, int far_type, int near_type)
{
    int other = cpu == 0;
    unsigned far = 1U << other, near = 1U << cpu, both = far | near;
    char text[2048], name[16];
    snprintf(text, sizeof text,
             "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<topology version=\"2.0\">\n<object type=\"Machine\" " SETS
             ">\n<object type=\"NUMANode\" os_index=\"0\" " SETS "/>\n" PACKAGE PACKAGE "</object>\n</topology>\n",
             both, both, both, both, far, far, other, far, far, "far", far_type, near, near, cpu, near, near, "near",
             near_type);
    write_file("machine.xml", text);
    topo_nearest_device(name, sizeof name);
    return strcmp(name, expected) == 0;
}

static void check_devices(int cpu)
{
    setenv("HWLOC_XMLFILE", "machine.xml", 1);
    setenv("HWLOC_THISSYSTEM", "1", 1);
    EXPECT(nearest_is("near", cpu, OPENFABRICS, OPENFABRICS));
    EXPECT(nearest_is("near", cpu, NETWORK, NETWORK));
    EXPECT(nearest_is("far", cpu, OPENFABRICS, NETWORK));
    EXPECT(nearest_is("", cpu, BLOCK, BLOCK));
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

int main(void)
{
    char folder[] = "/tmp/topo_test.XXXXXX";
    if (!mkdtemp(folder) || chdir(folder) != 0)
        return 1;
    check_synthetic();
    check_quotas();
    int cpu = check_host();
    if (cpu < 31)
        check_devices(cpu);
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    printf("%u failures\n", failures);
    return failures != 0;
}
