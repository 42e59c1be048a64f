/* A grown team is made over an OOB of its own: collectives among the members, and rank 0's lines to the newcomers.
 * Each of its rounds first agrees on a status, so that one rank's failure ends the rounds of all. */
#include "entry/context.h"
#include "entry/growth/line.h"
#include "util/log.h"

#include <math.h>
#include <stdlib.h>
#include <ucc/api/tutti.h>

struct growth {
    const char *function;
    ucc_team_h old; /* NULL on a newcomer */
    rank_t members, size, rank;
    struct team_manner manner;
    int *lines; /* rank 0's to each newcomer, or a newcomer's own */
    rank_t line_count;
    struct deadline deadline;
    ucc_status_t status; /* of the rounds: a failure is final */
};

/* What goes down a line before the bytes of a round. */
struct round_header {
    int64_t status;
    uint64_t bytes;
};

static ucc_status_t run_among_members(struct growth *self, ucc_coll_args_t args)
{
    const double look_interval = 0.05;
    ucc_coll_req_h request;
    TRY(pucc_collective_init(&args, &request, self->old));
    ucc_status_t status = pucc_collective_post(request);
    while (status >= 0 && (status = tutti_collective_wait_for(request, look_interval)) == UCC_INPROGRESS) {
        if (self->rank && deadline_passed(&self->deadline))
            tutti_team_abort(self->old);
    }
    pucc_collective_finalize(request);
    return status;
}

static ucc_coll_buffer_info_t bytes_at(void *data, size_t bytes)
{
    return (ucc_coll_buffer_info_t){data, bytes, UCC_DT_UINT8, UCC_MEMORY_TYPE_HOST};
}

/* The worst of the members' statuses. */
static ucc_status_t agree(struct growth *self, ucc_status_t own)
{
    int32_t mine = own, worst = own;
    TRY(run_among_members(self, (ucc_coll_args_t){.coll_type = UCC_COLL_TYPE_ALLREDUCE,
                                                  .src.info = {&mine, 1, UCC_DT_INT32, UCC_MEMORY_TYPE_HOST},
                                                  .dst.info = {&worst, 1, UCC_DT_INT32, UCC_MEMORY_TYPE_HOST},
                                                  .op = UCC_OP_MIN}));
    if (worst != UCC_OK && own == UCC_OK)
        log_message(LOG_ERROR, "%s: another rank has failed: %s", self->function, status_text((ucc_status_t)worst));
    return (ucc_status_t)worst;
}

static ucc_status_t report_line(const struct growth *self, ucc_status_t status, rank_t peer)
{
    if (status == UCC_OK)
        return UCC_OK;
    return log_failure(status, "%s: %s rank %u of the grown team", self->function,
                       status == UCC_ERR_TIMED_OUT ? "gave up waiting for" : "lost the connection to", peer);
}

static ucc_status_t hear(struct growth *self, int line, rank_t peer, void *data, size_t bytes)
{
    struct round_header header;
    TRY(report_line(self, line_receive(line, &header, sizeof header, &self->deadline), peer));
    if (header.status != UCC_OK || header.bytes != bytes)
        return log_failure(header.status < 0 && header.status > UCC_ERR_LAST ? (ucc_status_t)header.status
                                                                             : UCC_ERR_NOT_SUPPORTED,
                           "%s: rank %u of the grown team %s", self->function, peer,
                           header.status ? "reports a failure" : "runs another version of this library");
    return report_line(self, line_receive(line, data, bytes, &self->deadline), peer);
}

static ucc_status_t tell(struct growth *self, int line, ucc_status_t status, const void *data, size_t bytes)
{
    TRY(line_send(line, &(struct round_header){status, bytes}, sizeof(struct round_header), &self->deadline));
    return status == UCC_OK ? line_send(line, data, bytes, &self->deadline) : UCC_OK;
}

static ucc_status_t round_of_member(struct growth *self, ucc_status_t status, void *mine, char *all, size_t bytes)
{
    size_t of_members = self->members * bytes, total = self->size * bytes;
    for (rank_t i = 0; i < self->line_count && status == UCC_OK; i++)
        status = hear(self, self->lines[i], self->members + i, all + of_members + i * bytes, bytes);
    status = agree(self, status);
    if (status == UCC_OK)
        status = run_among_members(self, (ucc_coll_args_t){.coll_type = UCC_COLL_TYPE_ALLGATHER,
                                                           .src.info = bytes_at(mine, bytes),
                                                           .dst.info = bytes_at(all, of_members)});
    if (status == UCC_OK)
        status = run_among_members(self, (ucc_coll_args_t){.coll_type = UCC_COLL_TYPE_BCAST,
                                                           .src.info = bytes_at(all + of_members, total - of_members)});
    /* A line that breaks now shows in the next round. */
    for (rank_t i = 0; i < self->line_count; i++)
        (void)tell(self, self->lines[i], status, all, total);
    return status;
}

