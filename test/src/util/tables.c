#include "tables.h"

#include "cl/basic/tune.h"
#include "entry/lib.h"

#define AT(member) offsetof(struct sample_settings, member)

static const char *const modes[] = {"push", "pull", NULL};

static const struct setting samples[] = {
    {"EAGER", "n", "A flag.", SETTING_BOOL, AT(eager)},
    {"MODE", "push", "A choice.", SETTING_CHOICE, AT(mode), .names = modes},
    {"RADIX", "4", "A count with limits.", SETTING_COUNT, AT(radix), SETTING_SHARED, 2, 64},
    {"CHUNK", "16k", "A size.", SETTING_BYTES, AT(chunk), SETTING_SHARED},
    {"LANES", "auto", "A hidden count.", SETTING_COUNT, AT(lanes), SETTING_HIDDEN},
    {"PATIENCE", "inf", "A time.", SETTING_SECONDS, AT(patience)},
    {"TUNE", "", "A text.", SETTING_TEXT, AT(tune), SETTING_SHARED, .is_rule = tune_is_rule},
    {NULL},
};

const struct setting_table ucp_sample_table = {"tl/ucp", "TL_UCP_", sizeof(struct sample_settings), samples};
const struct setting_table hier_sample_table = {"cl/hier", "CL_HIER_", sizeof(struct sample_settings), samples};

__attribute__((constructor)) static void register_samples(void)
{
    static struct component known[] = {{"tl/self"}, {"tl/ucp"}, {"cl/basic"}, {"cl/hier"}};
    for (size_t i = 0; i < ARRAY_LENGTH(known); i++)
        component_register(&known[i], known[i].name);
    config_register(&lib_setting_table);
    config_register(&context_setting_table);
    config_register(&ucp_sample_table);
    config_register(&hier_sample_table);
}

ucc_status_t read_context_config(ucc_lib_config_h lib_config, const char *filename, ucc_context_config_h *config)
{
    struct ucc_lib_info lib = {.config = config_of(lib_config)};
    return pucc_context_config_read(&lib, filename, config);
}
