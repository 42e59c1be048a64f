#include "plan/executor.h"
#include "plan/group.h"
#include "util/log.h"

#include <stdarg.h>

void task_finish(struct task *task)
{
    list_append(task->group->finished, &task->finished);
}

ucc_status_t task_cancel(struct task *task)
{
    if (list_empty(&task->finished) && task->choice.algorithm->cancel)
        return task->choice.algorithm->cancel(task);
    list_remove(&task->finished);
    return UCC_OK;
}

void task_visit_awaited(struct task *task, peer_visitor visit, void *argument)
{
    if (list_empty(&task->finished) && task->choice.algorithm->visit_awaited)
        task->choice.algorithm->visit_awaited(task, visit, argument);
}

void task_fail(struct task *task, ucc_status_t status, const char *format, ...)
{
    char cause[256];
    va_list values;
    va_start(values, format);
    (void)vsnprintf(cause, sizeof cause, format, values);
    va_end(values);
    /* A user's callback may return anything. */
    task->group->hooks->cause(task, status < 0 ? status : UCC_ERR_NO_MESSAGE, cause);
}

void task_fail_signature(struct task *task, rank_t peer, const struct envelope *theirs)
{
    task->group->hooks->signature(task, peer, theirs);
}

void task_fail_length(struct task *task, rank_t peer, size_t expected, size_t sent)
{
    task->group->hooks->length(task, peer, expected, sent);
}

bool task_takes_short(const struct task *task, const struct envelope *theirs, size_t sent, size_t *room)
{
    const struct collective *coll = &task->coll;
    if (!task->group->accepts_short || !task->choice.algorithm->is_direct || coll->reduction ||
        executor_outermost(task) != task || sent > *room)
        return false;
    bool is_rooted = coll_has_root(coll->kind);
    if (!is_rooted && buffer_same(coll->src, coll->dst))
        return false;
    /* Without counts, the length of a block is part of the signature. */
    struct envelope lowered = task->envelope;
    if (coll_kinds[coll->kind].pattern == FROM_ROOT && !coll_has_counts(coll->kind))
        lowered.bytes = (lowered.bytes & ~ENVELOPE_BYTES_MASK) | sent;
    else if (!coll_is_unsized(coll->kind))
        return false;
    if (!envelope_agrees(&lowered, theirs))
        return false;
    log_warn_once("a receive count of a %s is larger than what was sent. That is erroneous, but it is delivered",
                  coll_name(coll->kind));
    *room = sent;
    return true;
}
