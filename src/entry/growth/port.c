/* Where newcomers wait until a team takes them in. */
#include "entry/context.h"
#include "entry/growth/line.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/random.h"

#include <errno.h>
#include <inttypes.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

/* A newcomer knocks as soon as it has connected, so one that is silent for this long is something else. */
static const double SECONDS_TO_KNOCK = 30;

struct visitor {
    int line;
    bool has_knocked;
    uint64_t order, arrival;
    double since;
};

struct tutti_port {
    int listener;
    char key[PORT_KEY_DIGITS + 1];
    char address[NI_MAXHOST + NI_MAXSERV + PORT_KEY_DIGITS + 3];
    struct visitor *visitors; /* by arrival */
    size_t count, room;
    uint64_t arrivals;
    int accept_error;
};

static int listen_at(const struct addrinfo *place)
{
    int listener = socket(place->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener < 0)
        return -1;
    if (place->ai_family == AF_INET6)
        (void)setsockopt(listener, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    if (!bind(listener, place->ai_addr, place->ai_addrlen) && !listen(listener, INT32_MAX))
        return listener;
    int cause = errno;
    close(listener);
    errno = cause;
    return -1;
}

/* A host often takes its own name for a loopback address, so a name means all interfaces. */
static int listen_for(const char *host)
{
    const char *places[] = {strcmp(host, "localhost") ? host : "127.0.0.1", "::", "0.0.0.0"};
    int listener = -1;
    for (size_t i = 0; i < ARRAY_LENGTH(places) && listener < 0; i++) {
        struct addrinfo *place, wanted = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
        if (getaddrinfo(places[i], "0", &wanted, &place))
            continue;
        listener = listen_at(place);
        freeaddrinfo(place);
        if (!i)
            break;
    }
    return listener;
}

ucc_status_t tutti_port_open(ucc_context_h context, const char *host, tutti_port_h *port)
{
    if (!context || !port)
        return log_failure(UCC_ERR_INVALID_PARAM, "tutti_port_open: the context or the place for the port is NULL");
    const struct context_settings *settings = config_values(context->config, &context_setting_table);
    char name[NI_MAXHOST] = "", number[NI_MAXSERV];
    (void)snprintf(name, sizeof name, "%s", host ? host : settings->port_host);
    if (!*name)
        (void)gethostname(name, sizeof name - 1);
    struct tutti_port *self = calloc(1, sizeof *self);
    if (!self)
        return log_failure(UCC_ERR_NO_MEMORY, "tutti_port_open: no memory");
    struct sockaddr_storage place;
    socklen_t length = sizeof place;
    self->listener = listen_for(name);
    if (self->listener < 0 || getsockname(self->listener, (struct sockaddr *)&place, &length) ||
        getnameinfo((struct sockaddr *)&place, length, NULL, 0, number, sizeof number, NI_NUMERICSERV)) {
        log_message(LOG_ERROR, "tutti_port_open: cannot listen at %s: %s", name, strerror(errno));
        tutti_port_close(self);
        return UCC_ERR_NO_RESOURCE;
    }
    (void)snprintf(self->key, sizeof self->key, "%016" PRIx64 "%016" PRIx64, random_word(), random_word());
    (void)snprintf(self->address, sizeof self->address, "%s:%s/%s", name, number, self->key);
    *port = self;
    return UCC_OK;
}

const char *tutti_port_address(tutti_port_h port)
{
    return port ? port->address : NULL;
}

static bool has_room(struct tutti_port *port)
{
    if (port->count < port->room)
        return true;
    struct visitor *more = realloc(port->visitors, (2 * port->room + 1) * sizeof *more);
    if (more) {
        port->visitors = more;
        port->room = 2 * port->room + 1;
    }
    return more;
}

static void accept_visitors(struct tutti_port *port)
{
    for (int line; has_room(port) && (line = accept4(port->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0;) {
        (void)setsockopt(line, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        port->visitors[port->count++] = (struct visitor){line, .arrival = port->arrivals++, .since = clock_now()};
    }
    port->accept_error = errno == EAGAIN ? 0 : errno;
}

/* After its knock a newcomer is silent until it is taken in. */
static bool may_stay(const struct tutti_port *port, struct visitor *visitor)
{
    struct knock_at_port knock;
    ssize_t bytes = recv(visitor->line, &knock, sizeof knock, MSG_PEEK);
    if (!bytes || (bytes < 0 && errno != EAGAIN && errno != EINTR))
        return false;
    if (visitor->has_knocked)
        return bytes < 0;
    if (bytes < (ssize_t)sizeof knock)
        return clock_now() < visitor->since + SECONDS_TO_KNOCK;
    visitor->order = knock.order;
    visitor->has_knocked = recv(visitor->line, &knock, sizeof knock, 0) == bytes;
    return !memcmp(knock.key, port->key, sizeof knock.key) && may_stay(port, visitor);
}

uint32_t tutti_port_waiting(tutti_port_h port)
{
    if (!port)
        return 0;
    accept_visitors(port);
    size_t kept = 0;
    uint32_t waiting = 0;
    for (struct visitor *visitor = port->visitors; visitor < port->visitors + port->count; visitor++) {
        if (may_stay(port, visitor)) {
            waiting += visitor->has_knocked;
            port->visitors[kept++] = *visitor;
        } else {
            close(visitor->line);
        }
    }
    port->count = kept;
    return waiting;
}

static int by_arrival(const void *left, const void *right)
{
    const struct visitor *a = left, *b = right;
    if (a->has_knocked != b->has_knocked)
        return b->has_knocked - a->has_knocked;
    return (a->arrival > b->arrival) - (a->arrival < b->arrival);
}

static int by_order(const void *left, const void *right)
{
    const struct visitor *a = left, *b = right;
    return a->order == b->order ? by_arrival(a, b) : a->order < b->order ? -1 : 1;
}

ucc_status_t port_take(tutti_port_h port, rank_t count, struct deadline *deadline, int *lines)
{
    for (uint32_t waiting; (waiting = tutti_port_waiting(port)) < count; line_await(port->listener, POLLIN, deadline)) {
        if (port->accept_error == EMFILE || port->accept_error == ENOMEM)
            return log_failure(UCC_ERR_NO_RESOURCE, "tutti_team_grow: cannot hold over %u newcomers: %s", waiting,
                               strerror(port->accept_error));
        if (deadline_passed(deadline))
            return log_failure(UCC_ERR_TIMED_OUT, "tutti_team_grow: gave up with %u of %u newcomers", waiting, count);
    }
    qsort(port->visitors, port->count, sizeof *port->visitors, by_arrival);
    qsort(port->visitors, count, sizeof *port->visitors, by_order);
    for (rank_t i = 0; i < count; i++)
        lines[i] = port->visitors[i].line;
    port->count -= count;
    memmove(port->visitors, port->visitors + count, port->count * sizeof *port->visitors);
    return UCC_OK;
}

void tutti_port_close(tutti_port_h port)
{
    if (!port)
        return;
    for (size_t i = 0; i < port->count; i++)
        close(port->visitors[i].line);
    if (port->listener >= 0)
        close(port->listener);
    free(port->visitors);
    free(port);
}
