/* The control messages that the members of a team exchange outside its collectives. */
#ifndef TUTTI_TEAM_NOTICE_H
#define TUTTI_TEAM_NOTICE_H

#include "team/fabric.h"

struct team;

enum notice_kind {
    NOTICE_FAILURE,  /* the team has failed */
    NOTICE_PROBE,    /* "I wait for you in this collective" */
    NOTICE_ANSWER,   /* to a probe */
    NOTICE_REFUSAL,  /* "my init has refused this collective" */
    NOTICE_RETRY,    /* "but I have posted its tag since" */
    NOTICE_STALL,    /* "these ranks have not arrived" */
    NOTICE_VOTES,    /* "these members take part in a split or shrink, or don't" */
    NOTICE_ASK,      /* "tell me when you have covered so many members" */
    NOTICE_WINDOW,   /* "I have" */
    NOTICE_DECISION, /* "the split or shrink is settled" */
    NOTICE_ENDED,    /* "I have aborted or destroyed the team": see tombstones.h */
};

enum probe_answer {
    ANSWER_ABSENT,    /* it has not been posted here */
    ANSWER_PENDING,   /* it is in progress here */
    ANSWER_FINISHED,  /* it has run here, and will not again */
    ANSWER_DESTROYED, /* the team is no more here */
};

enum { NOTICE_TEXT = 168, NAMED_ABSENTEES = 16 };

struct probe {
    struct envelope envelope;
    uint64_t tag_sum;
    uint32_t later_posts; /* of the sender, with this key */
    uint8_t is_persistent, is_for_report;
    uint8_t is_held;      /* by the sender and all members below it */
    uint8_t is_last_word; /* of a sender that has got a message of a later use of the tag */
    uint8_t is_blocked;   /* in an answer: the sender waits in some collective */
    uint8_t is_recheck;   /* asked after an answer that the collective has finished */
    rank_t refuser;       /* in a refusal, which others pass on */
};

struct absentees {
    rank_t reporter; /* or NO_RANK */
    uint16_t count, are_blocked;
    rank_t ranks[NAMED_ABSENTEES];
};

struct packed_votes {
    uint64_t agreement;
    rank_t first;
    uint32_t base; /* a vote is 0 for out, or else what the serial number exceeds this by */
    uint16_t count, bits;
    uint32_t words[37];
};

/* Also a question to tombstones. */
struct agreement_step {
    struct inquiry inquiry;
    uint64_t agreement, out_hash;
    uint32_t round;
    rank_t count;
    uint32_t is_unsettled;
};

union control {
    struct notice wire;
    struct {
        uint64_t team;       /* the token for the receiver */
        uint64_t reply_team; /* the token for an answer, which a destroyed team could not tell */
        uint16_t kind;       /* enum notice_kind */
        int16_t status;
        uint32_t value; /* a culprit, an answer, a count of refusals or an end */
        union {
            char text[NOTICE_TEXT];
            struct probe probe;
            struct absentees absentees;
            struct packed_votes votes;
            struct agreement_step step;
        };
    };
};

_Static_assert(sizeof(union control) == sizeof(struct notice), "a control message must fit a notice");

/* In context->notices, or in fabric->early_notices. */
struct queued_notice {
    struct list link;
    struct fabric *fabric;
    rank_t peer;
    union control control;
};

/* Fills in the tokens. */
void team_notify(const struct team *team, rank_t rank, union control *control);
void team_notify_neighbours(const struct team *team, union control *control);

void notices_drop(struct fabric *fabric);

#endif
