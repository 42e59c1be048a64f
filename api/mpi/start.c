/* One context joins MPI_COMM_WORLD, from MPI_Init to MPI_Finalize. */
#include "offload.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct offload offload = {.lock = PTHREAD_MUTEX_INITIALIZER};

static ucc_status_t oob_start(void *mine, void *all, size_t length, void *storage, void **request)
{
    *request = storage;
    if (length > INT32_MAX)
        return UCC_ERR_NOT_SUPPORTED;
    int error = PMPI_Iallgather(mine, (int)length, MPI_BYTE, all, (int)length, MPI_BYTE, offload.own_world, storage);
    return error ? UCC_ERR_IO_ERROR : UCC_OK;
}

static ucc_status_t oob_test(void *request)
{
    int done;
    if (PMPI_Test(request, &done, MPI_STATUS_IGNORE) != MPI_SUCCESS)
        return UCC_ERR_IO_ERROR;
    return done ? UCC_OK : UCC_INPROGRESS;
}

static ucc_status_t oob_free(void *request)
{
    (void)request;
    return UCC_OK;
}

static bool on_any_rank(bool here)
{
    int any = here;
    return PMPI_Allreduce(MPI_IN_PLACE, &any, 1, MPI_INT, MPI_LOR, offload.own_world) != MPI_SUCCESS || any;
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

static bool create_lib(void)
{
    ucc_lib_config_h config;
    if (!libucc_is_tutti() || ucc_lib_config_read("MPI", NULL, &config) != UCC_OK)
        return false;
    ucc_lib_params_t params = {.mask = UCC_LIB_PARAM_FIELD_THREAD_MODE,
                               .thread_mode = offload.threads ? UCC_THREAD_MULTIPLE : UCC_THREAD_SINGLE};
    ucc_status_t status = ucc_lib_config_modify(config, "CLIENT", "checked_mpi");
    if (status == UCC_OK)
        status = ucc_init(&params, config, &offload.lib);
    ucc_lib_config_release(config);
    return status == UCC_OK;
}

static bool create_context(int rank, int size)
{
    static MPI_Request exchange;
    ucc_context_config_h config = NULL;
    const tutti_messenger_t *messenger = messenger_start(!on_any_rank(!host_has_adapter()));
    bool ready = create_lib() && tutti_lib_set_messenger(offload.lib, messenger) == UCC_OK &&
                 ucc_context_config_read(offload.lib, NULL, &config) == UCC_OK;
    ucc_context_params_t params = {.mask = UCC_CONTEXT_PARAM_FIELD_OOB,
                                   .oob = {oob_start, oob_test, oob_free, &exchange, (uint32_t)size, (uint32_t)rank}};
    ready = !on_any_rank(!ready) && ucc_context_create(offload.lib, &params, config, &offload.context) == UCC_OK;
    if (config)
        ucc_context_config_release(config);
    return ready;
}

static void destroy_context(void)
{
    communicators_stop();
    if (offload.context)
        ucc_context_destroy(offload.context);
    if (offload.lib)
        ucc_finalize(offload.lib);
    offload.context = NULL;
    offload.lib = NULL;
}

static bool report_wanted(void)
{
    const char *value = getenv("TUTTI_MPI_REPORT");
    return value && *value && !strchr("0nNfF", *value) && strcasecmp(value, "off") != 0;
}

/* A slower rank may still need this one's transports for the end of a collective. */
static void await_all_ranks(void)
{
    MPI_Request barrier;
    if (PMPI_Ibarrier(offload.own_world, &barrier) == MPI_SUCCESS)
        await_mpi_request(&barrier);
}

/* MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF, the latest first. Libraries clean up in those
 * callbacks, and may still hold our requests. So we stop in the callback of the earliest attribute. */
static int stop(MPI_Comm comm, int key, void *attribute, void *unused)
{
    (void)comm, (void)key, (void)attribute, (void)unused;
    if (offload.active) {
        await_all_ranks();
        offload.active = false;
        requests_stop();
        destroy_context();
    }
    if (offload.reports)
        report_print();
    offload.reports = false;
    return MPI_SUCCESS;
}

static int stop_at_finalize(void)
{
    int key, error = PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, stop, &key, NULL);
    return error ? error : PMPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
}

static int start(int error)
{
    int level, rank, size;
    if (error || (error = PMPI_Comm_dup(MPI_COMM_WORLD, &offload.own_world)) || (error = stop_at_finalize()))
        return error;
    PMPI_Comm_set_errhandler(offload.own_world, MPI_ERRORS_RETURN);
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &size);
    PMPI_Query_thread(&level);
    offload.threads = level == MPI_THREAD_MULTIPLE;
    offload.reports = on_any_rank(report_wanted());
    datatypes_start();
    offload.active = !on_any_rank(!create_context(rank, size) || communicators_start() != MPI_SUCCESS);
    offload.has_requests = offload.active && !on_any_rank(!requests_start());
    if (!offload.active) {
        destroy_context();
        if (rank == 0)
            fprintf(stderr, "tutti_mpi: Tutti could not start on every rank, so the MPI runs all collectives\n");
    }
    return MPI_SUCCESS;
}

int MPI_Init(int *argc, char ***argv)
{
    return start(PMPI_Init(argc, argv));
}

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    return start(PMPI_Init_thread(argc, argv, required, provided));
}
