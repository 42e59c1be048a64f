#include "entry/growth/line.h"

#include "util/clock.h"
#include "util/log.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

struct deadline deadline_after(ucc_context_h context, tutti_patience_t patience)
{
    return (struct deadline){context, patience, clock_now() + patience.seconds};
}

bool deadline_passed(struct deadline *deadline)
{
    const tutti_patience_t *patience = &deadline->patience;
    deadline->has_passed = deadline->has_passed || clock_now() >= deadline->at ||
                           (patience->gives_up && patience->gives_up(patience->argument));
    return deadline->has_passed;
}

void line_await(int descriptor, short events, const struct deadline *deadline)
{
    enum { NAP_MS = 5 };
    bool moved = tutti_context_advance(deadline->context);
    (void)poll(&(struct pollfd){descriptor, events}, 1, moved ? 0 : NAP_MS);
}

static ucc_status_t move(int line, char *data, size_t bytes, bool sends, struct deadline *deadline)
{
    while (bytes) {
        ssize_t moved = sends ? send(line, data, bytes, MSG_NOSIGNAL) : recv(line, data, bytes, 0);
        if (moved > 0) {
            data += moved;
            bytes -= (size_t)moved;
        } else if (!moved || (errno != EAGAIN && errno != EINTR)) {
            return UCC_ERR_IO_ERROR;
        } else if (deadline_passed(deadline)) {
            return UCC_ERR_TIMED_OUT;
        } else {
            line_await(line, sends ? POLLOUT : POLLIN, deadline);
        }
    }
    return UCC_OK;
}

ucc_status_t line_send(int line, const void *data, size_t bytes, struct deadline *deadline)
{
    return move(line, (char *)data, bytes, true, deadline);
}

ucc_status_t line_receive(int line, void *data, size_t bytes, struct deadline *deadline)
{
    return move(line, data, bytes, false, deadline);
}

/* A send waits for the connection, and fails with it. */
static ucc_status_t knock_at(const struct addrinfo *place, const struct knock_at_port *knock, struct deadline *deadline,
                             int *line)
{
    *line = socket(place->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (*line < 0)
        return UCC_ERR_IO_ERROR;
    (void)setsockopt(*line, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    bool has_begun = !connect(*line, place->ai_addr, place->ai_addrlen) || errno == EINPROGRESS;
    ucc_status_t status = has_begun ? line_send(*line, knock, sizeof *knock, deadline) : UCC_ERR_IO_ERROR;
    if (status != UCC_OK) {
        int cause = status == UCC_ERR_TIMED_OUT ? ETIMEDOUT : errno;
        close(*line);
        *line = -1;
        errno = cause;
    }
    return status;
}

ucc_status_t line_open(const char *address, uint64_t order, struct deadline *deadline, int *line)
{
    char host[NI_MAXHOST + 2 * PORT_KEY_DIGITS];
    (void)snprintf(host, sizeof host, "%s", address);
    char *key = strrchr(host, '/'), *number = strrchr(host, ':');
    if (!key || !number || number > key || strlen(key + 1) != PORT_KEY_DIGITS)
        return log_failure(UCC_ERR_INVALID_PARAM, "tutti_team_join: '%.200s' is not the address of a port", address);
    *key++ = *number++ = '\0';
    struct knock_at_port knock = {.order = order};
    memcpy(knock.key, key, sizeof knock.key);
    struct addrinfo *places, wanted = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    int error = getaddrinfo(host, number, &wanted, &places);
    if (error)
        return log_failure(UCC_ERR_IO_ERROR, "tutti_team_join: cannot find %s: %s", host, gai_strerror(error));
    ucc_status_t status = UCC_ERR_IO_ERROR;
    for (const struct addrinfo *place = places; place && status == UCC_ERR_IO_ERROR; place = place->ai_next)
        status = knock_at(place, &knock, deadline, line);
    if (status != UCC_OK)
        log_message(LOG_ERROR, "tutti_team_join: cannot reach port %s of %s: %s", number, host, strerror(errno));
    freeaddrinfo(places);
    return status;
}
