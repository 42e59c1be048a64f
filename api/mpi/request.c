/* A non-blocking collective is a generalized request of the MPI, so every wait and test call knows it, by whichever
 * name or language it is reached. Only a thread of the program may tell the MPI that it is complete, so the MPI must
 * call us while it waits. The standard has no means for that, but Open MPI and the MPICH family each have one. */
#include "operation.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <utlist.h>

struct mpi_request {
    MPI_Request handle;
    atomic_bool complete; /* the MPI has been told */
    bool finished;        /* the data is unpacked, and `error` is set */
    bool raised;
    int error;
    unsigned turns;
    struct mpi_request *next; /* among the unused, or the ended */
    struct operation operation;
};

static struct mpi_request *unused;
static atomic_long running;

static struct mpi_request *take_request(void)
{
    lock_tables();
    struct mpi_request *request = unused;
    if (request)
        LL_DELETE(unused, request);
    unlock_tables();
    return request ? request : malloc(sizeof *request);
}

static void return_request(struct mpi_request *request)
{
    lock_tables();
    LL_PREPEND(unused, request);
    unlock_tables();
}

static bool is_served(const struct mpi_request *request)
{
    return request->operation.communicator->team;
}

static void complete(struct mpi_request *request)
{
    running--;
    request->complete = true;
    PMPI_Grequest_complete(request->handle);
}

/* Not done at completion, since unpacking may call for the MPI's progress, and we may then be inside that. */
static void finish(struct mpi_request *request)
{
    if (!request->finished)
        request->error = operation_finish(&request->operation);
    request->finished = true;
}

static int query(void *state, MPI_Status *status)
{
    struct mpi_request *request = state;
    finish(request);
    status->MPI_SOURCE = MPI_ANY_SOURCE;
    status->MPI_TAG = MPI_ANY_TAG;
    PMPI_Status_set_elements(status, MPI_BYTE, 0);
    PMPI_Status_set_cancelled(status, false);
    if (!request->error)
        return MPI_SUCCESS;
    if (!request->raised)
        communicator_raise(request->operation.communicator, request->error);
    request->raised = true;
    error_mute_echo();
    return status->MPI_ERROR = request->error;
}

/* MPI forbids a program to free or cancel a collective. One that is freed all the same keeps its memory. */
static int release(void *state)
{
    struct mpi_request *request = state;
    if (!request->complete || !is_served(request))
        return MPI_ERR_REQUEST;
    finish(request);
    operation_release(&request->operation);
    communicator_release(request->operation.communicator);
    return_request(request);
    return MPI_SUCCESS;
}

static int cancel(void *state, int is_complete)
{
    (void)state, (void)is_complete;
    return MPI_ERR_REQUEST;
}

#if defined(OPEN_MPI)

/* Open MPI calls the functions that are registered with it in each turn of any wait. */
static _Atomic(struct mpi_request *) ended;

/* On any thread, Tutti's too. */
static void note_end(void *state, ucc_status_t status)
{
    (void)status;
    struct mpi_request *request = state;
    request->next = ended;
    while (!atomic_compare_exchange_weak(&ended, &request->next, request))
        ;
}

static int poll_all(void)
{
    if (!atomic_load_explicit(&running, memory_order_relaxed))
        return 0;
    bool could_call_mpi = may_call_mpi;
    may_call_mpi = false;
    int events =
        ended ? 0 : tutti_context_advance(offload.world.context) + tutti_context_advance(offload.sessions.context);
    may_call_mpi = could_call_mpi;
    for (struct mpi_request *request = ended ? atomic_exchange(&ended, NULL) : NULL, *next; request; request = next) {
        next = request->next;
        events++;
        complete(request);
    }
    return events;
}

static bool tell_open_mpi(const char *function)
{
    int (*call)(int (*)(void)) = dlsym(RTLD_DEFAULT, function);
    return call && call(poll_all) == 0;
}

bool requests_begin(void)
{
    return tell_open_mpi("opal_progress_register");
}

static int make_handle(struct mpi_request *request)
{
    return PMPI_Grequest_start(query, release, cancel, request, &request->handle);
}

#else

/* MPICH's extension gives a request a function to poll it. Not every wait moves the MPI's own messages meanwhile. */
typedef int poll_function(void *state, MPI_Status *status);
typedef int wait_function(int count, void **states, double timeout, MPI_Status *status);
static int (*start_polled)(MPI_Grequest_query_function *, MPI_Grequest_free_function *, MPI_Grequest_cancel_function *,
                           poll_function *, wait_function *, void *state, MPI_Request *);
