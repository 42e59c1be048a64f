/* The GPUs that the CUDA module sees. */
#include "cuda/module.h"
#include "util/module.h"
#include "view.h"

static json_t *collect_devices(const struct config *config)
{
    (void)config;
    const struct device_module *cuda = module_open("cuda", LOG_INFO);
    json_t *devices = json_array();
    struct device_facts facts;
    for (int ordinal = 0; cuda && cuda->describe(ordinal, &facts); ordinal++)
        json_array_append_new(devices, json_pack("{so si sI}", "name", user_text(facts.name), "architecture",
                                                 facts.major * 10 + facts.minor, "bytes", (json_int_t)facts.bytes));
    return devices;
}

static void print_devices(const json_t *facts)
{
    size_t index;
    const json_t *device;
    json_array_foreach (facts, index, device)
        printf("cuda:%zu %s, sm_%lld, %lld MiB\n", index, text_at(device, "name"), number_at(device, "architecture"),
               number_at(device, "bytes") / MIB);
    if (!json_array_size(facts))
        puts("No CUDA device. --transports says whether the module loads.");
}

const struct view devices_view = {{0, "devices", NULL, "the CUDA devices"}, NULL, collect_devices, print_devices};
