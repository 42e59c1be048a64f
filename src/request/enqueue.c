#include "request/enqueue.h"

#include "health/failure.h"
#include "request/stream.h"
#include "team/tl.h"
#include "util/log.h"

#include <math.h>
#include <stdlib.h>
#include <ucc/api/tutti.h>

struct gpu_seat gpu_seat_of(struct device *device)
{
    const char *host = getenv("NCCL_HOSTID");
    return (struct gpu_seat){device_module()->home_of(device), hash_text(0, host ? host : ""),
                             device_module()->multiprocessors(device)};
}

static int compare_seats(const void *left, const void *right)
{
    const struct gpu_seat *a = left, *b = right;
    if (a->home.gpu != b->home.gpu)
        return a->home.gpu < b->home.gpu ? -1 : 1;
    return (a->host > b->host) - (a->host < b->host);
}

bool gpu_seats_are_distinct(struct gpu_seat *seats, rank_t size)
{
    qsort(seats, size, sizeof *seats, compare_seats);
    rank_t rank = 1;
    while (rank < size && compare_seats(&seats[rank - 1], &seats[rank]))
        rank++;
    return rank >= size;
}

static ucc_status_t run_aside(const struct group *group, ucc_coll_args_t args)
{
    ucc_coll_req_h request;
    args.mask = UCC_COLL_ARGS_FIELD_TAG;
    args.tag = hash_text(0, "tutti_team_prepare_enqueue");
    TRY(pucc_collective_init(&args, &request, (ucc_team_h)group->team));
    ucc_status_t status = pucc_collective_post(request);
    if (status == UCC_OK)
        status = tutti_collective_wait_for(request, INFINITY);
    pucc_collective_finalize(request);
    return status;
}

ucc_status_t enqueue_gather(const struct group *group, const void *mine, void *all, size_t bytes)
{
    return run_aside(group, (ucc_coll_args_t){.coll_type = UCC_COLL_TYPE_ALLGATHER,
                                              .src.info = {(void *)mine, bytes, UCC_DT_UINT8},
                                              .dst.info = {all, bytes * group->size, UCC_DT_UINT8}});
}

ucc_status_t enqueue_bcast(const struct group *group, void *data, size_t bytes)
{
    return run_aside(group,
                     (ucc_coll_args_t){.coll_type = UCC_COLL_TYPE_BCAST, .src.info = {data, bytes, UCC_DT_UINT8}});
}

ucc_status_t enqueue_report_cuda(void)
{
    return log_failure(UCC_ERR_NO_RESOURCE, "CUDA reports: %s", device_module()->last_error());
}

static const struct enqueuer *enqueuer_at(unsigned components_left)
{
    const struct tl *tl = components[__builtin_ctz(components_left)]->tl;
    return tl ? tl->enqueuer : NULL;
}

/* Peers may be waiting on their devices. */
static ucc_status_t fail_team(struct team *team, ucc_status_t status)
{
    context_lock(team->context);
    team_fail(team, status, "rank %u cannot enqueue a collective: %s", team->rank, tutti_last_error());
    failures_settle(team->context);
    enqueued_look(team->context);
    context_unlock(team->context);
    return status;
}

static ucc_status_t meet(struct team *team, struct enqueued *self, void *stream)
{
    struct gpu_seat mine = gpu_seat_of(self->device), *seats = calloc(team->size, 2 * sizeof mine);
    if (!seats)
        return log_failure(UCC_ERR_NO_MEMORY, "no memory for the GPUs of %u ranks", team->size);
    mine.is_capturing = device_module()->is_capturing(self->device, stream);
    ucc_status_t status = enqueue_gather(team->group, &mine, seats, sizeof mine);
    for (rank_t rank = 0; status == UCC_OK && rank < team->size; rank++)
        self->began_in_capture |= seats[rank].is_capturing;
    self->seats = seats;
    self->has_gpu_each =
        status == UCC_OK &&
        gpu_seats_are_distinct(memcpy(seats + team->size, seats, sizeof mine * team->size), team->size);
    for (unsigned left = team->group->shape.components; left && status == UCC_OK; left &= left - 1)
        status = enqueuer_at(left) ? enqueuer_at(left)->prepare(team->group, self) : UCC_OK;
    self->seats = NULL;
    free(seats);
    return status;
}

