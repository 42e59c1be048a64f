/* The heap is a few arenas, each a sparse file cut into slots of one size. A file stays open for good, so a peer maps
 * it once and that mapping cannot go stale. Freeing cuts the pages out of the file, and so out of all mappings. */
#include "memory/heap.h"

#include "util/anonymous_file.h"
#include "util/log.h"
#include "util/standard_descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <ucc/api/tutti/memory.h>
#include <unistd.h>

enum {
    SMALLEST_ARENA = MIB,
    MOST_SLOTS = 1 << 30,
    FINE_SLOTS_FROM = 64 * MIB,
    /* The latest frees keep their pages, for a program that allocates in every step. */
    MOST_CACHED = 64,
    MOST_CACHED_BYTES = 16 * MIB,
    READ_WRITE = PROT_READ | PROT_WRITE,
    PRIVATE = MAP_PRIVATE | MAP_ANONYMOUS,
};

#define SLOT_IN_USE UINT32_MAX
#define SLOT_CACHED (UINT32_MAX - 1)

struct arena {
    struct arena *older;
    char *_Atomic start; /* NULL while it is empty */
    char *for_child;
    size_t bytes, slot_bytes;
    uint64_t inode;
    int file; /* -1 if it is private */
    bool is_inherited;
    uint32_t used, first_free;
    uint32_t next_free[]; /* by slot: a SLOT_ state, or 1 + the next free slot, or 0 if it has never been used */
};

