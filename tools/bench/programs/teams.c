/* Times how long 2 ranks need to create a team from a map and an id, as Open MPI does for each communicator, run one
 * 8-byte allreduce on it and destroy it. UCC's own library can run this too. */
#include "../harness/calls.h"
#include "../harness/job.h"
#include "../harness/timing.h"

enum { TEAMS_IN_BATCH = 200, FIRST_ID = 100 };

static double batch(int number, void *argument)
{
    const struct job_rank *self = argument;
    ucc_ep_map_t everyone = {.type = UCC_EP_MAP_FULL, .ep_num = self->job->size};
    double start = now();
    for (int64_t id = FIRST_ID; id < FIRST_ID + TEAMS_IN_BATCH; id++) {
        ucc_team_h team = create_team(self->context, mapped_team(self->rank, everyone, id));
        int64_t in = id + number + self->rank, out = 0;
        finish_collective(self->context, post_collective(team, sum_of(&in, &out, 1, UCC_DT_INT64)));
        require(out == 2 * (id + number) + 1 ? UCC_OK : UCC_ERR_NO_MESSAGE, "a sum is wrong");
        destroy_team(self->context, team);
    }
    return job_largest(self, (now() - start) / TEAMS_IN_BATCH);
}

static void time_teams(const struct job_rank *self, size_t batches)
{
    time_batches(self->rank, "team", 8, (int)batches, batch, (void *)self);
}

int main(void)
{
    return job_fork(2, time_teams, 15);
}
