#include "request/message.h"

#include "collective/describe.h"
#include "health/watchdog.h"
#include "memory/device.h"
#include "team/tl.h"
#include "util/log.h"

#include <inttypes.h>

static ucc_status_t refuse_message(const char *cause)
{
    return log_failure(UCC_ERR_INVALID_PARAM, "ucc_collective_init: a send or receive %s", cause);
}

static bool waits_alone(const struct team *team, const ucc_coll_args_t *args)
{
    return args->flags & TUTTI_COLL_ARGS_FLAG_RECEIVE || args->root == team->rank;
}

ucc_status_t message_as_bcast(const struct team *team, const ucc_coll_args_t *args, ucc_coll_args_t *bcast)
{
    if (args->coll_type != UCC_COLL_TYPE_BCAST || (args->flags & MESSAGE_FLAGS) == MESSAGE_FLAGS)
        return refuse_message("is a bcast with one of the two flags");
    if (args->mask & UCC_COLL_ARGS_FIELD_ACTIVE_SET || args->flags & UCC_COLL_ARGS_FLAG_PERSISTENT)
        return refuse_message("has no active set, and is not persistent");
    if (args->root >= team->size && !(args->root == TUTTI_ANY_SOURCE && args->flags & TUTTI_COLL_ARGS_FLAG_RECEIVE))
        return log_failure(UCC_ERR_INVALID_PARAM, "ucc_collective_init: there is no rank %" PRIu64 " in a team of %u",
                           args->root, team->size);
    bool is_alone = waits_alone(team, args);
    uint64_t tag = args->mask & UCC_COLL_ARGS_FIELD_TAG     ? args->tag
                   : args->mask & UCC_COLL_ARGS_FIELD_TAG16 ? args->tag16
                                                            : 0;
    /* An empty bcast would send nothing. */
    *bcast = (ucc_coll_args_t){args->mask | UCC_COLL_ARGS_FIELD_ACTIVE_SET | UCC_COLL_ARGS_FIELD_TAG,
                               is_alone || args->src.info.count ? UCC_COLL_TYPE_BCAST : UCC_COLL_TYPE_FANOUT,
                               args->src,
                               .flags = args->flags,
                               .root = team->rank,
                               .cb = args->cb,
                               .timeout = args->timeout,
                               .active_set = {team->rank, (int64_t)args->root - team->rank, is_alone ? 1 : 2},
                               .tag = tag};
    return UCC_OK;
}

static struct request *request_with(struct task *task)
{
    return container_of(task, struct request, post.task);
}

static ucc_status_t await_other_side(struct task *task)
{
    list_append(&context_requests(task->group->team->context)->unmatched, &request_with(task)->in_unmatched);
    return UCC_INPROGRESS;
}

static ucc_status_t stop_awaiting(struct task *task)
{
    list_remove(&request_with(task)->in_unmatched);
    return UCC_OK;
}

/* Any source: the ranks are watched one at a time, and only the loss of the last is a failure. */
static void visit_source(struct task *task, peer_visitor visit, void *argument)
{
    struct team *team = task->group->team;
    rank_t source = task->envelope.root;
    for (rank_t distance = 1; task->envelope.root == NO_RANK && distance < team->size; distance++) {
        source = (team->rank + distance) % team->size;
        struct peer *peer = &team->fabric->peers[team->peers[source]];
        if (peer->state == PEER_PRESENT) {
            peer->is_awaited = team->fabric->has_awaited = true;
            return;
        }
    }
    if (source != team->rank && source != NO_RANK)
        visit(team->peers[source], argument);
}

static const struct algorithm unmatched = {"core", "message", await_other_side, stop_awaiting, visit_source};

/* Equal keys queue, so of the requests for one source and tag only the oldest looks for a message. */
static uint64_t waiting_set(const struct team *team, int32_t stride)
{
    return envelope_pack_set((struct active_range){team->rank, stride, 1}) | ENVELOPE_TAGGED;
}

