#include "plan/group.h"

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