struct heap_slot {
    struct arena *arena;
    uint32_t index;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct arena *_Atomic newest;
static struct heap_slot cached[MOST_CACHED]; /* the oldest first */
static size_t cached_count, cached_bytes;
static _Atomic size_t peers_bytes;
static _Atomic uint64_t mapped_count, staged_count;

static struct arena *arena_at(uintptr_t address)
{
    for (struct arena *arena = newest; arena; arena = arena->older) {
        uintptr_t start = (uintptr_t)arena->start;
        if (start && address - start < arena->bytes)
            return arena;
    }
    return NULL;
}

/* A child must have the memory as it was at the fork, and no file gives that. So what is resident is copied. */
static void copy_for_child(void)
{
    pthread_mutex_lock(&lock);
    for (struct arena *arena = newest; arena; arena = arena->older) {
        arena->for_child = MAP_FAILED;
        if (arena->start && arena->file >= 0)
            arena->for_child = mmap(NULL, arena->bytes, READ_WRITE, PRIVATE | MAP_NORESERVE, -1, 0);
        for (off_t from, to = 0; arena->for_child != MAP_FAILED && (from = lseek(arena->file, to, SEEK_DATA)) >= 0 &&
                                 (to = lseek(arena->file, from, SEEK_HOLE)) > from;)
            memcpy(arena->for_child + from, arena->start + from, (size_t)(to - from));
    }
}

static void drop_copies(void)
{
    for (struct arena *arena = newest; arena; arena = arena->older) {
        if (arena->for_child != MAP_FAILED)
            munmap(arena->for_child, arena->bytes);
    }
    pthread_mutex_unlock(&lock);
}

/* By system calls: MPIs hook the C library's, with locks that another thread may have held at the fork. */
static void adopt_copy(const struct arena *arena)
{
    char *start = arena->start;
    /* Without room for a copy, the child at least cannot write to its parent. */
    if (arena->for_child == MAP_FAILED ||
        syscall(SYS_mremap, arena->for_child, arena->bytes, arena->bytes, MREMAP_MAYMOVE | MREMAP_FIXED, start) == -1)
        syscall(SYS_mmap, start, arena->bytes, READ_WRITE, MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, arena->file, 0L);
}

static void adopt_copies(void)
{
    for (struct arena *arena = newest; arena; arena = arena->older) {
        if (arena->file < 0)
            continue;
        arena->is_inherited = arena->start != NULL;
        if (arena->is_inherited)
            adopt_copy(arena);
        close(arena->file);
        arena->file = -1;
        arena->inode = 0;
    }
    peers_bytes = 0;
    pthread_mutex_unlock(&lock);
}

static void handle_forks(void)
{
    pthread_atfork(copy_for_child, drop_copies, adopt_copies);
}

static uint64_t inode_of(const struct stat *status)
{
    return hash_word(hash_word(1, status->st_dev), status->st_ino) | 1;
}

static void open_file(struct arena *arena)
{
    struct stat status;
    reserve_standard_descriptors();
    arena->file = anonymous_file("tutti-memory", arena->bytes);
    if (arena->file < 0)
        log_warn_once("tutti_memory_alloc gives memory that peers cannot map: %s", strerror(errno));
    else if (fstat(arena->file, &status) == 0)
        arena->inode = inode_of(&status);
}

/* It begins as private memory, so that the system refuses what it would refuse to malloc. */
static bool arena_map(struct arena *arena)
{
    size_t alignment = min_size((size_t)1 << ceil_log(arena->slot_bytes, 2), TUTTI_MEMORY_MOST_ALIGNMENT);
    alignment = max_size(alignment, (size_t)getpagesize());
    char *room = mmap(NULL, arena->bytes + alignment, READ_WRITE, PRIVATE, -1, 0);
    if (room == MAP_FAILED)
        return false;
    size_t skipped = round_up((uintptr_t)room, alignment) - (uintptr_t)room;
    char *start = room + skipped;
    if (skipped)
        munmap(room, skipped);
    munmap(start + arena->bytes, alignment - skipped);
    if (arena->file < 0 && arena->slot_bytes >= HEAP_SHARED_FROM)
        open_file(arena);
    if (arena->file >= 0 && mmap(start, arena->bytes, READ_WRITE, MAP_SHARED | MAP_FIXED, arena->file, 0) != start) {
        munmap(start, arena->bytes);
        return false;
    }
    arena->is_inherited = false;
    arena->start = start;
    return true;
}

/* With fewer slots if the system refuses so many. */
static struct arena *arena_new(size_t slot_bytes, size_t slots)
{
    for (; slots && slots * slot_bytes % (size_t)getpagesize() == 0; slots /= 2) {
        struct arena *arena = calloc(1, sizeof *arena + slots * sizeof arena->next_free[0]);
        if (!arena)
            continue;
        *arena = (struct arena){newest, .bytes = slots * slot_bytes, .slot_bytes = slot_bytes, .file = -1};
        if (arena_map(arena)) {
            newest = arena;
            return arena;
        }
        if (arena->file >= 0)
            close(arena->file);
        free(arena);
    }
    return NULL;
}

/* The oldest that has room, or else one as large as all of them together. */
static struct arena *arena_for(size_t slot_bytes)
{
    struct arena *found = NULL;
    size_t all_bytes = 0;
    for (struct arena *arena = newest; arena; arena = arena->older) {
        if (arena->slot_bytes == slot_bytes && !(arena->is_inherited && arena->start)) {
            all_bytes += arena->bytes;
            found = arena->used < arena->bytes / slot_bytes ? arena : found;
        }
    }
    if (found && (found->start || arena_map(found)))
        return found;
    size_t slots = divide_up(max_size(found ? 0 : all_bytes, SMALLEST_ARENA), slot_bytes);
    return found && found->bytes == slots * slot_bytes ? NULL : arena_new(slot_bytes, min_size(slots, MOST_SLOTS));
}

/* Few sizes make few files. But twice a great length may be more than the host has. */
static size_t slot_bytes_for(size_t bytes)
{
    size_t power = (size_t)1 << ceil_log(max_size(bytes, CACHE_LINE), 2);
    return power <= FINE_SLOTS_FROM ? power : round_up(bytes, power / 16);
}

static char *slot_address(struct heap_slot slot)
{
    return slot.arena->start + slot.index * slot.arena->slot_bytes;
}

static struct heap_slot uncache(size_t at)
{
    struct heap_slot slot = cached[at];
    memmove(&cached[at], &cached[at + 1], (--cached_count - at) * sizeof *cached);
    cached_bytes -= slot.arena->slot_bytes;
    return slot;
}

static struct heap_slot take_slot(size_t slot_bytes)
{
    for (size_t at = cached_count; at--;) {
        if (cached[at].arena->slot_bytes == slot_bytes && !cached[at].arena->is_inherited)
            return uncache(at);
    }
    struct heap_slot slot = {arena_for(slot_bytes)};
    if (slot.arena) {
        slot.index = slot.arena->first_free;
        uint32_t next = slot.arena->next_free[slot.index];
        slot.arena->first_free = next ? next - 1 : slot.index + 1;
        slot.arena->used++;
    }
    return slot;
}

ucc_status_t tutti_memory_alloc(size_t bytes, void **address)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!address)
        return log_failure(UCC_ERR_INVALID_PARAM, "tutti_memory_alloc: address is NULL");
    pthread_once(&once, handle_forks);
    pthread_mutex_lock(&lock);
    struct heap_slot slot = bytes <= PTRDIFF_MAX / 2 ? take_slot(slot_bytes_for(bytes)) : (struct heap_slot){0};
    if (slot.arena)
        slot.arena->next_free[slot.index] = SLOT_IN_USE;
    *address = slot.arena ? slot_address(slot) : NULL;
    pthread_mutex_unlock(&lock);
    return slot.arena ? UCC_OK : log_failure(UCC_ERR_NO_MEMORY, "tutti_memory_alloc: no memory for %zu bytes", bytes);
}

