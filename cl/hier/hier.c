#include "core/cl.h"

static const struct algorithm *algorithm_at(enum coll_kind kind, unsigned index)
{
    (void)kind, (void)index;
    return NULL;
}

static int offer(const struct shape *shape, const struct config *config, struct choice *choice)
{
    (void)shape, (void)config, (void)choice;
    return SCORE_NONE;
}

static void forget_group(struct group *group)
{
    (void)group;
}

const struct cl cl_hier = {.name = "hier", .algorithm_at = algorithm_at, .offer = offer, .forget_group = forget_group};
