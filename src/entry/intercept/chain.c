/* Links are only ever added at the front, so calls in flight need no lock. */
#include "entry/intercept/intercept.h"
#include "util/log.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

struct placed_tool {
    tutti_link_t link;
    void (*stop)(const tutti_link_t *self);
    pid_t process;
    bool is_shipped;
};

const tutti_link_t *_Atomic first_link;

/* Each call has a function that passes a tool by, and one that ends the chain. */
#define FORWARDERS(type, give, name, parameters, names)                                                                \
    static type pass_##name(const tutti_link_t *self, TUTTI_UNWRAP parameters)                                         \
    {                                                                                                                  \
        give TUTTI_NEXT(self, name, TUTTI_UNWRAP names);                                                               \
    }                                                                                                                  \
    static type end_##name(const tutti_link_t *self, TUTTI_UNWRAP parameters)                                          \
    {                                                                                                                  \
        (void)self;                                                                                                    \
        give pucc_##name names;                                                                                        \
    }
#define STATUS_FORWARDERS(name, parameters, names) FORWARDERS(ucc_status_t, return, name, parameters, names)
#define VOID_FORWARDERS(name, parameters, names) FORWARDERS(void, , name, parameters, names)
TUTTI_CALLS(STATUS_FORWARDERS, VOID_FORWARDERS)

static _Thread_local bool tool_has_explained;

static PRINTF_LIKE(1) void log_tool_error(const char *format, ...)
{
    tool_has_explained = true;
    char text[KIB];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    log_message(LOG_ERROR, "%s", text);
}

static const tutti_services_t services = {intercept_describe_request, log_tool_error};

#define END(name, parameters, names) .name = end_##name,
static const tutti_link_t last_link = {.services = &services, .calls = {TUTTI_CALLS(END, END)}};

static void stop_some(bool only_shipped)
{
    for (const tutti_link_t *link = first_link; link && link != &last_link; link = link->next) {
        const struct placed_tool *placed = container_of(link, struct placed_tool, link);
        if (placed->stop && placed->process == getpid() && (placed->is_shipped || !only_shipped))
            placed->stop(link);
    }
}

static void stop_tools(void)
{
    stop_some(false);
}

void intercept_stop_shipped_tools(void)
{
    stop_some(true);
}

void intercept_note_shipped(const tutti_tool_t *tool)
{
    for (const tutti_link_t *link = first_link; link && link != &last_link; link = link->next) {
        struct placed_tool *placed = container_of(link, struct placed_tool, link);
        placed->is_shipped |= placed->stop == tool->stop;
    }
}

static ucc_status_t place(const tutti_tool_t *tool, void *state, const char *argument)
{
    static bool stops_at_exit;
    if (!stops_at_exit)
        stops_at_exit = atexit(stop_tools) == 0;
    struct placed_tool *placed = stops_at_exit ? malloc(sizeof *placed) : NULL;
    if (!placed)
        return log_failure(UCC_ERR_NO_MEMORY, "no memory for a tool");
    const tutti_link_t *first = first_link;
    *placed = (struct placed_tool){{state, first ? first : &last_link, &services}, tool->stop, getpid()};
#define FILL(name, parameters, names) placed->link.calls.name = tool->calls.name ? tool->calls.name : pass_##name;
    TUTTI_CALLS(FILL, FILL)
    tool_has_explained = false;
    ucc_status_t status = tool->start ? tool->start(&placed->link, argument) : UCC_OK;
    if (status != UCC_OK) {
        free(placed);
        if (!tool_has_explained)
            log_message(LOG_ERROR, "the tool %s did not start: %s", tool->name, pucc_status_string(status));
        return status;
    }
    first_link = &placed->link;
    return UCC_OK;
}

ucc_status_t tutti_tool_register(const tutti_tool_t *tool, void *state, const char *argument)
{
    static pthread_mutex_t lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
    if (tool && tool->version != TUTTI_TOOL_VERSION)
        return log_failure(UCC_ERR_NOT_SUPPORTED, "a tool has interface version %u, and this library has %d",
                           tool->version, TUTTI_TOOL_VERSION);
    if (!tool || !tool->name)
        return log_failure(UCC_ERR_INVALID_PARAM, "tutti_tool_register: the tool or its name is NULL");
    if (pthread_mutex_lock(&lock) != 0)
        return log_failure(UCC_ERR_INVALID_PARAM, "the tool %s cannot be registered while another starts", tool->name);
    ucc_status_t status = place(tool, state, argument ? argument : "");
    pthread_mutex_unlock(&lock);
    return status;
}