ucc_status_t message_prepare(struct request *request, const ucc_coll_args_t *args)
{
    struct team *team = request->post.team;
    struct task *task = &request->post.task;
    if (!waits_alone(team, args))
        return UCC_OK;
    if (args->root == team->rank && buffer_on_device(task->coll.src))
        return log_failure(UCC_ERR_NOT_SUPPORTED, "ucc_collective_init: a message to oneself needs host memory");
    bool is_any = args->root == TUTTI_ANY_SOURCE, is_send = args->flags & TUTTI_COLL_ARGS_FLAG_SEND;
    task->envelope.root = is_any ? NO_RANK : (rank_t)args->root;
    task->envelope.set = waiting_set(team, is_send  ? STRIDE_OF_OWN_SEND
                                           : is_any ? STRIDE_OF_ANY_SOURCE
                                                    : STRIDE_OF_RANK_0 + (int32_t)args->root);
    task->choice = (struct choice){&unmatched};
    request->post.flags |= is_send ? 0 : REQUEST_RECEIVES;
    return UCC_OK;
}

static bool fits(struct task *receive, rank_t source, size_t bytes)
{
    if (bytes > receive->coll.bytes)
        task_fail(receive, UCC_ERR_INVALID_PARAM, "rank %u sent %zu bytes, and the receive has room for %zu", source,
                  bytes, receive->coll.bytes);
    return bytes <= receive->coll.bytes;
}

static bool take_own_send(struct request *receive)
{
    struct team *team = receive->post.team;
    struct task *task = &receive->post.task;
    struct post *send = watchdog_find(
        team, &(struct envelope){.tag = task->envelope.tag, .set = waiting_set(team, STRIDE_OF_OWN_SEND)});
    if (!send || send->task.choice.algorithm != &unmatched || !list_empty(&send->task.finished) ||
        !fits(task, team->rank, send->task.coll.bytes))
        return false;
    task->coll.bytes = send->task.coll.bytes;
    task->envelope.root = team->rank;
    ucc_status_t status = buffer_on_device(task->coll.dst)
                              ? UCC_ERR_NOT_SUPPORTED
                              : buffer_copy(task->coll.dst, send->task.coll.src, task->coll.bytes);
    if (status != UCC_OK) {
        task_fail(task, status, "cannot copy the message that this rank sent to itself");
        return false;
    }
    stop_awaiting(&send->task);
    task_finish(&send->task);
    stop_awaiting(task);
    task_finish(task);
    return true;
}

static struct active_range pair_from(const struct team *team, rank_t source)
{
    return (struct active_range){source, (int32_t)team->rank - (int32_t)source, 2};
}

/* NULL if that link keeps its messages to itself until their receive is posted. */
static const struct match_table *early_from(const struct team *team, rank_t source)
{
    const struct fabric *fabric = team->fabric;
    for (unsigned left = fabric->uses_messenger ? 0 : fabric->started; left; left &= left - 1) {
        if (components[__builtin_ctz(left)]->link == fabric->sites[team->peers[source]].link)
            return fabric->early[__builtin_ctz(left)];
    }
    return NULL;
}

/* Whatever the algorithm, a sender begins with the label 0. While a receive runs, what lies there may be its own. */
static const struct envelope *first_message_from(const struct team *team, rank_t source, uint64_t tag)
{
    const struct match_table *early = early_from(team, source);
    if (!early || !early->count)
        return NULL;
    struct envelope key = {group_token_from(team->group, source), tag,
                           envelope_pack_set(pair_from(team, source)) | ENVELOPE_TAGGED};
    const struct match_entry *entry = match_find(early, &key, team->peers[source]);
    return entry && !watchdog_find(team, &key) ? &entry->envelope : NULL;
}

struct sender_search {
    const struct team *team;
    uint64_t tag;
    rank_t source, distance; /* the nearest after the one that was served last */
};

