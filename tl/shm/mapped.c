#include "tl/shm/mapped.h"

#include "util/log.h"

#include <errno.h>
#include <stdlib.h>

struct mapping {
    struct mapping *next;
    struct heap_place place;
    char *start;
    size_t bytes;
};

static const struct mapping *mapping_of(struct shm_channel *channel, const struct heap_place *place)
{
    struct mapping *mapping = channel->mappings;
    while (mapping && (mapping->place.inode != place->inode || mapping->place.file != place->file))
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
    mapping->place = *place;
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
    if (from.accessor || !heap_find(from.start, bytes, place))
        return false;
    /* What is being overwritten cannot wait for its readers. */
    if (place->inode && mode != SEND_GATE && readers_can_map(run, rank))
        return true;
    heap_count(0, bytes);
    return false;
}

bool mapped_open(struct mapped_message *message, struct shm_channel *channel, const struct ask *ask, bool can_use)
{
    if (!ask->place.inode)
        return false;
    const struct mapping *mapping = can_use && !channel->is_gone ? mapping_of(channel, &ask->place) : NULL;
    if (!mapping || ask->place.offset > mapping->bytes || ask->bytes > mapping->bytes - ask->place.offset) {
        heap_count(0, ask->bytes);
        return false;
    }
    *message = (struct mapped_message){mapping->start + ask->place.offset, ask->withdrawals};
    return true;
}

bool mapped_goes_on(struct mapped_message *message, const struct shm_channel *channel, size_t done, size_t bytes,
                    enum cell_kind *reply)
{
    /* The data is read before the count that vouches for it. */
    atomic_thread_fence(memory_order_acquire);
    bool stands = channel->their_receipt->withdrawals == message->withdrawals && !channel->is_gone;
    if (stands && done < bytes)
        return true;
    heap_count(done, bytes - done);
    message->data = NULL;
    *reply = stands ? CELL_TAKEN : CELL_GO;
    return false;
}

void mapped_forget_peer(struct shm_channel *channel)
{
    for (struct mapping *mapping; (mapping = channel->mappings); free(mapping)) {
        channel->mappings = mapping->next;
        heap_unmap(mapping->start, mapping->bytes);
    }
}
