/* Waits for a blocking collective. The MPI cannot wake a sleeper for its own messages, and does not say whether it has
 * any. So sleeps are bounded, and the MPI gets a turn after each. */
#include "offload.h"

#include <math.h>
#include <sys/resource.h>
#include <time.h>

/* A sleep grows with the wait, until the work between two sleeps is a small share of it. */
static const double SHORTEST_SLEEP = 50e-6, SLEEP_PER_WAIT = 1.0 / 16, SHARE_AWAKE = 0.003;

/* An MPI does some of its polling only in every so many turns, so turns are compared in rounds. */
enum { TURNS_PER_ROUND = 16, IDLE_ROUNDS = 4, BUSY_ROUND = 2 };
enum { TURNS_ALONE = 64, MPI_TURNS_PER_TURN = 4 };

static atomic_int windows;

/* The source is this rank, since under ULFM a probe of any other may fail at once. */
void progress_mpi(const struct communicator *communicator)
{
    int found;
    if (communicator->home == &offload.world)
        PMPI_Iprobe(offload.world_rank, 0, offload.own_world, &found, MPI_STATUS_IGNORE);
    else if (communicator->comm != MPI_COMM_NULL)
        PMPI_Iprobe(communicator->rank, 0, communicator->comm, &found, MPI_STATUS_IGNORE);
}

static void give_mpi_a_turn(struct communicator *communicator)
{
    progress_mpi(communicator);
    if (ask_if_revoked && communicator_is_revoked(communicator))
        communicator_abort(communicator, MPI_ERR_OTHER);
}

static bool runs_after(ucc_coll_req_h request, double seconds)
{
    return tutti_collective_wait_for(request, seconds) == UCC_INPROGRESS;
}

static long preemptions(void)
{
    struct rusage usage;
    return getrusage(RUSAGE_THREAD, &usage) ? 0 : usage.ru_nivcsw;
}

/* Messages take many steps and follow each other, so this goes on while the MPI finds work: which shows in the time
 * that it takes. That means nothing once another process has had the core, as when the MPI yields. */
static void serve_mpi(struct communicator *communicator, ucc_coll_req_h request)
{
    static _Thread_local double shortest = INFINITY;
    long before = preemptions();
    double busy_until = 0;
    for (unsigned idle_rounds = 0; runs_after(request, 0);) {
        double start = seconds_of(CLOCK_MONOTONIC);
        for (int turn = 0; turn < TURNS_PER_ROUND; turn++)
            give_mpi_a_turn(communicator);
        double end = seconds_of(CLOCK_MONOTONIC), round = end - start;
        shortest = round < shortest ? round : shortest;
        if (preemptions() != before)
            return;
        idle_rounds = round > BUSY_ROUND * shortest ? 0 : idle_rounds + 1;
        /* The peer may take as long over its step. */
        busy_until = idle_rounds ? busy_until : end + round;
        if (idle_rounds >= IDLE_ROUNDS && end >= busy_until)
            return;
    }
}

static double shorter(double a, double b)
{
    return a < b ? a : b;
}

static uint64_t sleeps(const struct communicator *communicator)
{
    tutti_wait_counts_t counts = {0};
    tutti_context_wait_counts(communicator->home->context, &counts);
    return counts.sleeps;
}

static void await_long(struct communicator *communicator, ucc_coll_req_h request)
{
    /* While the library spins, for ever if it is set to, the MPI's turns are not rationed. */
    for (uint64_t before = sleeps(communicator); sleeps(communicator) == before;) {
        give_mpi_a_turn(communicator);
        if (!runs_after(request, SHORTEST_SLEEP))
            return;
    }
    double start = seconds_of(CLOCK_MONOTONIC), used = seconds_of(CLOCK_THREAD_CPUTIME_ID), usual_cost = 0;
    for (double sleep = SHORTEST_SLEEP; runs_after(request, sleep);) {
        if (sleep < 4 * SHORTEST_SLEEP)
            give_mpi_a_turn(communicator);
        else
            serve_mpi(communicator, request);
        /* One that the MPI's work has made dear says little about the next. */
        double cost = seconds_of(CLOCK_THREAD_CPUTIME_ID) - used;
        usual_cost = usual_cost ? shorter(cost, usual_cost * 1.25) : cost;
        used += cost;
        sleep =
            SHORTEST_SLEEP + shorter((seconds_of(CLOCK_MONOTONIC) - start) * SLEEP_PER_WAIT, usual_cost / SHARE_AWAKE);
    }
}

