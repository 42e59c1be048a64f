/* Any bytes as a settings file, and as an environment variable. */
#include "util/config_store.h"
#include "util/log.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void read_as_variable(struct config *config, const uint8_t *data, size_t size)
{
    char *variables[] = {strndup((const char *)data, size), NULL}, **real = environ;
    environ = variables;
    ucc_status_t status = config_read_environment(config);
    if (size % 16 == 0) /* its search for a similar name is slow */
        config_warn_of_misspelt_variables(config);
    environ = real;
    free(variables[0]);
    if (status != UCC_OK && status != UCC_ERR_INVALID_PARAM)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    log_configure(LOG_FATAL, "");
    struct config *config, *for_team = NULL;
    FILE *stream = size ? fmemopen((void *)data, size, "r") : NULL;
    if (!stream)
        return 0;
    if (config_create("P", &config) != UCC_OK)
        abort();
    ucc_status_t status = config_read_stream(config, stream, "input", SOURCE_LIB_FILE);
    fclose(stream);
    if (status != UCC_OK && status != UCC_ERR_INVALID_PARAM)
        abort();
    read_as_variable(config, data, size);

    /* Whatever was accepted, also before an error, must be fit to copy and to apply. */
    struct config *clone = config_clone(config);
    const struct team_traits traits = {4, 2, 2, 1};
    if (!clone || config_shared_hash(clone) != config_shared_hash(config) ||
        config_for_team(clone, &traits, &for_team) != UCC_OK)
        abort();
    config_release(for_team);
    config_release(clone);
    config_release(config);
    return 0;
}
