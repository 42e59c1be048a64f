/* Makes a team whose members meet over the team's own out-of-band channel. */
#include "team/context.h"
#include "team/fabric_setup.h"
#include "team/team.h"
#include "util/log.h"

#include <stdlib.h>

/* What each member tells the others. */
struct member_info {
    uint64_t ep;
    uint32_t serial;
    uint32_t fabric_count;
    struct {
        uint64_t id, rank;
    } fabrics[SHARED_FABRICS];
};

struct oob_setup {
    struct oob oob;
    struct fabric *new_fabric; /* being set up, when the members have none in common */
};

void oob_setup_release(struct team *team)
{
    if (!team->oob_setup)
        return;
    if (team->oob_setup->new_fabric)
        fabric_destroy(team->oob_setup->new_fabric);
    oob_release(&team->oob_setup->oob);
    free(team->oob_setup);
    team->oob_setup = NULL;
}

static ucc_status_t finish(struct team *team, struct fabric *fabric)
{
    context_lock(team->context);
    team->fabric = fabric;
    oob_setup_release(team);
    context_unlock(team->context);
    return UCC_OK;
}

static ucc_status_t set_up_fabric(struct team *team)
{
    struct fabric *fabric = team->oob_setup->new_fabric;
    TRY(fabric_setup_test(fabric, &team->oob_setup->oob));
    team->oob_setup->new_fabric = NULL;
    for (rank_t rank = 0; rank < team->size; rank++)
        team->peers[rank] = rank;
    return finish(team, fabric);
}

static rank_t rank_in(const struct member_info *info, const struct fabric *fabric)
{
    for (uint32_t i = 0; i < info->fabric_count && i < SHARED_FABRICS; i++) {
        if (info->fabrics[i].id == fabric->id && info->fabrics[i].rank < fabric->size)
            return (rank_t)info->fabrics[i].rank;
    }
    return NO_RANK;
}

/* Of the fabrics that hold all members, every member picks the same: the one with the lowest id. */
static struct fabric *find_common_fabric(const struct team *team, const struct member_info *infos)
{
    struct fabric *best = NULL;
    list_for_each_item (struct fabric, fabric, &team->context->fabrics, in_context) {
        rank_t rank = 0;
        while (rank < team->size && rank_in(&infos[rank], fabric) != NO_RANK)
            rank++;
        if (rank == team->size && (!best || fabric->id < best->id))
            best = fabric;
    }
    return best;
}

static ucc_status_t read_endpoints(struct team *team, const struct member_info *infos)
{
    if (team->eps || team->ep_range == UCC_COLLECTIVE_EP_RANGE_CONTIG)
        return UCC_OK;
    team->eps = malloc(team->size * sizeof *team->eps);
    if (!team->eps)
        return log_failure(UCC_ERR_NO_MEMORY, "no memory for the endpoints of a team");
    for (rank_t rank = 0; rank < team->size; rank++)
        team->eps[rank] = infos[rank].ep;
    return UCC_OK;
}

ucc_status_t oob_setup_test(struct team *team)
{
    struct oob_setup *setup = team->oob_setup;
    if (setup->new_fabric)
        return set_up_fabric(team);
    TRY(oob_test(&setup->oob));
    const struct member_info *infos = setup->oob.all;
    TRY(read_endpoints(team, infos));

    context_lock(team->context);
    struct fabric *fabric = find_common_fabric(team, infos);
    context_unlock(team->context);
    for (rank_t rank = 0; rank < team->size; rank++) {
        team->pair_names[rank] = infos[rank].serial;
        team->peers[rank] = fabric ? rank_in(&infos[rank], fabric) : rank;
    }
    if (fabric)
        return finish(team, fabric);

    TRY(fabric_setup_start(team->context, &setup->oob, &setup->new_fabric));
    setup->new_fabric->is_private = team->has_private_fabric;
    return set_up_fabric(team);
}

ucc_status_t oob_setup_start(struct team *team, const ucc_oob_coll_t *oob)
{
    team->oob_setup = calloc(1, sizeof *team->oob_setup);
    if (!team->oob_setup)
        return log_failure(UCC_ERR_NO_MEMORY, "no memory to find the members of a team");
    TRY(oob_init(&team->oob_setup->oob, oob));

    struct member_info info = {.ep = team->ep, .serial = team->serial};
    context_lock(team->context);
    list_for_each_item (const struct fabric, fabric, &team->context->fabrics, in_context) {
        if (!fabric->is_private) {
            info.fabrics[info.fabric_count].id = fabric->id;
            info.fabrics[info.fabric_count++].rank = fabric->rank;
        }
    }
    context_unlock(team->context);
    return oob_prepare(&team->oob_setup->oob, &info, sizeof info);
}
