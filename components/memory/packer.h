/* The accessor of a buffer that the user's callbacks pack and unpack. */
#ifndef TUTTI_MEMORY_PACKER_H
#define TUTTI_MEMORY_PACKER_H

#include "memory/buffer.h"
#include "util/pool.h"

/* Transports cut at any byte, but the callbacks are given elements of up to this size only whole. */
enum { LARGEST_WHOLE_ELEMENT = 4 * KIB };

struct packing {
    ucc_generic_dt_ops_t ops;
    void *context;
    size_t element_size; /* packed */
};

enum direction { PACK, UNPACK, DIRECTIONS };

struct packer {
    struct accessor accessor;
    const struct packing *packing;
    struct pool *pool;
    void *address;
    size_t elements;
    enum direction main_direction; /* the other one starts on demand, as when a destination is forwarded */
    bool started[DIRECTIONS];
    void *states[DIRECTIONS];
    ucc_status_t status;
    struct partial *partials; /* elements of which only some bytes have arrived */
};

void packer_init(struct packer *packer, const struct packing *packing, struct pool *pool, void *address,
                 size_t elements, bool written);

/* NULL for an accessor of another kind. */
struct packer *packer_of(struct accessor *accessor);

/* A failure to begin is returned by the first read or write. */
void packer_begin(struct packer *packer);
void packer_end(struct packer *packer);

/* What a collective ends with after the user's callback `name` returned `status`. Logs a failure. */
ucc_status_t callback_outcome(const char *name, ucc_status_t status);

#endif
