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
    NOTICE_JOIN,     /* "I take part in this split or shrink, or I don't" */
    NOTICE_DECISION, /* part of the list of those whom a shrink leaves out */
    NOTICE_ENDED,    /* "I have aborted or destroyed the team": see tombstones.h */
};

enum probe_answer {
    ANSWER_ABSENT,    /* it has not been posted here */
    ANSWER_PENDING,   /* it is in progress here */
    ANSWER_FINISHED,  /* it has run here, and will not again */
    ANSWER_DESTROYED, /* the team is no more here */
};

enum { NOTICE_TEXT = 168, DECISION_RANKS = 8 * NOTICE_TEXT };

struct probe {
    struct envelope envelope;
    uint64_t tag_sum;
    uint32_t later_posts; /* of the sender, with this key */
    uint8_t is_persistent, is_for_report;
    uint8_t is_held;      /* by the sender and all members below it */
    uint8_t is_last_word; /* of a sender that has got a message of a later use of the tag */
};

union control {
    struct notice wire;
    struct {
        uint64_t team;       /* the token for the receiver */
        uint64_t reply_team; /* the token for an answer, which a destroyed team could not tell */
        uint16_t kind;       /* enum notice_kind */
        int16_t status;
        uint32_t value; /* a culprit, an answer, a count of refusals, a serial number, a first rank or an end */
        union {
            char text[NOTICE_TEXT];
            uint8_t left_out[NOTICE_TEXT];
            uint64_t agreement;
            struct probe probe;
            struct {
                uint64_t name;
                rank_t rank;
            } inquiry;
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

void notices_drop(struct fabric *fabric);

#endif
