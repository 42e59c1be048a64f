#include "tl/shm/single_copy.h"

#include "util/log.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_ANCESTORS = 64, INIT_PID = 1 };

static _Atomic uint64_t losses;

/* The number that follows `label` at the start of a line; 0 if there is none. */
static long read_number(const char *path, const char *label)
{
    char line[256];
    long number = 0;
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    while (!number && fgets(line, sizeof line, file))
        number = strncmp(line, label, strlen(label)) == 0 ? strtol(line + strlen(label), NULL, 10) : 0;
    (void)fclose(file);
    return number;
}

bool yama_restricts(void)
{
    return read_number("/proc/sys/kernel/yama/ptrace_scope", "") == 1;
}

bool yama_exempts_us(void)
{
    struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3];
    return syscall(SYS_capget, &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3}, held) == 0 &&
           held[CAP_TO_INDEX(CAP_SYS_PTRACE)].effective & CAP_TO_MASK(CAP_SYS_PTRACE);
}

static long parent_of(long pid)
{
    char path[48];
    (void)snprintf(path, sizeof path, "/proc/%ld/status", pid);
    return read_number(path, "PPid:");
}

/* The first of `line` that is `pid` or one of its ancestors, or `count`. */
static unsigned meet(const long *line, unsigned count, long pid)
{
    for (unsigned steps = 0; pid > INIT_PID && steps < MOST_ANCESTORS; steps++, pid = parent_of(pid)) {
        for (unsigned i = 0; i < count; i++) {
            if (line[i] == pid)
                return i;
        }
    }
    return count;
}

void yama_admit_peers(const struct shm *shm)
{
    long line[MOST_ANCESTORS];
    unsigned count = 0, shared = 0;
    /* /proc may be that of another PID namespace, where the numbers mean other processes. */
    if (read_number("/proc/self/status", "Pid:") != getpid())
        return;
    for (long pid = getpid(); pid > INIT_PID && count < MOST_ANCESTORS; pid = parent_of(pid))
        line[count++] = pid;
    for (rank_t host_rank = 0; host_rank < shm->host_ranks && shared < count; host_rank++)
        shared = (unsigned)max_size(shared, meet(line, count, shm->channels[host_rank].pid));
    if (shared < count && prctl(PR_SET_PTRACER, (unsigned long)line[shared], 0, 0, 0) == 0)
        log_message(LOG_INFO, "rank %u lets the descendants of process %ld read its memory", shm->fabric->rank,
                    line[shared]);
}

void single_copy_lost(int error, bool warns)
{
    if (atomic_fetch_add_explicit(&losses, 1, memory_order_relaxed) == 0)
        log_message(warns ? LOG_WARN : LOG_INFO,
                    "the ranks of this host cannot read each other's memory (%s), so long messages are copied twice; "
                    "UCC_TL_SHM_SINGLE_COPY=never accepts that",
                    error == ESRCH ? "they are in different PID namespaces" : strerror(error));
}

uint64_t single_copy_losses(void)
{
    return atomic_load_explicit(&losses, memory_order_relaxed);
}
