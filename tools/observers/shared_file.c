#include "shared_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static void log_problem(const struct shared_file *file)
{
    file->services->log_error("cannot write %s: %s", file->path, strerror(errno));
}

bool shared_file_create(struct shared_file *file, const char *path, const char *suffix,
                        const tutti_services_t *services)
{
    char folder[PATH_MAX] = "";
    bool located = *path == '/' || getcwd(folder, sizeof folder);
    int length = snprintf(file->path, sizeof file->path, "%s%s%s%s", folder, *folder ? "/" : "", path, suffix);
    file->services = services;
    if (!located || length >= PATH_MAX) {
        errno = located ? ENAMETOOLONG : errno;
        log_problem(file);
        return false;
    }
    struct stat found;
    if (stat(file->path, &found) == 0 && !S_ISREG(found.st_mode) && !S_ISDIR(found.st_mode)) {
        services->log_error("cannot write %s: all ranks add to it, so it must be a regular file", file->path);
        return false;
    }
    FILE *stream = shared_file_open(file);
    return stream && shared_file_close(file, stream, true);
}

FILE *shared_file_open(const struct shared_file *file)
{
    int descriptor = open(file->path, O_RDWR | O_CREAT | O_CLOEXEC, 0666), locked = -1;
    while (descriptor >= 0 && (locked = flock(descriptor, LOCK_EX)) != 0 && errno == EINTR)
        continue;
    FILE *stream = locked == 0 ? fdopen(descriptor, "r+") : NULL;
    if (stream)
        return stream;
    log_problem(file);
    if (descriptor >= 0)
        close(descriptor);
    return NULL;
}

bool shared_file_close(const struct shared_file *file, FILE *stream, bool written)
{
    written = written && fflush(stream) == 0 && !ferror(stream) && ftruncate(fileno(stream), ftello(stream)) == 0;
    /* A child that was forked meanwhile would otherwise keep the lock. */
    flock(fileno(stream), LOCK_UN);
    written &= fclose(stream) == 0;
    if (!written)
        log_problem(file);
    return written;
}
