/* For an algorithm or a link that is built outside Tutti, in C11, and loaded by UCC_COMPONENTS: see
 * docs/internals/extending.md. It needs the flags of CMake's ucc::component or of `pkg-config tutti-component`.
 *
 * These are the headers that the built-in components use, and they are no stable interface: a component loads only
 * into a library that was built with the very same ones. Of their functions, it may call those that are inline or
 * marked EXPORTED. */
#ifndef TUTTI_API_COMPONENT_H
#define TUTTI_API_COMPONENT_H

#include "collective/match.h"
#include "health/leftover.h"
#include "plan/builder.h"
#include "team/tl.h"
#include "util/log.h"

#include <component_version.h>

/* The key and the signature of a transfer's message. */
static inline struct envelope transfer_envelope(const struct transfer *transfer)
{
    struct envelope envelope = transfer->task->envelope;
    envelope.team = (transfer->is_send ? group_token_to : group_token_from)(transfer->task->group, transfer->peer);
    envelope.label = transfer->label;
    return envelope;
}

static inline rank_t transfer_fabric_peer(const struct transfer *transfer)
{
    return transfer->task->group->members[transfer->peer].peer;
}

/* Whether a receive may take a message with its key, of this length. If not, the task has been failed. */
static inline bool transfer_accepts(const struct transfer *transfer, const struct envelope *theirs, size_t bytes)
{
    if (!envelope_agrees(&transfer->task->envelope, theirs))
        task_fail_signature(transfer->task, transfer_fabric_peer(transfer), theirs);
    else if (bytes != transfer->bytes)
        task_fail_length(transfer->task, transfer_fabric_peer(transfer), transfer->bytes, bytes);
    return !group_failed(transfer->task->group);
}

/* Copies a part of the message out of a send's buffer, or into a receive's. If it cannot, the task has been failed. */
static inline bool transfer_copy(const struct transfer *transfer, size_t offset, void *data, size_t bytes)
{
    struct buffer part = buffer_at(transfer->buffer, offset);
    ucc_status_t status = transfer->is_send ? buffer_read(part, data, bytes) : buffer_write(part, data, bytes);
    if (status != UCC_OK)
        task_fail(transfer->task, status, "cannot pack or unpack a message");
    return status == UCC_OK;
}

/* For match_sweep: whether an early message's team has ended. With no fabric, all have. */
static inline bool early_is_dead(const struct match_entry *entry, void *fabric)
{
    return !fabric || fabric_team_ended(fabric, entry->peer, entry->envelope.team);
}

/* The component defines this. */
extern __attribute__((visibility("default"))) struct component tutti_component;

/* NOLINTNEXTLINE(misc-definitions-in-headers): weak, so that each file of a component may include this. */
__attribute__((weak, visibility("default"))) const char tutti_component_version[] = COMPONENT_VERSION;

#endif
