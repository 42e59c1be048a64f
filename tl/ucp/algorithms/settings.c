/* The settings that steer the choice of an algorithm. */
#include "select/tune.h"
#include "tl/ucp/algorithms/algorithms.h"
#include "tl/ucp/algorithms/plans.h"

struct algorithm_settings {
    char *tune;
    struct model model;
    uint64_t device_bytes;
};

#define AT(field) offsetof(struct algorithm_settings, field)

static const struct setting settings[] = {
    {"TUNE", "",
     "Rules that override the choice of algorithm, joined by #. The parts of a rule, joined by a colon, are "
     "collectives, byte ranges, [team sizes], a score (0 disables, inf forces) and an @algorithm. For example "
     "allreduce:0-4k:[2-inf]:@knomial#bcast:0",
     SETTING_TEXT, AT(tune), SETTING_SHARED, .is_rule = tune_is_rule},
    {"LATENCY", "6us", "For the cost model: what a round of messages takes on the network, besides their overhead.",
     SETTING_SECONDS, AT(model.latency), SETTING_SHARED},
    {"OVERHEAD", "8us", "For the cost model: what a rank spends on each message.", SETTING_SECONDS, AT(model.overhead),
     SETTING_SHARED},
    {"BANDWIDTH", "2g", "For the cost model: the bytes that a rank can send in a second.", SETTING_BYTES,
     AT(model.bandwidth), SETTING_SHARED, 1},
    {"LOCAL_BANDWIDTH", "8g", "For the cost model: the bytes that a rank can copy or reduce in a second.",
     SETTING_BYTES, AT(model.local_bandwidth), SETTING_SHARED, 1},
    {"SEGMENT_SIZE", "256k",
     "The size of the messages into which reductions, pipelines and alltoall are cut. Scratch memory grows with it.",
     SETTING_BYTES, AT(model.segment_size), SETTING_SHARED, 1, (uint64_t)64 * MIB},
    {"RADIX", "auto", "The radix of k-nomial trees and exchanges. With auto the cost model chooses one from 2 to 8.",
     SETTING_COUNT, AT(model.radix), SETTING_SHARED, 2, MAX_RADIX},
    {"DEVICE_BYTES", "64k",
     "From this size on, messages between CUDA buffers are handed to a UCX that supports CUDA as device memory. "
     "Others go through pinned memory.",
     SETTING_BYTES, AT(device_bytes), SETTING_PER_TEAM, 1},
    {NULL},
};

const struct setting_table ucp_algorithm_setting_table = {"tl/ucp", "TL_UCP_", sizeof(struct algorithm_settings),
                                                          settings};

static const struct algorithm_settings *values_of(const struct config *config)
{
    return config_values(config, &ucp_algorithm_setting_table);
}

const struct model *ucp_model(const struct config *config)
{
    return &values_of(config)->model;
}

size_t ucp_device_bytes(const struct config *config)
{
    return values_of(config)->device_bytes;
}

int ucp_offer(const struct shape *shape, const struct config *config, struct choice *choice)
{
    const struct algorithm_settings *values = values_of(config);
    return catalogue_offer(&ucp_catalogue, values->tune, &values->model, shape, choice);
}

static bool promotes(const char *tune)
{
    return catalogue_promoted(&ucp_catalogue, tune);
}

bool ucp_wanted(const struct config *config)
{
    return config_any_text(config, &settings[0], promotes);
}
