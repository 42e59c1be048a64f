/* libtutti_mpi defines MPI's collectives, runs those that it can in Tutti, and passes the others on by their PMPI
 * names. What it passes on depends only on what MPI requires to be equal on all ranks, so all ranks decide alike. */
#ifndef TUTTI_MPI_OFFLOAD_H
#define TUTTI_MPI_OFFLOAD_H

#include <mpi.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <ucc/api/tutti.h>

#pragma GCC visibility push(hidden)

/* Functions here return MPI_SUCCESS, an MPI error, which is positive, or one of these reasons to leave a call to
 * the MPI. Invalid arguments are left to it too, since it reports them best. */
enum reason {
    PASS_INACTIVE = -1,
    PASS_NO_SUCH_COLLECTIVE = -2,
    PASS_INTERCOMMUNICATOR = -3,
    PASS_ONE_RANK = -4,
    PASS_OTHER_WORLD = -5,
    PASS_NO_TEAM_YET = -6,
    PASS_OPERATION = -7,
    PASS_DATATYPE = -8,
    PASS_INVALID = -9,
    PASS_REFUSED = -10,
    REASONS = 10
};

enum kind {
    BARRIER,
    BCAST,
    ALLREDUCE,
    REDUCE,
    REDUCE_SCATTER_BLOCK,
    REDUCE_SCATTER,
    ALLGATHER,
    ALLGATHERV,
    ALLTOALL,
    ALLTOALLV,
    GATHER,
    GATHERV,
    SCATTER,
    SCATTERV,
    KINDS
};

/* ---- start.c ---- */

extern struct offload {
    bool active, threads, reports;
    ucc_lib_h lib;
    ucc_context_h context;
    MPI_Comm own_world; /* for our own use of MPI, with errors returned */
    pthread_mutex_t lock;
} offload;

/* For the tables of this library. Never held across a call that may wait. */
static inline void lock_tables(void)
{
    if (offload.threads)
        pthread_mutex_lock(&offload.lock);
}

static inline void unlock_tables(void)
{
    if (offload.threads)
        pthread_mutex_unlock(&offload.lock);
}

/* Lets the MPI move the program's own messages. */
void progress_mpi(void);

/* One turn of a wait. A turn of the MPI costs more than a small collective, so it comes only now and then. */
static inline void progress_both(unsigned *turns)
{
    ucc_context_progress(offload.context);
    if (++*turns % 128 == 0)
        progress_mpi();
}

int error_of(ucc_status_t status);

/* ---- communicator.c ---- */

struct communicator {
    MPI_Comm comm; /* MPI_COMM_NULL once the program has freed it, and until a duplicate is complete */
    int rank, size;
    ucc_team_h team; /* NULL until first used */
    int refusal;     /* why it will never have one, or 0 */
    bool named;
    uint64_t name, children; /* the name is the team's id, and equal on all ranks */
    int *world_ranks;
    atomic_int holders; /* the program, and each request */
    struct communicator *next, *prev;
};

int communicators_start(void);
void communicators_stop(void);
/* Makes the team on first use. That communicates only for a communicator without a name, and if `may_wait`. */
int communicator_find(MPI_Comm comm, bool may_wait, struct communicator **result);
void communicator_release(struct communicator *communicator);

/* ---- datatype.c ---- */

struct layout {
    MPI_Count size, extent;
    bool contiguous; /* packing would be a plain copy */
};

struct reduction {
    ucc_reduction_op_t op;
    ucc_datatype_t element;
    MPI_Count element_size;
};

void datatypes_start(void);
int datatype_layout(MPI_Datatype type, struct layout *layout);
int datatype_reduction(MPI_Datatype type, MPI_Op op, struct reduction *reduction);
int datatype_transfer(bool pack, void *user, MPI_Count count, MPI_Datatype type, const struct layout *layout,
                      char *packed);

/* ---- side.c: one buffer of a call, as Tutti is to see it ---- */

/* As the program gave it. */
struct data {
    const void *buffer;
    MPI_Count count;
    MPI_Datatype type;
    const void *counts, *displacements; /* in place of `count` */
};

struct call {
    enum kind kind;
    bool wide; /* the arrays hold MPI_Count and MPI_Aint, not int */
    MPI_Comm comm;
    struct data send, receive;
    int root;
    MPI_Op op;
};

enum shape { NO_BLOCK, ONE_BLOCK, EQUAL_BLOCKS, VARYING_BLOCKS };
enum { INLINE_RANKS = 32, ALL_BLOCKS = -1, NO_BLOCKS = -2 };

struct side {
    char *user, *packed; /* `packed` is NULL when Tutti uses the program's buffer itself */
    MPI_Datatype type;
    bool holds_type;
    struct layout layout;
    MPI_Count unit; /* the bytes of one element as Tutti counts them */
    int blocks;
    uint64_t total;             /* in units, like the next two */
    uint64_t *counts, *offsets; /* NULL when the blocks are equal */
    int64_t *user_offsets;      /* in extents */
    char *address;              /* for Tutti */
    uint64_t inline_arrays[3 * INLINE_RANKS];
};

static inline MPI_Count count_at(const void *counts, bool wide, int index)
{
    return wide ? ((const MPI_Count *)counts)[index] : ((const int *)counts)[index];
}

void side_clear(struct side *side);
int side_describe(struct side *side, const struct data *data, enum shape shape, bool wide, int ranks, bool must_copy);
/* The program may free a datatype while a request still needs it. */
int side_hold_type(struct side *side);
/* Packs or unpacks one block or ALL_BLOCKS. */
int side_transfer(const struct side *side, bool pack, int block);
void side_release(struct side *side);

/* ---- operation.c ---- */

struct operation {
    struct communicator *communicator;
    ucc_coll_req_h request;
    int block_in_place; /* of the receive side, to be packed as input; or ALL_BLOCKS or NO_BLOCKS */
    struct side send, receive;
};

/* Leaves nothing to release unless it succeeds. `flags` are added to those of Tutti's arguments. */
int operation_init(struct operation *operation, const struct call *call, uint64_t flags);
int operation_start(struct operation *operation);
/* Once the request is no longer in progress. */
int operation_finish(struct operation *operation);
void operation_release(struct operation *operation);

/* These two give an error to the communicator's handler, and count the call. */
int run_blocking(const struct call *call);
int conclude(const struct call *call, int outcome);

/* ---- request.c ---- */

struct request {
    MPI_Request handle; /* a persistent receive that is never started, which the MPI's own waits ignore */
    bool persistent, active, finished;
    int error;
    struct operation operation;
};

int run_with_request(const struct call *call, bool persistent, MPI_Request *handle);
void requests_stop(void);
/* False when the program holds none of our requests, so that no handle need be looked up. */
bool requests_exist(void);
/* NULL for a request that is not ours, or not active. */
struct request *request_find_active(MPI_Request handle);
/* Does not make progress. */
bool request_test(struct request *request);
/* Ends a finished request as a wait does, and returns its error after giving it to the handler. */
int request_retire(struct request *request, MPI_Request *handle);

/* ---- report.c ---- */

void report_count(enum kind kind, int outcome);
void report_print(void);

#pragma GCC visibility pop

#endif
