/* Whether the sends that have ended have also left this process. On TCP they may not have: UCX keeps the rest of a
 * partial write, and the kernel drops all that it has not transmitted when a socket closes with bytes unread, or gets
 * any afterwards. The socket's own counters tell both, with no round trip. */
#include "tl/ucp/module/worker.h"

#include <dirent.h>
#include <linux/sockios.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <stdio.h>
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

/* Before 1.14 only this text says which transport carries the messages: "lane[0]: 1:tcp/eth0.0 ... am am_bw#0". */
static bool may_use_tcp(ucp_ep_h ep)
{
    char *text = NULL, *rest = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&text, &length);
    if (!stream)
        return true;
    ucp_ep_print_info(ep, stream);
    bool tcp = true;
    for (char *line = fclose(stream) || !text ? NULL : strtok_r(text, "\n", &rest); line;
         line = strtok_r(NULL, "\n", &rest)) {
        if (strstr(line, "lane[") && strstr(line, " am "))
            tcp = strstr(line, "tcp/");
    }
    free(text);
    return tcp;
}

/* UCX takes a message only when it has written all earlier ones. */
static void sealed(struct way *way)
{
    struct counts counts;
    way->watch = WATCH_NONE;
    if (way->socket >= 0 && read_counts(way->socket, &counts)) {
        way->mark = way->expected = counts.written;
        way->watch = WATCH_KERNEL;
    }
}

/* Returns whether UCX took the empty message at once. */
static bool seal(struct way *way)
{
    way->watch = WATCH_UCX;
    if (!parcel_send(way, way->endpoint->worker->needs.filler_tag, NULL, 0, sealed))
        way->watch = WATCH_NONE;
    return way->watch != WATCH_UCX;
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
static void find_socket(struct way *way)
{
    struct counts *before = NULL, now, found = {0};
    size_t count = list_counts(&before), grown = 0;
    bool is_sent = seal(way);
    for (size_t i = 0; is_sent && i < count; i++) {
        if (read_counts(before[i].socket, &now) && now.written > before[i].written &&
            now.written - before[i].written <= MOST_OVERHEAD) {
            way->overhead = (uint32_t)(now.written - before[i].written);
            found = now;
            grown++;
        }
    }
    free(before);
    way->misses = is_sent ? way->misses + 1 : 0;
    if (grown == 1) {
        way->socket = found.socket;
        way->mark = way->expected = found.written;
        way->watch = WATCH_KERNEL;
    } else if (way->misses == MOST_MISSES) {
        way->proof = PROOF_FLUSH;
        way->endpoint->is_confirmed = true;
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
static bool went_out_alone(struct way *way, uint64_t heard)
{
    struct counts counts;
    if (unlikely(!way->segment) && heard > MOST_HANDSHAKE)
        way->segment = read_counts(way->socket, &counts) && counts.received >= heard ? counts.segment : -1;
    return heard && !way->has_parcels && way->segment > 0 && way->last_bytes + way->overhead <= (size_t)way->segment;
}

/* Cheaper than the counters, which take the socket's lock just when the peer's message needs it. */
static bool has_transmitted_all(struct way *way)
{
    int unsent = 0;
    bool has = ioctl(way->socket, SIOCOUTQNSD, &unsent) == 0 && !unsent;
    way->has_parcels &= !has;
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

static void begin_watch(struct way *way)
{
    struct counts counts;
    if (way->socket >= 0 && read_counts(way->socket, &counts) && counts.written == way->expected) {
        way->mark = counts.written;
        way->watch = counts.transmitted == counts.written ? WATCH_OVER : WATCH_KERNEL;
        return;
    }
    worker_drain(way->endpoint->worker);
    if (way->is_broken)
        return;
    if (way->proof == PROOF_FLUSH) {
        way->watch = WATCH_UCX;
        if (!parcel_flush(way))
            way->watch = WATCH_NONE;
    } else if (way->socket < 0) {
        find_socket(way);
    } else {
        seal(way);
    }
}

bool way_has_left(struct way *way, uint64_t heard)
{
    if (unlikely(way->proof == PROOF_UNKNOWN) && !way->is_broken)
        way->proof = may_use_tcp(way->ep) ? PROOF_SOCKET : PROOF_ENDED;
    if (way->proof == PROOF_ENDED || way->is_broken)
        return true;
    if (likely(way->watch == WATCH_NONE && way->socket >= 0 &&
               (went_out_alone(way, heard) || has_transmitted_all(way)) && holds_nothing(way->endpoint->worker)))
        return true;
    if (way->watch == WATCH_NONE)
        begin_watch(way);
    struct counts counts;
    if (way->watch == WATCH_OVER ||
        (way->watch == WATCH_KERNEL && (!read_counts(way->socket, &counts) || counts.transmitted >= way->mark))) {
        way->watch = WATCH_NONE;
        return true;
    }
    return false;
}
