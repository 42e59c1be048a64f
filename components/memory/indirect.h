/* Two accessors that pass the work on: to a function of the user's, and to the accessors of several buffers. */
#ifndef TUTTI_MEMORY_INDIRECT_H
#define TUTTI_MEMORY_INDIRECT_H

#include "memory/buffer.h"

#include <ucc/api/tutti/view.h>

struct computed {
    struct accessor accessor;
    tutti_copy_t copy;
    const void *context;
    void *address;
};

void computed_init(struct computed *computed, tutti_copy_t copy, const void *context, void *address);

/* Buffers that stand for one, end to end. */
struct concatenation {
    struct accessor accessor;
    size_t count, allocated;
    struct concatenated {
        struct buffer buffer;
        size_t end; /* of its bytes in the whole */
    } parts[];
};

void concatenation_init(struct concatenation *concatenation, size_t allocated);

/* NULL for an accessor of another kind. */
struct concatenation *concatenation_of(struct accessor *accessor);

#endif
