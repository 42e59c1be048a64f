#include "core/context.h"
#include "core/team.h"

void task_finish(struct task *task)
{
    list_append(&task->group->team->context->finished, &task->finished);
}

ucc_status_t task_cancel(struct task *task)
{
    if (list_empty(&task->finished))
        return task->choice.algorithm->cancel(task);
    list_remove(&task->finished);
    return UCC_OK;
}

void task_visit_awaited(struct task *task, peer_visitor visit, void *argument)
{
    if (list_empty(&task->finished))
        task->choice.algorithm->visit_awaited(task, visit, argument);
}
