/* The communicators of sessions have a context of their own, from the first session to the end of the last. Starting a
 * session is not collective, so that context joins nobody: each team finds its members through its communicator. */
#include "operation.h"

static atomic_bool have_been_used;

bool sessions_have_been_used(void)
{
    return have_been_used;
}

#if HAS_SESSIONS

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned sessions;
static bool leads_a_group;

/* Any session may have threads. */
static void open_home(void)
{
    offload.threads = true;
    if (!offload_begin_use() || !home_open_lib(&offload.sessions) ||
        ucc_context_create(offload.sessions.lib, &(ucc_context_params_t){0}, NULL, &offload.sessions.context) != UCC_OK)
        offload.sessions.context = NULL;
}

int OURS(Session_init)(MPI_Info info, MPI_Errhandler handler, MPI_Session *session)
{
    have_been_used = true;
    int error = REAL(Session_init)(info, handler, session);
    pthread_mutex_lock(&lock);
    if (!error && !sessions++)
        open_home();
    pthread_mutex_unlock(&lock);
    return error;
}

int OURS(Session_finalize)(MPI_Session *session)
{
    pthread_mutex_lock(&lock);
    if (session && *session != MPI_SESSION_NULL && sessions && !--sessions) {
        if (offload.reports && leads_a_group && !offload.has_had_world)
            report_print(MPI_COMM_NULL);
        home_close(&offload.sessions);
        offload_end_use();
    }
    pthread_mutex_unlock(&lock);
    return REAL(Session_finalize)(session);
}

int OURS(Comm_create_from_group)(MPI_Group group, const char *tag, MPI_Info info, MPI_Errhandler handler,
                                 MPI_Comm *comm)
{
    int error = REAL(Comm_create_from_group)(group, tag, info, handler, comm);
    if (error || *comm == MPI_COMM_NULL)
        return error;
    struct communicator *communicator = offload.sessions.context ? communicator_attach(*comm) : NULL;
    bool is_missed = on_any_rank(*comm, !communicator);
    if (!communicator)
        return MPI_SUCCESS;
    communicator->home = &offload.sessions;
    communicator->refusal = is_missed ? PASS_INACTIVE : 0;
    int outcome = communicator_find(*comm, true, &communicator);
    leads_a_group |= !outcome && communicator->rank == 0;
    if (outcome > 0)
        PMPI_Comm_call_errhandler(*comm, outcome);
    return outcome > 0 ? outcome : MPI_SUCCESS;
}

#endif
