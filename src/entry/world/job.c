/* This process's membership of its job, which all of its worlds share. */
#include "entry/world/launcher.h"
#include "entry/world/relay.h"
#include "util/module.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static struct {
    pthread_mutex_t lock; /* for joining */
    bool joined;
    const struct launcher *launcher; /* NULL when alone */
    rank_t rank, size;

    atomic_bool exchanging;
    struct job_allgather exchange;
    ucc_status_t status; /* of the latest exchange. A failure is final, as the ranks are out of step after it. */
    struct cause cause;
} job = {.lock = PTHREAD_MUTEX_INITIALIZER};

static ucc_status_t record(ucc_status_t status)
{
    job.status = status;
    return status < 0 ? log_failure(status, "rank %u: out-of-band exchange failed: %s", job.rank, job.cause.text)
                      : status;
}

static ucc_status_t start_allgather(void *mine, void *all, size_t length, void *info, void **request)
{
    (void)info;
    if (!request || (length && (!mine || !all)) || length > SIZE_MAX / job.size)
        return log_failure(UCC_ERR_INVALID_PARAM, "out-of-band exchange: a pointer is NULL, or the length too large");
    if (atomic_exchange(&job.exchanging, true))
        return log_failure(UCC_ERR_INVALID_PARAM, "out-of-band exchange: the one before has not been freed");
    job.exchange = (struct job_allgather){mine, all, length};
    ucc_status_t status = job.status;
    if (status == UCC_OK && job.launcher)
        status = job.launcher->start(&job.exchange, &job.cause);
    else if (status == UCC_OK && length)
        memmove(all, mine, length);
    if (record(status) < 0) {
        job.exchanging = false;
        return status;
    }
    *request = &job.exchange;
    return UCC_OK;
}

static ucc_status_t test_allgather(void *request)
{
    return job.status == UCC_INPROGRESS ? record(job.launcher->test(request, &job.cause)) : job.status;
}

static ucc_status_t free_allgather(void *request)
{
    (void)request;
    if (job.status == UCC_INPROGRESS)
        job.status = explain(&job.cause, UCC_ERR_IO_ERROR, "an earlier one was given up before it ended");
    job.exchanging = false;
    return UCC_OK;
}

/* The variable that shows a launcher, and the one that has the size of its job, if it tells that. */
static const struct other_launcher {
    const char *mark, *size;
} other_launchers[] = {
    {"RANK", "WORLD_SIZE"},   /* torchrun and its like */
    {"PMI_SIZE", "PMI_SIZE"}, /* MPICH, Intel MPI, srun with PMI-2 */
    {"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_SIZE"},
    {"MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE"},
    {"MPIRUN_NPROCS", "MPIRUN_NPROCS"}, /* MVAPICH's mpirun_rsh */
    {"SLURM_STEP_NUM_TASKS", "SLURM_STEP_NUM_TASKS"},
    {"FLUX_TASK_RANK", "FLUX_JOB_SIZE"},
    {"JSM_NAMESPACE_SIZE", "JSM_NAMESPACE_SIZE"},
    {"HOROVOD_SIZE", "HOROVOD_SIZE"},
    {"PMI_PORT", "PMI_SIZE"}, /* from here on, the size may be missing */
    {"PMI_RANK", "PMI_SIZE"},
    {"PALS_RANKID", "PMI_SIZE"},
    {"ALPS_APP_PE", "PMI_SIZE"},
};

/* Running alone under a launcher that we cannot talk to would give wrong sums without a word. */
static ucc_status_t refuse_other_launchers(size_t count)
{
    const char *own_size = getenv(RELAY_SIZE_VARIABLE);
    if (own_size && !strcmp(own_size, "1"))
        return UCC_OK;
    for (const struct other_launcher *other = other_launchers; other < other_launchers + count; other++) {
        const char *size = getenv(other->size);
        /* RANK alone may be anybody's variable. */
        if (!getenv(other->mark) || (size ? strtol(size, NULL, 10) <= 1 : other == other_launchers))
            continue;
        const char *shown = size ? other->size : other->mark;
        return log_failure(UCC_ERR_NOT_SUPPORTED,
                           "%s is %.200s, but this launcher has no PMIx: use tutti_run, Open MPI's mpirun or "
                           "srun --mpi=pmix, or set " RELAY_SIZE_VARIABLE "=1 to run alone",
                           shown, getenv(shown));
    }
    return UCC_OK;
}

static ucc_status_t join_launcher(void)
{
    job.rank = 0;
    job.size = 1;
    job.launcher = NULL;
    if (getenv(RELAY_SOCKET_VARIABLE))
        job.launcher = &relay_launcher;
    else if (getenv("PMIX_NAMESPACE"))
        job.launcher = module_open("pmix", LOG_ERROR);
    else
        return refuse_other_launchers(ARRAY_LENGTH(other_launchers));
    if (!job.launcher)
        return UCC_ERR_NO_RESOURCE;
    struct cause cause;
    ucc_status_t status = job.launcher->join(&job.rank, &job.size, &cause);
    if (status != UCC_OK)
        return log_failure(status, "cannot join the job: %s", cause.text);
    /* Under `srun -n 1 torchrun`, all of torchrun's ranks inherit that one task. */
    return job.size == 1 ? refuse_other_launchers(1) : UCC_OK;
}

ucc_status_t job_join(ucc_oob_coll_t *oob)
{
    pthread_mutex_lock(&job.lock);
    ucc_status_t status = job.joined ? UCC_OK : join_launcher();
    if (status == UCC_OK) {
        job.joined = true;
        *oob = (ucc_oob_coll_t){start_allgather, test_allgather, free_allgather, NULL, job.size, job.rank};
    }
    pthread_mutex_unlock(&job.lock);
    return status;
}
