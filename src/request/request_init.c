/* Makes a request: from its team's cache where the arguments repeat, and else afresh. */
#include "health/watchdog.h"
#include "request/admission.h"
#include "request/cached_args.h"
#include "request/message.h"
#include "util/log.h"

static ALWAYS_INLINE void read_key(struct envelope *envelope, struct group *group, const ucc_coll_args_t *args,
                                   unsigned request_flags)
{
    if (request_flags & POST_TAGGED) {
        envelope->tag = args->mask & UCC_COLL_ARGS_FIELD_TAG ? args->tag : args->tag16;
    } else {
        envelope->tag = group->sequence;
        group->sequence += !(request_flags & REQUEST_NUMBERED_AT_POST);
    }
}

static unsigned read_flags(const struct team *team, const ucc_coll_args_t *args, uint64_t flags)
{
    /* In UCC untagged sets share one tag, so they match in post order. */
    unsigned result = team_requests(team)->request_flags |
                      (args->mask & UCC_COLL_ARGS_FIELD_ACTIVE_SET ? REQUEST_NUMBERED_AT_POST : 0);
    if (args->mask & (UCC_COLL_ARGS_FIELD_TAG | UCC_COLL_ARGS_FIELD_TAG16))
        result = (result & ~REQUEST_NUMBERED_AT_POST) | POST_TAGGED;
    /* A receiver knows a message by its first words, which neither a check nor a lack of scratch may hold up. */
    if (flags & MESSAGE_FLAGS)
        result &= ~REQUEST_STRICT;
    return result | (args->mask & UCC_COLL_ARGS_FIELD_CB ? REQUEST_HAS_CALLBACK : 0) |
           (flags & UCC_COLL_ARGS_FLAG_PERSISTENT ? POST_PERSISTENT : 0) |
           (flags & UCC_COLL_ARGS_FLAG_TIMEOUT ? POST_TIMEOUT : 0) |
           (flags & UCC_COLL_ARGS_HINT_OPTIMIZE_LATENCY ? REQUEST_AWAITED : 0);
}

/* What differs from call to call even when cached arguments fit. */
static ALWAYS_INLINE void read_options(struct request *request, const ucc_coll_args_t *args)
{
    request->callback = args->cb;
    request->charge = 0;
    request->post.timeout = args->timeout;
}

static ALWAYS_INLINE void hand_out(struct request *request, struct team *team, ucc_coll_req_h *handle)
{
    request->handle.status = UCC_OPERATION_INITIALIZED;
    request->post.team = team;
    team_health(team)->requests++;
    *handle = &request->handle;
}

/* The other ranks may have accepted theirs, and would wait for ever. */
static COLD ucc_status_t refuse(struct group *group, const struct envelope *key, unsigned request_flags,
                                ucc_status_t status)
{
    group->sequence += (request_flags & REQUEST_NUMBERED_AT_POST) != 0;
    refusal_announce(group, key, status);
    return client_check(context_client(group->team->context), status, "ucc_collective_init");
}

/* Whether UCC would run these arguments, which have a work buffer, as one-sided. If so, it sets the choice. */
static COLD bool choose_onesided(struct task *task, const ucc_coll_args_t *args, uint64_t flags)
{
    struct shape shape = task->group->shape;
    shape.kind = COLL_ALLTOALLV;
    shape.may_be_onesided =
        args->coll_type == UCC_COLL_TYPE_ALLTOALLV && !(flags & UCC_COLL_ARGS_FLAG_IN_PLACE) &&
        (!(args->mask & UCC_COLL_ARGS_FIELD_FLAGS) || flags & UCC_COLL_ARGS_FLAG_MEM_MAPPED_BUFFERS);
    return shape.may_be_onesided && choose_algorithm(&shape, task->group->config, &task->choice) &&
           task->choice.algorithm->is_onesided;
}

static COLD ucc_status_t read_onesided(struct request *request, ucc_coll_args_t args, uint64_t flags)
{
    args.dst.info_v.counts = args.src.info_v.counts;
    request->post.flags |= REQUEST_UNUSUAL;
    ucc_status_t status = request_read_arguments(request, &args, flags);
    if (status == UCC_OK && request->post.flags & REQUEST_HAS_LAYOUT)
        return log_failure(UCC_ERR_INVALID_PARAM, "alltoallv: the one-sided form takes only contiguous host memory");
    return status;
}

static ucc_status_t read_request(struct request *request, ucc_coll_args_t *args, uint64_t flags)
{
    if (request->post.flags & POST_TIMEOUT && !(args->timeout >= 0))
        return log_failure(UCC_ERR_INVALID_PARAM, "the timeout %g is not a number of seconds", args->timeout);
    if (unlikely(args->mask & UCC_COLL_ARGS_FIELD_GLOBAL_WORK_BUFFER) &&
        choose_onesided(&request->post.task, args, flags))
        return read_onesided(request, *args, flags);
    ucc_status_t status = request_read_arguments(request, args, flags);
    const struct collective *coll = &request->post.task.coll;
    if (status == UCC_OK && !task_choose(&request->post.task, coll->bytes, false))
        status = log_failure(UCC_ERR_NOT_SUPPORTED, "%s: the settings leave no algorithm for %zu bytes on %u ranks",
                             coll_name(coll->kind), coll->bytes, request->post.task.group->size);
    if (status == UCC_OK && request->post.flags & REQUEST_TRACE_INIT)
        request_trace(request, "init");
    if (request->post.flags & REQUEST_STRICT)
        request->post.task.choice = (struct choice){&strict_algorithm};
    if (status == UCC_OK && (buffer_on_device(coll->src) || buffer_on_device(coll->dst)))
        request->post.task.choice = (struct choice){&staged_algorithm};
    else if (status == UCC_OK && !(flags & MESSAGE_FLAGS) && admission_applies(&request->post.task))
        request->post.flags |= POST_LIMITED;
    return status;
}

