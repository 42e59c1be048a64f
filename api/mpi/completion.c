/* The wait and test calls. To the MPI our handles are inactive requests, which it skips and gives an empty status.
 * So it gets the program's arrays as they are, and we add what our own requests have to say. */
#include "offload.h"

struct array {
    int count;
    MPI_Request *handles;
    bool retires; /* false for MPI_Request_get_status and its kin */
};

static bool holds_ours(struct array array)
{
    for (int i = 0; requests_exist() && array.handles && i < array.count; i++)
        if (request_find_active(array.handles[i]))
            return true;
    return false;
}

/* The index of our first finished request from `first` on, or -1. */
static int next_finished(struct array array, int first)
{
    for (int i = first; i < array.count; i++) {
        struct request *request = request_find_active(array.handles[i]);
        if (request && request_test(request))
            return i;
    }
    return -1;
}

static int next_unfinished(struct array array, int first)
{
    for (int i = first; i < array.count; i++) {
        struct request *request = request_find_active(array.handles[i]);
        if (request && !request_test(request))
            return i;
    }
    return -1;
}

static int conclude_one(struct array array, int index, MPI_Status *status)
{
    struct request *request = request_find_active(array.handles[index]);
    MPI_Request none = MPI_REQUEST_NULL;
    if (status != MPI_STATUS_IGNORE)
        PMPI_Wait(&none, status); /* makes it empty */
    return array.retires ? request_retire(request, &array.handles[index]) : request->error;
}

/* Merges the error of the request at `position` among `filled` statuses into that of the whole call. */
static int merge_error(int so_far, int error, MPI_Status statuses[], int position, int filled)
{
    if (statuses != MPI_STATUSES_IGNORE) {
        for (int i = 0; error && so_far != MPI_ERR_IN_STATUS && i < filled; i++)
            statuses[i].MPI_ERROR = MPI_SUCCESS;
        statuses[position].MPI_ERROR = error;
    }
    return error ? MPI_ERR_IN_STATUS : so_far;
}

static MPI_Status *status_at(MPI_Status statuses[], int position)
{
    return statuses == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : &statuses[position];
}

/* After the MPI has answered `error` for its own requests of the array. */
static int conclude_all(struct array array, int error, MPI_Status statuses[])
{
    for (int i = -1; (i = next_finished(array, i + 1)) >= 0;)
        error = merge_error(error, conclude_one(array, i, status_at(statuses, i)), statuses, i, array.count);
    return error;
}

static int conclude_some(struct array array, int error, int *done, int indices[], MPI_Status statuses[])
{
    if (error && error != MPI_ERR_IN_STATUS)
        return error;
    if (*done == MPI_UNDEFINED)
        *done = 0;
    for (int i = -1; (i = next_finished(array, i + 1)) >= 0; ++*done) {
        indices[*done] = i;
        error = merge_error(error, conclude_one(array, i, status_at(statuses, *done)), statuses, *done, *done);
    }
    return error;
}

static int conclude_any(struct array array, int error, int *index, int *flag, MPI_Status *status)
{
    if (error || (*flag && *index != MPI_UNDEFINED))
        return error;
    int finished = next_finished(array, 0);
    *flag = finished >= 0;
    *index = *flag ? finished : MPI_UNDEFINED;
    return *flag ? conclude_one(array, finished, status) : MPI_SUCCESS;
}

/* The MPI makes no progress of its own in a test that finds no active request. */
static bool all_finished(struct array array, int *flag)
{
    if (next_unfinished(array, 0) >= 0) {
        ucc_context_progress(offload.context);
        progress_mpi();
    }
    *flag = next_unfinished(array, 0) < 0;
    return *flag;
}

static void await_all(struct array array)
{
    unsigned turns = 0;
    for (int i = 0; (i = next_unfinished(array, i)) >= 0;)
        progress_both(&turns);
}

int MPI_Wait(MPI_Request *handle, MPI_Status *status)
{
    struct array array = {1, handle, true};
    if (!holds_ours(array))
        return PMPI_Wait(handle, status);
    await_all(array);
    return conclude_one(array, 0, status);
}

int MPI_Test(MPI_Request *handle, int *flag, MPI_Status *status)
{
    struct array array = {1, handle, true};
    if (!flag || !holds_ours(array))
        return PMPI_Test(handle, flag, status);
    return all_finished(array, flag) ? conclude_one(array, 0, status) : MPI_SUCCESS;
}