static void consider_sender(const struct match_entry *entry, void *argument)
{
    struct sender_search *search = argument;
    const struct team *team = search->team;
    rank_t source = envelope_unpack_set(entry->envelope.set).start;
    if (entry->envelope.tag != search->tag || source >= team->size || team->peers[source] != entry->peer)
        return;
    rank_t distance = (source + team->size - team_requests(team)->next_source) % team->size;
    if (distance < search->distance && first_message_from(team, source, search->tag))
        *search = (struct sender_search){team, search->tag, source, distance};
}

static rank_t find_sender(const struct team *team, uint64_t tag)
{
    struct sender_search search = {team, tag, NO_RANK, NO_RANK};
    for (unsigned left = team->fabric->started; left; left &= left - 1) {
        if (team->fabric->early[__builtin_ctz(left)])
            match_sample(team->fabric->early[__builtin_ctz(left)], SIZE_MAX, consider_sender, &search);
    }
    if (search.source != NO_RANK)
        team_requests(team)->next_source = (search.source + 1) % team->size;
    return search.source;
}

static void receive_from(struct request *request, rank_t source, size_t bytes)
{
    struct team *team = request->post.team;
    struct task *task = &request->post.task, next = *task;
    struct active_range pair = pair_from(team, source);
    if (!fits(task, source, bytes))
        return;
    ucc_status_t status =
        team_active_set(team, &(ucc_coll_args_t){.active_set = {pair.start, pair.stride, 2}}, &next.group);
    next.coll.kind = bytes ? COLL_BCAST : COLL_FANOUT;
    next.coll.bytes = bytes;
    next.envelope = (struct envelope){.tag = task->envelope.tag,
                                      .set = envelope_pack_set(pair) | ENVELOPE_TAGGED,
                                      .what = what_pack(next.coll.kind, 0, 0),
                                      .root = source,
                                      .bytes = bytes};
    if (status != UCC_OK || !task_choose(&next, bytes, false)) {
        task_fail(task, status == UCC_OK ? UCC_ERR_NOT_SUPPORTED : status, "cannot receive from rank %u", source);
        return;
    }
    if (bytes && buffer_on_device(next.coll.dst))
        next.choice = (struct choice){&staged_algorithm};
    stop_awaiting(task);
    request_continue_as(request, &next);
}

static bool match(struct request *request)
{
    const struct team *team = request->post.team;
    const struct task *task = &request->post.task;
    rank_t source = task->envelope.root;
    if (!(request->post.flags & REQUEST_RECEIVES) || team->status != UCC_OK)
        return false;
    if ((source == NO_RANK || source == team->rank) && take_own_send(request))
        return true;
    if (source == NO_RANK)
        source = find_sender(team, task->envelope.tag);
    if (source == NO_RANK || source == team->rank || team->status != UCC_OK)
        return false;
    const struct envelope *theirs = first_message_from(team, source, task->envelope.tag);
    if (!theirs && early_from(team, source))
        return false;
    receive_from(request, source, theirs ? envelope_bytes(theirs) : task->coll.bytes);
    return true;
}

/* One at a time, since a match changes the list: the oldest receive is always the first to choose. */
bool messages_match(struct ucc_context *context)
{
    list_for_each_item (struct request, request, &context_requests(context)->unmatched, in_unmatched) {
        if (match(request))
            return true;
    }
    return false;
}

ucc_status_t tutti_collective_received(ucc_coll_req_h request, uint32_t *source, size_t *bytes)
{
    const struct request *self = request_of(request);
    if (!self || !self->post.team || !(self->post.flags & REQUEST_RECEIVES) || ucc_collective_test(request) != UCC_OK)
        return log_failure(UCC_ERR_INVALID_PARAM, "tutti_collective_received: the request is no completed receive");
    if (source)
        *source = self->post.task.envelope.root;
    if (bytes)
        *bytes = self->post.task.coll.bytes;
    return UCC_OK;
}
