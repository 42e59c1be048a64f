/* One file that all ranks of a job add to. They meet in the file system because at exit they can no longer talk.
 * Each empties it as it starts, which is before any two of them have run a collective together. */
#ifndef TUTTI_OBSERVERS_SHARED_FILE_H
#define TUTTI_OBSERVERS_SHARED_FILE_H

#include <limits.h>
#include <stdbool.h>
#include <ucc/api/tutti/tool.h>

struct shared_file {
    char path[PATH_MAX]; /* absolute, since the program may change directory */
    const tutti_services_t *services;
};

/* All of these log their failure. */

bool shared_file_create(struct shared_file *file, const char *path, const char *suffix,
                        const tutti_services_t *services);

/* For reading and writing, at the start, and with every other process locked out. */
FILE *shared_file_open(const struct shared_file *file);

/* Ends the file where the stream stands. `written` is false if the caller has seen a failure. */
bool shared_file_close(const struct shared_file *file, FILE *stream, bool written);

#endif
