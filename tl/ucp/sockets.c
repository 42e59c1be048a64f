#include "tl/ucp/sockets.h"

#include "util/ascii.h"
#include "util/clock.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

struct listener {
    uint64_t address;
    rank_t rank;
};

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

struct tcp_socket {
    int fd;
    uint64_t local, remote; /* hashed; `remote` is 0 for a listener */
    in_port_t port;         /* the local one */
};

/* 0 for loopback. */
static uint64_t hash_address(const union address *address)
{
    if (address->any.sa_family == AF_INET) {
        bool loopback = ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
        return loopback ? 0 : hash_word(hash_word(AF_INET, address->v4.sin_port), address->v4.sin_addr.s_addr) | 1;
    }
    uint64_t halves[2];
    memcpy(halves, &address->v6.sin6_addr, sizeof halves);
    uint64_t hash = hash_word(hash_word(hash_word(AF_INET6, address->v6.sin6_port), halves[0]), halves[1]);
    return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr) ? 0 : hash | 1;
}

static int get_option(int fd, int level, int name)
{
    int value = 0;
    socklen_t length = sizeof value;
    return getsockopt(fd, level, name, &value, &length) == 0 ? value : -1;
}

static bool describe(int fd, struct tcp_socket *found)
{
    union address address;
    memset(&address, 0, sizeof address);
    socklen_t length = sizeof address;
    if (getsockname(fd, &address.any, &length) != 0 ||
        (address.any.sa_family != AF_INET && address.any.sa_family != AF_INET6) || !hash_address(&address) ||
        get_option(fd, SOL_SOCKET, SO_PROTOCOL) != IPPROTO_TCP)
        return false;
    *found = (struct tcp_socket){fd, hash_address(&address), 0, address.v4.sin_port};
    /* Unlike getpeername, this also answers while the socket is still connecting. */
    if (getsockopt(fd, SOL_SOCKET, SO_PEERNAME, &address, &length) == 0)
        found->remote = hash_address(&address);
    return true;
}

/* Makes only system calls, since it also runs in the child of a threaded process. */
static void for_each_socket(void (*visit)(const struct tcp_socket *, void *), void *argument)
{
    int folder = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return;
    _Alignas(struct dirent64) char entries[4096];
    for (ssize_t length = 0; (length = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0;) {
        for (ssize_t at = 0; at < length;) {
            const struct dirent64 *entry = (const struct dirent64 *)(void *)(entries + at);
            at += entry->d_reclen;
            const char *name = entry->d_name;
            uint64_t fd;
            struct tcp_socket found;
            if (read_decimal(&name, &fd) && describe((int)fd, &found))
                visit(&found, argument);
        }
    }
    close(folder);
}

static bool is_listener(const struct tcp_socket *found)
{
    return get_option(found->fd, SOL_SOCKET, SO_ACCEPTCONN) == 1;
}

static void note_foreign(const struct tcp_socket *found, void *argument)
{
    struct foreign_listeners *foreign = argument;
    if (foreign->count < MOST_FOREIGN_LISTENERS && is_listener(found))
        foreign->addresses[foreign->count++] = found->local;
}

void sockets_find_foreign(struct foreign_listeners *foreign)
{
    foreign->count = 0;
    for_each_socket(note_foreign, foreign);
}

struct socket_search {
    struct listeners *own;
    size_t count;
    const struct foreign_listeners *foreign;
    const void *worker_address;
    size_t address_bytes;
};

static void note_own(const struct tcp_socket *found, void *argument)
{
    struct socket_search *search = argument;
    for (size_t i = 0; i < search->foreign->count; i++) {
        if (search->foreign->addresses[i] == found->local)
            return;
    }
    /* Another thread may have opened one meanwhile, but the worker's address names only its own ports. */
    if (search->count < MOST_LISTENERS && is_listener(found) &&
        memmem(search->worker_address, search->address_bytes, &found->port, sizeof found->port))
        search->own->addresses[search->count++] = found->local;
}

void sockets_find_own(struct listeners *own, const struct foreign_listeners *foreign, const void *worker_address,
                      size_t address_bytes)
{
    *own = (struct listeners){{0}};
    for_each_socket(note_own, &(struct socket_search){own, 0, foreign, worker_address, address_bytes});
}

ucc_status_t sockets_init(struct sockets *sockets, rank_t self, rank_t ranks, double patience)
{
    *sockets = (struct sockets){.self = self, .patience = patience};
    sockets->listeners = calloc((size_t)ranks * MOST_LISTENERS, sizeof *sockets->listeners);
    sockets->connecting_since = calloc(ranks, sizeof *sockets->connecting_since);
    return sockets->listeners && sockets->connecting_since ? UCC_OK : UCC_ERR_NO_MEMORY;
}

void sockets_add(struct sockets *sockets, rank_t rank, const struct listeners *listeners)
{
    for (size_t i = 0; i < MOST_LISTENERS && listeners->addresses[i]; i++)
        sockets->listeners[sockets->count++] = (struct listener){listeners->addresses[i], rank};
}

static int compare_listeners(const void *a, const void *b)
{
    uint64_t left = ((const struct listener *)a)->address, right = ((const struct listener *)b)->address;
    return (left > right) - (left < right);
}

/* The rank whose listener this is, or NO_RANK. */
static rank_t rank_at(const struct sockets *sockets, uint64_t address)
{
    const struct listener key = {address, 0};
    const struct listener *found = bsearch(&key, sockets->listeners, sockets->count, sizeof key, compare_listeners);
    return found ? found->rank : NO_RANK;
}

static bool belongs(const struct sockets *sockets, const struct tcp_socket *found)
{
    return rank_at(sockets, found->local) == sockets->self || rank_at(sockets, found->remote) != NO_RANK;
}

static pthread_mutex_t guarded_lock = PTHREAD_MUTEX_INITIALIZER;
static struct list guarded = {&guarded, &guarded};

static void lock_guarded(void)
{
    pthread_mutex_lock(&guarded_lock);
}

static void unlock_guarded(void)
{
    pthread_mutex_unlock(&guarded_lock);
}

static void close_if_guarded(const struct tcp_socket *found, void *argument)
{
    (void)argument;
    list_for_each (node, &guarded) {
        if (belongs(container_of(node, struct sockets, node), found)) {
            close(found->fd);
            return;
        }
    }
}

static void close_in_child(void)
{
    if (!list_empty(&guarded))
        for_each_socket(close_if_guarded, NULL);
    while (!list_empty(&guarded))
        list_pop(&guarded);
    unlock_guarded();
}

static void register_for_fork(void)
{
    pthread_atfork(lock_guarded, unlock_guarded, close_in_child);
}

void sockets_guard(struct sockets *sockets)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!sockets->count)
        return;
    qsort(sockets->listeners, sockets->count, sizeof *sockets->listeners, compare_listeners);
    pthread_once(&once, register_for_fork);
    lock_guarded();
    list_append(&guarded, &sockets->node);
    unlock_guarded();
}

