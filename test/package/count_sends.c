/* Linked into the example link with --wrap=send: reports at exit how many bytes its sockets took. */
#include <stdatomic.h>
#include <stdio.h>
#include <sys/socket.h>

static atomic_size_t total;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming): the linker's */
ssize_t __real_send(int fd, const void *data, size_t bytes, int flags);
ssize_t __wrap_send(int fd, const void *data, size_t bytes, int flags);

ssize_t __wrap_send(int fd, const void *data, size_t bytes, int flags)
{
    ssize_t sent = __real_send(fd, data, bytes, flags);
    total += sent > 0 ? (size_t)sent : 0;
    return sent;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming) */

__attribute__((destructor)) static void report(void)
{
    (void)fprintf(stderr, "the link sent %zu bytes\n", (size_t)total);
}
