#ifndef TUTTI_TOPO_CGROUP_H
#define TUTTI_TOPO_CGROUP_H

/* The tightest CPU quota of a process's control group and its ancestors, in cores rounded up; 0 for none.
 * `membership` is the path of its /proc/PID/cgroup, and `mount` that of /sys/fs/cgroup. */
unsigned cgroup_cpu_quota(const char *membership, const char *mount);

#endif