ucc_status_t request_describe(struct request *request, struct team *team, ucc_coll_args_t *args)
{
    uint64_t flags = args->mask & UCC_COLL_ARGS_FIELD_FLAGS ? args->flags : 0;
    request->post =
        (struct post){read_flags(team, args, flags), team, {.group = team->group}, .timeout = args->timeout};
    return request_read_arguments(request, args, flags);
}

static NOINLINE ucc_status_t init_afresh(ucc_coll_args_t *args, ucc_coll_req_h *handle, struct team *team)
{
    struct group *group = team->group;
    if (group && client_declines(team, args))
        return UCC_ERR_NOT_SUPPORTED;
    if (!group)
        return log_failure(UCC_ERR_INVALID_PARAM, "ucc_collective_init: the team %s",
                           team->state == TEAM_DESTROYED ? "has been destroyed" : "is not ready");
    uint64_t flags = args->mask & UCC_COLL_ARGS_FIELD_FLAGS ? args->flags : 0;
    ucc_coll_args_t bcast, *message = flags & MESSAGE_FLAGS ? args : NULL;
    if (message) {
        TRY(message_as_bcast(team, message, &bcast));
        args = &bcast;
    }
    TRY(args->mask & UCC_COLL_ARGS_FIELD_ACTIVE_SET ? team_active_set(team, args, &group) : UCC_OK);
    unsigned request_flags = read_flags(team, args, flags);
    struct envelope envelope = {.set = group->set | (request_flags & POST_TAGGED ? ENVELOPE_TAGGED : 0)};
    read_key(&envelope, group, args, request_flags);
    struct request *request = pool_get(group->pool, sizeof *request);
    if (!request)
        return refuse(group, &envelope, request_flags,
                      log_failure(UCC_ERR_NO_MEMORY, "ucc_collective_init: no memory"));

    request->post.flags = request_flags;
    request->post.team = team;
    request->post.task.envelope = envelope;
    request->post.task.group = group;
    request->post.task.label_bits = 0;
    request->post.task.done = request_complete;
    ucc_status_t status = read_request(request, args, flags);
    if (message && status == UCC_OK)
        status = message_prepare(request, message);
    if (status != UCC_OK) {
        request_release_arguments(request);
        pool_put(group->pool, request, sizeof *request);
        return refuse(group, &envelope, request_flags, status);
    }
    cached_args_remember(request, args);
    read_options(request, args);
    hand_out(request, team, handle);
    return UCC_OK;
}

static ALWAYS_INLINE ucc_status_t init_from_cache(ucc_coll_args_t *args, ucc_coll_req_h *handle, struct team *team,
                                                  const struct cached_args *cached, struct block_table *table)
{
    unsigned flags = cached->request_flags;
    const unsigned options =
        POST_TAGGED | REQUEST_HAS_CALLBACK | POST_TIMEOUT | POST_LIMITED | REQUEST_NUMBERED_AT_POST;
    if (unlikely(flags & POST_TIMEOUT) && !(args->timeout >= 0))
        return init_afresh(args, handle, team);
    struct request *request = pool_take(&team->context->pool, sizeof *request);
    if (unlikely(!request))
        return init_afresh(args, handle, team);
    cached_args_apply(cached, request, args);
    if (table)
        request->table = block_table_share(table);
    if (likely(!(flags & options))) {
        request->post.task.envelope.tag = team->group->sequence++;
    } else {
        read_key(&request->post.task.envelope, team->group, args, flags);
        read_options(request, args);
    }
    hand_out(request, team, handle);
    return UCC_OK;
}

static NOINLINE ucc_status_t init_with_blocks(ucc_coll_args_t *args, ucc_coll_req_h *handle, struct team *team,
                                              const struct cached_args *cached)
{
    if (!cached_args_fits_blocks(cached, args))
        return init_afresh(args, handle, team);
    return init_from_cache(args, handle, team, cached, cached->table);
}

static ALWAYS_INLINE ucc_status_t init(ucc_coll_args_t *args, ucc_coll_req_h *handle, struct team *team)
{
    const struct cached_args *cached = cached_args_find(team, args);
    if (unlikely(!cached))
        return init_afresh(args, handle, team);
    if (cached->has_plain_buffers) {
        if (unlikely(!side_fits(&cached->src, args) || !side_fits(&cached->dst, args)))
            return init_afresh(args, handle, team);
    } else if (cached->table || cached->has_generic_datatype) {
        return init_with_blocks(args, handle, team, cached);
    }
    return init_from_cache(args, handle, team, cached, NULL);
}

static NOINLINE ucc_status_t init_locked(ucc_coll_args_t *args, ucc_coll_req_h *handle, struct team *team)
{
    context_lock(team->context);
    ucc_status_t status = init(args, handle, team);
    context_unlock(team->context);
    return status;
}

static COLD NOINLINE ucc_status_t refuse_null(const char *argument)
{
    return log_failure(UCC_ERR_INVALID_PARAM, "ucc_collective_init: %s is NULL", argument);
}

ucc_status_t pucc_collective_init(ucc_coll_args_t *args, ucc_coll_req_h *handle, ucc_team_h team_handle)
{
    struct team *team = team_of(team_handle);
    if (unlikely(!team))
        return refuse_null("the team");
    if (unlikely(!args))
        return refuse_null("args");
    if (unlikely(!handle))
        return refuse_null("the place for the request");
    return unlikely(team->context->locking) ? init_locked(args, handle, team) : init(args, handle, team);
}
