/* MPI_Request_get_status_all, _any and _some, by one call for each request. */
#include "stand_in.h"

#include <dlfcn.h>

enum { UNDEFINED = -32766, MPICH_NULL_REQUEST = 0x2c000000, OPEN_MPI_STATUS_BYTES = 24, MPICH_STATUS_BYTES = 20 };
enum { OPEN_MPI_ERROR_FIELD = 2, MPICH_ERROR_FIELD = 4 };

struct poller {
    int (*get_status)(word request, int *is_complete, word status);
    void *open_mpi_null; /* NULL in MPICH's family */
    const void *requests;
    word statuses;
};

/* NOLINTBEGIN(performance-no-int-to-ptr): the words are the caller's pointers */
/* Returns whether the request is not the null one. */
static bool poll_request(const struct poller *self, int index, int slot, int *is_complete, int *error)
{
    bool is_open_mpi = self->open_mpi_null;
    word request = is_open_mpi ? ((const word *)self->requests)[index] : ((const uint32_t *)self->requests)[index];
    word ignore = is_open_mpi ? 0 : 1, step = is_open_mpi ? OPEN_MPI_STATUS_BYTES : MPICH_STATUS_BYTES;
    word status = self->statuses == ignore ? ignore : self->statuses + slot * step;
    bool is_null = request == (is_open_mpi ? (word)self->open_mpi_null : MPICH_NULL_REQUEST);
    *error = self->get_status(request, is_complete, status);
    if (is_null && status != ignore)
        ((int *)status)[is_open_mpi ? OPEN_MPI_ERROR_FIELD : MPICH_ERROR_FIELD] = 0;
    return !is_null;
}

int get_statuses(void *mpi, any_function *get_status, enum mpi_function function, const word arguments[MOST_WORDS])
{
    bool wants_all = function == FUNCTION_Request_get_status_all,
         wants_any = function == FUNCTION_Request_get_status_any;
    struct poller poller = {(int (*)(word, int *, word))get_status, dlsym(mpi, "ompi_request_null"),
                            (const void *)arguments[1], arguments[wants_all ? 3 : 4]};
    int *first = (int *)arguments[2], *second = (int *)arguments[3], count = (int)arguments[0];
    int active = 0, complete = 0, error = 0, index = 0;
    for (; index < count && !error && !(wants_any && complete); index++) {
        int is_complete = false;
        bool is_active = poll_request(&poller, index, wants_all ? index : complete, &is_complete, &error);
        active += is_active;
        if (is_active && is_complete && !wants_all && !wants_any)
            second[complete] = index;
        complete += is_active && is_complete;
    }
    *first = wants_all   ? complete == active
             : wants_any ? (complete ? index - 1 : UNDEFINED)
             : active    ? complete
                         : UNDEFINED;
    if (wants_any)
        *second = complete || !active;
    return error;
}
/* NOLINTEND(performance-no-int-to-ptr) */
