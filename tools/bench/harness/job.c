#include "job.h"

#include "calls.h"

#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

struct board {
    pthread_barrier_t barrier;
    char bytes[MOST_RANKS << 16];
};

static void open_board(struct job *job)
{
    job->board = mmap(NULL, sizeof *job->board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (job->board == MAP_FAILED)
        err(1, "shared memory");
    pthread_barrierattr_t shared;
    pthread_barrierattr_init(&shared);
    pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&job->board->barrier, &shared, job->size);
}

static ucc_status_t allgather(void *mine, void *all, size_t bytes, void *info, void **request)
{
    const struct job_rank *self = *request = info;
    struct board *board = self->job->board;
    if (bytes * self->job->size > sizeof board->bytes)
        return UCC_ERR_NO_RESOURCE;
    memcpy(board->bytes + self->context_rank * bytes, mine, bytes);
    pthread_barrier_wait(&board->barrier);
    memcpy(all, board->bytes, bytes * self->job->size);
    pthread_barrier_wait(&board->barrier);
    return UCC_OK;
}

static ucc_status_t at_once(void *request)
{
    return request ? UCC_OK : UCC_ERR_INVALID_PARAM;
}

static ucc_oob_coll_t oob_of(struct job_rank *self)
{
    return (ucc_oob_coll_t){allgather, at_once, at_once, self, self->job->size, self->context_rank};
}

double job_largest(const struct job_rank *self, double value)
{
    double all[MOST_RANKS];
    void *request;
    require(allgather(&value, all, sizeof value, (void *)self, &request), "exchange");
    for (unsigned i = 0; i < self->job->size; i++)
        value = all[i] > value ? all[i] : value;
    return value;
}

static void *join(void *argument)
{
    struct job_rank *self = argument;
    ucc_lib_config_h lib_config;
    require(ucc_lib_config_read(NULL, NULL, &lib_config), "settings");
    ucc_lib_params_t lib_params = {.mask = UCC_LIB_PARAM_FIELD_THREAD_MODE, .thread_mode = UCC_THREAD_SINGLE};
    /* ucc_init names a symbol that UCC's library lacks. */
    require(ucc_init_version(UCC_API_MAJOR, UCC_API_MINOR, &lib_params, lib_config, &self->lib), "library");
    ucc_lib_config_release(lib_config);

    ucc_context_config_h config;
    require(ucc_context_config_read(self->lib, NULL, &config), "settings");
    if (self->job->topology)
        require(ucc_context_config_modify(config, NULL, "SYNTHETIC_TOPOLOGY", self->job->topology), "topology");
    ucc_context_params_t params = {.mask = UCC_CONTEXT_PARAM_FIELD_OOB, .oob = oob_of(self)};
    require(ucc_context_create(self->lib, &params, config, &self->context), "context");
    ucc_context_config_release(config);
    return NULL;
}

static void leave(const struct job_rank *self)
{
    destroy_team(self->context, self->team);
    require(ucc_context_destroy(self->context), "context");
    require(ucc_finalize(self->lib), "library");
}

static uint64_t scrambled(uint64_t rank, void *job)
{
    return rank * 37 % ((struct job *)job)->size;
}

void job_start(struct job *job, unsigned size, const char *topology)
{
    *job = (struct job){size, topology};
    open_board(job);
    pthread_t threads[MOST_RANKS];
    for (unsigned rank = 0; rank < size; rank++) {
        job->members[rank] = (struct job_rank){job, rank, scrambled(rank, job)};
        require(pthread_create(&threads[rank], NULL, join, &job->members[rank]) ? UCC_ERR_NO_RESOURCE : UCC_OK,
                "thread");
    }
    for (unsigned rank = 0; rank < size; rank++)
        pthread_join(threads[rank], NULL);
    ucc_ep_map_t map = {.type = UCC_EP_MAP_CB, .ep_num = size, .cb = {scrambled, job}};
    for (unsigned rank = 0; rank < size; rank++)
        job->members[rank].team = create_team(job->members[rank].context, mapped_team(rank, map, 0));
}

void job_end(struct job *job)
{
    for (unsigned rank = 0; rank < job->size; rank++)
        leave(&job->members[rank]);
    munmap(job->board, sizeof *job->board);
}

static void take_a_core(const struct job_rank *self)
{
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0 || (unsigned)CPU_COUNT(&allowed) < self->job->size)
        return;
    for (int cpu = 0, seen = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed) && seen++ != self->rank)
            CPU_CLR(cpu, &allowed);
    sched_setaffinity(0, sizeof allowed, &allowed);
}

int job_fork(unsigned size, void (*body)(const struct job_rank *self, size_t amount), size_t amount)
{
    struct job job = {size};
    open_board(&job);
    for (unsigned rank = 0; rank < size; rank++) {
        pid_t child = fork();
        if (child < 0)
            err(1, "fork");
        if (child)
            continue;
        /* When one rank fails the parent returns, and that ends the others. */
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        struct job_rank self = {&job, rank, rank};
        take_a_core(&self);
        join(&self);
        self.team =
            create_team(self.context, (ucc_team_params_t){.mask = UCC_TEAM_PARAM_FIELD_OOB, .oob = oob_of(&self)});
        body(&self, amount);
        leave(&self);
        exit(0);
    }
    for (int status; wait(&status) > 0;)
        if (status != 0)
            return 1;
    return 0;
}
