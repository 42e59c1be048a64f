/* Datatypes that the user made: generic ones and views. The core handles the predefined ones itself. */
#ifndef TUTTI_COLLECTIVE_DATATYPE_H
#define TUTTI_COLLECTIVE_DATATYPE_H

#include "exec/exec.h"
#include "memory/buffer.h"
#include "util/pool.h"

#include <stdatomic.h>

static inline bool is_predefined(ucc_datatype_t datatype)
{
    return datatype % 8 == 0 && datatype / 8 < UCC_DT_PREDEFINED_LAST;
}

/* The packed bytes of one element, never 0. Like the others here, it logs what it refuses. */
ucc_status_t datatype_packed_size(ucc_datatype_t dt, size_t *bytes);

bool datatype_is_contiguous(ucc_datatype_t dt);

/* While this stays the same, so does the meaning of a handle. */
extern atomic_ulong datatypes_destroyed;

/* A buffer whose packed offset k * packed size is element k, for k below `elements`. It is plain if the datatype is
 * contiguous, and otherwise has an accessor from the pool. Reads no contents. */
ucc_status_t datatype_bind(struct pool *pool, ucc_datatype_t dt, void *address, size_t elements, bool written,
                           struct buffer *buffer);

/* These three are only for a buffer to which datatype_bind gave an accessor, or a concatenation of such from the
 * pool. Each run of a request lies between one begin and one end; repeating either does no harm. */
void datatype_unbind(struct pool *pool, struct buffer buffer);
void datatype_begin(struct buffer buffer);
void datatype_end(struct buffer buffer);

/* A view has the reduction and the id of its element type, so that it matches a peer's plain array. A generic
 * datatype has its callback, whatever `op` is, and the id UCC_DT_PREDEFINED_LAST. */
ucc_status_t datatype_reduction(ucc_datatype_t dt, ucc_reduction_op_t op, tutti_reproducible_t reproducible,
                                const struct reduction **reduction, unsigned *predefined_id);

#endif
