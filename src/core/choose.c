#include "core/cl.h"

#include "core/describe.h"
#include "util/log.h"

static ucc_status_t finish_at_once(struct task *task)
{
    (void)task;
    return UCC_OK;
}

static const struct algorithm nothing_to_move = {"core", "empty", finish_at_once, NULL, NULL};

int choose_algorithm(const struct shape *shape, const struct config *config, struct choice *choice)
{
    if (coll_is_empty(shape->kind, shape->bytes)) {
        *choice = (struct choice){&nothing_to_move};
        return SCORE_SELF;
    }
    const struct lib_settings *settings = config_values(config, &lib_setting_table);
    int best = SCORE_NONE;
    for (enum cl_id id = 0; id < CL_COUNT; id++) {
        struct choice offer = {0};
        /* Every other layer is built on cl/basic, so that one cannot be left out. */
        int score = id == CL_BASIC || settings->cls >> id & 1 ? all_cls[id]->offer(shape, config, &offer) : SCORE_NONE;
        if (score > best) {
            best = score;
            *choice = offer;
        }
    }
    return best;
}

ucc_status_t task_choose_afresh(struct task *task)
{
    struct group *group = task->group;
    const struct collective *coll = &task->coll;
    struct shape shape = {coll->kind, coll->bytes, coll->reduction, group->traits, group->transports};
    if (choose_algorithm(&shape, group_config(group), &task->choice) == SCORE_NONE)
        return log_failure(UCC_ERR_NOT_SUPPORTED, "%s: the settings leave no algorithm for %zu bytes on %u ranks",
                           coll_names[coll->kind], coll->bytes, group->size);
    /* The address of a user's reduction may come back as another's. */
    if (what_datatype_id(task->envelope.what) != UCC_DT_PREDEFINED_LAST)
        group->cached[coll->kind] = (struct cached_choice){coll->bytes, coll->reduction, task->choice};
    return UCC_OK;
}
