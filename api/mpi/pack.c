/* Packing by the MPI, which may know how to reach a device. */
#include "datatype.h"

#include <limits.h>

/* MPI_Pack counts bytes in an int, and some MPIs refuse it MPI_BOTTOM. A message to oneself has neither limit. */
static int transfer_by_message(bool packs, void *user, MPI_Count count, MPI_Datatype type, char *packed,
                               MPI_Count bytes)
{
    enum { PIECE = 1 << 30, LEAST_TAG_BOUND = 32767 };
    static atomic_uint messages;
    int self, tag = 1 + (int)(messages++ % LEAST_TAG_BOUND); /* threads must not take each other's */
    MPI_Datatype piece, types[2];
    void *buffers[2] = {packed, user};
    PMPI_Comm_rank(offload.own_world, &self);
    int error = PMPI_Type_contiguous(PIECE, MPI_PACKED, &piece);
    if (error)
        return error;
    error = PMPI_Type_create_struct(2, (int[]){(int)(bytes / PIECE), (int)(bytes % PIECE)},
                                    (MPI_Aint[]){0, bytes - bytes % PIECE}, (MPI_Datatype[]){piece, MPI_PACKED}, types);
    PMPI_Type_free(&piece);
    if (error)
        return error;
    types[1] = type;
#if MPI_VERSION >= 4
#define SENDRECV PMPI_Sendrecv_c
    MPI_Count counts[2] = {1, count};
#else
#define SENDRECV PMPI_Sendrecv
    int counts[2] = {1, (int)count};
#endif
    if (!(error = PMPI_Type_commit(types)))
        error = SENDRECV(buffers[packs], counts[packs], types[packs], self, tag, buffers[!packs], counts[!packs],
                         types[!packs], self, tag, offload.own_world, MPI_STATUS_IGNORE);
    PMPI_Type_free(types);
    return error;
}

/* Between hosts of one kind, every MPI packs the elements' bytes in order and nothing else. */
int pack_by_mpi(bool packs, void *user, MPI_Count count, MPI_Datatype type, char *packed, MPI_Count bytes)
{
    int position = 0;
    if (!bytes || !offload.active)
        return bytes ? MPI_ERR_TYPE : MPI_SUCCESS;
    if (bytes > INT_MAX || user == MPI_BOTTOM)
        return transfer_by_message(packs, user, count, type, packed, bytes);
    return packs ? PMPI_Pack(user, (int)count, type, packed, (int)bytes, &position, offload.own_world)
                 : PMPI_Unpack(packed, (int)bytes, &position, user, (int)count, type, offload.own_world);
}
