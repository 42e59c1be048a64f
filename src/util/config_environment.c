#include "util/ascii.h"
#include "util/config_store.h"
#include "util/log.h"

#include <unistd.h>

/* False for a variable that is not meant for this config. `shown` becomes its name. */
static bool split_variable(const struct config *config, const char *variable, char shown[2 * SETTING_NAME_BYTES],
                           struct assignment *assignment)
{
    size_t length = strcspn(variable, "=");
    if (!variable[length] || length >= 2UL * SETTING_NAME_BYTES)
        return false;
    memcpy(shown, variable, length);
    shown[length] = '\0';
    *assignment =
        (struct assignment){.where = "", .shown = shown, .text = variable + length + 1, .source = SOURCE_ENVIRONMENT};
    assignment->name = config_strip_prefix(config, shown, &assignment->prefixed);
    /* A variable in lower case belongs to some script. */
    return assignment->name && strstr(shown, "UCC_");
}

ucc_status_t config_read_environment(struct config *config)
{
    for (char **variable = environ; variable && *variable; variable++) {
        char shown[2 * SETTING_NAME_BYTES];
        struct assignment assignment;
        if (!split_variable(config, *variable, shown, &assignment))
            continue;
        ucc_status_t status = config_assign(config, &assignment);
        if (status != UCC_OK && status != UCC_ERR_NO_MESSAGE)
            return status;
    }
    return UCC_OK;
}

void config_warn_of_misspelt_variables(const struct config *config)
{
    for (char **variable = environ; variable && *variable; variable++) {
        char shown[2 * SETTING_NAME_BYTES], nearest[SETTING_NAME_BYTES];
        struct assignment assignment;
        if (!split_variable(config, *variable, shown, &assignment) || config_find_setting(config, assignment.name))
            continue;
        if (config_nearest_name(config, NULL, assignment.name, nearest))
            log_warn_once("the variable %s is not a setting; did you mean %sUCC_%s?", shown,
                          assignment.prefixed ? config->prefix : "", nearest);
        else if ((ascii_after(assignment.name, "TL_") || ascii_after(assignment.name, "CL_")) &&
                 !config_is_foreign_name(NULL, assignment.name))
            log_warn_once("the variable %s is not a setting; `ucc_info -c` lists them", shown);
        else
            log_message(LOG_INFO, "the variable %s has no effect in Tutti", shown);
    }
}
