#include "ranks.h"

#include <pthread.h>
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
    char bytes[1 << 20];
};

static ucc_status_t allgather(void *mine, void *all, size_t size, void *info, void **request)
{
    const struct rank *rank = info;
    if (size * rank->count > sizeof rank->board->bytes)
        return UCC_ERR_NO_RESOURCE;
    memcpy(rank->board->bytes + rank->index * size, mine, size);
    pthread_barrier_wait(&rank->board->barrier);
    memcpy(all, rank->board->bytes, size * rank->count);
    pthread_barrier_wait(&rank->board->barrier);
    *request = info;
    return UCC_OK;
}

static ucc_status_t finished(void *request)
{
    (void)request;
    return UCC_OK;
}

double largest(const struct rank *rank, double value)
{
    double all[MOST_RANKS];
    void *request;
    require(allgather(&value, all, sizeof value, (void *)rank, &request), "exchange");
    for (int i = 0; i < rank->count; i++)
        value = all[i] > value ? all[i] : value;
    return value;
}

static void take_a_core(const struct rank *rank)
{
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0 || CPU_COUNT(&allowed) < rank->count)
        return;
    for (int cpu = 0, seen = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed) && seen++ != rank->index)
            CPU_CLR(cpu, &allowed);
    sched_setaffinity(0, sizeof allowed, &allowed);
}

static void run_rank(struct rank *rank, void (*body)(const struct rank *, size_t), size_t amount)
{
    take_a_core(rank);
    ucc_lib_config_h lib_config;
    ucc_lib_h lib;
    require(ucc_lib_config_read(NULL, NULL, &lib_config), "settings");
    ucc_lib_params_t lib_params = {.mask = UCC_LIB_PARAM_FIELD_THREAD_MODE, .thread_mode = UCC_THREAD_SINGLE};
    require(ucc_init_version(UCC_API_MAJOR, UCC_API_MINOR, &lib_params, lib_config, &lib), "library");
    ucc_lib_config_release(lib_config);

    ucc_oob_coll_t oob = {allgather, finished, finished, rank, rank->count, rank->index};
    ucc_context_config_h config;
    require(ucc_context_config_read(lib, NULL, &config), "settings");
    ucc_context_params_t context_params = {.mask = UCC_CONTEXT_PARAM_FIELD_OOB, .oob = oob};
    require(ucc_context_create(lib, &context_params, config, &rank->context), "context");
    ucc_context_config_release(config);

    ucc_team_params_t team_params = {.mask = UCC_TEAM_PARAM_FIELD_OOB, .oob = oob};
    ucc_status_t status = ucc_team_create_post(&rank->context, 1, &team_params, &rank->team);
    while (status >= UCC_OK && (status = ucc_team_create_test(rank->team)) == UCC_INPROGRESS)
        ucc_context_progress(rank->context);
    require(status, "team");

    body(rank, amount);
    require(ucc_team_destroy(rank->team), "team");
    require(ucc_context_destroy(rank->context), "context");
    require(ucc_finalize(lib), "library");
}

int run_ranks(int count, void (*body)(const struct rank *rank, size_t amount), size_t amount)
{
    struct board *board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    require(board == MAP_FAILED ? UCC_ERR_NO_MEMORY : UCC_OK, "shared memory");
    pthread_barrierattr_t shared;
    pthread_barrierattr_init(&shared);
    pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&board->barrier, &shared, count);
    for (int index = 0; index < count; index++) {
        pid_t child = fork();
        require(child < 0 ? UCC_ERR_NO_RESOURCE : UCC_OK, "fork");
        if (child == 0) {
            /* When one rank fails the parent returns, and that ends the others. */
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            run_rank(&(struct rank){index, count, .board = board}, body, amount);
            exit(0);
        }
    }
    for (int status; wait(&status) > 0;)
        if (status != 0)
            return 1;
    return 0;
}
