#include "tl/shm/spares.h"

#include "tl/shm/receive.h"

bool spare_send(struct shm *shm, const struct route *route, const struct envelope *envelope, const void *data,
                size_t bytes)
{
    struct shm_channel *channel = route->channel;
    struct chunks *chunks = &shm->chunks;
    /* Data that only goes one way would find every chunk cold, while a ring can be prepared. */
    bool takes_turns = channel->has_sent_last;
    channel->has_sent_last = false;
    if (!channel->most_spares || channel->is_gone || bytes > chunks->chunk_bytes)
        return false;
    struct chunk_note note = {0, (uint32_t)bytes, true, channel->spare_count ? CHUNK_RETURNED : CHUNK_SOLE};
    if (channel->spare_count) {
        note.index = channel->spares[--channel->spare_count];
    } else if (takes_turns && chunks_available_unasked(chunks, 1) && chunks->keepable_left) {
        note.index = chunks_take(chunks);
        chunks_let_keep(chunks, note.index);
        chunks_hold(chunks, note.index, channel->host_rank, true);
    } else {
        return false;
    }
    char *pool = note.use == CHUNK_SOLE ? chunks->data : channel->chunks;
    copy_bytes(pool + note.index * chunks->chunk_bytes, data, bytes);
    memcpy(channel_payload(channel, sizeof note), &note, sizeof note);
    channel_publish(channel, CELL_CHUNK, sizeof note, envelope, route->token_to);
    return true;
}

const void *spare_data(const struct shm *shm, const struct shm_channel *channel, const struct cell *cell, size_t bytes)
{
    struct message_part part;
    if (cell->kind != CELL_CHUNK || cell->length != sizeof(struct chunk_note) ||
        !part_in_chunk(shm, channel, cell, &part))
        return NULL;
    return part.is_last && part.bytes == bytes ? part.data : NULL;
}

void spare_consume(struct shm *shm, struct shm_channel *channel, size_t bytes)
{
    const struct cell *cell = &channel->in[channel->tail & channel->mask];
    struct message_part part;
    bool in_chunk = cell->kind == CELL_CHUNK && part_in_chunk(shm, channel, cell, &part);
    if (in_chunk)
        part_release(shm, channel, &part);
    channel->has_sent_last = true;
    channel_consume(channel, in_chunk ? sizeof(struct chunk_note) : bytes);
}
