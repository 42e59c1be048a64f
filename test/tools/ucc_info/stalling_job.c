/* Each rank plays its own argument, a string of steps. Then it prints its rank and process, and sleeps.
 *   b       a barrier                  7, 8  an allreduce with that tag     s  wait for the last post
 *   c       a bcast from itself        o     a barrier on a second team     p  a barrier of the ranks 0 and 1
 *   m       300 barriers, finished     w     progress for 0.3 s             f  fork a child that lives on
 *   t       a barrier that times out   r     barriers without end, after the line is printed
 *   x       an init that is refused    d     destroy the second team
 *   v       a message from rank 1 to rank 0 */
#include <stdlib.h>
#include <ucc/api/tutti.h>
#include <unistd.h>

static tutti_world_t *world;
static ucc_team_h second_team;
static ucc_coll_req_h last;
static int32_t numbers[2];

static void require(int holds)
{
    if (!holds)
        exit(1);
}

static void post(ucc_coll_args_t args, ucc_team_h team)
{
    require(ucc_collective_init_and_post(&args, &last, team) == UCC_OK);
}

static void run_barriers(long count)
{
    ucc_coll_args_t barrier = {.coll_type = UCC_COLL_TYPE_BARRIER};
    while (count--)
        require(tutti_collective_run(world->context, world->team, &barrier) == UCC_OK);
}

static void play(char step)
{
    ucc_coll_args_t args = {.coll_type = UCC_COLL_TYPE_BARRIER,
                            .src.info = {&numbers[0], 1, UCC_DT_INT32},
                            .dst.info = {&numbers[1], 1, UCC_DT_INT32},
                            .flags = UCC_COLL_ARGS_FLAG_TIMEOUT,
                            .root = world->rank,
                            .active_set = {0, 1, 2},
                            .tag = (uint64_t)(step - '0')};
    switch (step) {
    case '7':
    case '8':
        args.mask = UCC_COLL_ARGS_FIELD_TAG;
        args.coll_type = UCC_COLL_TYPE_ALLREDUCE;
        break;
    case 'c': args.coll_type = UCC_COLL_TYPE_BCAST; break;
    case 'p': args.mask = UCC_COLL_ARGS_FIELD_ACTIVE_SET; break;
    case 'v':
        args.mask = UCC_COLL_ARGS_FIELD_ACTIVE_SET | UCC_COLL_ARGS_FIELD_TAG;
        args.coll_type = UCC_COLL_TYPE_BCAST;
        args.root = 1;
        args.tag = 5;
        break;
    case 't': args.mask = UCC_COLL_ARGS_FIELD_FLAGS; break;
    case 's': tutti_collective_wait(world->context, last); return;
    case 'x':
        args.coll_type = UCC_COLL_TYPE_BCAST;
        args.root = world->size;
        require(ucc_collective_init(&args, &last, world->team) != UCC_OK);
        return;
    case 'd': require(ucc_team_destroy(second_team) == UCC_OK); return;
    case 'm': run_barriers(300); return;
    case 'w':
        for (int i = 0; i < 300; i++, usleep(1000))
            ucc_context_progress(world->context);
        return;
    case 'f':
        if (fork() == 0)
            _exit((int)sleep(100));
        return;
    case 'b':
    case 'o': break;
    default: return;
    }
    post(args, step == 'o' ? second_team : world->team);
}

int main(int argc, char **argv)
{
    require(tutti_world_create(UCC_THREAD_SINGLE, NULL, &world) == UCC_OK && argc == (int)world->size + 1);
    ucc_team_params_t params = {.mask = UCC_TEAM_PARAM_FIELD_EP | UCC_TEAM_PARAM_FIELD_EP_RANGE |
                                        UCC_TEAM_PARAM_FIELD_EP_MAP | UCC_TEAM_PARAM_FIELD_ID,
                                .ep = world->rank,
                                .ep_map = {UCC_EP_MAP_FULL, world->size},
                                .id = 55};
    require(ucc_team_create_post(&world->context, 1, &params, &second_team) == UCC_OK);
    while (ucc_team_create_test(second_team) == UCC_INPROGRESS)
        continue;
    const char *steps = argv[world->rank + 1];
    for (const char *step = steps; *step; step++)
        play(*step);
    dprintf(STDOUT_FILENO, "ready %u %d\n", world->rank, (int)getpid());
    if (strchr(steps, 'r'))
        run_barriers(-1);
    return (int)sleep(100);
}
