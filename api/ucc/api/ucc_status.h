/* What calls and requests report. Errors are negative, and the library logs the cause of each once. */
#ifndef TUTTI_API_UCC_STATUS_H
#define TUTTI_API_UCC_STATUS_H

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef enum {
    UCC_OK = 0,
    UCC_INPROGRESS = 1,
    UCC_OPERATION_INITIALIZED = 2, /* a request that has not been posted yet */
    UCC_ERR_NOT_SUPPORTED = -1,    /* a valid call that this library or team cannot serve */
    UCC_ERR_NOT_IMPLEMENTED = -2,
    UCC_ERR_INVALID_PARAM = -3,
    UCC_ERR_NO_MEMORY = -4,
    UCC_ERR_NO_RESOURCE = -5,
    UCC_ERR_NO_MESSAGE = -6, /* an error that no other value describes */
    UCC_ERR_NOT_FOUND = -7,
    UCC_ERR_TIMED_OUT = -8,
    UCC_ERR_IO_ERROR = -9,
    UCC_ERR_LAST = -100
} ucc_status_t;

/* A constant string, also for a value that is not listed above. */
const char *ucc_status_string(ucc_status_t status);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
