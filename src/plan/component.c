#include "plan/component.h"

#include "util/log.h"

const struct component *components[MOST_COMPONENTS + 1];

ucc_status_t component_register(struct component *component, const char *origin)
{
    unsigned id = 0;
    for (; components[id]; id++) {
        if (components[id] == component)
            return UCC_OK;
        if (component->is_outside && !strcmp(components[id]->name, component->name))
            return log_failure(UCC_ERR_INVALID_PARAM, "%s calls itself %s, and that name is taken", origin,
                               component->name);
    }
    if (id == MOST_COMPONENTS)
        return log_failure(UCC_ERR_NO_RESOURCE, "no room for %s: the limit is %d components, built-in ones included",
                           origin, id);
    component->id = id;
    components[id] = component;
    return UCC_OK;
}

static ucc_status_t finish_at_once(struct task *task)
{
    (void)task;
    return UCC_OK;
}

int choose_algorithm(const struct shape *shape, const struct config *config, struct choice *choice)
{
    static const struct algorithm nothing_to_move = {"core", "empty", finish_at_once};
    if (coll_is_empty(shape->kind, shape->bytes)) {
        *choice = (struct choice){&nothing_to_move};
        return SCORE_ALONE;
    }
    int best = SCORE_NONE;
    for (unsigned left = shape->components; left; left &= left - 1) {
        const struct component *component = components[__builtin_ctz(left)];
        struct choice offer = {0};
        /* An outside algorithm says nothing of the order in which it combines. */
        bool may_offer = component->offer && !(component->is_outside && exec_order(shape->reduction));
        int score = may_offer ? component->offer(shape, config, best, &offer) : SCORE_NONE;
        if (score > best) {
            best = score;
            *choice = offer;
        }
    }
    return best;
}
