/* Teams follow communicators. A team needs an id that its ranks share, and a non-blocking call may not wait to agree
 * on one. So a communicator gets a name when it is made, from its parent's and its place among the children, which
 * costs no communication. One that not all ranks of a parent make agrees on its name at once, and one that we did not
 * see being made does so in its first call that may wait. */
#include "offload.h"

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

static uint64_t derive_name(uint64_t parent, uint64_t child)
{
    uint64_t bits = parent + child * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

void communicator_release(struct communicator *communicator)
{
    if (--communicator->holders)
        return;
    lock_tables();
    DL_DELETE(all, communicator);
    unlock_tables();
    if (communicator->team)
        ucc_team_destroy(communicator->team);
    free(communicator->world_ranks);
    free(communicator);
}

static int forget(MPI_Comm comm, int keyval, void *attribute, void *unused)
{
    (void)comm, (void)keyval, (void)unused;
    struct communicator *communicator = attribute;
    frees++;
    communicator->comm = MPI_COMM_NULL;
    communicator_release(communicator);
    return MPI_SUCCESS;
}

/* MPI_Comm_idup's result may not be touched yet, so it gets this as the copy of its parent's attribute. */
static _Thread_local struct communicator *heir;

static int bequeath(MPI_Comm comm, int keyval, void *unused, void *attribute, void *copy, int *copied)
{
    (void)comm, (void)keyval, (void)unused, (void)attribute;
    *(struct communicator **)copy = heir;
    *copied = heir != NULL;
    heir = NULL;
    return MPI_SUCCESS;
}

static struct communicator *communicator_new(MPI_Comm comm)
{
    struct communicator *communicator = calloc(1, sizeof *communicator);
    if (!communicator)
        return NULL;
    communicator->comm = comm;
    communicator->holders = 1;
    lock_tables();
    DL_APPEND(all, communicator);
    unlock_tables();
    return communicator;
}

static struct communicator *attach(MPI_Comm comm)
{
    struct communicator *communicator = communicator_new(comm);
    if (!communicator || PMPI_Comm_set_attr(comm, key, communicator) == MPI_SUCCESS)
        return communicator;
    communicator_release(communicator);
    return NULL;
}

static struct communicator *attached(MPI_Comm comm)
{
    struct communicator *communicator;
    int found;
    if (PMPI_Comm_get_attr(comm, key, &communicator, &found) != MPI_SUCCESS || !found)
        return NULL;
    if (communicator->comm == MPI_COMM_NULL) /* an heir */
        communicator->comm = comm;
    return communicator;
}

int communicators_start(void)
{
    int error = PMPI_Comm_create_keyval(bequeath, forget, &key, NULL);
    if (error || !(world = attach(MPI_COMM_WORLD)))
        return MPI_ERR_NO_MEM;
    world->named = true;
    return MPI_SUCCESS;
}

void communicators_stop(void)
{
    struct communicator *communicator, *next;
    DL_FOREACH_SAFE(all, communicator, next)
    {
        if (communicator->comm != MPI_COMM_NULL)
            PMPI_Comm_delete_attr(communicator->comm, key);
    }
    if (key != MPI_KEYVAL_INVALID)
        PMPI_Comm_free_keyval(&key);
}

/* Leaves world_ranks NULL when they are the communicator's own. */
static int translate_ranks(struct communicator *communicator)
{
    int likeness, size = communicator->size, error = PMPI_Comm_compare(communicator->comm, MPI_COMM_WORLD, &likeness);
    if (error || likeness == MPI_IDENT || likeness == MPI_CONGRUENT || communicator->world_ranks)
        return error;
    int *ranks = communicator->world_ranks = malloc(2 * sizeof(int) * size);
    if (!ranks)
        return MPI_ERR_NO_MEM;
    for (int rank = 0; rank < size; rank++)
        ranks[size + rank] = rank;
    MPI_Group members, everyone;
    PMPI_Comm_group(communicator->comm, &members);
    PMPI_Comm_group(MPI_COMM_WORLD, &everyone);
    error = PMPI_Group_translate_ranks(members, size, ranks + size, everyone, ranks);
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
    return communicator->size == 1 ? PASS_ONE_RANK : translate_ranks(communicator);
}

/* The first rank makes up a name that no other process would. */
static int agree_on_name(struct communicator *communicator)
{
    static atomic_ulong invented;
    int world_rank;
    PMPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    communicator->name = derive_name(derive_name(UINT64_MAX, (uint64_t)world_rank), ++invented);
    int error = PMPI_Bcast(&communicator->name, 1, MPI_UINT64_T, 0, communicator->comm);
    communicator->named = !error;
    return error;
}

static int create_team(struct communicator *communicator)
{
    ucc_team_params_t params = {.mask = UCC_TEAM_PARAM_FIELD_EP | UCC_TEAM_PARAM_FIELD_EP_RANGE |
                                        UCC_TEAM_PARAM_FIELD_EP_MAP | UCC_TEAM_PARAM_FIELD_ID |
                                        UCC_TEAM_PARAM_FIELD_FLAGS,
                                .flags = TUTTI_TEAM_FLAG_UNIQUE_ID,
                                .ep = (uint64_t)communicator->rank,
                                .ep_range = UCC_COLLECTIVE_EP_RANGE_CONTIG,
                                .ep_map = {.type = communicator->world_ranks ? UCC_EP_MAP_ARRAY : UCC_EP_MAP_FULL,
                                           .ep_num = (uint64_t)communicator->size,
                                           .array = {communicator->world_ranks, sizeof(int)}},
                                .id = communicator->name};
    ucc_team_h team;
    ucc_status_t status = ucc_team_create_post(&offload.context, 1, &params, &team);
    if (status != UCC_OK)
        return error_of(status);
    for (unsigned turns = 0; (status = ucc_team_create_test(team)) == UCC_INPROGRESS;)
        progress_both(&turns);
    if (status == UCC_OK)
        communicator->team = team;
    else
        ucc_team_destroy(team);
    return error_of(status);
}

static int prepare(struct communicator *communicator, bool may_wait)
{
    int outcome = communicator->refusal ? communicator->refusal : examine(communicator);
    if (outcome < 0)
        communicator->refusal = outcome;
    if (!outcome && !communicator->named)
        outcome = may_wait ? agree_on_name(communicator) : PASS_NO_TEAM_YET;
    return outcome ? outcome : create_team(communicator);
}

int communicator_find(MPI_Comm comm, bool may_wait, struct communicator **result)
{
    if (!offload.active)
        return PASS_INACTIVE;
    struct communicator *communicator = world;
    if (comm != MPI_COMM_WORLD) {
        unsigned long frees_now = frees;
        if (comm == MPI_COMM_NULL)
            return PASS_INVALID;
        if (latest.comm != comm || latest.frees != frees_now || !latest.communicator) {
            communicator = attached(comm);
            latest.communicator = communicator ? communicator : attach(comm);
            latest.comm = comm;
            latest.frees = frees_now;
        }
        if (!(communicator = latest.communicator))
            return MPI_ERR_NO_MEM;
    }
    *result = communicator;
    return communicator->team ? MPI_SUCCESS : prepare(communicator, may_wait);
}

static int report_error(MPI_Comm comm, int error)
{
    PMPI_Comm_call_errhandler(comm, error);
    return error;
}

/* All ranks of the parent make its children in one order, also those ranks that get none. False if it has no name. */
static bool name_next_child(MPI_Comm comm, uint64_t *name)
{
    struct communicator *parent = offload.active && comm != MPI_COMM_NULL ? attached(comm) : NULL;
    if (parent && parent->named)
        *name = derive_name(parent->name, ++parent->children);
    return parent && parent->named;
}

static int christen(struct communicator *child, uint64_t name, MPI_Comm parent)
{
    if (!child)
        return report_error(parent, MPI_ERR_NO_MEM);
    child->name = name;
    child->named = true;
    return MPI_SUCCESS;
}

static int name_child(int error, MPI_Comm comm, const MPI_Comm *child)
{
    uint64_t name;
    if (error || !name_next_child(comm, &name) || *child == MPI_COMM_NULL)
        return error;
    return christen(attach(*child), name, comm);
}

static int agree_at_once(int error, MPI_Comm comm, const MPI_Comm *child)
{
    struct communicator *unused;
    if (error)
        return error;
    int outcome = communicator_find(*child, true, &unused);
    return outcome > 0 ? report_error(comm, outcome) : MPI_SUCCESS;
}

static int appoint_heir(MPI_Comm comm)
{
    uint64_t name;
    return name_next_child(comm, &name) ? christen(heir = communicator_new(MPI_COMM_NULL), name, comm) : MPI_SUCCESS;
}

static int dismiss_heir(int error)
{
    if (heir)
        communicator_release(heir);
    heir = NULL;
    return error;
}

int MPI_Comm_idup(MPI_Comm comm, MPI_Comm *child, MPI_Request *request)
{
    int error = appoint_heir(comm);
    return error ? error : dismiss_heir(PMPI_Comm_idup(comm, child, request));
}

#if MPI_VERSION >= 4
int MPI_Comm_idup_with_info(MPI_Comm comm, MPI_Info info, MPI_Comm *child, MPI_Request *request)
{
    int error = appoint_heir(comm);
    return error ? error : dismiss_heir(PMPI_Comm_idup_with_info(comm, info, child, request));
}
#endif

int MPI_Comm_create_group(MPI_Comm comm, MPI_Group group, int tag, MPI_Comm *child)
{
    return agree_at_once(PMPI_Comm_create_group(comm, group, tag, child), comm, child);
}

int MPI_Intercomm_merge(MPI_Comm comm, int high, MPI_Comm *child)
{
    return agree_at_once(PMPI_Intercomm_merge(comm, high, child), comm, child);
}

#define LIST(...) __VA_ARGS__
#define CONSTRUCTOR(name, parameters, arguments)                                                                       \
    int MPI_##name(MPI_Comm comm, LIST parameters)                                                                     \
    {                                                                                                                  \
        return name_child(PMPI_##name(comm, LIST arguments), comm, child);                                             \
    }

// clang-format off
CONSTRUCTOR(Comm_dup, (MPI_Comm *child), (child))
CONSTRUCTOR(Comm_dup_with_info, (MPI_Info info, MPI_Comm *child), (info, child))
CONSTRUCTOR(Comm_create, (MPI_Group group, MPI_Comm *child), (group, child))
CONSTRUCTOR(Comm_split, (int color, int order, MPI_Comm *child), (color, order, child))
CONSTRUCTOR(Comm_split_type, (int type, int order, MPI_Info info, MPI_Comm *child), (type, order, info, child))
CONSTRUCTOR(Cart_create, (int count, const int sizes[], const int periods[], int reorder, MPI_Comm *child),
            (count, sizes, periods, reorder, child))
CONSTRUCTOR(Cart_sub, (const int remaining[], MPI_Comm *child), (remaining, child))
CONSTRUCTOR(Graph_create, (int count, const int ends[], const int edges[], int reorder, MPI_Comm *child),
            (count, ends, edges, reorder, child))
CONSTRUCTOR(Dist_graph_create,
            (int count, const int from[], const int degrees[], const int to[], const int weights[], MPI_Info info,
             int reorder, MPI_Comm *child),
            (count, from, degrees, to, weights, info, reorder, child))
CONSTRUCTOR(Dist_graph_create_adjacent,
            (int ins, const int from[], const int in_weights[], int outs, const int to[], const int out_weights[],
             MPI_Info info, int reorder, MPI_Comm *child),
            (ins, from, in_weights, outs, to, out_weights, info, reorder, child))
// clang-format on
