/* Teams follow communicators, as an attribute of each. */
#include "operation.h"

#include <stdlib.h>
#include <utlist.h>

static int key = MPI_KEYVAL_INVALID;
static struct communicator *all, *world;

/* The MPI reuses the handles of freed communicators, so each that is freed makes the cache stale. */
static atomic_ulong frees;
static _Thread_local __attribute__((tls_model("initial-exec"))) struct {
    MPI_Comm comm;
    struct communicator *communicator;
    unsigned long frees;
} latest;

/* The MPI_Comm_free calls that this thread is in. Other attributes' callbacks may use the communicator after ours. */
static _Thread_local struct leaving {
    MPI_Comm comm;
    struct communicator *communicator; /* once it is no longer an attribute */
    struct leaving *next;
} * leaving;

void communicator_release(struct communicator *communicator)
{
    if (--communicator->holders)
        return;
    lock_tables();
    DL_DELETE(all, communicator);
    unlock_tables();
    if (communicator->team)
        ucc_team_destroy(communicator->team);
    if (communicator->last_handler != MPI_ERRHANDLER_NULL)
        PMPI_Errhandler_free(&communicator->last_handler);
    applied_op_free(communicator->applied_op);
    free(communicator->neighborhood);
    free(communicator->world_ranks);
    free(communicator);
}

static struct leaving *find_leaving(MPI_Comm comm)
{
    struct leaving *call;
    LL_SEARCH_SCALAR(leaving, call, comm, comm);
    return call;
}

static void disown(struct communicator *communicator)
{
    frees++;
    communicator->comm = MPI_COMM_NULL;
    communicator_release(communicator);
}

static int forget(MPI_Comm comm, int keyval, void *attribute, void *unused)
{
    (void)keyval, (void)unused;
    struct communicator *communicator = attribute;
    struct leaving *call = find_leaving(comm);
    if (communicator->holders > 1 && communicator->home->context)
        PMPI_Comm_get_errhandler(comm, &communicator->last_handler);
    frees++;
    if (call)
        call->communicator = communicator;
    else
        disown(communicator);
    return MPI_SUCCESS;
}

static int leave(int (*function)(MPI_Comm *), MPI_Comm *comm)
{
    struct leaving call = {comm ? *comm : MPI_COMM_NULL, NULL, leaving};
    leaving = &call;
    int error = function(comm);
    leaving = call.next;
    if (call.communicator)
        disown(call.communicator);
    return error;
}

int OURS(Comm_free)(MPI_Comm *comm)
{
    return leave(REAL(Comm_free), comm);
}

int OURS(Comm_disconnect)(MPI_Comm *comm)
{
    return leave(REAL(Comm_disconnect), comm);
}

struct communicator *communicator_new(MPI_Comm comm)
{
    struct communicator *communicator = calloc(1, sizeof *communicator);
    if (!communicator)
        return NULL;
    communicator->comm = comm;
    communicator->last_handler = MPI_ERRHANDLER_NULL;
    communicator->home = &offload.world;
    communicator->holders = 1;
    lock_tables();
    DL_APPEND(all, communicator);
    unlock_tables();
    return communicator;
}

__attribute__((noinline)) struct communicator *communicator_attach(MPI_Comm comm)
{
    struct communicator *communicator = communicator_new(comm);
    struct leaving *call = find_leaving(comm);
    if (call)
        return call->communicator = communicator;
    if (!communicator || PMPI_Comm_set_attr(comm, key, communicator) == MPI_SUCCESS)
        return communicator;
    communicator_release(communicator);
    return NULL;
}

__attribute__((noinline)) struct communicator *communicator_attached(MPI_Comm comm)
{
    struct leaving *call = find_leaving(comm);
    struct communicator *communicator = call ? call->communicator : NULL;
    int found;
    if (!communicator &&
        (key == MPI_KEYVAL_INVALID || PMPI_Comm_get_attr(comm, key, &communicator, &found) != MPI_SUCCESS || !found))
        return NULL;
    if (communicator->comm == MPI_COMM_NULL) /* the result of MPI_Comm_idup */
        communicator->comm = comm;
    return communicator;
}

int communicators_begin(void)
{
    return PMPI_Comm_create_keyval(name_copy_attribute, forget, &key, NULL);
}

/* The attributes stay: a communicator may have gone with its session, and one of a session may live on. */
void communicators_end(void)
{
    frees++;
    if (key != MPI_KEYVAL_INVALID)
        PMPI_Comm_free_keyval(&key);
}

int communicators_add_world(void)
{
    if (!(world = communicator_attach(MPI_COMM_WORLD)))
        return MPI_ERR_NO_MEM;
    world->named = true;
    return MPI_SUCCESS;
}

void communicators_leave(const struct home *home)
{
    lock_tables();
    for (struct communicator *communicator = all; communicator; communicator = communicator->next) {
        if (communicator->home != home)
            continue;
        if (communicator->team)
            ucc_team_destroy(communicator->team);
        communicator->team = NULL;
        communicator->refusal = PASS_INACTIVE;
    }
    unlock_tables();
}

