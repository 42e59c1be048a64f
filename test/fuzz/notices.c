/* Feeds a rank of a real job arbitrary notices from its peers, while it posts, is refused, splits and shrinks. */
#include "health/watchdog.h"
#include "request/progress.h"
#include "test/fuzz/input.h"
#include "tools/bench/harness/calls.h"
#include "tools/bench/harness/job.h"
#include "util/log.h"

#include <stdlib.h>
#include <ucc/api/tutti.h>

enum { RANKS = 4, SELF = 2, MOST_REQUESTS = 8, MOST_CHILDREN = 4, MOST_STEPS = 64 };

static struct job job;

struct session {
    ucc_team_h teams[RANKS], children[MOST_CHILDREN];
    ucc_coll_req_h requests[MOST_REQUESTS];
    size_t child_count, request_count;
};

static void receive_notice(struct team *team, struct input *input)
{
    rank_t rank = (SELF + 1 + next_number(input) % (RANKS - 1)) % RANKS;
    union control control = {.team = team_token_to(team, rank)};
    control.team -= next_number(input) == 1;
    control.reply_team = control.team;
    control.kind = (uint16_t)next_below(input, NOTICE_ENDED + 1);
    control.status = (int16_t)-next_number(input);
    control.value = (uint32_t)next_below(input, ANSWER_DESTROYED + 1);
    /* It may begin as the probe of a rank that is in step. */
    if (next_number(input) % 2 && !list_empty(&team_health(team)->running)) {
        const struct post *request = container_of(team_health(team)->running.next, struct post, link);
        control.probe.envelope = request->task.envelope;
        control.probe.tag_sum = *tag_uses_sum(&request->task.group->tag_uses, request->task.envelope.tag);
    }
    control.probe.refuser = rank;
    if (control.kind == NOTICE_VOTES)
        control.votes = (struct packed_votes){next_below(input, 3) - 1, rank, 0, 1, 32, {control.value}};
    else if (control.kind > NOTICE_VOTES)
        control.step =
            (struct agreement_step){.agreement = next_below(input, 3) - 1, .round = control.value, .count = 1};
    for (uint64_t changes = next_number(input) % 4; changes; changes--) {
        size_t word = offsetof(union control, text) / 8 + next_below(input, 8) % (NOTICE_TEXT / 8);
        control.wire.words[word] ^= next_number(input);
    }
    fabric_notice_arrived(team->fabric, team->peers[rank], &control.wire);
}

static void post(struct session *session, struct input *input)
{
    static int32_t numbers[2][RANKS];
    uint64_t choice = next_number(input);
    ucc_coll_args_t args = {.mask = (choice & 1 ? UCC_COLL_ARGS_FIELD_TAG : 0) |
                                    (choice & 2 ? UCC_COLL_ARGS_FIELD_ACTIVE_SET : 0),
                            .coll_type = choice & 4 ? UCC_COLL_TYPE_BCAST : UCC_COLL_TYPE_ALLREDUCE,
                            .src.info = {numbers[0], 1, UCC_DT_INT32},
                            .dst.info = {numbers[1], 1, UCC_DT_INT32},
                            .root = choice / 8 % 8,
                            .active_set = {0, 2, 2},
                            .tag = choice / 64 % 2};
    if (session->request_count < MOST_REQUESTS &&
        ucc_collective_init_and_post(&args, &session->requests[session->request_count], session->teams[SELF]) == UCC_OK)
        session->request_count++;
}

static void make_child(struct session *session, bool shrinks)
{
    ucc_team_h parent = session->teams[SELF], child = NULL;
    if (session->child_count < MOST_CHILDREN &&
        (shrinks ? tutti_team_shrink(parent, &child) : ucc_team_create_from_parent(0, true, parent, &child)) == UCC_OK)
        session->children[session->child_count++] = child;
}

static void advance(struct session *session)
{
    struct ucc_context *context = job.members[SELF].context;
    watchdog_look(context);
    context_poll(context);
    for (size_t i = 0; i < session->child_count; i++)
        ucc_team_create_test(session->children[i]);
}

static void begin(struct session *session)
{
    if (!job.size)
        job_start(&job, RANKS, "");
    log_configure(LOG_FATAL, "");
    for (unsigned rank = 0; rank < RANKS; rank++) {
        ucc_team_params_t params = {.mask = UCC_TEAM_PARAM_FIELD_EP | UCC_TEAM_PARAM_FIELD_EP_RANGE |
                                            UCC_TEAM_PARAM_FIELD_EP_MAP | UCC_TEAM_PARAM_FIELD_ID,
                                    .ep = job.members[rank].context_rank,
                                    .ep_map = {UCC_EP_MAP_FULL, RANKS},
                                    .id = 1};
        require(ucc_team_create_post(&job.members[rank].context, 1, &params, &session->teams[rank]), "team");
        require(ucc_team_create_test(session->teams[rank]), "team");
    }
}

/* Whatever has come, all of this must succeed. */
static void end(struct session *session)
{
    require(tutti_team_abort(session->teams[SELF]), "abort");
    context_poll(job.members[SELF].context);
    for (size_t i = 0; i < session->request_count; i++)
        require(ucc_collective_finalize(session->requests[i]), "finalize");
    for (size_t i = 0; i < session->child_count; i++)
        require(ucc_team_destroy(session->children[i]), "child");
    for (unsigned rank = 0; rank < RANKS; rank++)
        require(ucc_team_destroy(session->teams[rank]), "team");
    for (unsigned rank = 0; rank < RANKS; rank++)
        context_poll(job.members[rank].context);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct session session = {0};
    struct input input = {bytes, bytes + size};
    begin(&session);
    for (int step = 0; step < MOST_STEPS && input.at < input.end; step++) {
        uint64_t choice = next_number(&input) % 8;
        if (choice == 0)
            post(&session, &input);
        else if (choice < 3)
            make_child(&session, choice == 2);
        else if (choice == 3)
            advance(&session);
        else
            receive_notice(team_of(session.teams[SELF]), &input);
    }
    advance(&session);
    end(&session);
    return 0;
}
