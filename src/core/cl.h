/* The interface of a collective layer, and the lists of all components. */
#ifndef TUTTI_CORE_CL_H
#define TUTTI_CORE_CL_H

#include "core/tl.h"

struct cl {
    const char *name;
    const struct setting_table *settings; /* or NULL */

    /* As in struct tl. */
    const struct algorithm *(*algorithm_at)(enum coll_kind kind, unsigned index);
    int (*offer)(const struct shape *shape, const struct config *config, struct choice *choice);
    void (*forget_group)(struct group *group);
};

/* cl/basic passes on the best offer of the transports in shape->transports. */
extern const struct cl cl_basic, cl_hier;

/* In src/core/registry.c. */
extern const struct tl *const all_tls[TL_COUNT];
extern const struct cl *const all_cls[CL_COUNT];

/* The best offer of the layers that CLS allows. Returns its score. */
int choose_algorithm(const struct shape *shape, const struct config *config, struct choice *choice);

ucc_status_t task_choose_afresh(struct task *task);

/* Sets task->choice from task->group and task->coll. Logs and gives NOT_SUPPORTED if all decline. */
static inline ucc_status_t task_choose(struct task *task)
{
    const struct cached_choice *cached = &task->group->cached[task->coll.kind];
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): every task has a group
    if (unlikely(cached->bytes != task->coll.bytes || cached->reduction != task->coll.reduction))
        return task_choose_afresh(task);
    task->choice = cached->choice;
    return UCC_OK;
}

#endif
