/* One call of the program, on its way to a request of Tutti's. */
#ifndef TUTTI_MPI_OPERATION_H
#define TUTTI_MPI_OPERATION_H

#include "datatype.h"

#pragma GCC visibility push(hidden)

/* As the program gave it. */
struct data {
    const void *buffer;
    MPI_Count count;
    MPI_Datatype type;
    const void *counts, *displacements; /* in place of `count` */
    const MPI_Datatype *types;          /* in place of `type`; displacements are then in bytes */
};

struct call {
    enum kind kind;
    bool wide; /* the arrays hold MPI_Count and MPI_Aint, not int */
    MPI_Comm comm;
    struct data send, receive;
    int root;
    MPI_Op op;
};

static inline MPI_Count count_at(const void *counts, bool wide, int index)
{
    return wide ? ((const MPI_Count *)counts)[index] : ((const int *)counts)[index];
}

/* ---- side.c: one buffer of a call, as Tutti is to see it ---- */

enum { INLINE_BLOCKS = 32, ALL_BLOCKS = -1, NO_BLOCKS = -2 };

struct side_request {
    enum type_shape shape;
    int blocks;
    const int *order; /* the program's index for each block, if that differs; the side then lists them all */
    bool wide, wide_displacements, must_copy;
};

/* A block that has a datatype of its own, or that goes through `packed`. */
struct user_block {
    char *buffer; /* as MPI takes it */
    MPI_Datatype type;
    struct type_layout *layout;
};

struct call_side {
    char *address; /* for Tutti, like the next four */
    ucc_datatype_t datatype;
    uint64_t total;             /* in units */
    uint64_t *counts, *offsets; /* NULL when the blocks are equal */
    ucc_datatype_t *datatypes;  /* by block, where not all are plain bytes */

    MPI_Count unit; /* the bytes of one element as Tutti counts them */
    int blocks;
    struct type_layout *layout; /* NULL with a datatype for each block */
    char *packed;               /* NULL when Tutti uses the program's buffer itself */
    struct user_block *users;   /* with that, or with `datatypes` */
    bool holds_types;
    uint64_t inline_arrays[2 * INLINE_BLOCKS];
};

static inline void side_clear(struct call_side *side, const struct mpi_reduction *reduction)
{
    side->address = side->packed = NULL;
    side->datatype = reduction->element;
    side->total = 0;
    side->counts = side->offsets = side->datatypes = NULL;
    side->unit = reduction->element_size;
    side->layout = NULL;
    side->users = NULL;
    side->holds_types = false;
}

/* `reduction` has no layout unless the collective reduces. */
int side_describe(struct call_side *side, const struct data *data, const struct side_request *request,
                  const struct mpi_reduction *reduction);
/* For equal blocks of bytes: has Tutti see them as `bytes` long, whatever the program has said. */
int side_resize_blocks(struct call_side *side, const struct data *data, uint64_t bytes);
/* Sets `datatypes` where all blocks are plain bytes. */
int side_list_datatypes(struct call_side *side);
/* The program may free a datatype while a request still needs it. */
int side_hold_types(struct call_side *side);
/* Packs or unpacks one block or ALL_BLOCKS. */
int side_transfer(const struct call_side *side, bool packs, int block);
void side_release(struct call_side *side);

/* ---- operation.c ---- */

struct operation {
    struct communicator *communicator;
    ucc_coll_req_h request;
    int block_in_place; /* of the receive side, to be packed as input; or ALL_BLOCKS or NO_BLOCKS */
    bool calls_mpi;     /* to apply its operation */
    bool unpacks;       /* it has a result on this rank */
    struct call_side send, receive;
};

/* Leaves nothing to release unless it succeeds. `on_end` is NULL for a blocking call, and else may name a function. */
int operation_init(struct operation *operation, const struct call *call, const ucc_coll_callback_t *on_end);
int operation_start(struct operation *operation);
/* Once the request is no longer in progress. */
int operation_finish(struct operation *operation);
void operation_release(struct operation *operation);
int operation_barrier(struct communicator *communicator);

/* These two give an error to the communicator's handler, and count a call that is passed on. */
int run_blocking(const struct call *call);
int conclude(const struct call *call, int outcome);

/* ---- long_counts.c ---- */

/* For receive counts that are larger than what this rank knows is sent. */
int forgive_long_counts(struct operation *operation, const struct call *call);

/* ---- request.c ---- */

int run_with_request(const struct call *call, MPI_Request *handle);

/* ---- report.c ---- */

const char *reason_text(enum reason reason);
void reproducible_note_passed(const struct call *call, enum reason reason); /* a persistent one has no `call` */
void report_passed(enum reason reason);
/* For a call that began at `start`, by CLOCK_MONOTONIC. */
void report_offloaded(const struct operation *operation, const struct call *call, double start);
void report_whole_copy(uint64_t bytes);
/* Sums over the communicator, unless it is MPI_COMM_NULL. */
void report_print(MPI_Comm comm);

/* ---- compare.c ---- */

void compare_note(const struct operation *operation, const struct call *call, uint64_t block_bytes);
/* Collective over the world. */
void compare_print(void);

#pragma GCC visibility pop

#endif
