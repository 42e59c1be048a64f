/* Known calls for tools to watch. The argument names one of the scenes at the end. */
#include "check.h"

#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

static tutti_world_t *world;
static ucc_coll_args_t barrier = {.coll_type = UCC_COLL_TYPE_BARRIER};

static ucc_status_t run(ucc_coll_args_t *args)
{
    return tutti_collective_run(world->context, world->team, args);
}

static void two_libraries(void)
{
    ucc_lib_h lib;
    ucc_coll_req_h request;
    CHECK(ucc_init(&(ucc_lib_params_t){0}, NULL, &lib) == UCC_OK && ucc_finalize(lib) == UCC_OK);
    CHECK(run(&barrier) == UCC_OK);
    CHECK(ucc_collective_init_and_post(&barrier, &request, world->team) == UCC_OK);
    CHECK(tutti_collective_wait(world->context, request) == UCC_OK && ucc_collective_finalize(request) == UCC_OK);
}

static void finalize_from_callback(void *data, ucc_status_t status)
{
    ucc_coll_req_h *request = data;
    CHECK(status == UCC_OK && ucc_collective_finalize(*request) == UCC_OK);
    *request = NULL;
}

/* 3 allreduces of 12 bytes on one request, and an empty and a 100-byte bcast that finalize themselves. */
static void reused_and_self_finalizing(void)
{
    int32_t numbers[25] = {1, 1, 1}, size = (int32_t)world->size;
    ucc_coll_req_h request;
    ucc_coll_args_t args = sum_in_place(numbers, 3);
    args.flags |= UCC_COLL_ARGS_FLAG_PERSISTENT;
    CHECK(ucc_collective_init(&args, &request, world->team) == UCC_OK);
    for (int i = 0; i < 3; i++)
        CHECK(ucc_collective_post(request) == UCC_OK && tutti_collective_wait(world->context, request) == UCC_OK);
    CHECK(ucc_collective_finalize(request) == UCC_OK && numbers[2] == size * size * size);

    for (size_t count = 0; count <= 25; count += 25) {
        args = (ucc_coll_args_t){UCC_COLL_ARGS_FIELD_CB, UCC_COLL_TYPE_BCAST,
                                 .src.info = {numbers, count, UCC_DT_INT32}, .cb = {finalize_from_callback, &request}};
        CHECK(ucc_collective_init_and_post(&args, &request, world->team) == UCC_OK);
        while (request)
            ucc_context_progress(world->context);
    }
}

/* 2 barriers at once, and calls that are refused and must leave no trace. */
static void overlapping_and_refused(void)
{
    ucc_coll_req_h requests[2];
    for (int i = 0; i < 2; i++)
        CHECK(ucc_collective_init_and_post(&barrier, &requests[i], world->team) == UCC_OK);
    for (int i = 0; i < 2; i++) {
        CHECK(ucc_collective_post(requests[i]) == UCC_ERR_INVALID_PARAM);
        while (ucc_collective_finalize(requests[i]) != UCC_OK)
            CHECK(tutti_collective_wait(world->context, requests[i]) == UCC_OK);
    }
    ucc_coll_args_t bad_root = {.coll_type = UCC_COLL_TYPE_FANIN, .root = world->size};
    CHECK(ucc_collective_init_and_post(&bad_root, &requests[0], world->team) == UCC_ERR_INVALID_PARAM);
    CHECK(ucc_collective_init(NULL, &requests[0], world->team) == UCC_ERR_INVALID_PARAM);
    CHECK(ucc_collective_post(NULL) == UCC_ERR_INVALID_PARAM && ucc_collective_finalize(NULL) == UCC_ERR_INVALID_PARAM);
}

/* Rank 1 is late. It ends as Open MPI does, with nothing destroyed, and in another folder. */
static void mixed(void)
{
    CHECK(run(&barrier) == UCC_OK);
    if (world->rank == 1)
        usleep(600000);
    overlapping_and_refused();
    reused_and_self_finalizing();
    CHECK(chdir("/") == 0);
    exit(0);
}

