/* The MPI's own messages, for tl/mpi. They have a communicator to themselves. */
#include "offload.h"

#include <glob.h>
#include <string.h>

_Static_assert(sizeof(MPI_Request) <= sizeof(uint64_t), "a handle holds a request");

_Thread_local bool may_call_mpi;
static MPI_Comm channel = MPI_COMM_NULL;

static int is_available(void)
{
    return may_call_mpi;
}

static ucc_status_t status_of(int error)
{
    return error ? UCC_ERR_IO_ERROR : UCC_OK;
}

static ucc_status_t start_send(const void *data, size_t bytes, uint32_t peer, int tag, int is_synchronous,
                               uint64_t *handle)
{
    return status_of((is_synchronous ? PMPI_Issend : PMPI_Isend)(data, (int)bytes, MPI_BYTE, (int)peer, tag, channel,
                                                                 (MPI_Request *)handle));
}

static ucc_status_t start_receive(void *data, size_t room, uint32_t peer, int tag, uint64_t *handle)
{
    int source = peer == TUTTI_ANY_PEER ? MPI_ANY_SOURCE : (int)peer;
    return status_of(PMPI_Irecv(data, (int)room, MPI_BYTE, source, tag, channel, (MPI_Request *)handle));
}

static ucc_status_t test(uint64_t *handle, size_t *received)
{
    MPI_Status status;
    int done = false, bytes = 0, error = REAL(Test)((MPI_Request *)handle, &done, &status);
    /* Under ULFM a receive from any source reports each death, and stays posted. */
    if (error ? *(MPI_Request *)handle != MPI_REQUEST_NULL && !done : !done)
        return UCC_INPROGRESS;
    if (!error && received && !(error = PMPI_Get_count(&status, MPI_BYTE, &bytes)))
        *received = (size_t)bytes;
    return status_of(error);
}

static int abandon(uint64_t *handle, int is_send)
{
    if (!is_send)
        PMPI_Cancel((MPI_Request *)handle);
    if (test(handle, NULL) != UCC_INPROGRESS)
        return true;
    PMPI_Request_free((MPI_Request *)handle);
    return false;
}

static int is_lost(uint32_t peer)
{
    return PMPI_Iprobe((int)peer, 0, channel, &(int){0}, MPI_STATUS_IGNORE) != MPI_SUCCESS;
}

/* Slingshot's adapters, and those of verbs, which include Omni-Path's and EFA's. */
bool host_has_adapter(void)
{
    glob_t found;
    bool has = glob("/sys/class/{cxi,infiniband}/*", GLOB_BRACE | GLOB_NOSORT, NULL, &found) == 0;
    globfree(&found);
    return has;
}

const tutti_messenger_t *messenger_start(bool outruns_tcp)
{
    static tutti_messenger_t messenger = {0, 0, is_available, start_send, start_receive, test, abandon, is_lost};
    int *most_tag, found;
    if (REAL(Comm_dup)(offload.own_world, &channel) ||
        PMPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &most_tag, &found) || !found)
        return NULL;
    messenger.most_tag = *most_tag;
    messenger.outruns_tcp = outruns_tcp;
    return &messenger;
}
