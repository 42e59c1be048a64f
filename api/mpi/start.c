/* One context joins MPI_COMM_WORLD, from MPI_Init to MPI_Finalize. */
#include "operation.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if defined(MPI_ABI_VERSION)
#define FAMILY FAMILY_STANDARD
#elif defined(OPEN_MPI)
#define FAMILY FAMILY_OPEN_MPI
#else
#define FAMILY FAMILY_MPICH
#endif

any_function *real_functions[FUNCTIONS];
__attribute__((visibility("default")))
const struct mpi_backend tutti_mpi_backend = {FUNCTIONS, FAMILY, HAS_SESSIONS, real_functions};

struct offload offload = {.lock = PTHREAD_MUTEX_INITIALIZER};
static unsigned uses;

static ucc_status_t oob_start(void *mine, void *all, size_t length, void *argument, void **request)
{
    struct exchange_state *state = argument;
    *request = &state->request;
    if (length > INT32_MAX)
        return UCC_ERR_NOT_SUPPORTED;
    int error = REAL(Iallgather)(mine, (int)length, MPI_BYTE, all, (int)length, MPI_BYTE, state->comm, &state->request);
    return error ? UCC_ERR_IO_ERROR : UCC_OK;
}

static ucc_status_t oob_test(void *request)
{
    int done;
    if (REAL(Test)(request, &done, MPI_STATUS_IGNORE) != MPI_SUCCESS)
        return UCC_ERR_IO_ERROR;
    return done ? UCC_OK : UCC_INPROGRESS;
}

static ucc_status_t oob_free(void *request)
{
    (void)request;
    return UCC_OK;
}

ucc_oob_coll_t oob_over(struct exchange_state *state)
{
    int rank, size;
    PMPI_Comm_rank(state->comm, &rank);
    PMPI_Comm_size(state->comm, &size);
    return (ucc_oob_coll_t){oob_start, oob_test, oob_free, state, (uint32_t)size, (uint32_t)rank};
}

bool on_any_rank(MPI_Comm comm, bool here)
{
    int any = here;
    return REAL(Allreduce)(MPI_IN_PLACE, &any, 1, MPI_INT, MPI_LOR, comm) != MPI_SUCCESS || any;
}

/* A program that brings UCC's own library has that one answer our calls. */
static bool libucc_is_tutti(void)
{
    void *first = dlopen("libucc.so.1", RTLD_LAZY | RTLD_NOLOAD);
    bool ours = !first || dlsym(first, "tutti_context_advance");
    if (first)
        dlclose(first);
    if (!ours)
        fprintf(stderr, "tutti_mpi: the program has loaded another libucc.so.1; put Tutti's in LD_PRELOAD too\n");
    return ours;
}

bool home_open_lib(struct home *home)
{
    ucc_lib_config_h config;
    if (!libucc_is_tutti() || ucc_lib_config_read("MPI", NULL, &config) != UCC_OK)
        return false;
    ucc_lib_params_t params = {.mask = UCC_LIB_PARAM_FIELD_THREAD_MODE,
                               .thread_mode = offload.threads ? UCC_THREAD_MULTIPLE : UCC_THREAD_SINGLE};
    ucc_status_t status = ucc_lib_config_modify(config, "CLIENT", "checked_mpi");
    if (status == UCC_OK)
        status = ucc_init(&params, config, &home->lib);
    ucc_lib_config_release(config);
    return status == UCC_OK;
}

void home_close(struct home *home)
{
    communicators_leave(home);
    if (home->context)
        ucc_context_destroy(home->context);
    if (home->lib)
        ucc_finalize(home->lib);
    *home = (struct home){0};
}

static bool is_set(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value && !strchr("0nNfF", *value) && strcasecmp(value, "off") != 0;
}

static unsigned kinds_to_leave(void)
{
    unsigned found = 0;
    const char *list = getenv("TUTTI_MPI_LEAVE");
    for (size_t length = 0; list && *(list += strspn(list, ", ")); list += length) {
        enum kind kind = 0;
        length = strcspn(list, ", ");
        while (kind < KINDS && (strlen(kinds[kind].name) != length || strncasecmp(list, kinds[kind].name, length) != 0))
            kind++;
        if (kind == KINDS)
            fprintf(stderr, "tutti_mpi: TUTTI_MPI_LEAVE: \"%.*s\" is no collective\n", (int)length, list);
        found |= (unsigned)(kind < KINDS) << kind;
    }
    return found;
}

