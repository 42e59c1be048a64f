#undef _FORTIFY_SOURCE
#define _GNU_SOURCE
#include "harness/faults.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

static _Atomic unsigned armed;
static _Atomic long calls, doomed;
static const char *_Atomic failed;

void faults_arm(unsigned kinds, long nth)
{
    calls = 0;
    doomed = nth;
    failed = NULL;
    armed = kinds;
}

struct fault_report faults_disarm(void)
{
    armed = 0;
    return (struct fault_report){calls, failed};
}

static bool is_tutti(void *address)
{
    Dl_info object;
    return dladdr(address, &object) &&
           (strstr(object.dli_fname, "/libucc.so") || strstr(object.dli_fname, "/libtutti_"));
}

static bool must_fail(unsigned kind, const char *name, void *caller)
{
    if (!(armed & kind) || !is_tutti(caller) || ++calls != doomed)
        return false;
    failed = name;
    errno = ENOMEM;
    return true;
}

/* Every function here takes at most seven integers or pointers, and returns one. */
typedef long word;
typedef word (*function)(word, word, word, word, word, word, word);

#define INTERPOSE(name, kind, failure, real)                                                                           \
    word faulty_##name(word a, word b, word c, word d, word e, word f, word g) __asm__(#name);                         \
    word faulty_##name(word a, word b, word c, word d, word e, word f, word g)                                         \
    {                                                                                                                  \
        static _Atomic(function) next;                                                                                 \
        if (must_fail(kind, #name, __builtin_return_address(0)))                                                       \
            return failure;                                                                                            \
        if (!next)                                                                                                     \
            next = (function)(real);                                                                                   \
        return next(a, b, c, d, e, f, g);                                                                              \
    }

/* dlsym may itself allocate, so these are found by the names that a sanitizer or glibc gives them. */
#define BASIC_ALLOCATOR(name)                                                                                          \
    word __interceptor_##name(word, word, word, word, word, word, word) __attribute__((weak));                         \
    word __libc_##name(word, word, word, word, word, word, word);                                                      \
    INTERPOSE(name, FAULTS_ALLOCATIONS, 0, __interceptor_##name ? __interceptor_##name : __libc_##name)
#define ALLOCATOR(name, failure) INTERPOSE(name, FAULTS_ALLOCATIONS, failure, dlsym(RTLD_NEXT, #name))
#define SYSTEM_CALL(name, failure) INTERPOSE(name, FAULTS_SYSTEM_CALLS, failure, dlsym(RTLD_NEXT, #name))

BASIC_ALLOCATOR(malloc)
BASIC_ALLOCATOR(calloc)
BASIC_ALLOCATOR(realloc)
ALLOCATOR(aligned_alloc, 0)
ALLOCATOR(posix_memalign, ENOMEM)
ALLOCATOR(reallocarray, 0)
ALLOCATOR(strdup, 0)
ALLOCATOR(strndup, 0)
ALLOCATOR(asprintf, -1)
ALLOCATOR(newlocale, 0)
ALLOCATOR(open_memstream, 0)

/* All that the library calls, apart from those that only release something or write the log. */
SYSTEM_CALL(access, -1)
SYSTEM_CALL(bind, -1)
SYSTEM_CALL(connect, -1)
SYSTEM_CALL(fchmod, -1)
SYSTEM_CALL(fcntl, -1)
SYSTEM_CALL(fstat, -1)
SYSTEM_CALL(ftruncate, -1)
SYSTEM_CALL(getdents64, -1)
SYSTEM_CALL(gethostname, -1)
SYSTEM_CALL(getrandom, -1)
SYSTEM_CALL(getrlimit, -1)
SYSTEM_CALL(getsockname, -1)
SYSTEM_CALL(getsockopt, -1)
SYSTEM_CALL(madvise, -1)
SYSTEM_CALL(memfd_create, -1)
SYSTEM_CALL(mmap, -1)
SYSTEM_CALL(open, -1)
SYSTEM_CALL(poll, -1)
SYSTEM_CALL(prctl, -1)
SYSTEM_CALL(process_vm_readv, -1)
SYSTEM_CALL(read, -1)
SYSTEM_CALL(recv, -1)
SYSTEM_CALL(recvmsg, -1)
SYSTEM_CALL(sched_getaffinity, -1)
SYSTEM_CALL(send, -1)
SYSTEM_CALL(sendmsg, -1)
SYSTEM_CALL(setsockopt, -1)
SYSTEM_CALL(socket, -1)
SYSTEM_CALL(stat, -1)
SYSTEM_CALL(write, -1)
SYSTEM_CALL(dlopen, 0)
SYSTEM_CALL(fopen, 0)
SYSTEM_CALL(fopen64, 0)
SYSTEM_CALL(realpath, 0)
SYSTEM_CALL(posix_fallocate, ENOSPC)
SYSTEM_CALL(pthread_create, EAGAIN)