static ucc_status_t prepare(struct team *team, struct device *device, void *stream)
{
    struct enqueued *self = malloc(sizeof *self);
    struct device_watch *watch = self ? device_module()->open_watch(device) : NULL;
    if (!watch) {
        free(self);
        return log_failure(UCC_ERR_NO_MEMORY, "no memory for another team that enqueues");
    }
    *self = (struct enqueued){device, watch, .lock = PTHREAD_MUTEX_INITIALIZER, .timeout = INFINITY};
    context_lock(team->context);
    team_requests(team)->enqueued = self;
    context_requests(team->context)->enqueuing_teams++;
    context_unlock(team->context);
    return meet(team, self, stream);
}

static ucc_status_t check_team(struct team *team, void *stream, const char *function)
{
    if (!team || !team->group)
        return log_failure(UCC_ERR_INVALID_PARAM, "%s: the team is NULL or not ready", function);
    struct enqueued *self = team_requests(team)->enqueued;
    struct device *device = self ? device_module()->device_of_stream(stream) : NULL;
    if (!self) {
        TRY(stream_attach(team->context, stream, function, &device));
        ucc_status_t status = prepare(team, device, stream);
        return status == UCC_OK ? UCC_OK : fail_team(team, status);
    }
    if (device != self->device)
        return log_failure(UCC_ERR_INVALID_PARAM, "%s: the stream is not of the GPU that this rank began with",
                           function);
    ucc_status_t status = __atomic_load_n(&team->status, __ATOMIC_RELAXED);
    if (status != UCC_OK)
        return log_failure(status, "%s: the team has failed: %s", function, tutti_team_failure((ucc_team_h)team));
    return UCC_OK;
}

ucc_status_t tutti_team_prepare_enqueue(ucc_team_h team, void *stream, int *has_gpu_each)
{
    TRY(check_team(team_of(team), stream, __func__));
    if (has_gpu_each)
        *has_gpu_each = team_requests(team_of(team))->enqueued->has_gpu_each;
    return UCC_OK;
}

static ucc_status_t check_buffers(const struct request *request, const char *function)
{
    const struct task *task = &request->post.task;
    if (request->post.flags & POST_TAGGED || task->group->set)
        return log_failure(UCC_ERR_INVALID_PARAM, "%s: an enqueued collective has no tag and no active set", function);
    for (rank_t peer = 0; peer < task->group->size; peer++) {
        for (enum side side = SIDE_SRC; side <= SIDE_DST; side++) {
            if (collective_exchanged(&task->coll, side, task->group->size, task->group->rank, peer).bytes &&
                (side == SIDE_SRC ? task->coll.src : task->coll.dst).accessor != &device_accessor)
                return log_failure(UCC_ERR_INVALID_PARAM, "%s: an enqueued collective needs contiguous device memory",
                                   function);
        }
    }
    return UCC_OK;
}

static ucc_status_t enqueue_alone(const struct task *task, void *stream)
{
    const struct collective *coll = &task->coll;
    struct block from = collective_exchanged(coll, SIDE_SRC, 1, 0, 0),
                 to = collective_exchanged(coll, SIDE_DST, 1, 0, 0);
    char *source = buffer_address(buffer_at(coll->src, from.offset)),
         *result = buffer_address(buffer_at(coll->dst, to.offset));
    struct device_copy copy = {{source}, 0, to.bytes, result};
    if (!to.bytes || source == result ||
        device_module()->copy_on(team_requests(task->group->team)->enqueued->device, stream, &copy))
        return UCC_OK;
    return enqueue_report_cuda();
}