bool offload_begin_use(void)
{
    static bool is_ready;
    if (uses++)
        return is_ready;
    offload.compares = is_set("TUTTI_MPI_COMPARE");
    offload.reports = offload.compares || is_set("TUTTI_MPI_REPORT");
    offload.left_kinds = kinds_to_leave();
    offload.has_requests = requests_begin();
    errors_begin();
    return is_ready = datatypes_begin() == MPI_SUCCESS && communicators_begin() == MPI_SUCCESS;
}

void offload_end_use(void)
{
    if (--uses)
        return;
    requests_end();
    communicators_end();
    datatypes_end();
}

static bool create_context(bool is_ready)
{
    static struct exchange_state exchange;
    exchange.comm = offload.own_world;
    ucc_context_config_h config = NULL;
    const tutti_messenger_t *messenger = messenger_start(!on_any_rank(offload.own_world, !host_has_adapter()));
    is_ready = is_ready && home_open_lib(&offload.world) &&
               tutti_lib_set_messenger(offload.world.lib, messenger) == UCC_OK &&
               ucc_context_config_read(offload.world.lib, NULL, &config) == UCC_OK;
    ucc_context_params_t params = {.mask = UCC_CONTEXT_PARAM_FIELD_OOB, .oob = oob_over(&exchange)};
    is_ready = !on_any_rank(offload.own_world, !is_ready) &&
               ucc_context_create(offload.world.lib, &params, config, &offload.world.context) == UCC_OK;
    if (config)
        ucc_context_config_release(config);
    return is_ready;
}

/* A slower rank may still need this one's transports for the end of a collective. */
static void await_all_ranks(void)
{
    MPI_Request barrier;
    /* Under ULFM a barrier may fail on some ranks and leave the others waiting for those. */
    int (*agree)(MPI_Comm, int *, MPI_Request *) = ask_if_revoked ? dlsym(RTLD_DEFAULT, "PMPIX_Comm_iagree") : NULL;
    int flag = true;
    if ((agree ? agree(offload.own_world, &flag, &barrier) : REAL(Ibarrier)(offload.own_world, &barrier)) ==
        MPI_SUCCESS)
        await_mpi_request(&barrier);
}

/* MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF, the latest first. Libraries clean up in those
 * callbacks, and may still hold our requests. So we stop in the callback of the earliest attribute. */
static int stop(MPI_Comm comm, int key, void *attribute, void *unused)
{
    (void)comm, (void)key, (void)attribute, (void)unused;
    if (offload.active)
        await_all_ranks();
    if (offload.reports)
        report_print(offload.own_world);
    offload.reports = false;
    if (offload.active && offload.compares) {
        compare_print();
        await_all_ranks();
    }
    offload.active = false;
    home_close(&offload.world);
    offload_end_use();
    return MPI_SUCCESS;
}

static int stop_at_finalize(void)
{
    int key, error = PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, stop, &key, NULL);
    return error ? error : PMPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
}

/* What any rank is set to holds for all. */
static void agree_on_options(void)
{
    unsigned options[] = {offload.reports, offload.compares, !offload.has_requests, offload.left_kinds};
    REAL(Allreduce)(MPI_IN_PLACE, options, sizeof options / sizeof *options, MPI_UNSIGNED, MPI_BOR, offload.own_world);
    offload.reports = options[0];
    offload.compares = options[1];
    offload.has_requests = !options[2];
    offload.left_kinds = options[3];
}

static int start(int error)
{
    int level;
    if (error || (error = REAL(Comm_dup)(MPI_COMM_WORLD, &offload.own_world)) || (error = stop_at_finalize()))
        return error;
    PMPI_Comm_set_errhandler(offload.own_world, MPI_ERRORS_RETURN);
    PMPI_Comm_rank(MPI_COMM_WORLD, &offload.world_rank);
    PMPI_Query_thread(&level);
    offload.has_had_world = true;
    offload.threads |= level == MPI_THREAD_MULTIPLE;
    bool is_ready = offload_begin_use();
    agree_on_options();
    offload.active =
        !on_any_rank(offload.own_world, !create_context(is_ready) || communicators_add_world() != MPI_SUCCESS);
    if (!offload.active) {
        home_close(&offload.world);
        if (offload.world_rank == 0)
            fprintf(stderr, "tutti_mpi: Tutti could not start on every rank, so the MPI runs all collectives\n");
    }
    return MPI_SUCCESS;
}

int OURS(Init)(int *argc, char ***argv)
{
    return start(REAL(Init)(argc, argv));
}

int OURS(Init_thread)(int *argc, char ***argv, int required, int *provided)
{
    return start(REAL(Init_thread)(argc, argv, required, provided));
}
