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
    PASS_PERSISTENT = -11,
    PASS_NO_REQUESTS = -12,
    PASS_SESSION = -13,
    PASS_NO_PROGRESS = -14,
    REASONS = 14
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
    bool active, threads, reports, has_requests;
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

/* ---- messenger.c ---- */

/* Tutti also runs on its own thread, and inside the MPI's progress. It calls the MPI only where this is set. */
extern _Thread_local bool may_call_mpi;

bool host_has_adapter(void);
/* Collective. NULL if it fails. */
const tutti_messenger_t *messenger_start(bool outruns_tcp);

/* ---- wait.c ---- */

/* Lets the MPI move the program's own messages. */
void progress_mpi(void);

/* Both keep Tutti and the MPI going until the request has ended. */
void await_request(ucc_coll_req_h request);
void await_mpi_request(MPI_Request *request);

/* One turn of a wait that cannot sleep. A turn of the MPI costs more than a small collective, so it comes only now and
 * then. */
static inline void progress_both(unsigned *turns)
{
    ucc_context_progress(offload.context);
    if (++*turns % 128 == 0)
        progress_mpi();
}

/* ---- communicator.c ---- */

struct communicator {
    MPI_Comm comm;               /* MPI_COMM_NULL once the program has freed it, and until a duplicate is complete */
    MPI_Errhandler last_handler; /* of one that was freed while requests were pending */
    int rank, size;
    ucc_team_h team; /* NULL until first used */
    int refusal;     /* why it will never have one, or 0 */
    bool named, uses_messenger;
    bool may_outlive_us;     /* it may be a session's, whose requests may be pending across MPI_Finalize */
    uint64_t name, children; /* the name is the team's id, and equal on all ranks */
    int *world_ranks;
    atomic_int holders; /* the program, and each request */
    struct communicator *next, *prev;
};

int communicators_start(void);
void communicators_stop(void);
/* Makes the team on first use. That communicates only for a communicator without a name, and if `may_wait`. */
int communicator_find(MPI_Comm comm, bool may_wait, struct communicator **result);
/* These three return NULL for want of memory, or of an attribute. */
struct communicator *communicator_new(MPI_Comm comm);
struct communicator *communicator_attach(MPI_Comm comm);
struct communicator *communicator_attached(MPI_Comm comm);
void communicator_release(struct communicator *communicator);

/* ---- name.c ---- */

int name_agree(struct communicator *communicator);
MPI_Comm_copy_attr_function name_copy_attribute;

/* ---- error.c ---- */

int error_of(ucc_status_t status);
/* For a call that fails on this rank alone: the others would wait for it, or take our next for it. Returns `error`. */
int communicator_abort(struct communicator *communicator, int error);
void communicator_raise(const struct communicator *communicator, int error);
/* The MPI is about to raise the error of a request, which has been raised where it belongs. */
void error_mute_echo(void);

/* ---- datatype.c ---- */

struct type_layout {
    MPI_Count size, extent;
    bool contiguous; /* packing would be a plain copy */
};

struct mpi_reduction {
    ucc_reduction_op_t op;
    ucc_datatype_t element;
    MPI_Count element_size;
};

void datatypes_start(void);
int datatype_layout(MPI_Datatype type, struct type_layout *layout);
int datatype_reduction(MPI_Datatype type, MPI_Op op, struct mpi_reduction *reduction);
int datatype_transfer(bool pack, void *user, MPI_Count count, MPI_Datatype type, const struct type_layout *layout,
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

enum type_shape { NO_BLOCK, ONE_BLOCK, EQUAL_BLOCKS, VARYING_BLOCKS };
enum { INLINE_RANKS = 32, ALL_BLOCKS = -1, NO_BLOCKS = -2 };

struct call_side {
    char *user, *packed; /* `packed` is NULL when Tutti uses the program's buffer itself */
    MPI_Datatype type;
    bool holds_type;
    struct type_layout layout;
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

void side_clear(struct call_side *side);
int side_describe(struct call_side *side, const struct data *data, enum type_shape shape, bool wide, int ranks,
                  bool must_copy);
/* The program may free a datatype while a request still needs it. */
int side_hold_type(struct call_side *side);
/* Packs or unpacks one block or ALL_BLOCKS. */
int side_transfer(const struct call_side *side, bool pack, int block);
void side_release(struct call_side *side);

/* ---- operation.c ---- */

struct operation {
    struct communicator *communicator;
    ucc_coll_req_h request;
    int block_in_place; /* of the receive side, to be packed as input; or ALL_BLOCKS or NO_BLOCKS */
    struct call_side send, receive;
};

/* Leaves nothing to release unless it succeeds. `on_end` is NULL for a blocking call, and else may name a function. */
int operation_init(struct operation *operation, const struct call *call, const ucc_coll_callback_t *on_end);
int operation_start(struct operation *operation);
/* Once the request is no longer in progress. */
int operation_finish(struct operation *operation);
void operation_release(struct operation *operation);
int operation_barrier(struct communicator *communicator);

/* These two give an error to the communicator's handler, and count the call. */
int run_blocking(const struct call *call);
int conclude(const struct call *call, int outcome);

/* ---- request.c ---- */

/* False if the MPI would not call us while it waits. */
bool requests_start(void);
void requests_stop(void);
int run_with_request(const struct call *call, MPI_Request *handle);

/* ---- report.c ---- */

void report_count(enum kind kind, int outcome);
void report_print(void);

#pragma GCC visibility pop

#endif
