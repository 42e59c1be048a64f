/* A rank takes one unit of time for each line of a message that it writes or reads, and none for anything else. */
#include "traffic.h"

#include "plan/plan.h"
#include "tl/shm/pattern.h"

struct message {
    size_t written_at, hops, lines; /* no lines: there is none */
};

struct counted_rank {
    size_t clock, hops; /* within this segment */
    size_t busy;        /* in all */
    struct plan *plan;
    const struct step *next;
    rank_t awaited_count, awaited[SHM_MOST_RANKS];
    struct message from[SHM_MOST_RANKS];
};

static struct counted_rank ranks[SHM_MOST_RANKS];
static const struct group *group;
static struct traffic counted;

static bool are_apart(rank_t a, rank_t b, unsigned level)
{
    struct placement first = group_site(group, a)->placement, second = group_site(group, b)->placement;
    return level == 0 ? first.socket != second.socket : level == 1 ? first.numa != second.numa : first.l3 != second.l3;
}

static void spend(rank_t rank, size_t lines)
{
    ranks[rank].clock += lines;
    ranks[rank].busy += lines;
    counted.path = max_size(counted.path, max_size(ranks[rank].clock, ranks[rank].busy));
}

/* With `is_shared` the data is written already, for another reader. */
static void write_message(rank_t from, rank_t to, size_t bytes, bool is_shared)
{
    spend(from, is_shared ? 1 : cells_for(bytes));
    ranks[to].from[from] = (struct message){ranks[from].clock, ranks[from].hops + 1, cells_for(bytes)};
    for (unsigned level = 0; level < DOMAIN_LEVELS; level++)
        counted.between[level] += are_apart(from, to, level) ? bytes : 0;
}

/* In the order of their arrival. False if some are still to be written. */
static bool read_messages(rank_t rank)
{
    struct counted_rank *self = &ranks[rank];
    for (rank_t i = 0; i < self->awaited_count; i++) {
        if (!self->from[self->awaited[i]].lines)
            return false;
    }
    counted.polled = max_size(counted.polled, self->awaited_count);
    while (self->awaited_count) {
        rank_t *first = self->awaited;
        for (rank_t *each = first; each < self->awaited + self->awaited_count; each++)
            first = self->from[*each].written_at < self->from[*first].written_at ? each : first;
        self->clock = max_size(self->clock, self->from[*first].written_at);
        self->hops = max_size(self->hops, self->from[*first].hops);
        counted.hops = max_size(counted.hops, self->hops);
        spend(rank, self->from[*first].lines);
        self->from[*first].lines = 0;
        *first = self->awaited[--self->awaited_count];
    }
    return true;
}

static void send_flat(const struct collective *coll, rank_t from)
{
    for (rank_t step = 1, sent = 0; step < group->size; step++) {
        rank_t to = (from + step) % group->size;
        if (!coll_reaches(coll->kind, coll->root, from, to))
            continue;
        write_message(from, to, collective_exchanged(coll, SIDE_SRC, group->size, from, to).bytes,
                      sent++ && pattern_is_multicast(coll->kind));
        ranks[to].awaited[ranks[to].awaited_count++] = from;
    }
}

static void receive_flat(void)
{
    for (rank_t rank = 0; rank < group->size; rank++)
        read_messages(rank);
}

/* The plans for one host have sub-tasks only on the whole group, and only where those are flat. */
static void run_subtask(const struct task *tasks)
{
    for (rank_t rank = 0; rank < group->size; rank++) {
        need(ranks[rank].next->kind == STEP_SUBTASK, "plans that fit together");
        const struct subtask *sub = ranks[rank].next++->subtask;
        struct task task = {{sub->kind, sub->root, sub->bytes,
                             .reduction = coll_reduces(sub->kind) ? tasks->coll.reduction : NULL,
                             .src_blocks = sub->src_blocks, sub->dst_blocks, sub->own_bytes},
                            .group = sub->group};
        need(sub->group == tasks[rank].group && task_choose(&task, sub->whole_bytes, true) &&
                 !task.choice.algorithm->build,
             "flat sub-tasks");
        send_flat(&task.coll, rank);
    }
    receive_flat();
}