/* Leaves world_ranks NULL when they are the communicator's own. */
static int translate_ranks(struct communicator *communicator)
{
    int likeness, size = communicator->size;
    if (PMPI_Comm_compare(offload.own_world, communicator->comm, &likeness) != MPI_SUCCESS)
        return PASS_SESSION; /* Open MPI compares only within a session, and raises that on the first */
    if (likeness == MPI_CONGRUENT || communicator->world_ranks)
        return MPI_SUCCESS;
    int *ranks = communicator->world_ranks = malloc(2 * sizeof(int) * size);
    if (!ranks)
        return MPI_ERR_NO_MEM;
    for (int rank = 0; rank < size; rank++)
        ranks[size + rank] = rank;
    MPI_Group members, everyone;
    PMPI_Comm_group(communicator->comm, &members);
    PMPI_Comm_group(MPI_COMM_WORLD, &everyone);
    int error = PMPI_Group_translate_ranks(members, size, ranks + size, everyone, ranks);
    PMPI_Group_free(&members);
    PMPI_Group_free(&everyone);
    for (int rank = 0; !error && rank < size; rank++)
        if (ranks[rank] == MPI_UNDEFINED)
            return PASS_OTHER_WORLD;
    return error;
}

static int examine(struct communicator *communicator)
{
    int inter, error = PMPI_Comm_test_inter(communicator->comm, &inter);
    if (error || inter)
        return error ? error : PASS_INTERCOMMUNICATOR;
    PMPI_Comm_rank(communicator->comm, &communicator->rank);
    PMPI_Comm_size(communicator->comm, &communicator->size);
    if (communicator->size == 1 || communicator->home == &offload.sessions)
        return communicator->size == 1 ? PASS_ONE_RANK : MPI_SUCCESS;
    return offload.active ? translate_ranks(communicator) : PASS_INACTIVE;
}

static ucc_team_params_t mapped_team(const struct communicator *communicator)
{
    return (ucc_team_params_t){.mask = UCC_TEAM_PARAM_FIELD_EP | UCC_TEAM_PARAM_FIELD_EP_RANGE |
                                       UCC_TEAM_PARAM_FIELD_EP_MAP | UCC_TEAM_PARAM_FIELD_ID,
                               .flags = TUTTI_TEAM_FLAG_UNIQUE_ID,
                               .ep = (uint64_t)communicator->rank,
                               .ep_range = UCC_COLLECTIVE_EP_RANGE_CONTIG,
                               .ep_map = {.type = communicator->world_ranks ? UCC_EP_MAP_ARRAY : UCC_EP_MAP_FULL,
                                          .ep_num = (uint64_t)communicator->size,
                                          .array = {communicator->world_ranks, sizeof(int)}},
                               .id = communicator->name};
}

static int create_team(struct communicator *communicator)
{
    struct exchange_state exchange = {communicator->comm};
    ucc_team_params_t params = communicator->home == &offload.world
                                   ? mapped_team(communicator)
                                   : (ucc_team_params_t){.mask = UCC_TEAM_PARAM_FIELD_OOB, .oob = oob_over(&exchange)};
    params.mask |= UCC_TEAM_PARAM_FIELD_FLAGS;
    params.flags |= TUTTI_TEAM_FLAG_SHORT_BLOCKS;
    ucc_team_h team;
    ucc_status_t status = ucc_team_create_post(&communicator->home->context, 1, &params, &team);
    if (status != UCC_OK)
        return error_of(status);
    for (unsigned turns = 0; (status = ucc_team_create_test(team)) == UCC_INPROGRESS;)
        progress_both(communicator, &turns);
    if (status == UCC_OK)
        communicator->team = team;
    else
        ucc_team_destroy(team);
    reproducible_apply(communicator);
    communicator->uses_messenger = status == UCC_OK && tutti_team_uses_messenger(team);
    return error_of(status);
}

/* Where no transport joins the ranks, the MPI still can. */
static int meet_through_mpi(struct communicator *communicator)
{
    if (!on_any_rank(communicator->comm, create_team(communicator) != MPI_SUCCESS))
        return MPI_SUCCESS;
    if (communicator->team)
        ucc_team_destroy(communicator->team);
    communicator->team = NULL;
    return communicator->refusal = PASS_INACTIVE;
}

__attribute__((cold, noinline)) static int prepare(struct communicator *communicator, bool may_wait)
{
    int outcome = communicator->refusal ? communicator->refusal : examine(communicator);
    if (outcome < 0)
        communicator->refusal = outcome;
    if (outcome || communicator->named)
        return outcome ? outcome : create_team(communicator);
    if (!may_wait)
        return PASS_NO_TEAM_YET;
    if (communicator->home == &offload.sessions)
        outcome = meet_through_mpi(communicator);
    else if (!(outcome = name_agree(communicator)))
        outcome = create_team(communicator);
    if (outcome)
        return outcome;
    /* The MPI may still hold the last message for a peer, and would hold it for as long as this rank computes. */
    return operation_barrier(communicator);
}

int communicator_find(MPI_Comm comm, bool may_wait, struct communicator **result)
{
    if (!offload.active && (comm == MPI_COMM_WORLD || !offload.sessions.context))
        return PASS_INACTIVE;
    struct communicator *communicator = world;
    if (comm != MPI_COMM_WORLD) {
        unsigned long frees_now = frees;
        if (comm == MPI_COMM_NULL)
            return PASS_INVALID;
        if (latest.comm != comm || latest.frees != frees_now || !latest.communicator) {
            communicator = communicator_attached(comm);
            latest.communicator = communicator ? communicator : communicator_attach(comm);
            latest.comm = comm;
            latest.frees = frees_now;
        }
        if (!(communicator = latest.communicator))
            return MPI_ERR_NO_MEM;
    }
    *result = communicator;
    return communicator->team ? MPI_SUCCESS : prepare(communicator, may_wait);
}
