/* Every ucc_ function under a second name, which no tool sees. A wrapper defines ucc_NAME and calls pucc_NAME.
 * The library never calls a ucc_ name itself, so a wrapper sees the application's calls and no others. */
#ifndef TUTTI_API_PUCC_H
#define TUTTI_API_PUCC_H

#include <ucc/api/ucc.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

extern __typeof__(ucc_status_string) pucc_status_string;
extern __typeof__(ucc_dt_create_generic) pucc_dt_create_generic;
extern __typeof__(ucc_dt_destroy) pucc_dt_destroy;
extern __typeof__(ucc_lib_config_read) pucc_lib_config_read;
extern __typeof__(ucc_lib_config_release) pucc_lib_config_release;
extern __typeof__(ucc_lib_config_print) pucc_lib_config_print;
extern __typeof__(ucc_lib_config_modify) pucc_lib_config_modify;
extern __typeof__(ucc_get_version) pucc_get_version;
extern __typeof__(ucc_get_version_string) pucc_get_version_string;
extern __typeof__(ucc_init_version) pucc_init_version;
extern __typeof__(ucc_finalize) pucc_finalize;
extern __typeof__(ucc_lib_get_attr) pucc_lib_get_attr;
extern __typeof__(ucc_context_config_read) pucc_context_config_read;
extern __typeof__(ucc_context_config_release) pucc_context_config_release;
extern __typeof__(ucc_context_config_print) pucc_context_config_print;
extern __typeof__(ucc_context_config_modify) pucc_context_config_modify;
extern __typeof__(ucc_context_create) pucc_context_create;
extern __typeof__(ucc_context_progress) pucc_context_progress;
extern __typeof__(ucc_context_destroy) pucc_context_destroy;
extern __typeof__(ucc_context_get_attr) pucc_context_get_attr;
extern __typeof__(ucc_team_create_post) pucc_team_create_post;
extern __typeof__(ucc_team_create_test) pucc_team_create_test;
extern __typeof__(ucc_team_destroy) pucc_team_destroy;
extern __typeof__(ucc_team_get_attr) pucc_team_get_attr;
extern __typeof__(ucc_team_create_from_parent) pucc_team_create_from_parent;
extern __typeof__(ucc_collective_init) pucc_collective_init;
extern __typeof__(ucc_collective_post) pucc_collective_post;
extern __typeof__(ucc_collective_init_and_post) pucc_collective_init_and_post;
extern __typeof__(ucc_collective_finalize) pucc_collective_finalize;
extern __typeof__(ucc_ee_create) pucc_ee_create;
extern __typeof__(ucc_ee_destroy) pucc_ee_destroy;
extern __typeof__(ucc_ee_get_event) pucc_ee_get_event;
extern __typeof__(ucc_ee_ack_event) pucc_ee_ack_event;
extern __typeof__(ucc_ee_set_event) pucc_ee_set_event;
extern __typeof__(ucc_ee_wait) pucc_ee_wait;
extern __typeof__(ucc_collective_triggered_post) pucc_collective_triggered_post;
extern __typeof__(ucc_mem_map) pucc_mem_map;
extern __typeof__(ucc_mem_unmap) pucc_mem_unmap;

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
