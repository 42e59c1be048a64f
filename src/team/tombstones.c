#include "team/tombstones.h"

#include "team/fabric_setup.h"
#include "team/notice.h"
#include "team/team.h"

static uint64_t name_of(const struct team *team, uint64_t token, enum team_end end, uint64_t number)
{
    return hash_word(hash_word(team->members_hash, token), end + (number << 8)) | 1;
}

void tombstones_add(const struct team *team, enum team_end end, uint64_t number)
{
    struct tombstones *tombstones = fabric_tombstones(team->fabric);
    for (rank_t first = 0, last = 0; first < team->size && team->size > 1; first = ++last) {
        /* A team with an id has a name for each pair of members, and mostly the same. */
        while (last + 1 < team->size && (!team->token || team->pair_names[last + 1] == team->pair_names[first]))
            last++;
        uint32_t index = atomic_fetch_add(&tombstones->count, 1) % MOST_TOMBSTONES;
        tombstones->entries[index].name = 0;
        tombstones->entries[index].first = first;
        tombstones->entries[index].last = last;
        tombstones->entries[index].name =
            name_of(team, team->token ? team_token_to(team, first) : team->serial, end, number);
    }
}

struct inquiry tombstones_inquiry(const struct team *team, rank_t rank, enum team_end end, uint64_t number)
{
    return (struct inquiry){name_of(team, team_token_to(team, rank), end, number), team->rank};
}

void tombstones_ask(const struct team *team, rank_t rank, enum team_end end, uint64_t number)
{
    union control question = {.team = team->token ? team_token_to(team, rank) : team->serial,
                              .kind = NOTICE_ENDED,
                              .value = end,
                              .step = {tombstones_inquiry(team, rank, end, number), number}};
    fabric_inquire(team->fabric, team->peers[rank], &question.wire);
}

bool tombstones_answer(const struct tombstones *tombstones, const struct notice *question)
{
    const union control asked = {*question};
    uint64_t name = asked.step.inquiry.name;
    for (size_t i = min_size(tombstones->count, MOST_TOMBSTONES); i-- > 0;) {
        if (tombstones->entries[i].name != name)
            continue;
        bool is_member = tombstones->entries[i].first <= asked.step.inquiry.rank &&
                         asked.step.inquiry.rank <= tombstones->entries[i].last;
        /* Again, since the entry may have been reused meanwhile. */
        if (is_member && tombstones->entries[i].name == name)
            return true;
    }
    return false;
}
