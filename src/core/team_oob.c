/* Makes a team whose members meet over the team's own out-of-band channel. */
#include "core/context.h"
#include "core/fabric_setup.h"
#include "core/team.h"
#include "util/log.h"

#include <stdlib.h>

/* What each member tells the others. */
struct card {
    uint64_t ep;
    uint32_t serial;
    uint32_t fabric_count;
    struct {
        uint64_t id, rank;
    } fabrics[SHARED_FABRICS];
};

struct introduction {
    struct oob oob;
    struct fabric *new_fabric; /* being set up, when the members have none in common */
};

void introduction_release(struct team *team)
{
    if (!team->introduction)
        return;
    if (team->introduction->new_fabric)
        fabric_destroy(team->introduction->new_fabric);
    oob_release(&team->introduction->oob);
    free(team->introduction);
    team->introduction = NULL;
}

static ucc_status_t finish(struct team *team, struct fabric *fabric)
{
    context_lock(team->context);
    team->fabric = fabric;
    introduction_release(team);
    ucc_status_t status = team_open(team);
    context_unlock(team->context);
    return status;
}

static ucc_status_t set_up_fabric(struct team *team)
{
    struct fabric *fabric = team->introduction->new_fabric;
    ucc_status_t status = fabric_setup_test(fabric, &team->introduction->oob);
    if (status != UCC_OK)
        return status;
    team->introduction->new_fabric = NULL;
    for (rank_t rank = 0; rank < team->size; rank++)
        team->peers[rank] = rank;
    return finish(team, fabric);
}

static rank_t rank_in(const struct card *card, const struct fabric *fabric)
{
    for (uint32_t i = 0; i < card->fabric_count && i < SHARED_FABRICS; i++) {
        if (card->fabrics[i].id == fabric->id && card->fabrics[i].rank < fabric->size)
            return (rank_t)card->fabrics[i].rank;
    }
    return NO_RANK;
}

/* Of the fabrics that hold all members, every member picks the same: the one with the lowest id. */
static struct fabric *find_common_fabric(const struct team *team, const struct card *cards)
{
    struct fabric *best = NULL;
    list_for_each (node, &team->context->fabrics) {
        struct fabric *fabric = container_of(node, struct fabric, in_context);
        rank_t rank = 0;
        while (rank < team->size && rank_in(&cards[rank], fabric) != NO_RANK)
            rank++;
        if (rank == team->size && (!best || fabric->id < best->id))
            best = fabric;
    }
    return best;
}

static ucc_status_t read_endpoints(struct team *team, const struct card *cards)
{
    if (team->eps || team->ep_range == UCC_COLLECTIVE_EP_RANGE_CONTIG)
        return UCC_OK;
    team->eps = malloc(team->size * sizeof *team->eps);
    if (!team->eps)
        return log_failure(UCC_ERR_NO_MEMORY, "no memory for the endpoints of a team");
    for (rank_t rank = 0; rank < team->size; rank++)
        team->eps[rank] = cards[rank].ep;
    return UCC_OK;
}

static ucc_status_t exchange_cards(struct team *team)
{
    struct introduction *introduction = team->introduction;
    ucc_status_t status = oob_test(&introduction->oob);
    const struct card *cards = introduction->oob.all;
    if (status == UCC_OK)
        status = read_endpoints(team, cards);
    if (status != UCC_OK)
        return status;

    context_lock(team->context);
    struct fabric *fabric = find_common_fabric(team, cards);
    context_unlock(team->context);
    for (rank_t rank = 0; rank < team->size; rank++) {
        team->pair_names[rank] = cards[rank].serial;
        team->peers[rank] = fabric ? rank_in(&cards[rank], fabric) : rank;
    }
    if (fabric)
        return finish(team, fabric);

    team->creation_step = set_up_fabric;
    status = fabric_setup_start(team->context, &introduction->oob, &introduction->new_fabric);
    return status == UCC_OK ? set_up_fabric(team) : status;
}

ucc_status_t team_create_by_oob(struct team *team, const ucc_oob_coll_t *oob)
{
    team->introduction = calloc(1, sizeof *team->introduction);
    if (!team->introduction)
        return log_failure(UCC_ERR_NO_MEMORY, "no memory to introduce the members of a team");
    ucc_status_t status = oob_init(&team->introduction->oob, oob);
    if (status != UCC_OK)
        return status;

    struct card card = {.ep = team->ep, .serial = team->serial};
    context_lock(team->context);
    list_for_each (node, &team->context->fabrics) {
        const struct fabric *fabric = container_of(node, struct fabric, in_context);
        if (!fabric->is_private) {
            card.fabrics[card.fabric_count].id = fabric->id;
            card.fabrics[card.fabric_count++].rank = fabric->rank;
        }
    }
    context_unlock(team->context);
    team->creation_step = exchange_cards;
    return oob_prepare(&team->introduction->oob, &card, sizeof card);
}