#define note_end NULL

static int poll_one(void *state, MPI_Status *status)
{
    (void)status;
    struct mpi_request *request = state;
    if (request->complete || !is_served(request))
        return request->complete ? MPI_SUCCESS : MPI_ERR_REQUEST;
    if (ucc_collective_test(request->operation.request) == UCC_INPROGRESS)
        progress_both(request->operation.communicator, &request->turns);
    if (ucc_collective_test(request->operation.request) != UCC_INPROGRESS)
        complete(request);
    return MPI_SUCCESS;
}

static int wait_all(int count, void **states, double timeout, MPI_Status *status)
{
    (void)timeout;
    int error = MPI_SUCCESS;
    for (int i = 0; i < count; i++)
        while (!error && !((struct mpi_request *)states[i])->complete)
            error = poll_one(states[i], status);
    return error;
}

static int ignore_query(void *state, MPI_Status *status)
{
    (void)state, (void)status;
    return MPI_SUCCESS;
}

static int ignore_release(void *state)
{
    (void)state;
    return MPI_SUCCESS;
}

static int note_poll(void *polled, MPI_Status *status)
{
    (void)status;
    *(bool *)polled = true;
    return MPI_SUCCESS;
}

/* In older versions MPI_Request_get_status does not poll, so a loop around it would never end. */
bool requests_begin(void)
{
    MPI_Request trial;
    bool polled = false;
    start_polled = dlsym(RTLD_DEFAULT, "MPIX_Grequest_start");
    if (!start_polled || start_polled(ignore_query, ignore_release, cancel, note_poll, wait_all, &polled, &trial))
        return false;
    REAL(Request_get_status)(trial, &(int){0}, MPI_STATUS_IGNORE);
    bool polls = polled;
    PMPI_Grequest_complete(trial);
    REAL(Wait)(&trial, MPI_STATUS_IGNORE);
    return polls;
}

static int make_handle(struct mpi_request *request)
{
    request->turns = 0;
    return start_polled(query, release, cancel, poll_one, wait_all, request, &request->handle);
}

#endif

void requests_end(void)
{
#if defined(OPEN_MPI)
    tell_open_mpi("opal_progress_unregister");
#endif
    for (struct mpi_request *next; unused; unused = next) {
        next = unused->next;
        free(unused);
    }
}

/* The program may compute, or block in the MPI, from now on. So a thread must move the collective. */
static int start(struct mpi_request *request)
{
    struct operation *operation = &request->operation;
    struct home *home = operation->communicator->home;
    int error = home->has_thread ? MPI_SUCCESS : error_of(tutti_context_start_progress_thread(home->context));
    if (error || (error = side_hold_types(&operation->send)) || (error = side_hold_types(&operation->receive)))
        return error;
    if (!home->has_thread)
        home->has_thread = true;
    request->finished = request->raised = false;
    atomic_init(&request->complete, false);
    return make_handle(request);
}

static int create(const struct call *call, MPI_Request *handle)
{
    struct communicator *communicator;
    double began = offload.reports ? seconds_of(CLOCK_MONOTONIC) : 0;
    int outcome =
        offload.left_kinds >> call->kind & 1 ? PASS_AS_ASKED : communicator_find(call->comm, false, &communicator);
    if (outcome || !offload.has_requests || communicator->may_outlive_us)
        return outcome ? outcome : offload.has_requests ? PASS_SESSION : PASS_NO_REQUESTS;
    if (communicator->uses_messenger || ask_if_revoked)
        return communicator->uses_messenger ? PASS_NO_PROGRESS : PASS_FAULT_TOLERANT;
    struct mpi_request *request = take_request();
    if (!request)
        return communicator_abort(communicator, MPI_ERR_NO_MEM);
    struct operation *operation = &request->operation;
    operation->communicator = communicator;
    if (!(outcome = operation_init(operation, call, &(ucc_coll_callback_t){note_end, request})) &&
        (outcome = start(request))) {
        communicator_abort(communicator, outcome);
        operation_release(operation);
    }
    if (outcome) {
        return_request(request);
        return outcome;
    }
    if (offload.reports)
        report_offloaded(operation, call, began);
    communicator->holders++;
    running++;
    *handle = request->handle;
    if ((outcome = operation_start(operation))) {
        request->finished = true;
        complete(request);
        PMPI_Request_free(handle);
    }
    return outcome;
}

int run_with_request(const struct call *call, MPI_Request *handle)
{
    return conclude(call, handle ? create(call, handle) : PASS_INVALID);
}