static void set_option(int fd, int level, int name, int value)
{
    setsockopt(fd, level, name, &value, sizeof value);
}

enum { PROBES = 3 };

void socket_probe_every(int fd, double seconds)
{
    enum { LONGEST_INTERVAL = 32767 };
    int interval = (int)fmin(ceil(seconds), LONGEST_INTERVAL);
    /* Setting the times again would restart the kernel's timer. */
    if (get_option(fd, IPPROTO_TCP, TCP_KEEPCNT) == PROBES && get_option(fd, IPPROTO_TCP, TCP_KEEPIDLE) == interval &&
        get_option(fd, SOL_SOCKET, SO_KEEPALIVE))
        return;
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, interval);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, interval);
    set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, PROBES);
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
}

static void start_probing(int fd, double patience, bool has_own_probes)
{
    /* This replaces the kernel's limits on retransmissions and on probes, by the most that it allows: 24 days. */
    if (isinf(patience) && !get_option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT))
        set_option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, INT_MAX);
    if (!isinf(patience) && !has_own_probes)
        socket_probe_every(fd, patience / (PROBES + 1));
}

/* TCP_USER_TIMEOUT would do this, but it also ends the connection to a stopped process whose window is full. */
static bool is_silent(struct sockets *sockets, int fd, rank_t peer)
{
    struct tcp_info info;
    socklen_t length = sizeof info;
    if (getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &length) != 0)
        return false;
    if (peer != NO_RANK && info.tcpi_state == TCP_SYN_SENT) {
        double now = clock_now(), *since = &sockets->connecting_since[peer];
        *since = *since ? *since : now;
        return now - *since > sockets->patience;
    }
    double quiet = (double)min_size(info.tcpi_last_ack_recv, info.tcpi_last_data_recv) / 1000;
    return info.tcpi_state == TCP_ESTABLISHED && (info.tcpi_retransmits > 1 || info.tcpi_probes > 1) &&
           quiet > sockets->patience;
}

struct round {
    struct sockets *sockets;
    void (*silent)(rank_t peer, void *argument);
    void *argument;
};

static void tend(const struct tcp_socket *found, void *argument)
{
    struct round *round = argument;
    struct sockets *sockets = round->sockets;
    if (!belongs(sockets, found))
        return;
    fcntl(found->fd, F_SETFD, FD_CLOEXEC);
    if (!found->remote)
        return;
    start_probing(found->fd, sockets->patience, sockets->has_own_probes);

    rank_t peer = rank_at(sockets, found->remote);
    if (!is_silent(sockets, found->fd, peer))
        return;
    if (peer != NO_RANK && peer != sockets->self)
        round->silent(peer, round->argument);
    else
        shutdown(found->fd, SHUT_RDWR);
}

void sockets_tend(struct sockets *sockets, void (*silent)(rank_t peer, void *argument), void *argument)
{
    if (sockets->count)
        for_each_socket(tend, &(struct round){sockets, silent, argument});
}

void sockets_destroy(struct sockets *sockets)
{
    if (sockets->node.next) {
        lock_guarded();
        list_remove(&sockets->node);
        unlock_guarded();
    }
    free(sockets->listeners);
    free(sockets->connecting_since);
}
