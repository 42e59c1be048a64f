/* Whether the sends that have ended have also left this process. On TCP they may not have: UCX keeps the rest of a
 * partial write, and the kernel drops all that it has not transmitted when a socket closes with bytes unread, or gets
 * any afterwards. The socket's own counters tell both, with no round trip. */
#include "tl/ucp/module/worker.h"

#include <dirent.h>
#include <linux/sockios.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

enum { MOST_MISSES = 3, MOST_OVERHEAD = 64, MOST_HANDSHAKE = 4 * KIB };

struct counts {
    int socket, segment;
    uint64_t transmitted, written, received;
};

/* False for anything but a TCP socket, and before Linux 4.19. */
static bool read_counts(int socket, struct counts *counts)
{
    struct tcp_info info;
    socklen_t length = sizeof info;
    if (getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &length) != 0 ||
        length < offsetof(struct tcp_info, tcpi_bytes_retrans) + sizeof info.tcpi_bytes_retrans)
        return false;
    uint64_t transmitted = info.tcpi_bytes_sent - info.tcpi_bytes_retrans;
    *counts = (struct counts){socket, (int)info.tcpi_snd_mss, transmitted, transmitted + info.tcpi_notsent_bytes,
                              info.tcpi_bytes_received};
    return true;
}

/* UCX takes a message only when it has written all earlier ones. */
static void on_filler_sent(struct connection *connection)
{
    struct counts counts;
    connection->watch = WATCH_NONE;
    if (connection->socket >= 0 && read_counts(connection->socket, &counts)) {
        connection->mark = connection->expected = counts.written;
        connection->watch = WATCH_KERNEL;
    }
}

/* Returns whether UCX took the empty message at once. */
static bool send_filler(struct connection *connection)
{
    connection->watch = WATCH_UCX;
    if (!detached_send(connection, connection->endpoint->worker->needs.filler_tag, NULL, 0, on_filler_sent))
        connection->watch = WATCH_NONE;
    return connection->watch != WATCH_UCX;
}

/* Of the TCP sockets of this process. The caller frees the list. */
static size_t list_counts(struct counts **list)
{
    size_t count = 0, room = 0;
    DIR *folder = opendir("/proc/self/fd");
    for (const struct dirent *entry = NULL; folder && (entry = readdir(folder));) {
        struct counts *longer = count < room ? *list : reallocarray(*list, room = 2 * room + 16, sizeof **list);
        if (!longer) {
            count = 0;
            break;
        }
        *list = longer;
        count += entry->d_name[0] != '.' && read_counts((int)strtol(entry->d_name, NULL, 10), &longer[count]);
    }
    if (folder)
        closedir(folder);
    return count;
}

/* UCX does not say which socket it is. It is the only one that grows by an empty message. */
static void find_socket(struct connection *connection)
{
    struct counts *before = NULL, now, found = {0};
    size_t count = list_counts(&before), grown = 0;
    bool is_sent = send_filler(connection);
    for (size_t i = 0; is_sent && i < count; i++) {
        if (read_counts(before[i].socket, &now) && now.written > before[i].written &&
            now.written - before[i].written <= MOST_OVERHEAD) {
            connection->overhead = (uint32_t)(now.written - before[i].written);
            found = now;
            grown++;
        }
    }
    free(before);
    connection->misses = is_sent ? connection->misses + 1 : 0;
    if (grown == 1) {
        connection->socket = found.socket;
        connection->mark = connection->expected = found.written;
        connection->watch = WATCH_KERNEL;
    } else if (connection->misses == MOST_MISSES) {
        connection->transmit_check = CHECK_FLUSH;
        connection->endpoint->is_confirmed = true;
    }
}

static void on_flushed(void *request, ucs_status_t status, void *argument)
{
    (void)request, (void)status;
    struct wire_worker *worker = argument;
    worker->is_flushing = false;
    worker->flushes--;
}

/* The peer's word that it has all else came with TCP's acknowledgement of it, and with a window that reading had
 * opened. With nothing in flight, TCP holds back no first segment. */
static bool went_out_alone(struct connection *connection, uint64_t heard)
{
    struct counts counts;
    if (unlikely(!connection->segment) && heard > MOST_HANDSHAKE)
        connection->segment =
            read_counts(connection->socket, &counts) && counts.received >= heard ? counts.segment : -1;
    return heard && !connection->has_detached && connection->segment > 0 &&
           connection->last_bytes + connection->overhead <= (size_t)connection->segment;
}

/* Cheaper than the counters, which take the socket's lock just when the peer's message needs it. */
static bool has_transmitted_all(struct connection *connection)
{
    int unsent = 0;
    bool has = ioctl(connection->socket, SIOCOUTQNSD, &unsent) == 0 && !unsent;
    connection->has_detached &= !has;
    return has;
}

/* It also says no for bytes that UCX holds for other peers. */
static bool holds_nothing(struct wire_worker *worker)
{
    if (worker->is_flushing)
        return false;
    ucp_request_param_t param;
    param.op_attr_mask = UCP_OP_ATTR_FIELD_REQUEST | UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA;
    param.request = request_of(&worker->flush);
    param.cb.send = on_flushed;
    param.user_data = worker;
    ucs_status_ptr_t result = ucp_worker_flush_nbx(worker->worker, &param);
    worker->flushes += worker->is_flushing = UCS_PTR_IS_PTR(result);
    return !result;
}

static void begin_watch(struct connection *connection)
{
    struct counts counts;
    if (connection->socket >= 0 && read_counts(connection->socket, &counts) && counts.written == connection->expected) {
        connection->mark = counts.written;
        connection->watch = counts.transmitted == counts.written ? WATCH_OVER : WATCH_KERNEL;
        return;
    }
    worker_drain(connection->endpoint->worker);
    if (connection->is_broken)
        return;
    if (connection->transmit_check == CHECK_FLUSH) {
        connection->watch = WATCH_UCX;
        if (!detached_flush(connection))
            connection->watch = WATCH_NONE;
    } else if (connection->socket < 0) {
        find_socket(connection);
    } else {
        send_filler(connection);
    }
}

bool connection_has_left(struct connection *connection, uint64_t heard)
{
    if (unlikely(connection->transmit_check == CHECK_UNKNOWN) && !connection->is_broken)
        connection->transmit_check = lanes_of(connection->ep).may_use_tcp ? CHECK_SOCKET : CHECK_ENDED;
    if (connection->transmit_check == CHECK_ENDED || connection->is_broken)
        return true;
    if (likely(connection->watch == WATCH_NONE && connection->socket >= 0 &&
               (went_out_alone(connection, heard) || has_transmitted_all(connection)) &&
               holds_nothing(connection->endpoint->worker)))
        return true;
    if (connection->watch == WATCH_NONE)
        begin_watch(connection);
    struct counts counts;
    if (connection->watch == WATCH_OVER ||
        (connection->watch == WATCH_KERNEL &&
         (!read_counts(connection->socket, &counts) || counts.transmitted >= connection->mark))) {
        connection->watch = WATCH_NONE;
        return true;
    }
    return false;
}
