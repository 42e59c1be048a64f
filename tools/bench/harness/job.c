#include "job.h"

#include <stdlib.h>
#include <string.h>

static ucc_status_t allgather(void *mine, void *all, size_t bytes, void *info, void **request)
{
    struct job_rank *member = *request = info;
    struct job *job = member->job;
    member->offered = mine;
    pthread_barrier_wait(&job->barrier);
    for (const struct job_rank *each = job->members; each < job->members + job->size; each++)
        memmove((char *)all + each->context_rank * bytes, each->offered, bytes);
    pthread_barrier_wait(&job->barrier);
    return UCC_OK;
}

static ucc_status_t at_once(void *request)
{
    return request ? UCC_OK : UCC_ERR_INVALID_PARAM;
}

static void *create_context(void *argument)
{
    struct job_rank *member = argument;
    require(ucc_init(&(ucc_lib_params_t){0}, NULL, &member->lib), "library");
    ucc_context_config_h config;
    require(ucc_context_config_read(member->lib, NULL, &config), "settings");
    require(ucc_context_config_modify(config, NULL, "SYNTHETIC_TOPOLOGY", member->job->topology), "topology");
    ucc_context_params_t params = {
        .mask = UCC_CONTEXT_PARAM_FIELD_OOB,
        .oob = {allgather, at_once, at_once, member, member->job->size, member->context_rank}};
    require(ucc_context_create(member->lib, &params, config, &member->context), "context");
    ucc_context_config_release(config);
    return NULL;
}

static uint64_t scrambled(uint64_t rank, void *job)
{
    return rank * 37 % ((struct job *)job)->size;
}

void job_start(struct job *job, unsigned size, const char *topology)
{
    *job = (struct job){size, topology};
    pthread_barrier_init(&job->barrier, NULL, size);
    pthread_t threads[MOST_RANKS];
    for (unsigned rank = 0; rank < size; rank++) {
        job->members[rank] = (struct job_rank){job, scrambled(rank, job)};
        int error = pthread_create(&threads[rank], NULL, create_context, &job->members[rank]);
        require(error ? UCC_ERR_NO_RESOURCE : UCC_OK, "thread");
    }
    for (unsigned rank = 0; rank < size; rank++)
        pthread_join(threads[rank], NULL);
    for (unsigned rank = 0; rank < size; rank++) {
        struct job_rank *member = &job->members[rank];
        ucc_team_params_t params = {
            .mask = UCC_TEAM_PARAM_FIELD_EP | UCC_TEAM_PARAM_FIELD_EP_RANGE | UCC_TEAM_PARAM_FIELD_EP_MAP |
                    UCC_TEAM_PARAM_FIELD_ID,
            .ep = rank,
            .ep_range = UCC_COLLECTIVE_EP_RANGE_CONTIG,
            .ep_map = {.type = UCC_EP_MAP_CB, .ep_num = size, .cb = {scrambled, job}},
        };
        require(ucc_team_create_post(&member->context, 1, &params, &member->team), "team");
        require(ucc_team_create_test(member->team), "team");
    }
}

void job_end(struct job *job)
{
    for (struct job_rank *member = job->members; member < job->members + job->size; member++) {
        require(ucc_team_destroy(member->team), "team");
        require(ucc_context_destroy(member->context), "context");
        require(ucc_finalize(member->lib), "library");
    }
    pthread_barrier_destroy(&job->barrier);
}
