#include "tl/ucp/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Returns 0, or the errno. */
static int read_text(const char *path, char *text, size_t room)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno;
    ssize_t length = read(fd, text, room - 1);
    int error = length < 0 ? errno : 0;
    text[length < 0 ? 0 : length] = '\0';
    close(fd);
    return error;
}

enum liveness { PROCESS_UNKNOWN, PROCESS_RUNNING, PROCESS_OVER };

static enum liveness look_up(int64_t thread, uint64_t *started)
{
    enum { STATE = 3, START_TIME = 22 }; /* the fields as proc(5) numbers them */
    char path[64], text[1024] = "";
    snprintf(path, sizeof path, "/proc/%lld/stat", (long long)thread);
    int error = read_text(path, text, sizeof text);
    /* With hidepid, /proc also denies a process that has changed its user, or made itself undumpable. */
    if (error)
        return kill((pid_t)thread, 0) != 0 && errno == ESRCH ? PROCESS_OVER : PROCESS_UNKNOWN;

    const char *fields[START_TIME + 1], *at = strrchr(text, ')');
    for (int field = STATE; field <= START_TIME; field++) {
        if (!at || !(at = strchr(at, ' ')))
            return PROCESS_UNKNOWN;
        fields[field] = ++at;
    }
    *started = strtoull(fields[START_TIME], NULL, 10);
    return *fields[STATE] == 'Z' || *fields[STATE] == 'X' ? PROCESS_OVER : PROCESS_RUNNING;
}

uint64_t process_namespace(const char *kind)
{
    char boot[64] = "", path[32];
    struct stat space;
    snprintf(path, sizeof path, "/proc/self/ns/%s", kind);
    if (read_text("/proc/sys/kernel/random/boot_id", boot, sizeof boot) != 0 || stat(path, &space) != 0)
        return 0;
    return hash_text(space.st_ino, boot) | 1;
}

void process_identify(struct process *self, int thread)
{
    *self = (struct process){.thread = thread};
    if (look_up(self->thread, &self->started) == PROCESS_RUNNING)
        self->space = process_namespace("pid");
}

void process_adopt(struct process *other, const struct process *self)
{
    if (other->space != self->space || process_ended(other))
        other->space = 0;
}

bool process_ended(const struct process *process)
{
    uint64_t started = 0;
    enum liveness liveness = process->space ? look_up(process->thread, &started) : PROCESS_UNKNOWN;
    return liveness == PROCESS_OVER || (liveness == PROCESS_RUNNING && started != process->started);
}
