/* A team needs an id that its ranks share, and a non-blocking call may not wait to agree on one. So a communicator gets
 * a name when it is made, from its parent's and its place among the children, which costs no communication. One that
 * not all ranks of a parent make agrees on its name at once, and one that we did not see being made does so in its
 * first call that may wait. */
#include "offload.h"

static uint64_t derive_name(uint64_t parent, uint64_t child)
{
    uint64_t bits = parent + child * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

/* The first rank makes up a name that no other process would. If it has no session, this is no session's. */
int name_agree(struct communicator *communicator)
{
    static atomic_ulong invented;
    uint64_t words[2] = {derive_name(derive_name(UINT64_MAX, (uint64_t)offload.world_rank), ++invented),
                         sessions_have_been_used()};
    int error = REAL(Bcast)(words, 2, MPI_UINT64_T, 0, communicator->comm);
    communicator->name = words[0];
    communicator->may_outlive_us = words[1];
    communicator->named = !error;
    return error;
}

/* MPI_Comm_idup's result may not be touched yet, so it gets this as the copy of its parent's attribute. */
static _Thread_local struct communicator *duplicate;

int name_copy_attribute(MPI_Comm comm, int keyval, void *unused, void *attribute, void *copy, int *copied)
{
    (void)comm, (void)keyval, (void)unused, (void)attribute;
    *(struct communicator **)copy = duplicate;
    *copied = duplicate != NULL;
    duplicate = NULL;
    return MPI_SUCCESS;
}

static int report_error(MPI_Comm comm, int error)
{
    PMPI_Comm_call_errhandler(comm, error);
    return error;
}

/* All ranks of the parent make its children in one order, also those ranks that get none. NULL if it has no name,
 * and is no session's. */
static struct communicator *count_child(MPI_Comm comm)
{
    struct communicator *parent = comm != MPI_COMM_NULL ? communicator_attached(comm) : NULL;
    if (!parent || !parent->home->context || !(parent->named || parent->home == &offload.sessions))
        return NULL;
    parent->children++;
    return parent;
}

static int name_after(struct communicator *child, const struct communicator *parent)
{
    if (!child)
        return report_error(parent->comm, MPI_ERR_NO_MEM);
    child->name = derive_name(parent->name, parent->children);
    child->named = parent->named;
    child->home = parent->home;
    child->has_reproducible_hint = parent->has_reproducible_hint;
    child->reproducible = parent->reproducible;
    child->refusal = parent->refusal == PASS_INACTIVE ? PASS_INACTIVE : 0;
    child->may_outlive_us = parent->may_outlive_us;
    return MPI_SUCCESS;
}

static int name_child(int error, MPI_Comm comm, const MPI_Comm *child)
{
    struct communicator *parent = error ? NULL : count_child(comm);
    return parent && *child != MPI_COMM_NULL ? name_after(communicator_attach(*child), parent) : error;
}

static int agree_at_once(int error, MPI_Comm comm, const MPI_Comm *child)
{
    struct communicator *unused;
    if (error)
        return error;
    struct communicator *parent = communicator_attached(comm);
    if (*child != MPI_COMM_NULL && parent && parent->home == &offload.sessions &&
        (error = name_after(communicator_attach(*child), parent)))
        return error;
    int outcome = communicator_find(*child, true, &unused);
    return outcome > 0 ? report_error(comm, outcome) : MPI_SUCCESS;
}

static int begin_duplicate(MPI_Comm comm)
{
    struct communicator *parent = count_child(comm);
    return parent ? name_after(duplicate = communicator_new(MPI_COMM_NULL), parent) : MPI_SUCCESS;
}

static int end_duplicate(int error)
{
    if (duplicate)
        communicator_release(duplicate);
    duplicate = NULL;
    return error;
}

int OURS(Comm_idup)(MPI_Comm comm, MPI_Comm *child, MPI_Request *request)
{
    int error = begin_duplicate(comm);
    return error ? error : end_duplicate(REAL(Comm_idup)(comm, child, request));
}

#if HAS_SESSIONS
int OURS(Comm_idup_with_info)(MPI_Comm comm, MPI_Info info, MPI_Comm *child, MPI_Request *request)
{
    int error = begin_duplicate(comm);
    return error ? error : end_duplicate(REAL(Comm_idup_with_info)(comm, info, child, request));
}
#endif

int OURS(Comm_dup_with_info)(MPI_Comm comm, MPI_Info info, MPI_Comm *child)
{
    int error = name_child(REAL(Comm_dup_with_info)(comm, info, child), comm, child);
    return error ? error : reproducible_read_hint(*child, info);
}

int OURS(Comm_create_group)(MPI_Comm comm, MPI_Group group, int tag, MPI_Comm *child)
{
    return agree_at_once(REAL(Comm_create_group)(comm, group, tag, child), comm, child);
}

int OURS(Intercomm_merge)(MPI_Comm comm, int high, MPI_Comm *child)
{
    return agree_at_once(REAL(Intercomm_merge)(comm, high, child), comm, child);
}

#define LIST(...) __VA_ARGS__
#define CONSTRUCTOR(name, parameters, arguments)                                                                       \
    int OURS(name)(MPI_Comm comm, LIST parameters)                                                                     \
    {                                                                                                                  \
        return name_child(REAL(name)(comm, LIST arguments), comm, child);                                              \
    }

// clang-format off
CONSTRUCTOR(Comm_dup, (MPI_Comm *child), (child))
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
