/* The calls that a tool can take, as a list for macros: each has its name without ucc_, its parameters and their
 * names. STATUS calls return ucc_status_t, and VOID calls nothing. New calls go at the end. */
#ifndef TUTTI_API_CALLS_H
#define TUTTI_API_CALLS_H

/* clang-format off */
#define TUTTI_CALLS(STATUS, VOID) \
    STATUS(dt_create_generic, \
           (const ucc_generic_dt_ops_t *ops, void *context, ucc_datatype_t *datatype), \
           (ops, context, datatype)) \
    VOID(dt_destroy, (ucc_datatype_t datatype), (datatype)) \
    STATUS(lib_config_read, \
           (const char *env_prefix, const char *filename, ucc_lib_config_h *config), \
           (env_prefix, filename, config)) \
    VOID(lib_config_release, (ucc_lib_config_h config), (config)) \
    VOID(lib_config_print, \
         (ucc_lib_config_h config, FILE *stream, const char *title, ucc_config_print_flags_t flags), \
         (config, stream, title, flags)) \
    STATUS(lib_config_modify, (ucc_lib_config_h config, const char *name, const char *value), (config, name, value)) \
    STATUS(init_version, \
           (unsigned api_major_version, unsigned api_minor_version, const ucc_lib_params_t *params, \
            ucc_lib_config_h config, ucc_lib_h *lib), \
           (api_major_version, api_minor_version, params, config, lib)) \
    STATUS(finalize, (ucc_lib_h lib), (lib)) \
    STATUS(lib_get_attr, (ucc_lib_h lib, ucc_lib_attr_t *attr), (lib, attr)) \
    STATUS(context_config_read, \
           (ucc_lib_h lib, const char *filename, ucc_context_config_h *config), \
           (lib, filename, config)) \
    VOID(context_config_release, (ucc_context_config_h config), (config)) \
    VOID(context_config_print, \
         (ucc_context_config_h config, FILE *stream, const char *title, ucc_config_print_flags_t flags), \
         (config, stream, title, flags)) \
    STATUS(context_config_modify, \
           (ucc_context_config_h config, const char *component, const char *name, const char *value), \
           (config, component, name, value)) \
    STATUS(context_create, \
           (ucc_lib_h lib, const ucc_context_params_t *params, ucc_context_config_h config, ucc_context_h *context), \
           (lib, params, config, context)) \
    STATUS(context_progress, (ucc_context_h context), (context)) \
    STATUS(context_destroy, (ucc_context_h context), (context)) \
    STATUS(context_get_attr, (ucc_context_h context, ucc_context_attr_t *attr), (context, attr)) \
    STATUS(team_create_post, \
           (ucc_context_h *contexts, uint32_t num_contexts, const ucc_team_params_t *params, ucc_team_h *team), \
           (contexts, num_contexts, params, team)) \
    STATUS(team_create_test, (ucc_team_h team), (team)) \
    STATUS(team_destroy, (ucc_team_h team), (team)) \
    STATUS(team_get_attr, (ucc_team_h team, ucc_team_attr_t *attr), (team, attr)) \
    STATUS(team_create_from_parent, \
           (uint64_t my_ep, uint32_t included, ucc_team_h parent, ucc_team_h *team), \
           (my_ep, included, parent, team)) \
    STATUS(collective_init, (ucc_coll_args_t *args, ucc_coll_req_h *request, ucc_team_h team), (args, request, team)) \
    STATUS(collective_post, (ucc_coll_req_h request), (request)) \
    STATUS(collective_init_and_post, \
           (ucc_coll_args_t *args, ucc_coll_req_h *request, ucc_team_h team), \
           (args, request, team)) \
    STATUS(collective_finalize, (ucc_coll_req_h request), (request)) \
    STATUS(ee_create, (ucc_team_h team, const ucc_ee_params_t *params, ucc_ee_h *ee), (team, params, ee)) \
    STATUS(ee_destroy, (ucc_ee_h ee), (ee)) \
    STATUS(ee_get_event, (ucc_ee_h ee, ucc_ev_t **event), (ee, event)) \
    STATUS(ee_ack_event, (ucc_ee_h ee, ucc_ev_t *event), (ee, event)) \
    STATUS(ee_set_event, (ucc_ee_h ee, ucc_ev_t *event), (ee, event)) \
    STATUS(ee_wait, (ucc_ee_h ee, ucc_ev_t *event), (ee, event)) \
    STATUS(collective_triggered_post, (ucc_ee_h ee, ucc_ev_t *event), (ee, event)) \
    STATUS(mem_map, \
           (ucc_context_h context, ucc_mem_map_mode_t mode, const ucc_mem_map_params_t *params, size_t *memh_size, \
            ucc_mem_map_mem_h *memh), \
           (context, mode, params, memh_size, memh)) \
    STATUS(mem_unmap, (ucc_mem_map_mem_h *memh), (memh))
/* clang-format on */

/* Takes the parentheses off a list of parameters or names. */
#define TUTTI_UNWRAP(...) __VA_ARGS__

#endif
