#include "topo/cgroup.h"

#include "util/base.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The first two numbers of a file. What is missing, "max" or -1 comes out as not positive. */
static void read_numbers(const char *folder, const char *name, long numbers[2])
{
    char path[PATH_MAX + 32], line[64] = "", *rest = line;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (file) {
        if (!fgets(line, sizeof line, file))
            line[0] = '\0';
        fclose(file);
    }
    numbers[0] = strtol(rest, &rest, 10);
    numbers[1] = strtol(rest, &rest, 10);
}

static size_t quota_of(const char *folder, bool unified)
{
    long quota[2], period[2];
    read_numbers(folder, unified ? "cpu.max" : "cpu.cfs_quota_us", quota);
    if (quota[0] <= 0)
        return SIZE_MAX;
    period[0] = quota[1];
    if (!unified)
        read_numbers(folder, "cpu.cfs_period_us", period);
    return period[0] > 0 ? divide_up((size_t)quota[0], (size_t)period[0]) : SIZE_MAX;
}

/* A container sees its own group at the top of the mount, so folders that are missing on the way up are skipped. */
static size_t tightest_quota(const char *mount, const char *group, bool unified)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s%s", mount, unified ? "" : "/cpu");
    char *below_mount = folder + strlen(folder);
    snprintf(below_mount, sizeof folder - strlen(folder), "%s", group);

    size_t quota = quota_of(folder, unified);
    for (char *slash; (slash = strrchr(below_mount, '/'));) {
        *slash = '\0';
        quota = min_size(quota, quota_of(folder, unified));
    }
    return quota;
}

static bool lists_cpu(char *controllers)
{
    for (const char *name; (name = strsep(&controllers, ","));)
        if (strcmp(name, "cpu") == 0)
            return true;
    return false;
}

unsigned cgroup_cpu_quota(const char *membership, const char *mount)
{
    FILE *file = fopen(membership, "re");
    if (!file)
        return 0;
    size_t quota = SIZE_MAX;
    /* Each line is ID:CONTROLLERS:GROUP, and version 2 names no controllers. */
    for (char line[PATH_MAX]; fgets(line, sizeof line, file);) {
        char *group = line;
        line[strcspn(line, "\n")] = '\0';
        strsep(&group, ":");
        char *controllers = strsep(&group, ":");
        bool unified = group && !*controllers;
        if (unified || (group && lists_cpu(controllers)))
            quota = min_size(quota, tightest_quota(mount, group, unified));
    }
    fclose(file);
    return quota > UINT_MAX ? 0 : (unsigned)quota;
}
