/* Takes messages out of the rings: to the flow that waits for them, or aside. */
#include "tl/shm/eviction.h"
#include "tl/shm/receive.h"

void part_release(struct shm *shm, struct shm_channel *channel, const struct message_part *part)
{
    if (part->chunk == NO_CHUNK)
        return;
    if (part->use == CHUNK_RETURNED) {
        chunks_welcome(&shm->chunks, part->chunk);
        return;
    }
    bool keeps = part->use == CHUNK_SOLE && channel->spare_count < channel->most_spares;
    if (keeps)
        channel->spares[channel->spare_count++] = (uint8_t)part->chunk;
    /* Release: we have read the chunk before its owner may write it again. */
    atomic_store_explicit(&channel->holds[part->chunk * shm->chunks.holds_stride], keeps ? HOLD_SPARE : HOLD_NONE,
                          memory_order_release);
}

struct kept_part *kept_part_new(struct shm *shm, size_t bytes)
{
    struct kept_part *kept = pool_get(shm->pool, sizeof *kept + bytes);
    if (kept) {
        kept->part = (struct message_part){(char *)(kept + 1), bytes, NO_CHUNK};
        kept->copied_bytes = bytes;
    }
    return kept;
}

struct kept_part *keep_part(struct shm *shm, const struct message_part *part)
{
    struct kept_part *kept = kept_part_new(shm, part->chunk == NO_CHUNK ? part->bytes : 0);
    if (!kept)
        return NULL;
    kept->part = *part;
    if (part->chunk == NO_CHUNK) {
        kept->part.data = (char *)(kept + 1);
        copy_bytes(kept + 1, part->data, part->bytes);
    }
    return kept;
}

static void kept_part_free(struct shm *shm, struct kept_part *kept)
{
    pool_put(shm->pool, kept, sizeof *kept + kept->copied_bytes);
}

void kept_part_release(struct shm *shm, struct shm_channel *channel, struct kept_part *kept)
{
    part_release(shm, channel, &kept->part);
    kept_part_free(shm, kept);
}

static void count_aside(struct shm_channel *channel, const struct kept_part *kept, int sign)
{
    channel->aside_count += (uint32_t)sign;
    channel->aside_bytes += (size_t)sign * (sizeof *kept + kept->part.bytes);
    atomic_store_explicit(&channel->my_receipt->aside_bytes, (uint32_t)min_size(channel->aside_bytes, UINT32_MAX),
                          memory_order_relaxed);
}

static bool is_acceptable(struct inlet *inlet, const struct envelope *envelope, const struct message_part *part,
                          const struct ask *ask)
{
    struct task *task = inlet->claim.flow->run->task;
    size_t sent = part->is_ask ? ask->bytes : inlet->received + part->bytes;
    bool is_whole = part->is_ask || part->is_last;
    if (unlikely(!envelope_agrees(envelope, &task->envelope)) &&
        !task_takes_short(task, envelope, envelope_bytes(envelope), &inlet->bytes))
        task_fail_signature(task, inlet->claim.entry.peer, envelope);
    else if (unlikely(is_whole ? sent != inlet->bytes : sent >= inlet->bytes) &&
             !(is_whole && task_takes_short(task, envelope, sent, &inlet->bytes)))
        task_fail_length(task, inlet->claim.entry.peer, inlet->bytes, sent);
    else
        return true;
    return false;
}

/* Returns whether the inlet expects another part that may have come already. */
static bool deliver(struct shm *shm, struct inlet *inlet, const struct envelope *envelope,
                    const struct message_part *part)
{
    struct ask ask = {0};
    if (part->is_ask)
        memcpy(&ask, part->data, sizeof ask);
    if (!is_acceptable(inlet, envelope, part, &ask)) {
        part_release(shm, inlet->claim.route->channel, part);
        claim_withdraw(&shm->readers, &inlet->claim);
        return false;
    }
    if (part->is_ask) {
        if (!inlet->claim.is_filed)
            claim_file(shm, &shm->readers, &inlet->claim);
        inlet->ops->asked(shm, inlet, &ask);
        return false;
    }
    inlet->received += part->bytes;
    /* The next message with this key is for the next use of the key. */
    if (part->is_last)
        claim_withdraw(&shm->readers, &inlet->claim);
    inlet->ops->take(shm, inlet, part);
    return !part->is_last;
}

void inlet_open(struct shm *shm, struct inlet *inlet)
{
    struct shm_channel *channel = inlet->claim.route->channel;
    struct match_entry *entry;
    while (channel->aside_count && (entry = match_find(&shm->early, &inlet->claim.entry.envelope, channel->peer))) {
        struct kept_part *kept = container_of(entry, struct kept_part, entry);
        match_remove(&shm->early, entry);
        count_aside(channel, kept, -1);
        bool more = deliver(shm, inlet, &entry->envelope, &kept->part);
        kept_part_free(shm, kept);
        if (!more)
            return;
    }
    claim_file(shm, &shm->readers, &inlet->claim);
}

