#include "tl/ucp/lifeline.h"

#include "tl/ucp/sockets.h"
#include "util/clock.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

/* In the time of patience: enough to try each address of a peer twice. */
enum { LOOKS = 8 };

struct line {
    struct list node;
    rank_t peer;
    int socket;
    unsigned attempts;
    double looked_at, alive_at;
};

static pthread_mutex_t listening_lock = PTHREAD_MUTEX_INITIALIZER;
static struct list listening = {&listening, &listening};

static void lock_listening(void)
{
    pthread_mutex_lock(&listening_lock);
}

static void unlock_listening(void)
{
    pthread_mutex_unlock(&listening_lock);
}

/* Else a child that lives on would hide its parent's death. */
static void stop_listening_in_child(void)
{
    while (!list_empty(&listening))
        close(container_of(list_pop(&listening), struct lifelines, node)->listener);
    unlock_listening();
}

static void handle_forks(void)
{
    pthread_atfork(lock_listening, unlock_listening, stop_listening_in_child);
}

static void list_hosts(struct lifeline_address *own)
{
    struct ifaddrs *all = NULL;
    if (getifaddrs(&all) != 0)
        return;
    size_t count = 0;
    for (const struct ifaddrs *one = all; one && count < ARRAY_LENGTH(own->hosts); one = one->ifa_next) {
        if (one->ifa_addr && one->ifa_addr->sa_family == AF_INET &&
            (one->ifa_flags & (IFF_RUNNING | IFF_LOOPBACK)) == IFF_RUNNING)
            own->hosts[count++] = ((const struct sockaddr_in *)(const void *)one->ifa_addr)->sin_addr.s_addr;
    }
    freeifaddrs(all);
}

static int new_socket(void)
{
    return socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

ucc_status_t lifelines_open(struct lifelines *lifelines, rank_t ranks, double patience, struct lifeline_address *own)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    *lifelines = (struct lifelines){.addresses = calloc(ranks, sizeof *own), .patience = patience};
    if (!lifelines->addresses)
        return UCC_ERR_NO_MEMORY;
    list_init(&lifelines->lines);
    pthread_once(&once, handle_forks);
    lock_listening();
    lifelines->listener = new_socket();
    list_append(&listening, &lifelines->node);
    unlock_listening();
    struct sockaddr_in bound = {0};
    if (lifelines->listener >= 0 && listen(lifelines->listener, SOMAXCONN) == 0 &&
        getsockname(lifelines->listener, (struct sockaddr *)&bound, &(socklen_t){sizeof bound}) == 0) {
        own->port = bound.sin_port;
        list_hosts(own);
    }
    return UCC_OK;
}

static void hang_up(struct line *line)
{
    if (line->socket >= 0)
        close(line->socket);
    line->socket = -1;
}

static void dial(struct line *line, const struct lifeline_address *address, double patience)
{
    size_t count = 0;
    while (count < ARRAY_LENGTH(address->hosts) && address->hosts[count])
        count++;
    if (!count || (line->socket = new_socket()) < 0)
        return;
    socket_probe_every(line->socket, patience / LOOKS);
    struct sockaddr_in to = {AF_INET, address->port, {address->hosts[line->attempts++ % count]}};
    (void)connect(line->socket, (const struct sockaddr *)&to, sizeof to); /* the next look tells */
}

static bool is_connected(const struct line *line)
{
    struct tcp_info info;
    return line->socket >= 0 &&
           getsockopt(line->socket, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) == 0 &&
           info.tcpi_state == TCP_ESTABLISHED;
}

/* Forgets the lines to peers that are no longer awaited, or that this rank has not looked at since it was away. */
static struct line *line_to(struct lifelines *lifelines, rank_t peer, double now)
{
    struct line *found = NULL;
    list_for_each (node, &lifelines->lines) {
        struct line *line = container_of(node, struct line, node);
        if (now - line->looked_at > lifelines->patience) {
            hang_up(line);
            list_remove(node);
            free(line);
        } else if (line->peer == peer) {
            found = line;
        }
    }
    if (!found && (found = malloc(sizeof *found))) {
        *found = (struct line){.peer = peer, .socket = -1, .looked_at = now, .alive_at = now};
        list_append(&lifelines->lines, &found->node);
    }
    return found;
}

bool lifeline_is_cut(struct lifelines *lifelines, rank_t peer, const struct wire *wire, struct wire_endpoint *endpoint)
{
    double now = clock_now();
    struct line *line = lifelines->addresses && endpoint->handle ? line_to(lifelines, peer, now) : NULL;
    if (!line || now - line->looked_at < lifelines->patience / LOOKS)
        return false;
    line->looked_at = now;
    /* Calls that came while this rank was stopped would fill the queue in time. */
    for (int call; (call = accept4(lifelines->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;)
        close(call);
    if (wire->ping(endpoint)) {
        line->alive_at = now;
        hang_up(line);
    } else if (is_connected(line)) {
        line->alive_at = now;
    } else {
        hang_up(line);
        dial(line, &lifelines->addresses[peer], lifelines->patience);
    }
    return now - line->alive_at > lifelines->patience;
}

void lifelines_close(struct lifelines *lifelines)
{
    if (!lifelines->addresses)
        return;
    while (!list_empty(&lifelines->lines)) {
        struct line *line = container_of(list_pop(&lifelines->lines), struct line, node);
        hang_up(line);
        free(line);
    }
    lock_listening();
    list_remove(&lifelines->node);
    if (lifelines->listener >= 0)
        close(lifelines->listener);
    unlock_listening();
    free(lifelines->addresses);
}
