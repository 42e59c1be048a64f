/* A post that is held back for want of scratch must start when others depend on it. If some member has started it, a
 * message or a probe comes. If all hold it, word of that passes up the ranks, and the last one starts. */
#include "health/watchdog.h"
#include "util/clock.h"

static const double release_interval = 1; /* between those that all hold, while no other one ends */

void held_begin(struct post *post)
{
    list_init(&post->task.finished);
    watchdog_begin(post, clock_coarse());
    post->flags |= POST_QUEUED | POST_HELD;
}

void held_release(struct post *post)
{
    if (post && post->flags & POST_HELD && list_empty(&post->task.finished))
        task_finish(&post->task);
}

static void pass_on(struct post *post)
{
    struct group *group = post->task.group;
    struct probe probe = probe_about(post);
    probe.is_held = true;
    probe_ask(group, group->members[group->rank + 1].team_rank, &probe);
}

void held_below(struct post *post)
{
    if (!post || !(post->flags & POST_HELD))
        return;
    double now = clock_coarse(), *next_release = &context_health(post->team->context)->next_release;
    if (post->task.group->rank + 1 < post->task.group->size) {
        pass_on(post);
    } else if (now >= *next_release) {
        *next_release = now + release_interval;
        held_release(post);
    }
}

void held_inspect(struct post *post)
{
    const struct group *group = post->task.group;
    struct peer *next = &post->team->fabric->peers[group->members[(group->rank + 1) % group->size].peer];
    /* Only the running collective can tell whether it needs a member that has gone. */
    if (next->state == PEER_GONE)
        held_release(post);
    next->is_awaited = post->team->fabric->has_awaited = post->team->fabric->has_held = true;
    if (group->rank == 0)
        pass_on(post);
}
