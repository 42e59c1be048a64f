#include "tl/shm/mapped.h"

#include "tl/shm/eviction.h"
#include "tl/shm/pattern.h"
#include "util/log.h"

#include <errno.h>
#include <stdlib.h>

enum { MOST_REPORTS = 8 };

struct mapping {
    struct mapping *next;
    uint64_t inode;
    char *start;
    size_t bytes;
};

static const struct mapping *mapping_of(struct shm_channel *channel, const struct heap_place *place)
{
    struct mapping *mapping = channel->mappings;
    while (mapping && mapping->inode != place->inode)
        mapping = mapping->next;
    if (mapping || channel->my_receipt->cannot_map)
        return mapping;
    mapping = malloc(sizeof *mapping);
    if (!mapping || !(mapping->start = heap_map(channel->pid, place, &mapping->bytes))) {
        log_message(LOG_DIAG, "cannot map the memory of rank %u: %s; its messages are staged", channel->peer,
                    strerror(errno));
        channel->my_receipt->cannot_map = true;
        free(mapping);
        return NULL;
    }
    mapping->inode = place->inode;
    mapping->next = channel->mappings;
    return channel->mappings = mapping;
}

static bool readers_can_map(const struct shm_run *run, rank_t rank)
{
    rank_t first = rank == NO_RANK ? 0 : rank, end = rank == NO_RANK ? run->task->group->size : rank + 1;
    while (first < end && !run->routes[first].channel->their_receipt->cannot_map)
        first++;
    return first == end;
}

bool mapped_find(const struct shm_run *run, rank_t rank, struct buffer from, size_t bytes, enum send_mode mode,
                 struct heap_place *place)
{
    const struct collective *coll = &run->task->coll;
    /* A rank's own block of dst is mostly a result, which the next call has to write again. */
    bool favours_copy =
        coll_has_root(coll->kind) || (rank == NO_RANK && buffer_same(from, pattern_own_place(run->task, coll->kind)));
    if (max_size(bytes, coll->bytes) < run->shm->mapped_whole_bytes[favours_copy])
        return false;
    if (from.accessor || !heap_find(from.start, bytes, place))
        return false;
    /* What is being overwritten cannot wait for its readers. */
    if (place->inode && mode != SEND_GATE && readers_can_map(run, rank))
        return true;
    heap_count(0, bytes);
    return false;
}

const char *mapped_address(struct shm_channel *channel, const struct heap_place *place, size_t bytes)
{
    const struct mapping *mapping = channel->is_gone ? NULL : mapping_of(channel, place);
    bool fits = mapping && place->offset <= mapping->bytes && bytes <= mapping->bytes - place->offset;
    return fits ? mapping->start + place->offset : NULL;
}

bool mapped_open(const struct shm *shm, struct mapped_message *message, struct shm_channel *channel,
                 const struct ask *ask, bool can_use)
{
    if (!ask->place.inode)
        return false;
    size_t piece_bytes = max_size(round_up(ask->bytes / MOST_REPORTS, 4 * (size_t)KIB), shm->chunks.chunk_bytes);
    *message = (struct mapped_message){can_use ? mapped_address(channel, &ask->place, ask->bytes) : NULL,
                                       min_size(piece_bytes, shm->pull_piece_bytes), 0, ask->withdrawals};
    if (!message->data)
        heap_count(0, ask->bytes);
    return message->data;
}

bool mapped_goes_on(struct shm *shm, struct mapped_message *message, struct inlet *inlet, size_t done,
                    enum cell_kind *reply)
{
    struct shm_channel *channel = inlet->claim.route->channel;
    size_t bytes = inlet->bytes;
    /* The data is read before the count that vouches for it. */
    atomic_thread_fence(memory_order_acquire);
    bool stands = channel->their_receipt->withdrawals == message->withdrawals && !channel->is_gone;
    if (stands && done < bytes) {
        /* Reports must not fill the ring of a sender that computes. */
        if (done - message->reported >= bytes / MOST_REPORTS && channel_has_room(channel, shm->inline_bytes)) {
            message->reported = done;
            inlet_reply(shm, inlet, CELL_READ, (struct go){done});
        }
        return true;
    }
    heap_count(done, bytes - done);
    message->data = NULL;
    *reply = stands ? CELL_TAKEN : CELL_GO;
    return false;
}

void mapped_forget_peer(struct shm_channel *channel)
{
    eviction_forget_peer(channel);
    for (struct mapping *mapping; (mapping = channel->mappings); free(mapping)) {
        channel->mappings = mapping->next;
        heap_unmap(mapping->start, mapping->bytes);
    }
}