static ucc_status_t enqueue(const struct request *request, void *stream, const char *function)
{
    const struct task *task = &request->post.task;
    struct team *team = request->post.team;
    struct enqueued *self = team_requests(team)->enqueued;
    TRY(check_buffers(request, function));
    ucc_status_t (*run)(const struct task *, void *) = team->size == 1 ? enqueue_alone : NULL;
    int best = 0;
    for (unsigned left = task->group->shape.components; left; left &= left - 1) {
        int score = enqueuer_at(left) ? enqueuer_at(left)->score(task) : 0;
        run = score > best ? enqueuer_at(left)->enqueue : run;
        best = score > best ? score : best;
    }
    if (!run || coll_has_edges(task->coll.kind))
        return UCC_ERR_NOT_SUPPORTED;
    const struct device_module *cuda = device_module();
    pthread_mutex_lock(&self->lock);
    self->timeout = request->post.flags & POST_TIMEOUT ? request->post.timeout : INFINITY;
    bool is_ordered = cuda->follow(self->device, &self->order, stream, false);
    ucc_status_t status = is_ordered ? run(task, stream) : UCC_OK;
    if (status == UCC_OK && !(is_ordered && cuda->lead(self->device, &self->order, stream)))
        status = enqueue_report_cuda();
    pthread_mutex_unlock(&self->lock);
    return status == UCC_OK ? UCC_OK : fail_team(team, status);
}

ucc_status_t tutti_collective_enqueue(ucc_coll_args_t *args, ucc_team_h team, void *stream)
{
    if (!args)
        return log_failure(UCC_ERR_INVALID_PARAM, "%s: args is NULL", __func__);
    if (args->mask & UCC_COLL_ARGS_FIELD_ACTIVE_SET ||
        (args->mask & UCC_COLL_ARGS_FIELD_FLAGS &&
         args->flags & (TUTTI_COLL_ARGS_FLAG_SEND | TUTTI_COLL_ARGS_FLAG_RECEIVE)))
        return log_failure(UCC_ERR_INVALID_PARAM, "%s: an enqueued collective is one of the whole team", __func__);
    TRY(check_team(team_of(team), stream, __func__));
    struct ucc_context *context = team_of(team)->context;
    struct request request;
    context_lock(context);
    ucc_status_t status = request_describe(&request, team_of(team), args);
    context_unlock_unchanged(context);
    if (status == UCC_OK)
        status = enqueue(&request, stream, __func__);
    context_lock(context);
    request_release_arguments(&request);
    context_unlock_unchanged(context);
    return status;
}

ucc_status_t enqueue_captured(struct request *request, void *stream, const char *function)
{
    TRY(request_check_postable(request, function));
    TRY(check_team(request->post.team, stream, function));
    ucc_status_t status = enqueue(request, stream, function);
    if (status == UCC_ERR_NOT_SUPPORTED)
        log_message(LOG_ERROR, "%s: this %s cannot be captured into a graph", function,
                    coll_name(request->post.task.coll.kind));
    TRY(status);
    ucc_coll_callback_t callback =
        request->post.flags & REQUEST_HAS_CALLBACK ? request->callback : (ucc_coll_callback_t){0};
    request->post.flags |= REQUEST_CAPTURED;
    __atomic_store_n(&request->handle.status, UCC_OK, __ATOMIC_RELEASE);
    if (callback.cb)
        callback.cb(callback.data, UCC_OK);
    return UCC_OK;
}

ucc_status_t enqueue_follow(const struct request *request, void *stream)
{
    const struct enqueued *self = team_requests(request->post.team)->enqueued;
    if (self && device_module()->follow(self->device, &self->order, stream, true))
        return UCC_OK;
    return log_failure(UCC_ERR_NO_RESOURCE, "tutti_stream_wait: cannot use the stream: %s",
                       device_module()->last_error());
}
