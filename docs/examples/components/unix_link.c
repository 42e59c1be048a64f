/* A link from outside: Unix datagram sockets within a host. docs/internals/extending.md has its limits. */
#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <ucc/api/tutti/component.h>
#include <unistd.h>

enum { PIECE = 32 * KIB, ADDRESS = offsetof(struct sockaddr_un, sun_path) + 6 /* as the kernel names it: unix(7) */ };
struct piece { /* of a message of `total` bytes: one datagram */
    struct match_entry entry;
    uint64_t fabric_id, total;
    char data[];
};
struct flow { /* our state in a transfer */
    struct list waiting;
    size_t done;
};
struct sockets {
    struct sockaddr_un address;
    struct match_table arrived;
    struct list waiting;
    int fds[]; /* by rank. Ours receives; each peer has its own, so that one that computes holds up no other. */
};
#define SOCKETS(fabric) ((struct sockets *)(fabric)->tl_state[tutti_component.id])

static bool reaches(const struct fabric *fabric, rank_t a, rank_t b)
{
    return fabric->sites[a].host == fabric->sites[b].host;
}

/* Round 0 binds and round 1 connects. After each, all ranks see all addresses or failures, and so end alike. */
static ucc_status_t open_sockets(struct fabric *fabric, struct exchange *exchange)
{
    static const struct sockaddr_un failed, unnamed = {AF_UNIX};
    for (rank_t rank = 0; exchange->round && rank < fabric->size; rank++)
        if (!((const struct sockaddr_un *)exchange_row(exchange, rank))->sun_family)
            return log_failure(UCC_ERR_NO_RESOURCE, "tl/unix is not used: rank %u could not open its sockets", rank);
    if (exchange->round == 0)
        fabric->tl_state[tutti_component.id] = calloc(1, sizeof(struct sockets) + fabric->size * sizeof(int));
    struct sockets *s = SOCKETS(fabric);
    bool fine = s;
    for (rank_t rank = 0; s && rank < fabric->size; rank++) {
        if (exchange->round == 0)
            s->fds[rank] = reaches(fabric, fabric->rank, rank) ? socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0) : -1;
        else if (exchange->round == 1 && rank != fabric->rank && reaches(fabric, fabric->rank, rank))
            fine &= connect(s->fds[rank], exchange_row(exchange, rank), ADDRESS) == 0;
    }
    if (s && exchange->round == 0) {
        list_init(&s->waiting);
        fabric->early[tutti_component.id] = &s->arrived; /* the library looks there for ranks that disagree */
        fine = !match_init(&s->arrived) && !bind(s->fds[fabric->rank], (const void *)&unnamed, sizeof(sa_family_t)) &&
               !getsockname(s->fds[fabric->rank], (void *)&s->address, &(socklen_t){sizeof s->address});
    }
    *exchange = (struct exchange){exchange->round, .mine = fine ? &s->address : &failed, sizeof failed};
    return exchange->round < 2 ? UCC_INPROGRESS : UCC_OK;
}

static void close_sockets(struct fabric *fabric)
{
    if (!SOCKETS(fabric))
        return;
    for (rank_t rank = 0; rank < fabric->size; rank++)
        close(SOCKETS(fabric)->fds[rank]);
    match_sweep(&SOCKETS(fabric)->arrived, early_is_dead, NULL, NULL);
    match_destroy(&SOCKETS(fabric)->arrived);
    free(SOCKETS(fabric));
}

static void purge(struct fabric *fabric)
{
    match_sweep(&SOCKETS(fabric)->arrived, early_is_dead, NULL, fabric);
}

static ucc_status_t start(struct transfer *transfer)
{
    struct flow *flow = memset(transfer_state(transfer), 0, sizeof *flow);
    list_append(&SOCKETS(transfer->task->group->fabric)->waiting, &flow->waiting);
    return UCC_INPROGRESS;
}

static ucc_status_t cancel(struct transfer *transfer)
{
    list_remove(&((struct flow *)transfer_state(transfer))->waiting);
    return UCC_OK;
}

/* Sends or takes the piece at `offset`, if that needs no waiting. The library itself reports a peer that has gone. */
static bool move(struct fabric *fabric, struct transfer *transfer, size_t offset, size_t bytes, struct piece *piece)
{
    struct envelope envelope = transfer_envelope(transfer);
    rank_t peer = transfer_fabric_peer(transfer);
    if (transfer->is_send) {
        *piece = (struct piece){{envelope, fabric->rank}, fabric->id, transfer->bytes};
        bool is_sent = transfer_copy(transfer, offset, piece->data, bytes) &&
                       send(SOCKETS(fabric)->fds[peer], piece, sizeof *piece + bytes, MSG_DONTWAIT) >= 0;
        if (!is_sent && errno != EAGAIN && errno != ECONNREFUSED && errno != ENOTCONN)
            task_fail(transfer->task, UCC_ERR_NO_RESOURCE, "tl/unix cannot send: %s", strerror(errno));
        return is_sent;
    }
    piece = (struct piece *)match_find(&SOCKETS(fabric)->arrived, &envelope, peer);
    if (!piece || !transfer_accepts(transfer, &piece->entry.envelope, piece->total) ||
        !transfer_copy(transfer, offset, piece->data, bytes))
        return false;
    match_remove(&SOCKETS(fabric)->arrived, &piece->entry);
    free(piece);
    return true;
}

static bool progress(struct fabric *fabric)
{
    struct sockets *s = SOCKETS(fabric);
    bool moved = false;
    struct piece *spare, *kept;
    for (ssize_t length; (spare = malloc(sizeof *spare + PIECE)) &&
                         (length = recv(s->fds[fabric->rank], spare, sizeof *spare + PIECE, MSG_DONTWAIT)) >= 0;) {
        moved = true;
        /* Any process of the host can write to the socket, but only the ranks know the id. */
        if (length >= (ssize_t)sizeof *spare && spare->fabric_id == fabric->id &&
            fabric_keeps_early(fabric, spare->entry.peer, &spare->entry.envelope))
            match_add(&s->arrived, (kept = realloc(spare, (size_t)length)) ? &kept->entry : &spare->entry);
        else
            free(spare);
    }
    list_for_each (node, &s->waiting) {
        struct flow *flow = container_of(node, struct flow, waiting);
        struct transfer *transfer = transfer_of_state(flow);
        size_t bytes = min_size(PIECE, transfer->bytes - flow->done);
        if (!spare || group_failed(transfer->task->group) || !move(fabric, transfer, flow->done, bytes, spare))
            continue;
        moved = true;
        flow->done += bytes;
        if (flow->done == transfer->bytes) {
            list_remove(node);
            transfer_done(transfer);
        }
    }
    free(spare);
    return moved;
}

static const struct tl tl = {open_sockets, .close = close_sockets, .progress = progress, .purge = purge};
/* Above shared memory's score, so that it is used: a real one ranks by its speed. */
static const struct link unix_link = {sizeof(struct flow), SCORE_HOST + 1, false, start, start, cancel};
struct component tutti_component = {"tl/unix", "ranks on one host, through Unix sockets", .reaches = reaches, .tl = &tl,
                                    .link = &unix_link};
