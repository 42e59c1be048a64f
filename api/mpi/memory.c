/* MPI_Alloc_mem gives memory that the ranks of a host map. */
#include "offload.h"

#include <stdlib.h>

bool read_hint(MPI_Info info, const char *key, char *text, int room)
{
    int found = 0;
#if MPI_VERSION >= 4
    PMPI_Info_get_string(info, key, &room, text, &found);
#else
    PMPI_Info_get(info, key, room - 1, text, &found);
#endif
    return found;
}

/* 0 if the info has a hint that only the MPI can honour, such as a kind of memory. */
static size_t alignment_of(MPI_Info info)
{
    int hints = 0;
    char text[32] = "", *end;
    if (info != MPI_INFO_NULL && PMPI_Info_get_nkeys(info, &hints) != MPI_SUCCESS)
        return 0;
    if (!hints)
        return 1;
    read_hint(info, "mpi_minimum_memory_alignment", text, sizeof text);
    size_t alignment = strtoul(text, &end, 10);
    bool is_ours = hints == 1 && !*end && alignment <= TUTTI_MEMORY_MOST_ALIGNMENT && !(alignment & (alignment - 1));
    return is_ours ? alignment : 0;
}

/* Errors are for the MPI to raise. */
int OURS(Alloc_mem)(MPI_Aint size, MPI_Info info, void *baseptr)
{
    size_t alignment = offload.active && size > 0 && baseptr ? alignment_of(info) : 0;
    if (alignment && tutti_memory_alloc((size_t)size > alignment ? (size_t)size : alignment, baseptr) == UCC_OK)
        return MPI_SUCCESS;
    return REAL(Alloc_mem)(size, info, baseptr);
}

int OURS(Free_mem)(void *base)
{
    if (!tutti_memory_contains(base))
        return REAL(Free_mem)(base);
    if (tutti_memory_free(base) == UCC_OK)
        return MPI_SUCCESS;
    if (offload.active)
        PMPI_Comm_call_errhandler(MPI_VERSION >= 4 ? MPI_COMM_SELF : MPI_COMM_WORLD, MPI_ERR_BASE);
    return MPI_ERR_BASE;
}
