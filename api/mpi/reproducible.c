/* The hint tutti_reproducible, and a warning where the MPI runs a call that was to be reproducible. */
#include "operation.h"

#include <stdio.h>
#include <strings.h>

static atomic_bool is_wanted, has_warned;

void reproducible_apply(const struct communicator *communicator)
{
    if (communicator->team && communicator->has_reproducible_hint)
        tutti_team_set_reproducible(communicator->team, communicator->reproducible);
    if (communicator->team ? tutti_team_reproducible(communicator->team) : communicator->reproducible)
        is_wanted = true;
}

int reproducible_read_hint(MPI_Comm comm, MPI_Info info)
{
    static const char *const names[] = {"no", "ordered", "exact"};
    char text[16] = "";
    if (info == MPI_INFO_NULL || !read_hint(info, "tutti_reproducible", text, sizeof text))
        return MPI_SUCCESS;
    unsigned value = 0;
    while (value <= TUTTI_REPRODUCIBLE_EXACT && strcasecmp(text, names[value]) != 0)
        value++;
    struct communicator *communicator = communicator_attached(comm);
    int error = MPI_SUCCESS;
    if (value > TUTTI_REPRODUCIBLE_EXACT) {
        fprintf(stderr, "tutti_mpi: the hint tutti_reproducible is \"%s\", and not no, ordered or exact\n", text);
        error = MPI_ERR_INFO_VALUE;
    } else if (!offload.active && !offload.sessions.context) {
        is_wanted |= value != TUTTI_REPRODUCIBLE_NO;
    } else if (communicator || (communicator = communicator_attach(comm))) {
        communicator->reproducible = value;
        communicator->has_reproducible_hint = true;
        reproducible_apply(communicator);
    } else {
        error = MPI_ERR_NO_MEM;
    }
    if (error)
        PMPI_Comm_call_errhandler(comm, error);
    return error;
}

int OURS(Comm_set_info)(MPI_Comm comm, MPI_Info info)
{
    int error = REAL(Comm_set_info)(comm, info);
    return error ? error : reproducible_read_hint(comm, info);
}

void reproducible_note_passed(const struct call *call, enum reason reason)
{
    if (!is_wanted || reason == PASS_ONE_RANK || reason == PASS_INVALID ||
        (call && !(kinds[call->kind].traits & REDUCES)))
        return;
    if (!atomic_exchange(&has_warned, true))
        fprintf(stderr, "tutti_mpi: %s went to the MPI, whose reductions are not reproducible (%s)\n",
                call ? kinds[call->kind].name : "a collective", reason_text(reason));
}