static ucc_status_t run_round(struct growth *self, ucc_status_t own, void *mine, void *all, size_t bytes)
{
    if (self->status != UCC_OK)
        return self->status;
    if (self->old)
        return self->status = round_of_member(self, own, mine, all, bytes);
    ucc_status_t told = tell(self, *self->lines, own, mine, bytes);
    if (own != UCC_OK)
        return self->status = own;
    self->status = report_line(self, told, 0);
    return self->status = self->status == UCC_OK ? hear(self, *self->lines, 0, all, self->size * bytes) : self->status;
}

static ucc_status_t allgather(void *mine, void *all, size_t bytes, void *self, void **request)
{
    *request = self;
    return run_round(self, UCC_OK, mine, all, bytes);
}

static ucc_status_t has_finished(void *request)
{
    (void)request;
    return UCC_OK;
}

static ucc_status_t make_team(struct growth *self, ucc_team_h *result)
{
    ucc_team_params_t params = {.mask = UCC_TEAM_PARAM_FIELD_OOB,
                                .oob = {allgather, has_finished, has_finished, self, self->size, self->rank}};
    ucc_team_h team = NULL;
    ucc_status_t status = pucc_team_create_post(&self->deadline.context, 1, &params, &team);
    if (status == UCC_OK) {
        team_of(team)->has_private_fabric = true;
        team_set_manner(team_of(team), self->manner);
        while ((status = pucc_team_create_test(team)) == UCC_INPROGRESS)
            continue;
    }
    char nothing = 0;
    status = run_round(self, status, &nothing, &nothing, 0);
    if (status == UCC_OK)
        *result = team;
    else if (team)
        pucc_team_destroy(team);
    return status;
}

static ucc_status_t take_newcomers(struct growth *self, tutti_port_h port, uint32_t count)
{
    if (!port || !count || count > MAX_RANKS - self->members)
        return log_failure(UCC_ERR_INVALID_PARAM, "tutti_team_grow: rank 0 needs a port, and 1 to %u newcomers",
                           MAX_RANKS - self->members);
    self->lines = malloc(count * sizeof *self->lines);
    if (!self->lines)
        return log_failure(UCC_ERR_NO_MEMORY, "tutti_team_grow: no memory for %u newcomers", count);
    TRY(port_take(port, count, &self->deadline, self->lines));
    self->line_count = count;
    self->size += count;
    return UCC_OK;
}

/* What a newcomer hears first. */
struct welcome {
    rank_t size, rank;
    struct team_manner manner;
};

static void hang_up(struct growth *self)
{
    for (rank_t i = 0; i < self->line_count; i++)
        close(self->lines[i]);
}

ucc_status_t tutti_team_grow(ucc_team_h team, tutti_port_h port, uint32_t newcomers, tutti_patience_t patience,
                             ucc_team_h *grown)
{
    const struct team *old = team_of(team);
    if (!old || old->state != TEAM_READY || !grown)
        return log_failure(UCC_ERR_INVALID_PARAM, "tutti_team_grow: the team is not ready, or a pointer is NULL");
    patience.seconds = old->rank ? INFINITY : patience.seconds;
    struct growth self = {__func__,
                          team,
                          old->size,
                          old->size,
                          old->rank,
                          team_manner(old),
                          .deadline = deadline_after(old->context, patience)};
    ucc_status_t status = old->status;
    if (status == UCC_OK && !old->rank)
        status = patience.seconds >= 0
                     ? take_newcomers(&self, port, newcomers)
                     : log_failure(UCC_ERR_INVALID_PARAM, "tutti_team_grow: the time is negative or not a number");
    status = agree(&self, status);
    if (status == UCC_OK)
        status = run_among_members(&self, (ucc_coll_args_t){.coll_type = UCC_COLL_TYPE_BCAST,
                                                            .src.info = bytes_at(&self.size, sizeof self.size)});
    for (rank_t i = 0; i < self.line_count; i++)
        (void)tell(&self, self.lines[i], status, &(struct welcome){self.size, self.members + i, self.manner},
                   sizeof(struct welcome));
    if (status == UCC_OK)
        status = make_team(&self, grown);
    hang_up(&self);
    free(self.lines);
    return status;
}

ucc_status_t tutti_team_join(ucc_context_h context, const char *address, uint64_t order, tutti_patience_t patience,
                             ucc_team_h *team)
{
    if (!context || !address || !team || !(patience.seconds >= 0))
        return log_failure(UCC_ERR_INVALID_PARAM, "tutti_team_join: a pointer is NULL, or the time is negative");
    int line;
    struct growth self = {__func__, .lines = &line, .line_count = 1, .deadline = deadline_after(context, patience)};
    TRY(line_open(address, order, &self.deadline, &line));
    struct welcome welcome;
    ucc_status_t status = hear(&self, line, 0, &welcome, sizeof welcome);
    if (status == UCC_OK) {
        self.size = welcome.size;
        self.rank = welcome.rank;
        self.manner = welcome.manner;
        status = make_team(&self, team);
    }
    hang_up(&self);
    return status;
}
