/* A back end of libtutti_mpi runs the collectives that it can in Tutti, and passes the others on to the MPI. What it
 * passes on depends only on what MPI requires to be equal on all ranks, so all ranks decide alike. */
#ifndef TUTTI_MPI_OFFLOAD_H
#define TUTTI_MPI_OFFLOAD_H

#ifdef TUTTI_MPI_HEADER
#include TUTTI_MPI_HEADER
#else
#include <mpi.h>
#endif

#include "front/functions.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <time.h>
#include <ucc/api/tutti.h>

#pragma GCC visibility push(hidden)

/* Open MPI 5 has sessions and persistent collectives, though it says 3.1. */
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
#define HAS_SESSIONS 1
#else
#define HAS_SESSIONS 0
#endif

/* A function of front/functions.h is defined by the first, and the MPI's own is called by the second. By its PMPI_ name
 * the call would come back here. */
#define OURS(name) __attribute__((visibility("default"))) tutti_mpi_##name
#define REAL(name) ((__typeof__(PMPI_##name) *)real_functions[FUNCTION_##name])
extern any_function *real_functions[FUNCTIONS];

/* Functions here return MPI_SUCCESS, an MPI error, which is positive, or one of these reasons to leave a call to
 * the MPI. Invalid arguments are left to it too, since it reports them best. */
enum reason {
    PASS_INACTIVE = -1,
    PASS_AS_ASKED = -2,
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
    PASS_FAULT_TOLERANT = -15,
    REASONS = 15
};

enum kind {
    BARRIER,
    BCAST,
    ALLREDUCE,
    REDUCE,
    REDUCE_SCATTER_BLOCK,
    REDUCE_SCATTER,
    SCAN,
    EXSCAN,
    ALLGATHER,
    ALLGATHERV,
    ALLTOALL,
    ALLTOALLV,
    ALLTOALLW,
    GATHER,
    GATHERV,
    SCATTER,
    SCATTERV,
    NEIGHBOR_ALLGATHER,
    NEIGHBOR_ALLGATHERV,
    NEIGHBOR_ALLTOALL,
    NEIGHBOR_ALLTOALLV,
    NEIGHBOR_ALLTOALLW,
    KINDS
};

/* What a buffer holds. */
enum type_shape { NO_BLOCK, ONE_BLOCK, EQUAL_BLOCKS, VARYING_BLOCKS, TYPED_BLOCKS };
enum { REDUCES = 1, ROOT_SENDS = 2, ROOT_RECEIVES = 4, SCATTERS_SUM = 8, AMONG_NEIGHBORS = 16 };

extern const struct kind_row {
    const char *name;
    ucc_coll_type_t type;
    enum type_shape sends, receives;
    unsigned traits;
} kinds[KINDS];