/* The progress thread runs the callbacks while this one posts again and finalizes. */
static void threads(void)
{
    for (int i = 0; i < 100; i++) {
        ucc_coll_req_h request;
        int32_t number = 1;
        ucc_coll_args_t args = sum_in_place(&number, 1);
        args.flags |= UCC_COLL_ARGS_FLAG_PERSISTENT;
        CHECK(ucc_collective_init(&args, &request, world->team) == UCC_OK);
        for (int post = 0; post < 2; post++) {
            CHECK(ucc_collective_post(request) == UCC_OK);
            while (ucc_collective_test(request) == UCC_INPROGRESS)
                sched_yield();
        }
        CHECK(ucc_collective_finalize(request) == UCC_OK && number == (int32_t)(world->size * world->size));
    }
}

/* More than the timeline buffers, and a child whose exit must not write them again. */
static void many(void)
{
    for (int i = 0; i < 20000; i++)
        CHECK(run(&barrier) == UCC_OK);
    pid_t child = fork();
    if (child == 0)
        exit(0);
    CHECK(waitpid(child, NULL, 0) == child);
}

/* For two ranks, with rank 0 as the root. A block has 2 bytes; in the v forms rank 0's has 1 and rank 1's has 4. */
static void blocks(void)
{
    static const ucc_coll_type_t plain[] = {UCC_COLL_TYPE_ALLGATHER, UCC_COLL_TYPE_GATHER, UCC_COLL_TYPE_SCATTER};
    char in[8] = "", out[8];
    for (size_t i = 0; i < 3; i++) {
        int spreads = plain[i] == UCC_COLL_TYPE_SCATTER;
        CHECK(run(&(ucc_coll_args_t){.coll_type = plain[i],
                                     .src.info = {in, spreads ? 4 : 2, UCC_DT_INT8},
                                     .dst.info = {out, spreads ? 2 : 4, UCC_DT_INT8}}) == UCC_OK);
    }
    uint64_t counts[] = {1, 4}, starts[] = {0, 4}, mine = counts[world->rank], each_mine[] = {mine, mine};
    ucc_coll_args_t args = {UCC_COLL_ARGS_FIELD_FLAGS, UCC_COLL_TYPE_GATHERV, .src.info = {in, mine, UCC_DT_INT8},
                            .dst.info_v = {out, counts, starts, UCC_DT_INT8},
                            .flags = UCC_COLL_ARGS_FLAG_COUNT_64BIT | UCC_COLL_ARGS_FLAG_DISPLACEMENTS_64BIT};
    CHECK(run(&args) == UCC_OK);
    args.coll_type = UCC_COLL_TYPE_ALLTOALLV;
    args.src.info_v = (ucc_coll_buffer_info_v_t){in, each_mine, starts, UCC_DT_INT8};
    CHECK(run(&args) == UCC_OK);
    args.coll_type = UCC_COLL_TYPE_SCATTERV;
    args.src.info_v.counts = counts;
    args.dst.info = (ucc_coll_buffer_info_t){out, mine, UCC_DT_INT8};
    CHECK(run(&args) == UCC_OK);
}

/* Rank 1 never comes to the barrier. */
static void absent(void)
{
    if (world->rank == 0)
        CHECK(run(&barrier) == UCC_ERR_TIMED_OUT);
    else
        sleep(1);
}

static void terminated(void)
{
    CHECK(run(&barrier) == UCC_OK);
    CHECK(raise(SIGTERM) == 0);
    sleep(30);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {
        {"two_libraries", two_libraries}, {"mixed", mixed},  {"threads", threads}, {"many", many}, {"absent", absent},
        {"terminated", terminated},       {"blocks", blocks}};
    if (argc != 2 || tutti_world_create(UCC_THREAD_MULTIPLE, NULL, &world) != UCC_OK)
        return 1;
    for (size_t i = 0; i < sizeof scenes / sizeof scenes[0]; i++)
        if (strcmp(argv[1], scenes[i].name) == 0)
            scenes[i].play();
    return tutti_world_destroy(world) != UCC_OK;
}
