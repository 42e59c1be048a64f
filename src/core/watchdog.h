/* Looks after requests that take long: deadlines, lost peers, ranks that disagree, and ranks that are late.
 * A request that finishes promptly costs it nothing. All under the context's lock. */
#ifndef TUTTI_CORE_WATCHDOG_H
#define TUTTI_CORE_WATCHDOG_H

#include "core/notice.h"

struct request;

struct watchdog_settings {
    double stall_report_delay;
    bool strict;
};

void watchdog_look(struct ucc_context *context);
void watchdog_check_deadlines(struct ucc_context *context);
void watchdog_forget(struct request *request);

/* Init has refused the untagged collective with this number. */
void watchdog_announce_refusal(struct group *group, uint64_t number, ucc_status_t status);

/* In probe.c: asking a member what it knows of a collective. */
void probe_send(struct request *request, rank_t rank, bool is_roll_call);
void probe_heard(struct team *team, rank_t rank, union control *probe);
void answer_heard(struct team *team, rank_t rank, const union control *answer);

/* Fails the team if a member has said that it refused this collective. */
void probe_check_refusals(struct request *request);

/* Whether the request cannot finish without that member. */
bool request_awaits(struct request *request, rank_t rank);

/* A sign that the request will never finish. True once such signs have lasted: one alone may have overtaken data
 * that travels by another transport. */
bool request_suspect(struct request *request);

/* In stall.c: the report on ranks that have not arrived. */
void stall_consider(struct request *request, double now);
void stall_note_answer(struct team *team, rank_t rank, const union control *answer);

#endif
