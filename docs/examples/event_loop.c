/* One poll loop serves a collective and a timer of the program's own, and sleeps in between:
 *     tutti_run -n 3 ./event_loop */
#include <poll.h>
#include <stdio.h>
#include <sys/timerfd.h>
#include <ucc/api/tutti.h>
#include <unistd.h>

int main(void)
{
    tutti_world_t *world;
    struct pollfd watched[2] = {{.events = POLLIN}, {timerfd_create(CLOCK_MONOTONIC, 0), POLLIN, 0}};
    if (tutti_world_create(UCC_THREAD_SINGLE, NULL, &world) != UCC_OK ||
        tutti_context_descriptor(world->context, &watched[0].fd) != UCC_OK)
        return 1;

    uint32_t count = 1;
    ucc_coll_args_t args = {.mask = UCC_COLL_ARGS_FIELD_FLAGS,
                            .flags = UCC_COLL_ARGS_FLAG_IN_PLACE,
                            .coll_type = UCC_COLL_TYPE_ALLREDUCE,
                            .dst.info = {&count, 1, UCC_DT_UINT32, UCC_MEMORY_TYPE_HOST},
                            .op = UCC_OP_SUM};
    ucc_coll_req_h request;
    if (ucc_collective_init(&args, &request, world->team) != UCC_OK)
        return 1;

    /* Each rank posts when its timer fires, one after another. */
    timerfd_settime(watched[1].fd, 0, &(struct itimerspec){.it_value.tv_nsec = 1 + world->rank % 20 * 40000000L}, NULL);
    ucc_status_t status;
    while ((status = ucc_collective_test(request)) > UCC_OK) {
        ucc_status_t armed = tutti_context_arm(world->context);
        if (armed < 0 || poll(watched, 2, armed == UCC_OK ? -1 : 0) < 0)
            return 1;
        uint64_t expiries;
        if (watched[1].revents &&
            (read(watched[1].fd, &expiries, sizeof expiries) < 0 || ucc_collective_post(request) != UCC_OK))
            return 1;
    }

    int is_right = status == UCC_OK && count == world->size;
    printf("rank %u has counted %u ranks\n", world->rank, count);
    ucc_collective_finalize(request);
    return tutti_world_destroy(world) != UCC_OK || !is_right;
}