static inline double seconds_of(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* ---- start.c ---- */

/* A context, and what only lasts as long. */
struct home {
    ucc_lib_h lib;
    ucc_context_h context; /* or NULL */
    atomic_bool has_thread;
};

extern struct offload {
    bool active; /* in MPI_COMM_WORLD */
    bool has_had_world, threads, reports, compares, has_requests;
    unsigned left_kinds; /* a bit for each that the user leaves to the MPI */
    struct home world, sessions;
    MPI_Comm own_world; /* for our own use of MPI, with errors returned */
    int world_rank;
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

/* For the world, and for the sessions together: the first use begins what they share, and the last ends it. */
bool offload_begin_use(void);
void offload_end_use(void);
bool home_open_lib(struct home *home);
void home_close(struct home *home);
bool on_any_rank(MPI_Comm comm, bool here);

struct exchange_state {
    MPI_Comm comm;
    MPI_Request request;
};

ucc_oob_coll_t oob_over(struct exchange_state *state);

/* ---- messenger.c ---- */

/* Tutti also runs on its own thread, and inside the MPI's progress. It calls the MPI only where this is set. */
extern _Thread_local bool may_call_mpi;

bool host_has_adapter(void);
/* Collective. NULL if it fails. */
const tutti_messenger_t *messenger_start(bool outruns_tcp);

/* ---- communicator.c ---- */

struct communicator {
    MPI_Comm comm;               /* MPI_COMM_NULL once the program has freed it, and until a duplicate is complete */
    MPI_Errhandler last_handler; /* of one that was freed while requests were pending */
    int rank, size;
    struct home *home;
    ucc_team_h team; /* NULL until first used */
    int refusal;     /* why it will never have one, or 0 */
    bool named, uses_messenger;
    bool has_reproducible_hint;
    tutti_reproducible_t reproducible;
    bool may_outlive_us;     /* it may be a session's, whose requests may be pending across MPI_Finalize */
    uint64_t name, children; /* the name is the team's id, and equal on all ranks */
    int *world_ranks;
    struct neighborhood *neighborhood; /* these two are NULL until first used */
    struct applied_op *applied_op;
    atomic_int holders; /* the program, and each request */
    struct communicator *next, *prev;
};

int communicators_begin(void);
void communicators_end(void);
int communicators_add_world(void);
void communicators_leave(const struct home *home);
/* Makes the team on first use. That communicates only for a communicator without a name, and if `may_wait`. */
int communicator_find(MPI_Comm comm, bool may_wait, struct communicator **result);
/* These three return NULL for want of memory, or of an attribute. */
struct communicator *communicator_new(MPI_Comm comm);
struct communicator *communicator_attach(MPI_Comm comm);
struct communicator *communicator_attached(MPI_Comm comm);
void communicator_release(struct communicator *communicator);

/* ---- reproducible.c ---- */

/* It raises its error. */
int reproducible_read_hint(MPI_Comm comm, MPI_Info info);
void reproducible_apply(const struct communicator *communicator);

/* ---- memory.c ---- */

/* Whether a valid info has the key. */
bool read_hint(MPI_Info info, const char *key, char *text, int room);

/* ---- name.c ---- */

int name_agree(struct communicator *communicator);
MPI_Comm_copy_attr_function name_copy_attribute;

/* ---- session.c ---- */

bool sessions_have_been_used(void);

/* ---- neighbors.c ---- */

/* By whether they are the sources: the blocks that have a rank at their other end, in the order of Tutti's edges. */
struct neighborhood {
    int counts[2];
    int *blocks[2];
};

int neighborhood_find(struct communicator *communicator);

/* ---- wait.c ---- */

/* Lets the MPI move the program's own messages. */
void progress_mpi(const struct communicator *communicator);

/* Both keep Tutti and the MPI going until the request has ended. */
void await_request(struct communicator *communicator, ucc_coll_req_h request);
void await_mpi_request(MPI_Request *request);

/* One turn of a wait that cannot sleep. A turn of the MPI costs more than a small collective, so it comes only now and
 * then. */
static inline void progress_both(const struct communicator *communicator, unsigned *turns)
{
    ucc_context_progress(communicator->home->context);
    if (++*turns % 128 == 0)
        progress_mpi(communicator);
}

/* ---- error.c ---- */

/* Open MPI's, in a job that runs with ULFM; else NULL. */
extern int (*ask_if_revoked)(MPI_Comm comm, int *is_revoked);

void errors_begin(void);
int error_of(ucc_status_t status);
/* For a collective that has failed. */
int communicator_error(struct communicator *communicator, ucc_status_t status);
bool communicator_is_revoked(const struct communicator *communicator);
/* For a call that fails on this rank alone: the others would wait for it, or take our next for it. Returns `error`. */
int communicator_abort(struct communicator *communicator, int error);
void communicator_raise(const struct communicator *communicator, int error);
/* The MPI is about to raise the error of a request, which has been raised where it belongs. */
void error_mute_echo(void);

/* ---- request.c ---- */

/* False if the MPI would not call us while it waits. */
bool requests_begin(void);
void requests_end(void);

#pragma GCC visibility pop

#endif
