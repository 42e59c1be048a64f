/* The supervisor's side of world/relay.h. It never waits for a rank, which may be stopped. */
#include "run.h"

#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum phase { READING_LENGTH, READING_PART, WAITING, WRITING };

struct link {
    int socket; /* -1 once closed */
    enum phase phase;
    size_t done; /* bytes of this phase */
    uint64_t length;
};

/* A reply and all parts. One rank may fill the next of these while another still reads the last. */
struct round {
    char *bytes;
    size_t total;
    uint64_t length;
    rank_t arrived;
};

struct hub {
    rank_t size;
    struct round filling, finished;
    struct relay_reply failure;
    struct link links[];
};

struct hub *hub_create(rank_t size)
{
    struct hub *hub = calloc(1, sizeof *hub + size * sizeof *hub->links);
    if (!hub)
        err(EXIT_OWN_FAILURE, "calloc");
    hub->size = size;
    return hub;
}

void hub_destroy(struct hub *hub)
{
    free(hub->filling.bytes);
    free(hub->finished.bytes);
    free(hub);
}

int hub_connect(struct hub *hub, rank_t rank)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return -1;
    hub->links[rank].socket = ends[0];
    return ends[1];
}

static void fail(struct hub *hub, enum relay_outcome outcome, rank_t rank)
{
    if (hub->failure.outcome == RELAY_DONE)
        hub->failure = (struct relay_reply){outcome, rank};
}

static void close_link(struct link *link)
{
    if (link->socket >= 0)
        close(link->socket);
    link->socket = -1;
}

/* A rank that is still reading a good result may finish it first. */
static void announce_failure(struct hub *hub)
{
    for (rank_t rank = 0; rank < hub->size && hub->failure.outcome != RELAY_DONE; rank++) {
        struct link *link = &hub->links[rank];
        if (link->socket >= 0 && link->phase != WRITING) {
            send(link->socket, &hub->failure, sizeof hub->failure, MSG_DONTWAIT | MSG_NOSIGNAL);
            close_link(link);
        }
    }
}

static void lose(struct hub *hub, rank_t rank)
{
    close_link(&hub->links[rank]);
    fail(hub, RELAY_RANK_GONE, rank);
}

void hub_rank_ended(struct hub *hub, rank_t rank)
{
    lose(hub, rank);
    announce_failure(hub);
}

static void enter(struct link *link, enum phase phase)
{
    link->phase = phase;
    link->done = 0;
}

static void make_room(struct hub *hub, rank_t rank, uint64_t length)
{
    struct round *round = &hub->filling;
    if (!round->bytes && length < SIZE_MAX / 2 / hub->size) {
        round->length = length;
        round->total = sizeof(struct relay_reply) + length * hub->size;
        round->bytes = calloc(1, round->total); /* a reply of zeros says RELAY_DONE */
    }
    if (!round->bytes || length != round->length)
        fail(hub, round->bytes ? RELAY_LENGTHS_DIFFER : RELAY_NO_MEMORY, rank);
}

static void part_arrived(struct hub *hub, struct link *link)
{
    enter(link, WAITING);
    if (++hub->filling.arrived < hub->size)
        return;
    free(hub->finished.bytes);
    hub->finished = hub->filling;
    hub->filling = (struct round){0};
    for (rank_t rank = 0; rank < hub->size; rank++)
        enter(&hub->links[rank], WRITING);
}

/* Moves some more of the `total` bytes of the rank's phase. True when that was the last of them. */
static bool transfer(struct hub *hub, rank_t rank, void *bytes, size_t total)
{
    struct link *link = &hub->links[rank];
    if (link->done == total)
        return true;
    char *next = (char *)bytes + link->done;
    ssize_t moved = link->phase == WRITING ? send(link->socket, next, total - link->done, MSG_DONTWAIT | MSG_NOSIGNAL)
                                           : recv(link->socket, next, total - link->done, MSG_DONTWAIT);
    if (moved > 0)
        link->done += (size_t)moved;
    else if (moved == 0 || errno != EAGAIN)
        lose(hub, rank);
    return link->done == total;
}

static void serve(struct hub *hub, rank_t rank)
{
    struct link *link = &hub->links[rank];
    if (link->phase == WRITING) {
        if (transfer(hub, rank, hub->finished.bytes, hub->finished.total))
            enter(link, READING_LENGTH);
        return;
    }
    if (link->phase == WAITING) /* only a hang-up wakes us then */
        lose(hub, rank);
    if (link->phase == READING_LENGTH && transfer(hub, rank, &link->length, sizeof link->length)) {
        make_room(hub, rank, link->length);
        enter(link, READING_PART);
    }
    if (link->phase == READING_PART && hub->failure.outcome == RELAY_DONE &&
        transfer(hub, rank, hub->filling.bytes + sizeof(struct relay_reply) + rank * link->length, link->length))
        part_arrived(hub, link);
}

void hub_prepare(const struct hub *hub, struct pollfd *polls)
{
    static const short events[] = {[READING_LENGTH] = POLLIN, [READING_PART] = POLLIN, [WRITING] = POLLOUT};
    for (rank_t rank = 0; rank < hub->size; rank++)
        polls[rank] = (struct pollfd){hub->links[rank].socket, events[hub->links[rank].phase], 0};
}

void hub_serve(struct hub *hub, const struct pollfd *polls)
{
    for (rank_t rank = 0; rank < hub->size; rank++)
        if (polls[rank].revents)
            serve(hub, rank);
    announce_failure(hub);
}