int MPI_Request_get_status(MPI_Request handle, int *flag, MPI_Status *status)
{
    struct array array = {1, &handle, false};
    if (!flag || !holds_ours(array))
        return PMPI_Request_get_status(handle, flag, status);
    return all_finished(array, flag) ? conclude_one(array, 0, status) : MPI_SUCCESS;
}

int MPI_Waitall(int count, MPI_Request handles[], MPI_Status statuses[])
{
    struct array array = {count, handles, true};
    if (!holds_ours(array))
        return PMPI_Waitall(count, handles, statuses);
    await_all(array);
    return conclude_all(array, PMPI_Waitall(count, handles, statuses), statuses);
}

int MPI_Testall(int count, MPI_Request handles[], int *flag, MPI_Status statuses[])
{
    struct array array = {count, handles, true};
    if (!flag || !holds_ours(array))
        return PMPI_Testall(count, handles, flag, statuses);
    int error = all_finished(array, flag) ? PMPI_Testall(count, handles, flag, statuses) : MPI_SUCCESS;
    return *flag ? conclude_all(array, error, statuses) : error;
}

int MPI_Testany(int count, MPI_Request handles[], int *index, int *flag, MPI_Status *status)
{
    struct array array = {count, handles, true};
    if (!flag || !holds_ours(array))
        return PMPI_Testany(count, handles, index, flag, status);
    all_finished(array, flag);
    return conclude_any(array, PMPI_Testany(count, handles, index, flag, status), index, flag, status);
}

int MPI_Waitany(int count, MPI_Request handles[], int *index, MPI_Status *status)
{
    if (!holds_ours((struct array){count, handles}))
        return PMPI_Waitany(count, handles, index, status);
    int flag = false, error = MPI_SUCCESS;
    while (!error && !flag)
        error = MPI_Testany(count, handles, index, &flag, status);
    return error;
}

int MPI_Testsome(int count, MPI_Request handles[], int *done, int indices[], MPI_Status statuses[])
{
    struct array array = {count, handles, true};
    if (!holds_ours(array))
        return PMPI_Testsome(count, handles, done, indices, statuses);
    all_finished(array, &(int){0});
    return conclude_some(array, PMPI_Testsome(count, handles, done, indices, statuses), done, indices, statuses);
}

int MPI_Waitsome(int count, MPI_Request handles[], int *done, int indices[], MPI_Status statuses[])
{
    if (!holds_ours((struct array){count, handles}))
        return PMPI_Waitsome(count, handles, done, indices, statuses);
    int error;
    do
        error = MPI_Testsome(count, handles, done, indices, statuses);
    while (!error && *done == 0);
    return error;
}

#if MPI_VERSION * 10 + MPI_SUBVERSION >= 41
int MPI_Request_get_status_all(int count, const MPI_Request handles[], int *flag, MPI_Status statuses[])
{
    struct array array = {count, (MPI_Request *)handles, false};
    if (!flag || !holds_ours(array))
        return PMPI_Request_get_status_all(count, handles, flag, statuses);
    int error = all_finished(array, flag) ? PMPI_Request_get_status_all(count, handles, flag, statuses) : MPI_SUCCESS;
    return *flag ? conclude_all(array, error, statuses) : error;
}

int MPI_Request_get_status_any(int count, const MPI_Request handles[], int *index, int *flag, MPI_Status *status)
{
    struct array array = {count, (MPI_Request *)handles, false};
    if (!flag || !holds_ours(array))
        return PMPI_Request_get_status_any(count, handles, index, flag, status);
    all_finished(array, flag);
    return conclude_any(array, PMPI_Request_get_status_any(count, handles, index, flag, status), index, flag, status);
}

int MPI_Request_get_status_some(int count, const MPI_Request handles[], int *done, int indices[], MPI_Status statuses[])
{
    struct array array = {count, (MPI_Request *)handles, false};
    if (!holds_ours(array))
        return PMPI_Request_get_status_some(count, handles, done, indices, statuses);
    all_finished(array, &(int){0});
    int error = PMPI_Request_get_status_some(count, handles, done, indices, statuses);
    return conclude_some(array, error, done, indices, statuses);
}
#endif