/* The registration caches of the MPIs and of UCX watch madvise. That refuses pages which the user has locked. */
static void give_back(const struct arena *arena, char *start, size_t bytes)
{
    if (madvise(start, bytes, arena->file < 0 ? MADV_DONTNEED : MADV_REMOVE) && arena->file >= 0)
        (void)fallocate(arena->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, start - arena->start, (off_t)bytes);
}

static void release_slot(struct heap_slot slot)
{
    struct arena *arena = slot.arena;
    char *start = arena->start;
    arena->next_free[slot.index] = arena->first_free + 1;
    arena->first_free = slot.index;
    if (!--arena->used) {
        give_back(arena, start, arena->bytes);
        arena->start = NULL;
        munmap(start, arena->bytes);
    } else if (arena->slot_bytes >= (size_t)getpagesize()) {
        give_back(arena, slot_address(slot), arena->slot_bytes);
    }
}

static void put_slot(struct heap_slot slot)
{
    size_t bytes = slot.arena->slot_bytes;
    if (bytes > MOST_CACHED_BYTES) {
        release_slot(slot);
        return;
    }
    while (cached_count == MOST_CACHED || cached_bytes + bytes > MOST_CACHED_BYTES)
        release_slot(uncache(0));
    slot.arena->next_free[slot.index] = SLOT_CACHED;
    cached[cached_count++] = slot;
    cached_bytes += bytes;
}

ucc_status_t tutti_memory_free(void *address)
{
    if (!address)
        return UCC_OK;
    pthread_mutex_lock(&lock);
    struct heap_slot slot = {arena_at((uintptr_t)address)};
    if (slot.arena)
        slot.index = (uint32_t)((size_t)((char *)address - slot.arena->start) / slot.arena->slot_bytes);
    bool is_valid = slot.arena && slot_address(slot) == address && slot.arena->next_free[slot.index] == SLOT_IN_USE;
    if (is_valid)
        put_slot(slot);
    pthread_mutex_unlock(&lock);
    return is_valid ? UCC_OK
                    : log_failure(UCC_ERR_INVALID_PARAM,
                                  "tutti_memory_free: %p is not from tutti_memory_alloc, or is free already", address);
}

int tutti_memory_contains(const void *address)
{
    return arena_at((uintptr_t)address) != NULL;
}

bool heap_find(uintptr_t start, size_t bytes, struct heap_place *place)
{
    const struct arena *arena = arena_at(start);
    if (arena)
        *place = (struct heap_place){arena->inode, start - (uintptr_t)arena->start, arena->file};
    return arena && bytes <= arena->bytes - place->offset;
}

/* Where addresses are limited, the program needs them more than we do. */
static bool has_addresses_for(size_t bytes)
{
    struct rlimit limit;
    errno = ENOMEM;
    return getrlimit(RLIMIT_AS, &limit) == 0 && peers_bytes + bytes <= limit.rlim_cur / 8;
}

char *heap_map(int pid, const struct heap_place *place, size_t *bytes)
{
    char path[64];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", pid, place->file);
    /* In another PID namespace that is a stranger's file, which is not to be opened. */
    errno = ESRCH;
    if (stat(path, &status) || inode_of(&status) != place->inode || !has_addresses_for((size_t)status.st_size))
        return NULL;
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (file < 0)
        return NULL;
    *bytes = (size_t)status.st_size;
    bool is_same = !fstat(file, &status) && inode_of(&status) == place->inode;
    char *start = is_same ? mmap(NULL, *bytes, PROT_READ, MAP_SHARED, file, 0) : MAP_FAILED;
    close(file);
    if (start == MAP_FAILED)
        return NULL;
    /* A core dump would fill the file's holes. */
    (void)madvise(start, *bytes, MADV_DONTDUMP);
    (void)madvise(start, *bytes, MADV_DONTFORK);
    peers_bytes += *bytes;
    return start;
}

void heap_unmap(char *start, size_t bytes)
{
    munmap(start, bytes);
    peers_bytes -= bytes;
}

void heap_count(size_t mapped_bytes, size_t staged_bytes)
{
    mapped_count += mapped_bytes;
    staged_count += staged_bytes;
}

tutti_memory_counts_t tutti_memory_get_counts(void)
{
    return (tutti_memory_counts_t){mapped_count, staged_count};
}
