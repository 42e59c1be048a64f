/* The calls that only state a constant. */
#include "util/base.h"

const char *pucc_status_string(ucc_status_t status)
{
    switch (status) {
    case UCC_OK: return "Success";
    case UCC_INPROGRESS: return "In progress";
    case UCC_OPERATION_INITIALIZED: return "Initialized, not yet posted";
    case UCC_ERR_NOT_SUPPORTED: return "Not supported";
    case UCC_ERR_NOT_IMPLEMENTED: return "Not implemented";
    case UCC_ERR_INVALID_PARAM: return "Invalid parameter";
    case UCC_ERR_NO_MEMORY: return "Out of memory";
    case UCC_ERR_NO_RESOURCE: return "Resource not available";
    case UCC_ERR_NO_MESSAGE: return "Failed; see the log";
    case UCC_ERR_NOT_FOUND: return "Not found";
    case UCC_ERR_TIMED_OUT: return "Timed out";
    case UCC_ERR_IO_ERROR: return "Input or output error";
    default: return "Unknown status";
    }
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
