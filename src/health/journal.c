#include "health/journal.h"

#include "health/health.h"
#include "team/fabric.h"
#include "util/anonymous_file.h"
#include "util/standard_descriptors.h"

#include <sys/mman.h>

struct journal *journal_open(int *file)
{
    reserve_standard_descriptors(); /* this is the first descriptor of a context */
    /* Without a file the job runs all the same, unseen. */
    *file = anonymous_file(JOURNAL_NAME, sizeof(struct journal));
    struct journal *journal =
        mmap(NULL, sizeof *journal, PROT_READ | PROT_WRITE, MAP_SHARED | (*file < 0 ? MAP_ANONYMOUS : 0), *file, 0);
    if (journal == MAP_FAILED)
        return NULL;
    journal->process = getpid();
    journal->magic = JOURNAL_MAGIC;
    return journal;
}

void journal_close(struct journal *journal, int file)
{
    if (journal)
        munmap(journal, sizeof *journal);
    if (file >= 0)
        close(file);
}

static uint64_t identify(const struct team *team)
{
    /* A generation differs from pair to pair, but only one team with an id lives at a time. */
    uint64_t identity = hash_word(team->fabric->id, team->token ? team->token : team->pair_names[0]);
    for (rank_t rank = 0; rank < team->size; rank++)
        identity = hash_word(identity, team->peers[rank]);
    return identity;
}

void journal_add_team(struct journal *journal, struct team *team)
{
    while (journal->first_free < journal->team_slots && journal->teams[journal->first_free].serial)
        journal->first_free++;
    if (journal->first_free == JOURNAL_TEAMS)
        return;
    if (journal->first_free == journal->team_slots)
        journal->team_slots++;
    team_health(team)->journal_slot = &journal->teams[journal->first_free++];
    *team_health(team)->journal_slot =
        (struct journal_team){team->serial, team_number(team), identify(team), team->size, team->rank, UCC_OK};
}

void journal_remove_team(struct journal *journal, struct team *team)
{
    if (!team_health(team)->journal_slot)
        return;
    team_health(team)->journal_slot->serial = 0;
    journal->first_free =
        (uint32_t)min_size(journal->first_free, (size_t)(team_health(team)->journal_slot - journal->teams));
    team_health(team)->journal_slot = NULL;
}

static const struct journal_post *search(const struct journal *journal, uint32_t serial, const struct envelope *key,
                                         bool by_use, size_t skipped)
{
    for (uint64_t age = 1; age <= min_size(journal->post_count, JOURNAL_POSTS); age++) {
        const struct journal_post *post = &journal->posts[(journal->post_count - age) % JOURNAL_POSTS];
        if (post->envelope.team == serial && envelope_same_collective(&post->envelope, key) &&
            (!by_use || envelope_use(&post->envelope) == envelope_use(key)) && !skipped--)
            return post;
    }
    return NULL;
}

const struct journal_post *journal_find(const struct journal *journal, uint32_t serial, const struct envelope *key,
                                        size_t skipped)
{
    return search(journal, serial, key, false, skipped);
}

const struct journal_post *journal_find_use(const struct journal *journal, uint32_t serial, const struct envelope *key)
{
    return search(journal, serial, key, true, 0);
}
