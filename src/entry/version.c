/* The calls that only state a constant. */
#include "util/log.h"

const char *pucc_status_string(ucc_status_t status)
{
    return status_text(status);
}

void pucc_get_version(unsigned *major_version, unsigned *minor_version, unsigned *release_number)
{
    if (major_version)
        *major_version = UCC_API_MAJOR;
    if (minor_version)
        *minor_version = UCC_API_MINOR;
    if (release_number)
        *release_number = 0;
}

const char *pucc_get_version_string(void)
{
    return UCC_VERSION_STRING;
}

void tutti_require_wide_tags(void)
{
}
