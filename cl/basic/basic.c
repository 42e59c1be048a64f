/* Runs each collective on the one transport that scores best for the whole group. */
#include "core/cl.h"

static const struct algorithm *basic_algorithm_at(enum coll_kind kind, unsigned index)
{
    (void)kind;
    (void)index;
    return NULL;
}

static int basic_offer(const struct shape *shape, const struct config *config, struct choice *choice)
{
    int best = SCORE_NONE;
    for (enum tl_id id = 0; id < TL_COUNT; id++) {
        struct choice offer = {0};
        int score = shape->transports >> id & 1 ? all_tls[id]->offer(shape, config, &offer) : SCORE_NONE;
        if (score > best) {
            best = score;
            *choice = offer;
        }
    }
    return best;
}

const struct cl cl_basic = {.name = "basic", .algorithm_at = basic_algorithm_at, .offer = basic_offer};
