#include "tl/ucp/process.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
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

enum life { LIFE_UNKNOWN, LIFE_RUNNING, LIFE_OVER };

static enum life look_up(int64_t pid, uint64_t *started)
{
    enum { STATE = 3, THREADS = 20, START_TIME = 22 }; /* the fields as proc(5) numbers them */
    char path[64], text[1024] = "";
    snprintf(path, sizeof path, "/proc/%lld/stat", (long long)pid);
    int error = read_text(path, text, sizeof text);
    if (error)
        return error == ENOENT || error == ESRCH ? LIFE_OVER : LIFE_UNKNOWN;

    const char *fields[START_TIME + 1], *at = strrchr(text, ')');
    for (int field = STATE; field <= START_TIME; field++) {
        if (!at || !(at = strchr(at, ' ')))
            return LIFE_UNKNOWN;
        fields[field] = ++at;
    }
    *started = strtoull(fields[START_TIME], NULL, 10);
    /* A process whose first thread alone has exited is a zombie too. */
    bool zombie = *fields[STATE] == 'Z' || *fields[STATE] == 'X';
    return zombie && strtol(fields[THREADS], NULL, 10) <= 1 ? LIFE_OVER : LIFE_RUNNING;
}

void process_identify(struct process *self)
{
    *self = (struct process){.pid = getpid()};
    char boot[64] = "";
    struct stat space;
    if (read_text("/proc/sys/kernel/random/boot_id", boot, sizeof boot) == 0 &&
        stat("/proc/self/ns/pid", &space) == 0 && look_up(self->pid, &self->started) == LIFE_RUNNING)
        self->space = hash_text(space.st_ino, boot) | 1;
}

void process_adopt(struct process *other, const struct process *self)
{
    uint64_t started = 0;
    if (other->space != self->space || look_up(other->pid, &started) != LIFE_RUNNING || started != other->started)
        other->space = 0;
}

bool process_ended(const struct process *process)
{
    uint64_t started = 0;
    enum life life = process->space ? look_up(process->pid, &started) : LIFE_UNKNOWN;
    return life == LIFE_OVER || (life == LIFE_RUNNING && started != process->started);
}
