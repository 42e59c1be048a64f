/* Every ucc_ function under a second name, which no tool sees. A wrapper defines ucc_NAME and calls pucc_NAME.
 * The library never calls a ucc_ name itself, so a wrapper sees the application's calls and no others. */
#ifndef TUTTI_API_PUCC_H
#define TUTTI_API_PUCC_H

#include <ucc/api/tutti/calls.h>
#include <ucc/api/ucc.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

#define TUTTI_DECLARE_PUCC(name, ...) extern __typeof__(ucc_##name) pucc_##name;
TUTTI_CALLS(TUTTI_DECLARE_PUCC, TUTTI_DECLARE_PUCC)
#undef TUTTI_DECLARE_PUCC

extern __typeof__(ucc_status_string) pucc_status_string;
extern __typeof__(ucc_get_version) pucc_get_version;
extern __typeof__(ucc_get_version_string) pucc_get_version_string;

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
