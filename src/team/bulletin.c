#include "team/bulletin.h"

#include "team/fabric_setup.h"
#include "team/notice.h"
#include "team/team.h"

static uint64_t name_of(const struct team *team, uint64_t token, enum fate fate)
{
    return hash_word(hash_word(team->members_hash, token), fate) | 1;
}

void bulletin_post(const struct team *team, enum fate fate)
{
    struct bulletin *bulletin = fabric_bulletin(team->fabric);
    for (rank_t first = 0, last = 0; first < team->size && team->size > 1; first = ++last) {
        /* A team with an id has a name for each pair of members, and mostly the same. */
        while (last + 1 < team->size && (!team->token || team->pair_names[last + 1] == team->pair_names[first]))
            last++;
        uint32_t index = atomic_fetch_add(&bulletin->count, 1) % BULLETIN_ENTRIES;
        bulletin->entries[index].name = 0;
        bulletin->entries[index].first = first;
        bulletin->entries[index].last = last;
        bulletin->entries[index].name = name_of(team, team->token ? team_token_to(team, first) : team->serial, fate);
    }
}

void bulletin_ask(const struct team *team, rank_t rank, enum fate fate)
{
    uint64_t token = team_token_to(team, rank);
    union control question = {.team = team->token ? token : team->serial,
                              .kind = NOTICE_FATE,
                              .value = fate,
                              .inquiry = {name_of(team, token, fate), team->rank}};
    fabric_inquire(team->fabric, team->peers[rank], &question.wire);
}

bool bulletin_answer(const struct bulletin *bulletin, const struct notice *question)
{
    const union control asked = {*question};
    uint64_t name = asked.inquiry.name;
    for (size_t i = min_size(bulletin->count, BULLETIN_ENTRIES); i-- > 0;) {
        if (bulletin->entries[i].name != name)
            continue;
        bool is_member =
            bulletin->entries[i].first <= asked.inquiry.rank && asked.inquiry.rank <= bulletin->entries[i].last;
        /* Again, since the entry may have been reused meanwhile. */
        if (is_member && bulletin->entries[i].name == name)
            return true;
    }
    return false;
}
