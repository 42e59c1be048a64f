/* Shared memory as a link: each transfer is a run of its own. */
#include "plan/link.h"

#include "tl/shm/run.h"

struct shm_transfer {
    struct shm_run run;
    struct route route;
};

static struct shm_run *begin(struct transfer *transfer)
{
    struct shm_transfer *state = transfer_state(transfer);
    struct task *task = transfer->task;
    struct shm *shm = shm_of(task->group->fabric);
    state->route = shm_route(shm, task->group, transfer->peer);
    state->run = (struct shm_run){task, shm, &state->route, &state->route, .label = transfer->label};
    run_open(&state->run);
    return &state->run;
}

static void ended(struct shm_run *run)
{
    transfer_done(transfer_of_state(run));
}

static ucc_status_t link_send(struct transfer *transfer)
{
    struct shm_run *run = begin(transfer);
    run_send(run, 0, transfer->buffer, transfer->bytes, SEND_BUSY);
    return run_await(run, ended);
}

static ucc_status_t link_receive(struct transfer *transfer)
{
    struct shm_run *run = begin(transfer);
    run_receive(run, 0, transfer->buffer, transfer->bytes);
    return run_await(run, ended);
}

static ucc_status_t link_cancel(struct transfer *transfer)
{
    run_cancel(transfer_state(transfer));
    return UCC_OK;
}

const struct link shm_link = {sizeof(struct shm_transfer), SCORE_HOST, true, link_send, link_receive, link_cancel};
