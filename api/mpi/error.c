/* Errors go to the handler of the collective's communicator, and to no other. */
#include "offload.h"

#include <dlfcn.h>
#include <stdio.h>

#if defined(MPI_ERR_PROC_FAILED)
#define PROCESS_FAILED MPI_ERR_PROC_FAILED
#define REVOKED MPI_ERR_REVOKED
#elif defined(MPIX_ERR_PROC_FAILED)
#define PROCESS_FAILED (MPIX_ERR_PROC_FAILED)
#define REVOKED (MPIX_ERR_REVOKED)
#else
#define PROCESS_FAILED MPI_ERR_OTHER
#define REVOKED MPI_ERR_OTHER
#endif

int (*ask_if_revoked)(MPI_Comm comm, int *is_revoked);

void errors_begin(void)
{
    const bool *has_ulfm = dlsym(RTLD_DEFAULT, "ompi_ftmpi_enabled");
    ask_if_revoked = has_ulfm && *has_ulfm ? dlsym(RTLD_DEFAULT, "PMPIX_Comm_is_revoked") : NULL;
}

bool communicator_is_revoked(const struct communicator *communicator)
{
    int is_revoked = false;
    return ask_if_revoked && communicator->comm != MPI_COMM_NULL &&
           ask_if_revoked(communicator->comm, &is_revoked) == MPI_SUCCESS && is_revoked;
}

int error_of(ucc_status_t status)
{
    switch (status) {
    case UCC_OK: return MPI_SUCCESS;
    case UCC_ERR_NO_MEMORY: return MPI_ERR_NO_MEM;
    case UCC_ERR_INVALID_PARAM: return MPI_ERR_ARG;
    case UCC_ERR_IO_ERROR: return PROCESS_FAILED;
    default: return MPI_ERR_OTHER;
    }
}

int communicator_error(struct communicator *communicator, ucc_status_t status)
{
    /* A peer that has heard of a revoke aborts the team, and that news may be the quicker. */
    const double revoke_seconds = 1;
    for (double start = seconds_of(CLOCK_MONOTONIC); ask_if_revoked && status == UCC_ERR_NO_RESOURCE;
         progress_mpi(communicator)) {
        if (communicator_is_revoked(communicator))
            return REVOKED;
        if (seconds_of(CLOCK_MONOTONIC) - start > revoke_seconds)
            break;
    }
    static atomic_flag has_hinted = ATOMIC_FLAG_INIT;
    if (status == UCC_ERR_INVALID_PARAM && communicator->rank == 0 && !atomic_flag_test_and_set(&has_hinted))
        fprintf(stderr,
                "tutti_mpi: ranks disagree on a collective. If the MPI by itself lets that pass, as with a receive "
                "count that is too large, name the collective in TUTTI_MPI_LEAVE\n");
    return error_of(status);
}

int communicator_abort(struct communicator *communicator, int error)
{
    tutti_team_abort(communicator->team);
    if (communicator->uses_messenger) {
        bool could_call_mpi = may_call_mpi;
        may_call_mpi = true;
        tutti_context_advance(communicator->home->context);
        may_call_mpi = could_call_mpi;
    }
    return error;
}

void communicator_raise(const struct communicator *communicator, int error)
{
    MPI_Comm stand_in;
    if (communicator->comm != MPI_COMM_NULL) {
        PMPI_Comm_call_errhandler(communicator->comm, error);
    } else if (offload.active && REAL(Comm_split)(MPI_COMM_SELF, 0, 0, &stand_in) == MPI_SUCCESS) {
        PMPI_Comm_set_errhandler(stand_in, communicator->last_handler);
        PMPI_Comm_call_errhandler(stand_in, error);
        REAL(Comm_free)(&stand_in);
    }
}

/* A generalized request has no communicator, so the MPI raises its error once more, on MPI_COMM_WORLD or MPI_COMM_SELF.
 * That would end a program which handles the errors of its own communicator. So these two return errors from then
 * until the wait or test ends, if we see it end. A handler of ours cannot do that: MPICH 5 returns success after it. */
static MPI_Errhandler own_handlers[2];
static int muting_threads;
static _Thread_local __attribute__((tls_model("initial-exec"))) struct {
    int depth;
    bool mutes;
} waiter;

void error_mute_echo(void)
{
    if (!waiter.depth || waiter.mutes || !offload.active)
        return;
    waiter.mutes = true;
    lock_tables();
    for (int i = 0; i < 2 && !muting_threads; i++) {
        PMPI_Comm_get_errhandler(i ? MPI_COMM_SELF : MPI_COMM_WORLD, &own_handlers[i]);
        PMPI_Comm_set_errhandler(i ? MPI_COMM_SELF : MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    }
    muting_threads++;
    unlock_tables();
}

static void unmute(void)
{
    waiter.mutes = false;
    lock_tables();
    muting_threads--;
    for (int i = 0; i < 2 && !muting_threads; i++) {
        PMPI_Comm_set_errhandler(i ? MPI_COMM_SELF : MPI_COMM_WORLD, own_handlers[i]);
        PMPI_Errhandler_free(&own_handlers[i]);
    }
    unlock_tables();
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the lists bring their own */
#define WAIT(name, parameters, arguments)                                                                              \
    int OURS(name) parameters                                                                                          \
    {                                                                                                                  \
        waiter.depth++;                                                                                                \
        int error = REAL(name) arguments;                                                                              \
        waiter.depth--;                                                                                                \
        if (waiter.mutes)                                                                                              \
            unmute();                                                                                                  \
        return error;                                                                                                  \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* n is the number of requests r, and s their statuses. */
// clang-format off
WAIT(Wait, (MPI_Request *r, MPI_Status *s), (r, s))
WAIT(Test, (MPI_Request *r, int *flag, MPI_Status *s), (r, flag, s))
WAIT(Request_get_status, (MPI_Request r, int *flag, MPI_Status *s), (r, flag, s))
WAIT(Waitall, (int n, MPI_Request r[], MPI_Status *s), (n, r, s))
WAIT(Testall, (int n, MPI_Request r[], int *flag, MPI_Status *s), (n, r, flag, s))
WAIT(Waitany, (int n, MPI_Request r[], int *index, MPI_Status *s), (n, r, index, s))
WAIT(Testany, (int n, MPI_Request r[], int *index, int *flag, MPI_Status *s), (n, r, index, flag, s))
WAIT(Waitsome, (int n, MPI_Request r[], int *done, int indices[], MPI_Status *s), (n, r, done, indices, s))
WAIT(Testsome, (int n, MPI_Request r[], int *done, int indices[], MPI_Status *s), (n, r, done, indices, s))
#if MPI_VERSION * 10 + MPI_SUBVERSION >= 41
WAIT(Request_get_status_all, (int n, const MPI_Request r[], int *flag, MPI_Status *s), (n, r, flag, s))
WAIT(Request_get_status_any, (int n, const MPI_Request r[], int *index, int *flag, MPI_Status *s), (n, r, index, flag, s))
WAIT(Request_get_status_some, (int n, const MPI_Request r[], int *done, int indices[], MPI_Status *s),
     (n, r, done, indices, s))
#endif
// clang-format on
