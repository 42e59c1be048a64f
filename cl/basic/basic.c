#include "cl/basic/basic.h"

#include "cl/basic/tune.h"

#include <math.h>

struct basic_settings {
    char *tune;
    struct model model;
};

#define AT(field) offsetof(struct basic_settings, field)

static const struct setting settings[] = {
    {"TUNE", "",
     "Rules that override the choice of algorithm, joined by #. The parts of a rule, joined by a colon, are "
     "collectives, byte ranges, [team sizes], a score (0 disables, inf forces) and an @algorithm. For example "
     "allreduce:0-4k:[2-inf]:@knomial#bcast:0",
     SETTING_TEXT, AT(tune), SETTING_SHARED, .is_rule = tune_is_rule},
    {"LATENCY", "auto",
     "For the cost model: what a round of messages takes, besides their overhead. With auto the link says.",
     SETTING_SECONDS, AT(model.latency), SETTING_SHARED},
    {"OVERHEAD", "auto", "For the cost model: what a rank spends on each message. With auto the link says.",
     SETTING_SECONDS, AT(model.overhead), SETTING_SHARED},
    {"BANDWIDTH", "auto", "For the cost model: the bytes that a rank can send in a second. With auto the link says.",
     SETTING_BYTES, AT(model.bandwidth), SETTING_SHARED, 1},
    {"LOCAL_BANDWIDTH", "8g", "For the cost model: the bytes that a rank can copy or reduce in a second.",
     SETTING_BYTES, AT(model.local_bandwidth), SETTING_SHARED, 1},
    {"SEGMENT_SIZE", "256k",
     "The size of the messages into which reductions, pipelines and alltoall are cut. Scratch memory grows with it.",
     SETTING_BYTES, AT(model.segment_size), SETTING_SHARED, 1, (uint64_t)64 * MIB},
    {"RADIX", "auto",
     "The radix of k-nomial trees and exchanges. With auto the cost model chooses one from 2 to 8, or to 4 past 64 "
     "ranks.",
     SETTING_COUNT, AT(model.radix), SETTING_SHARED, 2, MAX_RADIX},
    {NULL},
};

static const struct setting_table setting_table = {"tl/ucp", "TL_UCP_", sizeof(struct basic_settings), settings};

/* Stands in where a link does not know its figures: the order of magnitude of TCP in a data centre. */
static const struct link_cost unknown_link = {6e-6, 8e-6, 2048 * (uint64_t)MIB};

struct model basic_model(const struct config *config, const struct shape *shape)
{
    struct model model = ((const struct basic_settings *)config_values(config, &setting_table))->model;
    const struct link_cost *link = &shape->cost;
    if (model.latency == SETTING_AUTO_SECONDS)
        model.latency = link->latency > 0 ? link->latency : unknown_link.latency;
    if (model.overhead == SETTING_AUTO_SECONDS)
        model.overhead = link->overhead > 0 ? link->overhead : unknown_link.overhead;
    if (model.bandwidth == SETTING_AUTO)
        model.bandwidth = link->bandwidth ? link->bandwidth : unknown_link.bandwidth;
    return model;
}

static const struct algorithm *algorithm_at(enum coll_kind kind, unsigned index)
{
    if (coll_has_edges(kind))
        return index ? NULL : &neighbor_linear;
    const struct candidate *candidate = catalogue_at(kind, index);
    return candidate ? &candidate->algorithm : NULL;
}

static int offer(const struct shape *shape, const struct config *config, int to_beat, struct choice *choice)
{
    if (coll_has_edges(shape->kind)) {
        *choice = (struct choice){&neighbor_linear};
        return SCORE_FORCED;
    }
    const struct basic_settings *values = config_values(config, &setting_table);
    struct tuning tuning = rules_apply(values->tune, shape);
    if (shape->may_be_onesided && tuning.is_onesided) {
        *choice = (struct choice){&onesided_alltoallv};
        return SCORE_FORCED;
    }
    if (tuning.score <= to_beat || shape->traits.size == 1)
        return SCORE_NONE;
    *choice = (struct choice){tuning.algorithm};
    if (tuning.outside && !exec_order(shape->reduction) && tuning.outside->offer(shape, config, SCORE_NONE, choice) &&
        choice->algorithm == tuning.algorithm)
        return tuning.score;
    struct model model = basic_model(config, shape);
    if (tuning.named && candidate_time(tuning.named, shape, &model, choice) < INFINITY)
        return tuning.score;

    double best = INFINITY;
    const struct candidate *candidate;
    for (unsigned i = 0; (candidate = catalogue_at(shape->kind, i)); i++) {
        if (candidate->flags & FOR_REPRODUCIBLE && (!exec_order(shape->reduction) || shape->traits.size == 2))
            continue;
        struct choice tried;
        double time = candidate_time(candidate, shape, &model, &tried);
        if (time < best) {
            best = time;
            *choice = tried;
        }
    }
    return best < INFINITY ? tuning.score : SCORE_NONE;
}

struct component cl_basic = {"cl/basic", "any group, as one level", &setting_table, algorithm_at, offer};
