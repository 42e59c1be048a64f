/* The forms with large counts, as those with int counts. */
#include "stand_in.h"

#include <dlfcn.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* A letter for each argument: b the send buffer, n a count, o the root, c the communicator. An array has an entry for
 * each destination (S), each source (R), each member of the own group (G), or each rank but on the root alone (O). */
static const struct signature {
    const char *name, *letters;
} signatures[] = {
    {"Bcast", ".n"},
    {"Allreduce", "..n"},
    {"Reduce", "..n"},
    {"Reduce_scatter_block", "..n"},
    {"Reduce_scatter", "..G..c"},
    {"Scan", "..n"},
    {"Exscan", "..n"},
    {"Allgather", ".n..n"},
    {"Allgatherv", ".n..RR.c"},
    {"Alltoall", ".n..n"},
    {"Alltoallv", "bSS..RR.c"},
    {"Alltoallw", "bSS..RR.c"},
    {"Gather", ".n..n"},
    {"Gatherv", ".n..OO.oc"},
    {"Scatter", ".n..n"},
    {"Scatterv", ".OO..n.oc"},
    {"Neighbor_allgather", ".n..n"},
    {"Neighbor_allgatherv", ".n..RR.c"},
    {"Neighbor_alltoall", ".n..n"},
    {"Neighbor_alltoallv", ".SS..RR.c"},
    {"Neighbor_alltoallw", ".S...R..c"},
    {"Win_create", "..n"},
    {"Win_allocate", ".n"},
    {"Win_allocate_shared", ".n"},
};

static const struct signature *signature_of(const char *name)
{
    name += *name == 'I';
    for (size_t i = 0; i < sizeof signatures / sizeof *signatures; i++) {
        size_t length = strlen(signatures[i].name);
        if (!strncasecmp(name, signatures[i].name, length) &&
            (!strcmp(name + length, "_c") || !strcmp(name + length, "_init_c")))
            return &signatures[i];
    }
    return NULL;
}

/* A request may read its arrays until it ends, and so the program must not change them before. That lets one copy
 * serve all calls with the same array, and be rewritten by any of them. */
struct int_array {
    const int64_t *original;
    int length, values[];
};

static void *copies;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static int compare_copies(const void *left, const void *right)
{
    const struct int_array *a = left, *b = right;
    return a->original != b->original ? ((word)a->original < (word)b->original ? -1 : 1) : a->length - b->length;
}

static struct int_array *copy_for(const int64_t *original, int length)
{
    struct int_array key = {original, length}, **known = tfind(&key, &copies, compare_copies);
    struct int_array *copy = known ? *known : calloc(1, sizeof key + (size_t)length * sizeof(int));
    if (known || !copy)
        return copy;
    *copy = key;
    if (tsearch(copy, &copies, compare_copies))
        return copy;
    free(copy);
    return NULL;
}

static const char too_large[] = "a count does not fit in an int";

static const char *narrow_array(word *argument, int length)
{
    const int64_t *original = (const int64_t *)*argument;
    if (!original || !length)
        return NULL;
    pthread_mutex_lock(&lock);
    struct int_array *copy = copy_for(original, length);
    const char *problem = copy ? NULL : "there is no memory";
    for (int i = 0; !problem && i < length; i++) {
        if (copy->values[i] != original[i])
            copy->values[i] = (int)original[i];
        problem = copy->values[i] == original[i] ? NULL : too_large;
    }
    pthread_mutex_unlock(&lock);
    if (!problem)
        *argument = (word)copy->values;
    return problem;
}

static int ask(void *mpi, const char *function, word comm)
{
    int answer = 0;
    ((int (*)(word, int *))dlsym(mpi, function))(comm, &answer);
    return answer;
}

static int count_neighbors(void *mpi, word comm, bool sources)
{
    /* The values of MPI_CART and MPI_GRAPH in Open MPI; MPICH has them the other way round. */
    int cart = dlsym(mpi, "ompi_mpi_comm_world") ? 1 : 2, graph = 3 - cart;
    int topology = ask(mpi, "PMPI_Topo_test", comm), counts[3] = {0};
    if (topology == cart)
        return 2 * ask(mpi, "PMPI_Cartdim_get", comm);
    if (topology == graph)
        ((int (*)(word, int, int *))dlsym(mpi, "PMPI_Graph_neighbors_count"))(comm, ask(mpi, "PMPI_Comm_rank", comm),
                                                                              &counts[!sources]);
    else
        ((int (*)(word, int *, int *, int *))dlsym(mpi, "PMPI_Dist_graph_neighbors_count"))(comm, &counts[0],
                                                                                            &counts[1], &counts[2]);
    return counts[!sources];
}

static word argument_for(const struct signature *signature, const word *arguments, char letter)
{
    const char *at = strchr(signature->letters, letter);
    return at ? arguments[at - signature->letters] : 0;
}

/* 0 for an array that the call does not read. */
static int array_length(void *mpi, const struct signature *signature, const word *arguments, char letter)
{
    word comm = argument_for(signature, arguments, 'c'), buffer = argument_for(signature, arguments, 'b');
    if (*signature->name == 'N')
        return count_neighbors(mpi, comm, letter == 'R');
    bool is_open_mpi = dlsym(mpi, "ompi_mpi_comm_world"), is_inter = ask(mpi, "PMPI_Comm_test_inter", comm);
    word in_place = is_open_mpi ? 1 : (word)-1;
    int own_root = !is_inter ? ask(mpi, "PMPI_Comm_rank", comm) : is_open_mpi ? -4 : -3;
    if ((letter == 'S' && buffer == in_place) ||
        (letter == 'O' && (int)argument_for(signature, arguments, 'o') != own_root))
        return 0;
    return ask(mpi, is_inter && letter != 'G' ? "PMPI_Comm_remote_size" : "PMPI_Comm_size", comm);
}

const char *narrow_arguments(void *mpi, const char *name, word arguments[MOST_WORDS])
{
    const struct signature *signature = signature_of(name);
    const char *problem = signature ? NULL : "nothing can stand in for it";
    for (size_t i = 0; !problem && signature->letters[i]; i++) {
        char letter = signature->letters[i];
        if (letter == 'n' && (int64_t)arguments[i] != (int)arguments[i])
            problem = too_large;
        else if (strchr("SRGO", letter))
            problem = narrow_array(&arguments[i], array_length(mpi, signature, arguments, letter));
    }
    return problem;
}
