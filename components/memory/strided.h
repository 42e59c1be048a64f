/* The accessor of a strided view in host memory. It never touches the gaps. */
#ifndef TUTTI_MEMORY_STRIDED_H
#define TUTTI_MEMORY_STRIDED_H

#include "memory/buffer.h"
#include "memory/layout.h"

struct strided {
    struct accessor accessor;
    const struct layout *layout;
    char *address;
};

void strided_init(struct strided *strided, const struct layout *layout, void *address);
bool is_strided(const struct accessor *accessor);

#endif
