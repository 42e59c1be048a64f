/* A fabric at work: between the core and its transports. */
#include "team/context.h"
#include "team/fabric_setup.h"
#include "team/notice.h"
#include "team/team.h"
#include "team/tl.h"
#include "util/shared_table.h"

#include <stdlib.h>

void fabric_destroy(struct fabric *fabric)
{
    for (unsigned id = MOST_COMPONENTS; id-- > 0;) {
        if (fabric->tl_state[id])
            components[id]->tl->close(fabric);
    }
    notices_drop(fabric);
    list_remove(&fabric->in_context);
    free(fabric->setup);
    shared_table_release(fabric->hosts);
    free(fabric->peers);
    shared_table_release(fabric->sites);
    free(fabric->settings_hashes);
    free(fabric);
}

void fabric_release_if_private(struct fabric *fabric)
{
    if (!fabric->is_private)
        return;
    list_for_each_item (const struct team, team, &fabric->context->teams, in_context) {
        if (team->fabric == fabric && team->state != TEAM_DESTROYED)
            return;
    }
    fabric_destroy(fabric);
}

ucc_status_t shortcut_connect(struct fabric *fabric, struct exchange *exchange, unsigned id, bool can_take_part)
{
    static const bool answers[] = {false, true};
    for (rank_t rank = 0; exchange->round && rank < fabric->size; rank++) {
        if (!*(const bool *)exchange_row(exchange, rank))
            return UCC_ERR_NO_RESOURCE;
    }
    if (exchange->round)
        return UCC_OK;
    struct list *tasks = fabric->tl_state[id] = malloc(sizeof *tasks);
    if (tasks)
        list_init(tasks);
    exchange->mine = &answers[tasks && can_take_part];
    exchange->bytes = sizeof *answers;
    return UCC_INPROGRESS;
}

/* The one that carries the notices to this peer. */
static const struct tl *transport_to(const struct fabric *fabric, rank_t peer)
{
    for (unsigned left = fabric->started;; left &= left - 1) {
        const struct component *component = components[__builtin_ctz(left)];
        if (component->tl->notify && component->reaches(fabric, fabric->rank, peer))
            return component->tl;
    }
}

static bool is_listening(const struct fabric *fabric, rank_t peer)
{
    return peer != fabric->rank && fabric->peers[peer].state == PEER_PRESENT;
}

void fabric_notify(struct fabric *fabric, rank_t peer, const struct notice *notice)
{
    if (is_listening(fabric, peer))
        transport_to(fabric, peer)->notify(fabric, peer, notice);
}

void fabric_inquire(struct fabric *fabric, rank_t peer, const struct notice *question)
{
    if (is_listening(fabric, peer))
        transport_to(fabric, peer)->inquire(fabric, peer, question);
}

bool fabric_is_in_touch(const struct fabric *fabric, rank_t peer)
{
    const struct tl *tl = transport_to(fabric, peer);
    return !tl->is_in_touch || tl->is_in_touch(fabric, peer);
}

void fabric_watch(struct fabric *fabric, rank_t peer)
{
    if (is_listening(fabric, peer))
        transport_to(fabric, peer)->watch(fabric, peer);
}

void fabric_purge(struct fabric *fabric)
{
    for (unsigned id = 0; id < MOST_COMPONENTS; id++) {
        if (fabric->tl_state[id] && components[id]->tl->purge)
            components[id]->tl->purge(fabric);
    }
}

void fabric_peer_gone(struct fabric *fabric, rank_t peer)
{
    fabric->peers[peer].state = PEER_GONE;
    fabric->context->peers_left = true;
}

struct team *fabric_find_team(const struct fabric *fabric, rank_t peer, uint64_t token, bool *past)
{
    /* Ids belong to the context's own fabric. */
    *past = (token & TOKEN_BY_ID) && fabric != fabric->context->fabric;
    return *past ? NULL : team_table_find(&fabric->context->team_table, peer, token, past);
}

bool fabric_team_ended(const struct fabric *fabric, rank_t peer, uint64_t token)
{
    bool past;
    const struct team *team = fabric_find_team(fabric, peer, token, &past);
    return team ? team->status != UCC_OK : past;
}