void inlet_reply(struct shm *shm, struct inlet *inlet, enum cell_kind kind, struct go go)
{
    const struct claim *claim = &inlet->claim;
    struct envelope envelope = claim->entry.envelope;
    envelope.team = claim->route->token_to;
    send_buffered(shm, claim->flow->run, claim->route->channel, kind, &envelope, &go, sizeof go);
}

static bool read_part(struct shm *shm, struct shm_channel *channel, const struct envelope *envelope,
                      const struct message_part *part)
{
    struct match_entry *reader = match_find(&shm->readers, envelope, channel->peer);
    if (reader) {
        deliver(shm, container_of(reader, struct inlet, claim.entry), envelope, part);
        return true;
    }
    if (!fabric_keeps_early(shm->fabric, channel->peer, envelope)) {
        part_release(shm, channel, part);
        return true;
    }
    struct kept_part *kept = keep_part(shm, part);
    if (!kept)
        return false;
    kept->entry.envelope = *envelope;
    kept->entry.peer = channel->peer;
    match_add(&shm->early, &kept->entry);
    count_aside(channel, kept, 1);
    return true;
}

bool part_in_chunk(const struct shm *shm, const struct shm_channel *channel, const struct cell *cell,
                   struct message_part *part)
{
    struct chunk_note note;
    memcpy(&note, cell->payload, sizeof note);
    bool is_ours = note.use == CHUNK_RETURNED;
    if (note.use > CHUNK_RETURNED || note.bytes > shm->chunks.chunk_bytes ||
        !(is_ours ? chunks_lent_to(&shm->chunks, note.index, channel->host_rank) : note.index < shm->pool_chunks))
        return false;
    const char *data = (is_ours ? shm->chunks.data : channel->chunks) + note.index * shm->chunks.chunk_bytes;
    *part = (struct message_part){data, note.bytes, note.index, note.is_last, .use = (uint8_t)note.use};
    return true;
}

static void read_reply(struct shm *shm, struct shm_channel *channel, const struct cell *cell)
{
    struct go go;
    memcpy(&go, cell->payload, sizeof go);
    struct match_entry *writer = match_find(&shm->writers, &cell->envelope, channel->peer);
    if (writer)
        outflow_hear(shm, container_of(writer, struct claim, entry), cell->kind, go);
}

/* A message that makes no sense is skipped; whoever misses it is found by the watchdog. */
static bool read_cell(struct shm *shm, struct shm_channel *channel, const struct cell *cell, size_t length)
{
    struct message_part part = {cell_payload(cell, length), length, NO_CHUNK, cell->kind == CELL_WHOLE,
                                cell->kind == CELL_ASK};
    switch (cell->kind) {
    case CELL_WHOLE:
    case CELL_PART: return read_part(shm, channel, &cell->envelope, &part);
    case CELL_ASK: return length != sizeof(struct ask) || read_part(shm, channel, &cell->envelope, &part);
    case CELL_CHUNK:
        return !part_in_chunk(shm, channel, cell, &part) || read_part(shm, channel, &cell->envelope, &part);
    case CELL_SAMPLE:
        if (length == sizeof(struct heap_place))
            eviction_read_sample(shm, channel, cell_payload(cell, length));
        return true;
    case CELL_SAMPLED: eviction_time_sample(channel); return true;
    case CELL_READ:
    case CELL_GO:
    case CELL_TAKEN: read_reply(shm, channel, cell); return true;
    case CELL_NOTICE:
        if (length == sizeof(struct notice))
            fabric_notice_arrived(shm->fabric, channel->peer, cell_payload(cell, length));
        return true;
    default: return true;
    }
}

bool read_message(struct shm *shm, struct shm_channel *channel)
{
    const struct cell *cell = channel_peek(channel);
    if (!cell)
        return false;
    size_t length = cell->length;
    if (length > shm->inline_bytes)
        length = 0;
    else if (!read_cell(shm, channel, cell, length))
        return false;
    channel_consume(channel, length);
    return true;
}

static bool has_ended(const struct match_entry *entry, void *argument)
{
    return fabric_team_ended(((struct shm *)argument)->fabric, entry->peer, entry->envelope.team);
}

static bool always(const struct match_entry *entry, void *argument)
{
    (void)entry;
    (void)argument;
    return true;
}

static void drop(struct match_entry *entry, void *argument)
{
    struct shm *shm = argument;
    struct shm_channel *channel = &shm->channels[shm->fabric->sites[entry->peer].host_rank];
    struct kept_part *kept = container_of(entry, struct kept_part, entry);
    count_aside(channel, kept, -1);
    kept_part_release(shm, channel, kept);
}

void drop_early(struct shm *shm, bool all)
{
    match_sweep(&shm->early, all ? always : has_ended, drop, shm);
}
