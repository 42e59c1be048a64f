/* A tool that prints its argument at each post and at exit. With no argument it does not start. */
#include <ucc/api/tutti/tool.h>

static ucc_status_t start(tutti_link_t *self, const char *argument)
{
    self->state = *argument ? strdup(argument) : NULL;
    return self->state ? UCC_OK : UCC_ERR_INVALID_PARAM;
}

static void stop(const tutti_link_t *self)
{
    printf("stop:%s\n", (const char *)self->state);
}

static ucc_status_t post(const tutti_link_t *self, ucc_coll_req_h request)
{
    printf("post:%s\n", (const char *)self->state);
    return TUTTI_NEXT(self, collective_post, request);
}

const tutti_tool_t tutti_tool = {TUTTI_TOOL_VERSION, "echo", start, stop, .calls.collective_post = post};
