/* Conjugate gradients for a heated rod. Its dot products are ordered, so the solution has the same bits wherever the
 * ranks run. To show that, it solves again with its ranks moved. An argument pretends hosts of so many processes:
 *   tutti_run -n 7 ./solver 3 */
#include <stdio.h>
#include <stdlib.h>
#include <ucc/api/tutti.h>

enum { CELLS = 50, MOST_RANKS = 64, STEPS = 200 };

static void check(ucc_status_t status)
{
    if (status != UCC_OK)
        exit(1); /* the library has said why */
}

static ucc_context_h context;

static void run(ucc_team_h team, ucc_coll_type_t type, double *values, size_t count)
{
    ucc_coll_args_t args = {
        .mask = UCC_COLL_ARGS_FIELD_FLAGS, .coll_type = type, .op = UCC_OP_SUM, .flags = UCC_COLL_ARGS_FLAG_IN_PLACE};
    args.dst.info = (ucc_coll_buffer_info_t){.count = count, .datatype = UCC_DT_FLOAT64};
    args.dst.info.buffer = values;
    check(tutti_collective_run(context, team, &args));
}

static double dot(ucc_team_h team, const double *a, const double *b)
{
    double sum = 0;
    for (int i = 0; i < CELLS; i++)
        sum += a[i] * b[i];
    run(team, UCC_COLL_TYPE_ALLREDUCE, &sum, 1);
    return sum;
}

/* The second difference, with the rod's ends held at 0. */
static void apply(ucc_team_h team, size_t rank, size_t size, const double *in, double *out)
{
    double ends[2 * MOST_RANKS + 2] = {0}, *own = ends + 1 + 2 * rank;
    own[0] = in[0];
    own[1] = in[CELLS - 1];
    run(team, UCC_COLL_TYPE_ALLGATHER, ends + 1, 2 * size);
    for (int i = 0; i < CELLS; i++)
        out[i] = 2 * in[i] - (i ? in[i - 1] : own[-1]) - (i + 1 < CELLS ? in[i + 1] : own[2]);
}

/* Gives the square of the solution's norm. */
static double solve(ucc_team_h team, size_t rank, size_t size)
{
    double heat[CELLS] = {0}, residual[CELLS], direction[CELLS], applied[CELLS];
    for (int i = 0; i < CELLS; i++)
        residual[i] = direction[i] = 1.0 / (double)(1 + (rank * CELLS + i) % 97);
    double squared = dot(team, residual, residual);
    for (int step = 0; step < STEPS; step++) {
        apply(team, rank, size, direction, applied);
        double length = squared / dot(team, direction, applied), before = squared;
        for (int i = 0; i < CELLS; i++) {
            heat[i] += length * direction[i];
            residual[i] -= length * applied[i];
        }
        squared = dot(team, residual, residual);
        for (int i = 0; i < CELLS; i++)
            direction[i] = residual[i] + squared / before * direction[i];
    }
    return dot(team, heat, heat);
}

/* Rank r of this team is the process `shift` places further on. */
static double solve_moved(const tutti_world_t *world, size_t shift, uint64_t flags)
{
    uint64_t processes[MOST_RANKS], rank = (world->rank + world->size - shift) % world->size;
    for (size_t i = 0; i < world->size; i++)
        processes[i] = (i + shift) % world->size;
    ucc_team_params_t params = {UCC_TEAM_PARAM_FIELD_EP | UCC_TEAM_PARAM_FIELD_EP_RANGE | UCC_TEAM_PARAM_FIELD_EP_MAP |
                                    UCC_TEAM_PARAM_FIELD_FLAGS,
                                flags, .ep = rank, .ep_range = UCC_COLLECTIVE_EP_RANGE_CONTIG,
                                .ep_map = {UCC_EP_MAP_ARRAY, world->size, .array = {processes, sizeof *processes}}};
    ucc_team_h team;
    ucc_status_t status;
    check(ucc_team_create_post(&context, 1, &params, &team));
    while ((status = ucc_team_create_test(team)) == UCC_INPROGRESS)
        ucc_context_progress(context);
    check(status);
    double norm = solve(team, rank, world->size);
    ucc_team_destroy(team);
    return norm;
}

int main(int argc, char **argv)
{
    const char *process = getenv("TUTTI_RANK");
    long width = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    if (process && width > 0) {
        char host[32];
        (void)snprintf(host, sizeof host, "host%ld", strtol(process, NULL, 10) / width);
        setenv("UCC_HOST_NAME", host, 1);
    }
    tutti_world_t *world;
    check(tutti_world_create(UCC_THREAD_SINGLE, NULL, &world));
    context = world->context;
    int differs = world->size > MOST_RANKS;
    double first = 0;
    for (size_t shift = 0; shift < 3 && shift < world->size && !differs; shift++) {
        double plain = solve_moved(world, shift, 0), ordered = solve_moved(world, shift, TUTTI_TEAM_FLAG_ORDERED);
        first = shift ? first : ordered;
        differs = ordered != first;
        if (world->rank == 0)
            printf("moved by %zu: by default %a, ordered %a\n", shift, plain, ordered);
    }
    tutti_world_destroy(world);
    return differs;
}
