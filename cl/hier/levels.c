/* The groups of the two levels, and the cut into segments. */
#include "cl/hier/hier.h"
#include "cl/hier/spans.h"

#include <stdlib.h>

enum {
    /* Up to here a half-precision reduction costs latency and not bandwidth, so it may as well travel as float32. */
    WIDE_HALF_BYTES = 16 * KIB,
    /* Segments grow for larger teams than this, so that the slices of their blocks stay worth a copy. */
    RANKS_PER_SEGMENT = 1024,
    /* A message that does not fill the window is cut finer, down to this fraction of a segment. */
    FINEST_CUT = 4,
};

/* Made on first use, with no communication. */
struct hierarchy {
    const struct group *whole;
    struct host_map *map;
    struct group *host, *lanes[MAX_LANES];
    rank_t lane;         /* that is being made */
    struct spans *spans; /* NULL until an ordered reduction needs them */
};

static struct member member_of_host(rank_t index, const void *argument)
{
    const struct hierarchy *self = argument;
    return self->whole->members[host_map_rank(self->map, self->map->positions[self->whole->rank].host, index)];
}

static struct member member_of_lane(rank_t host, const void *argument)
{
    const struct hierarchy *self = argument;
    return self->whole->members[host_map_rank(self->map, host, host_map_leader(self->map, host, self->lane))];
}

static bool create_levels(struct hierarchy *self, const struct group *group)
{
    uint32_t *hosts = malloc(group->size * sizeof *hosts);
    for (rank_t rank = 0; hosts && rank < group->size; rank++)
        hosts[rank] = group_site(group, rank)->host;
    self->whole = group;
    if (hosts)
        self->map = host_map_create(hosts, group->size, group->host_count, (rank_t)hier_settings(group->config)->lanes);
    free(hosts);
    if (!self->map)
        return false;
    struct position me = self->map->positions[group->rank];
    for (; self->lane < self->map->lanes; self->lane++) {
        if (host_map_leader(self->map, me.host, self->lane) == me.index &&
            !(self->lanes[self->lane] = group_create(group, self->map->hosts, me.host, member_of_lane, self)))
            return false;
    }
    self->host = group_create(group, host_map_width(self->map, me.host), me.index, member_of_host, self);
    return self->host;
}

void levels_forget(struct group *group)
{
    struct hierarchy *self = group->state[cl_hier.id];
    for (rank_t lane = 0; lane < MAX_LANES; lane++) {
        if (self->lanes[lane])
            group_destroy(self->lanes[lane]);
    }
    if (self->host)
        group_destroy(self->host);
    spans_destroy(self->spans);
    host_map_destroy(self->map);
    free(self);
    group->state[cl_hier.id] = NULL;
}

/* The type of the partial results. With no `pair` it is reproducible, or AVG, whose sums may not fit the element. */
static const struct reduction *accumulator_of(const struct collective *coll)
{
    const struct reduction *reduction = coll->reduction;
    return reduction && reduction->wide && (!reduction->pair || coll->bytes <= WIDE_HALF_BYTES) ? reduction->wide
                                                                                                : reduction;
}

bool levels_find(struct builder *b, struct levels *levels)
{
    void **state = &b->group->state[cl_hier.id];
    if (!*state && (*state = calloc(1, sizeof(struct hierarchy))) && !create_levels(*state, b->group))
        levels_forget(b->group);
    const struct hierarchy *self = *state;
    if (!self) {
        plan_abandon(b);
        return false;
    }
    const struct host_map *map = self->map;
    struct position me = map->positions[b->rank];
    rank_t lane = (rank_t)(b->segment % map->lanes);
    *levels = (struct levels){
        map, me, map->positions[b->root], self->host, self->lanes[lane], host_map_leader(map, me.host, lane), lane};
    if (b->coll->reduction)
        b->partial_size = accumulator_of(b->coll)->element_size;
    return true;
}

const struct spans *levels_find_spans(struct builder *b)
{
    struct hierarchy *self = b->group->state[cl_hier.id];
    if (!self->spans && !(self->spans = spans_create(b->group, self->map)))
        plan_abandon(b);
    return self->spans;
}

size_t count_slices(const struct task *task)
{
    const struct collective *coll = &task->coll;
    const struct coll_traits *kind = &coll_kinds[coll->kind];
    size_t total = whole_bytes(coll->kind, coll->bytes, task->group->size), unit = 1;
    if (coll->reduction) {
        unit = accumulator_of(coll)->element_size;
        total = total / coll->reduction->element_size * unit;
    }
    size_t parts = form_has_blocks(kind->src) || form_has_blocks(kind->dst) ? task->group->size : 1;
    size_t size =
        max_size(hier_settings(task->group->config)->segment_size, unit) * divide_up(parts, RANKS_PER_SEGMENT);
    size_t finest = max_size(size / FINEST_CUT, 1);
    return total < 2 * finest ? 1 : max_size(divide_up(total, size), min_size(total / finest, task->choice.window));
}

struct block slice_of(const struct builder *b, struct block whole)
{
    size_t step = divide_up(whole.bytes, b->element_size * b->segments) * b->element_size;
    size_t start = min_size(step * b->segment, whole.bytes);
    return (struct block){whole.offset + start, min_size(step, whole.bytes - start)};
}
