#include "core/tl.h"

static const struct algorithm *shm_algorithm_at(enum coll_kind kind, unsigned index)
{
    (void)kind;
    (void)index;
    return NULL;
}

const struct tl tl_shm = {.name = "shm", .algorithm_at = shm_algorithm_at};
