/* A tool that gives every collective a timeout, so that a hang becomes an error:
 *     cc -shared -fPIC deadline.c -o deadline.so && UCC_TOOLS=./deadline.so=30 ./app */
#include <stdlib.h>
#include <ucc/api/tutti/tool.h>

static ucc_status_t start(tutti_link_t *self, const char *argument)
{
    double *seconds = malloc(sizeof *seconds);
    if (!seconds)
        return UCC_ERR_NO_MEMORY;
    *seconds = *argument ? strtod(argument, NULL) : 60;
    self->state = seconds;
    return UCC_OK;
}

static ucc_coll_args_t *with_timeout(const tutti_link_t *self, const ucc_coll_args_t *args, ucc_coll_args_t *changed)
{
    if (!args) /* the library will say so */
        return NULL;
    tutti_copy_coll_args(changed, args);
    changed->flags = (args->mask & UCC_COLL_ARGS_FIELD_FLAGS ? args->flags : 0) | UCC_COLL_ARGS_FLAG_TIMEOUT;
    changed->mask |= UCC_COLL_ARGS_FIELD_FLAGS;
    changed->timeout = *(const double *)self->state;
    return changed;
}

static ucc_status_t init(const tutti_link_t *self, ucc_coll_args_t *args, ucc_coll_req_h *request, ucc_team_h team)
{
    ucc_coll_args_t changed;
    return TUTTI_NEXT(self, collective_init, with_timeout(self, args, &changed), request, team);
}

static ucc_status_t init_and_post(const tutti_link_t *self, ucc_coll_args_t *args, ucc_coll_req_h *request,
                                  ucc_team_h team)
{
    ucc_coll_args_t changed;
    return TUTTI_NEXT(self, collective_init_and_post, with_timeout(self, args, &changed), request, team);
}

const tutti_tool_t tutti_tool = {TUTTI_TOOL_VERSION, "deadline", start, .calls.collective_init = init,
                                 .calls.collective_init_and_post = init_and_post};