/* Returns whether it got anywhere. */
static bool advance(rank_t rank)
{
    struct counted_rank *self = &ranks[rank];
    const struct step *first = self->next, *step = first;
    for (; step->kind != STEP_END && step->kind != STEP_SUBTASK; step++) {
        if (step->kind == STEP_WAIT ? !read_messages(rank)
                                    : step->kind == STEP_SEND && ranks[step->peer].from[rank].lines)
            break;
        if (step->kind == STEP_SEND)
            write_message(rank, step->peer, step->length, false);
        else if (step->kind == STEP_RECEIVE)
            self->awaited[self->awaited_count++] = step->peer;
    }
    self->next = step;
    return step != first;
}

static void run_segment(const struct task *tasks, size_t index, size_t count)
{
    for (rank_t rank = 0; rank < group->size; rank++) {
        ranks[rank].plan = plan_build((struct segment){&tasks[rank], index, count});
        need(ranks[rank].plan, "memory");
        ranks[rank].next = ranks[rank].plan->steps;
        ranks[rank].clock = ranks[rank].hops = 0;
    }
    for (bool moved = true; moved;) {
        moved = ranks[0].next->kind == STEP_SUBTASK;
        if (moved)
            run_subtask(tasks);
        for (rank_t rank = 0; rank < group->size; rank++)
            moved |= advance(rank);
    }
    for (rank_t rank = 0; rank < group->size; rank++) {
        need(ranks[rank].next->kind == STEP_END, "plans that end");
        plan_release(ranks[rank].plan, group->pool);
    }
}

struct traffic traffic_of(const struct task *tasks)
{
    group = tasks->group;
    counted = (struct traffic){0};
    for (rank_t rank = 0; rank < group->size; rank++)
        ranks[rank].clock = ranks[rank].hops = ranks[rank].busy = 0;
    if (tasks->choice.algorithm->build) {
        for (size_t index = 0, count = plan_count_segments(tasks); index < count; index++)
            run_segment(tasks, index, count);
        return counted;
    }
    for (rank_t rank = 0; rank < group->size; rank++)
        send_flat(&tasks[rank].coll, rank);
    receive_flat();
    return counted;
}

static size_t count_domains(unsigned level)
{
    size_t domains = 0;
    for (rank_t rank = 0; rank < group->size; rank++) {
        rank_t first = 0;
        while (are_apart(first, rank, level))
            first++;
        domains += first == rank;
    }
    return domains;
}

/* What is for all must enter every other domain. A reduction must leave all domains but one, and then come back. */
static size_t least_between(const struct collective *coll, unsigned level)
{
    size_t others = count_domains(level) - 1, bytes = 0;
    bool is_multicast = pattern_is_multicast(coll->kind);
    if (coll->reduction)
        return others * coll->bytes * (is_multicast ? 2 : 1);
    for (rank_t from = 0; from < group->size; from++) {
        for (rank_t to = 0; to < group->size; to++)
            bytes += collective_exchanged(coll, SIDE_SRC, group->size, from, to).bytes *
                     (is_multicast ? (from == to) * others : are_apart(from, to, level));
    }
    return bytes;
}

/* A rank must write what others need of it, and read what it needs of them. */
static size_t least_lines(const struct collective *coll, rank_t rank)
{
    size_t out = 0, in = 0;
    for (rank_t step = 1; step < group->size; step++) {
        rank_t peer = (rank + step) % group->size;
        size_t sent = collective_exchanged(coll, SIDE_SRC, group->size, rank, peer).bytes;
        size_t received = collective_exchanged(coll, SIDE_DST, group->size, rank, peer).bytes;
        out = pattern_is_multicast(coll->kind) ? max_size(out, sent) : out + sent;
        in = coll->reduction ? max_size(in, received) : in + received;
    }
    return divide_up(out, CACHE_LINE) + divide_up(in, CACHE_LINE);
}

struct traffic traffic_at_least(const struct task *tasks)
{
    group = tasks->group;
    /* A transfer at most doubles the ranks that have heard from one, or that one has heard from. */
    struct traffic least = {ceil_log(group->size, 2)};
    for (rank_t rank = 0; rank < group->size; rank++)
        least.path = max_size(least.path, least_lines(&tasks[rank].coll, rank));
    for (unsigned level = 0; level < DOMAIN_LEVELS; level++)
        least.between[level] = least_between(&tasks->coll, level);
    return least;
}
