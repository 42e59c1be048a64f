#include "team/notice.h"

#include "team/context.h"
#include "team/fabric_setup.h"
#include "team/neighbours.h"
#include "team/team.h"

void team_notify(const struct team *team, rank_t rank, union control *control)
{
    control->team = team_token_to(team, rank);
    control->reply_team = team->token ? control->team : team->serial;
    fabric_notify(team->fabric, team->peers[rank], &control->wire);
}

void team_notify_neighbours(const struct team *team, union control *control)
{
    struct neighbours neighbours = neighbours_of(team->rank, team->size);
    for (unsigned i = 0; i < neighbours.count; i++)
        team_notify(team, neighbours.ranks[i], control);
}

void fabric_notice_arrived(struct fabric *fabric, rank_t peer, const struct notice *notice)
{
    /* One that is lost is made up for by the next probe. */
    struct queued_notice *arrival = pool_get(fabric->pool, sizeof *arrival);
    if (!arrival)
        return;
    *arrival = (struct queued_notice){.fabric = fabric, .peer = peer, .control.wire = *notice};
    list_append(&fabric->context->notices, &arrival->link);
}

void notices_drop(struct fabric *fabric)
{
    struct list *queue = &fabric->context->notices;
    list_move_all(queue, &fabric->early_notices);
    list_for_each_item (struct queued_notice, arrival, queue, link) {
        if (arrival->fabric == fabric) {
            list_remove(&arrival->link);
            pool_put(fabric->pool, arrival, sizeof *arrival);
        }
    }
}
