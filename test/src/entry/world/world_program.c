/* world_program SCENARIO: what world_test.py runs under each launcher. Prints "rank R of N is done" on success. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <ucc/api/tutti.h>
#include <unistd.h>

#define EXPECT(condition) expect(condition, #condition, __LINE__)

static tutti_world_t *world;

static void expect(int holds, const char *condition, int line)
{
    if (!holds) {
        fprintf(stderr, "line %d: expected %s\n", line, condition);
        exit(1);
    }
}

static unsigned char pattern(uint32_t rank, size_t length, size_t i)
{
    return (unsigned char)((size_t)rank * 31 + length + i * 7 + (i >> 8));
}

static ucc_status_t exchange(size_t length)
{
    unsigned char *mine = malloc(length + 1), *all = malloc(length * world->size + 1);
    EXPECT(mine && all);
    for (size_t i = 0; i < length; i++)
        mine[i] = pattern(world->rank, length, i);
    void *request, *second;
    ucc_status_t status = world->oob.allgather(mine, all, length, world->oob.coll_info, &request);
    if (status == UCC_OK) {
        if (length == 1)
            EXPECT(world->oob.allgather(mine, all, length, world->oob.coll_info, &second) == UCC_ERR_INVALID_PARAM);
        while ((status = world->oob.req_test(request)) == UCC_INPROGRESS)
            continue;
        world->oob.req_free(request);
    }
    for (size_t i = 0; status == UCC_OK && i < length * world->size; i++)
        EXPECT(all[i] == pattern((uint32_t)(i / length), length, i % length));
    free(mine);
    free(all);
    return status;
}

static void sum_ranks(const tutti_world_t *in)
{
    uint32_t mine = in->rank + 1, sum = 0;
    ucc_coll_args_t args = {.coll_type = UCC_COLL_TYPE_ALLREDUCE,
                            .src.info = {&mine, 1, UCC_DT_UINT32, UCC_MEMORY_TYPE_HOST},
                            .dst.info = {&sum, 1, UCC_DT_UINT32, UCC_MEMORY_TYPE_HOST},
                            .op = UCC_OP_SUM};
    EXPECT(tutti_collective_run(in->context, in->team, &args) == UCC_OK);
    EXPECT(sum == in->size * (in->size + 1) / 2);
}

static void use_a_second_world(void)
{
    tutti_world_t *second;
    EXPECT(tutti_world_create(UCC_THREAD_MULTIPLE, NULL, &second) == UCC_OK);
    ucc_lib_attr_t attributes = {.mask = UCC_LIB_ATTR_FIELD_THREAD_MODE};
    EXPECT(ucc_lib_get_attr(second->lib, &attributes) == UCC_OK && attributes.thread_mode == UCC_THREAD_MULTIPLE);
    EXPECT(second->rank == world->rank && second->size == world->size && second->context != world->context);
    sum_ranks(second);
    EXPECT(tutti_world_destroy(second) == UCC_OK);
}

static void use_everything(void)
{
    static const size_t lengths[] = {0, 1, 1000, 1 << 20, 8};
    sum_ranks(world);
    pid_t child = fork();
    if (child == 0)
        exit(0);
    EXPECT(waitpid(child, NULL, 0) == child);
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++)
        EXPECT(exchange(lengths[i]) == UCC_OK);
    use_a_second_world();
    EXPECT(tutti_world_destroy(world) == UCC_OK);
    EXPECT(tutti_world_create(UCC_THREAD_FUNNELED, NULL, &world) == UCC_OK);
    sum_ranks(world);
    EXPECT(tutti_world_create(UCC_THREAD_SINGLE, NULL, NULL) == UCC_ERR_INVALID_PARAM);
    EXPECT(tutti_world_destroy(NULL) == UCC_ERR_INVALID_PARAM);
}

/* It is killed while the others wait for it, or has left before they begin. */
static void lose_rank_1(int by_signal)
{
    EXPECT(exchange(8) == UCC_OK);
    sum_ranks(world);
    if (by_signal == (world->rank == 1))
        usleep(200000);
    if (world->rank != 1) {
        EXPECT(exchange(8) == UCC_ERR_IO_ERROR);
        EXPECT(exchange(8) == UCC_ERR_IO_ERROR);
        return;
    }
    if (by_signal)
        raise(SIGKILL);
}

/* A file or socket in their place would take the byte, or give another error. */
static void expect_closed_descriptors(void)
{
    sum_ranks(world);
    for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++)
        EXPECT(write(descriptor, "x", 1) < 0 && errno == EBADF && read(descriptor, (char[1]){0}, 1) < 0 &&
               errno == EBADF);
}

int main(int argc, char **argv)
{
    const char *scenario = argc > 1 ? argv[1] : "";
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (tutti_world_create(UCC_THREAD_SINGLE, NULL, &world) != UCC_OK)
        return 3;
    if (strcmp(scenario, "everything") == 0)
        use_everything();
    else if (strcmp(scenario, "kill") == 0 || strcmp(scenario, "leave") == 0)
        lose_rank_1(strcmp(scenario, "kill") == 0);
    else if (strcmp(scenario, "closed") == 0)
        expect_closed_descriptors();
    else if (strcmp(scenario, "lengths") == 0)
        EXPECT(exchange(8 + world->rank) == UCC_ERR_INVALID_PARAM);
    else
        sum_ranks(world);
    printf("rank %u of %u is done\n", world->rank, world->size);
    return strcmp(scenario, "no-destroy") != 0 && tutti_world_destroy(world) != UCC_OK;
}
