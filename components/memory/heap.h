/* The memory of tutti_memory_alloc, as a transport sees it. */
#ifndef TUTTI_MEMORY_HEAP_H
#define TUTTI_MEMORY_HEAP_H

#include "util/base.h"

/* Shorter allocations are private to the process: a message this short costs less to copy than to announce. */
enum { HEAP_SHARED_FROM = 16 * KIB };

/* Where another process finds some bytes. A file keeps its descriptor and its length while its owner lives. */
struct heap_place {
    uint64_t inode; /* 0 for memory that has no file */
    uint64_t offset;
    int32_t file;
};

/* Takes no lock. False unless all the bytes are in the heap. */
bool heap_find(uintptr_t start, size_t bytes, struct heap_place *place);

/* Maps, to be read, the whole file that holds a place of process `pid`. NULL with errno set. */
char *heap_map(int pid, const struct heap_place *place, size_t *bytes);
void heap_unmap(char *start, size_t bytes);

/* For tutti_memory_get_counts. */
void heap_count(size_t mapped_bytes, size_t staged_bytes);

#endif
