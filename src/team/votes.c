#include "team/votes.h"

#include "team/team.h"

enum { PACKED_BITS = 8 * sizeof((struct packed_votes *)0)->words, WORD_BITS = 32 };

void votes_record(struct votes *votes, rank_t rank, uint32_t serial, uint32_t round)
{
    struct vote *vote = &votes->at[rank];
    bool is_new = !vote_is_heard(votes, rank);
    votes->heard += is_new;
    if (is_new)
        vote->serial = serial;
    if (!serial && !vote->out_since) {
        vote->out_since = 1 + round;
        votes->out++;
        votes->out_hash += hash_word(hash_word(UINT64_MAX, rank), 0);
    }
}

static uint32_t mask_of(unsigned bits)
{
    return UINT32_MAX >> (WORD_BITS - bits);
}

static rank_t next_rank(const struct votes *votes, rank_t rank)
{
    return rank + 1 < votes->size ? rank + 1 : 0;
}

void votes_unpack(struct votes *votes, const struct packed_votes *packed, uint32_t round)
{
    unsigned bits = packed->bits;
    if (!bits || WORD_BITS % bits || packed->count > PACKED_BITS / bits || packed->first >= votes->size)
        return;
    for (rank_t i = 0, rank = packed->first; i < packed->count; i++, rank = next_rank(votes, rank)) {
        uint32_t code = packed->words[i * bits / WORD_BITS] >> i * bits % WORD_BITS & mask_of(bits);
        votes_record(votes, rank, code ? packed->base + code : 0, round);
    }
}

static uint32_t serial_at(const struct votes *votes, rank_t rank)
{
    return votes->at[rank].out_since ? 0 : votes->at[rank].serial;
}

/* Members have mostly made as many teams, so a bit or two for each will do. */
static struct packed_votes choose_packing(const struct votes *votes, rank_t first, rank_t most)
{
    for (unsigned bits = 1;; bits *= 2) {
        rank_t count = (rank_t)min_size(most, PACKED_BITS / bits);
        uint32_t least = UINT32_MAX, greatest = 0;
        for (rank_t i = 0, rank = first; i < count; i++, rank = next_rank(votes, rank)) {
            uint32_t serial = serial_at(votes, rank);
            least = serial && serial < least ? serial : least;
            greatest = serial > greatest ? serial : greatest;
        }
        if (!greatest || greatest - least < mask_of(bits))
            return (struct packed_votes){.first = first, least - 1, (uint16_t)count, (uint16_t)bits};
    }
}

void votes_send(const struct votes *votes, const struct team *team, uint64_t agreement, rank_t first, rank_t count,
                const struct neighbours *to)
{
    while (count) {
        union control control = {.kind = NOTICE_VOTES, .votes = choose_packing(votes, first, count)};
        struct packed_votes *packed = &control.votes;
        packed->agreement = agreement;
        for (rank_t i = 0; i < packed->count; i++, first = next_rank(votes, first)) {
            uint32_t serial = serial_at(votes, first), at = i * packed->bits;
            packed->words[at / WORD_BITS] |= (serial ? serial - packed->base : 0) << at % WORD_BITS;
        }
        count -= packed->count;
        for (unsigned i = 0; i < to->count; i++)
            team_notify(team, to->ranks[i], &control);
    }
}

void vote_send(const struct team *team, uint64_t agreement, uint32_t serial, rank_t to)
{
    team_notify(team, to,
                &(union control){.kind = NOTICE_VOTES, .votes = {agreement, team->rank, 0, 1, WORD_BITS, {serial}}});
}
