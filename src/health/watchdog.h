/* Looks after requests that take long: deadlines, lost peers, ranks that disagree, and ranks that are late.
 * A request that finishes promptly costs it nothing. All under the context's lock. */
#ifndef TUTTI_HEALTH_WATCHDOG_H
#define TUTTI_HEALTH_WATCHDOG_H

#include "health/health.h"
#include "team/notice.h"

struct watchdog_settings {
    double stall_report_delay, probe_interval;
    bool strict;
};

extern const struct setting_table watchdog_setting_table;

void watchdog_look(struct ucc_context *context);
void watchdog_check_deadlines(struct ucc_context *context);
void watchdog_begin(struct post *post, double now);
void watchdog_forget(struct post *post);

/* The oldest running request with this key, or NULL. An untagged one is found once it is watched. */
struct post *watchdog_find(const struct team *team, const struct envelope *key);

/* In dispatch.c. The second is for when a team has become ready: what came too early gets another turn. */
void notices_read(struct ucc_context *context);
void notices_replay(struct fabric *fabric);

/* In probe.c: asking a member what it knows of a collective. False while that has too much to answer. */
bool probe_ask(struct group *group, rank_t rank, const struct probe *question);
struct probe probe_about(const struct post *post);
void probe_heard(struct team *team, rank_t rank, union control *probe);
void answer_heard(struct team *team, rank_t rank, const union control *answer);

/* In held.c. The two in the middle take any post, and NULL. */
void held_begin(struct post *post);
void held_release(struct post *post);
void held_below(struct post *post);
void held_inspect(struct post *post);

/* In refusal.c: this rank's init has refused a collective, it posts a tag after all, or a member asks about one. */
void refusal_announce(struct group *group, const struct envelope *key, ucc_status_t status);
void refusal_withdraw(struct group *group, const struct envelope *key);
/* The last use of a tag that was running has ended. */
void refusal_release(struct group *group, const struct envelope *key);
void refusal_repeat(struct team *team, rank_t rank, const struct envelope *key);
void refusal_heard(struct team *team, const union control *control);

/* Fails the team if a member has said that it refused this collective. */
void refusal_check(struct post *post);

/* That member has said that it will do nothing more for the request. True if the request still needs something of it,
 * and such signs have lasted. */
bool post_suspect(struct post *post, rank_t rank);

/* In stall.c: the report on ranks that have not arrived. */
void stall_consider(struct post *post, double now);
void stall_forget(const struct post *post);
bool stall_is_blocked(const struct ucc_context *context);
void stall_heard(struct team *team, const struct absentees *news);
void stall_note_answer(struct team *team, rank_t rank, const union control *answer);

#endif
