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