void await_request(struct communicator *communicator, ucc_coll_req_h request)
{
    /* Only this thread moves the MPI's messages, and another rank's access to a window may need a turn of it. So it
     * spins as the MPI would, once a short collective has had its chance. */
    if (communicator->uses_messenger || atomic_load_explicit(&windows, memory_order_relaxed)) {
        for (unsigned turns = 1; ucc_collective_test(request) == UCC_INPROGRESS; turns++) {
            if (turns <= TURNS_ALONE || communicator->uses_messenger || turns % MPI_TURNS_PER_TURN == 0)
                tutti_context_advance(communicator->home->context);
            if (turns > TURNS_ALONE && (!communicator->uses_messenger || turns % TURNS_ALONE == 0))
                give_mpi_a_turn(communicator);
        }
        return;
    }
    if (runs_after(request, SHORTEST_SLEEP))
        await_long(communicator, request);
}

static int never(void *unused)
{
    (void)unused;
    return false;
}

void await_mpi_request(MPI_Request *request)
{
    const double longest_sleep = 0.02;
    double start = seconds_of(CLOCK_MONOTONIC);
    may_call_mpi = true;
    for (int done = false; REAL(Test)(request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done;) {
        double sleep = windows ? 0 : (seconds_of(CLOCK_MONOTONIC) - start) * SLEEP_PER_WAIT;
        tutti_context_wait(offload.world.context, never, NULL, shorter(sleep, longest_sleep));
    }
    may_call_mpi = false;
}

static int forget_window(MPI_Win window, int key, void *attribute, void *unused)
{
    (void)window, (void)key, (void)attribute, (void)unused;
    windows--;
    return MPI_SUCCESS;
}

/* By an attribute, so that a window counts until it is freed under whichever name. */
static int note_window(int error, const MPI_Win *window)
{
    int key;
    if (error != MPI_SUCCESS)
        return error;
    windows++;
    if (PMPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, forget_window, &key, NULL) == MPI_SUCCESS) {
        PMPI_Win_set_attr(*window, key, NULL);
        PMPI_Win_free_keyval(&key);
    }
    return MPI_SUCCESS;
}

int OURS(Win_create)(void *base, MPI_Aint size, int disp_unit, MPI_Info info, MPI_Comm comm, MPI_Win *win)
{
    return note_window(REAL(Win_create)(base, size, disp_unit, info, comm, win), win);
}

int OURS(Win_allocate)(MPI_Aint size, int disp_unit, MPI_Info info, MPI_Comm comm, void *baseptr, MPI_Win *win)
{
    return note_window(REAL(Win_allocate)(size, disp_unit, info, comm, baseptr, win), win);
}

int OURS(Win_allocate_shared)(MPI_Aint size, int disp_unit, MPI_Info info, MPI_Comm comm, void *baseptr, MPI_Win *win)
{
    return note_window(REAL(Win_allocate_shared)(size, disp_unit, info, comm, baseptr, win), win);
}

int OURS(Win_create_dynamic)(MPI_Info info, MPI_Comm comm, MPI_Win *win)
{
    return note_window(REAL(Win_create_dynamic)(info, comm, win), win);
}

#if MPI_VERSION >= 4

int OURS(Win_create_c)(void *base, MPI_Aint size, MPI_Aint disp_unit, MPI_Info info, MPI_Comm comm, MPI_Win *win)
{
    return note_window(REAL(Win_create_c)(base, size, disp_unit, info, comm, win), win);
}

int OURS(Win_allocate_c)(MPI_Aint size, MPI_Aint disp_unit, MPI_Info info, MPI_Comm comm, void *baseptr, MPI_Win *win)
{
    return note_window(REAL(Win_allocate_c)(size, disp_unit, info, comm, baseptr, win), win);
}

int OURS(Win_allocate_shared_c)(MPI_Aint size, MPI_Aint disp_unit, MPI_Info info, MPI_Comm comm, void *baseptr,
                                MPI_Win *win)
{
    return note_window(REAL(Win_allocate_shared_c)(size, disp_unit, info, comm, baseptr, win), win);
}

#endif
