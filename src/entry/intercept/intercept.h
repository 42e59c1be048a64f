/* The chain of tools between the ucc_ entry points and the pucc_ functions. */
#ifndef TUTTI_ENTRY_INTERCEPT_INTERCEPT_H
#define TUTTI_ENTRY_INTERCEPT_INTERCEPT_H

#include "util/config.h"

#include <ucc/api/tutti/tool.h>

/* NULL until there is a tool. Hidden, so that an entry point reads it with one instruction. */
extern __attribute__((visibility("hidden"))) const tutti_link_t *_Atomic first_link;

/* Loads the tools that the settings name and that the process does not have yet. */
ucc_status_t intercept_load_tools(const struct config *config);

/* Our own tools may be stopped while calls go on, and so when SIGTERM comes. */
void intercept_note_shipped(const tutti_tool_t *tool);
void intercept_stop_shipped_tools(void);
void intercept_stop_on_terminate(void);

void intercept_describe_request(ucc_coll_req_h request, tutti_request_info_t *info);

#endif
