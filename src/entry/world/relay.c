/* A rank's side of the exchange through tutti_run. */
#include "entry/world/relay.h"
#include "entry/world/launcher.h"
#include "util/ascii.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>

/* In the order in which they cross the socket. */
enum contribution { OWN_LENGTH, OWN_BYTES, REPLY, ALL_BYTES, PARTS };

static struct {
    int socket;
    rank_t size;
    uint64_t length;
    struct relay_reply reply;
    struct iovec left[PARTS];
    enum contribution part;
} relay;

/* Reads a decimal number that ends in `terminator`. Returns what follows, or NULL. */
static const char *read_number(const char *text, char terminator, uint64_t *number)
{
    return text && read_decimal(&text, number) && *text == terminator ? text + 1 : NULL;
}

static ucc_status_t relay_join(rank_t *rank, rank_t *size, struct cause *cause)
{
    uint64_t own, ranks, descriptor, inode;
    if (!read_number(getenv(RELAY_RANK_VARIABLE), '\0', &own) ||
        !read_number(getenv(RELAY_SIZE_VARIABLE), '\0', &ranks) ||
        !read_number(read_number(getenv(RELAY_SOCKET_VARIABLE), ':', &descriptor), '\0', &inode) || own >= ranks ||
        ranks > MAX_RANKS || descriptor > INT_MAX)
        return explain(cause, UCC_ERR_INVALID_PARAM, "%s, %s and %s are not as tutti_run sets them",
                       RELAY_RANK_VARIABLE, RELAY_SIZE_VARIABLE, RELAY_SOCKET_VARIABLE);
    struct stat file;
    if (fstat((int)descriptor, &file) != 0 || !S_ISSOCK(file.st_mode) || file.st_ino != inode)
        return explain(cause, UCC_ERR_NO_RESOURCE,
                       "descriptor %d, the socket to tutti_run, was closed; keep it open, or unset %s to run alone",
                       (int)descriptor, RELAY_SOCKET_VARIABLE);
    relay.socket = (int)descriptor;
    *rank = (rank_t)own;
    *size = relay.size = (rank_t)ranks;
    return UCC_OK;
}

static ucc_status_t refusal(struct cause *cause)
{
    switch (relay.reply.outcome) {
    case RELAY_RANK_GONE: return explain(cause, UCC_ERR_IO_ERROR, "rank %u has died or left", relay.reply.rank);
    case RELAY_LENGTHS_DIFFER:
        return explain(cause, UCC_ERR_INVALID_PARAM, "rank %u gave another length than the ranks before it",
                       relay.reply.rank);
    default: return explain(cause, UCC_ERR_NO_MEMORY, "tutti_run has no memory for it");
    }
}

/* Moves as much as the socket takes without waiting. */
static ucc_status_t advance(struct cause *cause)
{
    while (relay.part < PARTS) {
        struct iovec *left = &relay.left[relay.part];
        if (relay.part == ALL_BYTES && relay.reply.outcome != RELAY_DONE)
            return refusal(cause);
        if (!left->iov_len) {
            relay.part++;
            continue;
        }
        bool sending = relay.part < REPLY;
        ssize_t moved = sending ? send(relay.socket, left->iov_base, left->iov_len, MSG_DONTWAIT | MSG_NOSIGNAL)
                                : recv(relay.socket, left->iov_base, left->iov_len, MSG_DONTWAIT);
        if (moved > 0)
            *left = (struct iovec){(char *)left->iov_base + moved, left->iov_len - (size_t)moved};
        else if (moved < 0 && (errno == EAGAIN || errno == EINTR))
            return UCC_INPROGRESS;
        else if (sending && (errno == EPIPE || errno == ECONNRESET))
            relay.part = REPLY; /* tutti_run gave its reason before it closed */
        else
            return explain(cause, UCC_ERR_IO_ERROR, "the socket to tutti_run is broken");
    }
    return UCC_OK;
}

static ucc_status_t relay_start(const struct job_allgather *exchange, struct cause *cause)
{
    relay.length = exchange->length;
    relay.left[OWN_LENGTH] = (struct iovec){&relay.length, sizeof relay.length};
    relay.left[OWN_BYTES] = (struct iovec){(void *)exchange->mine, exchange->length};
    relay.left[REPLY] = (struct iovec){&relay.reply, sizeof relay.reply};
    relay.left[ALL_BYTES] = (struct iovec){exchange->all, exchange->length * relay.size};
    relay.part = OWN_LENGTH;
    return advance(cause);
}

static ucc_status_t relay_test(const struct job_allgather *exchange, struct cause *cause)
{
    (void)exchange;
    poll(&(struct pollfd){relay.socket, relay.part < REPLY ? POLLOUT : POLLIN, 0}, 1, 1);
    return advance(cause);
}

const struct launcher relay_launcher = {relay_join, relay_start, relay_test};
