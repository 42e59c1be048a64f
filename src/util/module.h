/* Modules hold all code that needs UCX, hwloc, PMIx or CUDA. Opened late, they share the copies of those
 * libraries that the application has already loaded. A module exports one table, `tutti_module`, and calls
 * nothing in libucc. */
#ifndef TUTTI_UTIL_MODULE_H
#define TUTTI_UTIL_MODULE_H

#include "util/log.h"

#define MODULE_EXPORT __attribute__((visibility("default")))

/* The table of tutti/libtutti_NAME.so beside this library, which stays loaded. NULL, after one message at
 * `level`, when it cannot be opened. */
const void *module_open(const char *name, enum log_level level);

/* The folder that holds this library. */
const char *module_library_folder(void);

#endif
