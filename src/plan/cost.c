#include "plan/cost.h"

#include <float.h>
#include <math.h>

/* Scratch holds at most about this many messages of the model's segment size. */
enum { SCRATCH_SEGMENTS = 16, WIDEST_SEGMENT = 1 << 30, NARROWEST_PIPELINE_SHIFT = 4 };

/* Of two algorithms that move the same bytes, prefer the one that needs few connections and causes no incast. */
static const double ALL_PAIRS_PENALTY = 1.1;

/* In a tree, a rank that is late holds up all behind it, though they need nothing of its own. */
static const double RELAY_PENALTY = 1.5;

/* The length that is cut into segments: of the vector, or of an average block. */
static size_t extent_of(const struct shape *shape)
{
    bool summed = coll_shares_counts(shape->kind) || coll_kinds[shape->kind].src == BLOCKS_SHARES;
    return summed ? divide_up(shape->bytes, shape->traits.size) : shape->bytes;
}

static uint32_t segment_width(const struct candidate *candidate, const struct shape *shape, size_t unit)
{
    rank_t size = shape->traits.size;
    size_t element_size = shape->reduction ? shape->reduction->element_size : 1;
    /* These would need too much scratch for a whole segment of partial results. */
    bool is_bulky = shape->reduction && shape->reduction->wide &&
                    (shape->reduction->order == ORDER_EXACT || candidate->flags & FOR_REPRODUCIBLE);
    if (is_bulky && !(candidate->flags & NO_PARTIALS) && !scans_narrow(shape->kind, size))
        unit = unit * element_size / shape->reduction->wide->element_size;
    size_t width = unit;
    switch (candidate->cut) {
    case CUT_NEVER: return 0;
    case CUT_RING: width *= size; break;
    case CUT_SHARES: width *= min_size(size, SCRATCH_SEGMENTS); break;
    case CUT_BLOCKS: width = min_size(unit, unit * SCRATCH_SEGMENTS / size); break;
    default: break;
    }
    return (uint32_t)(max_size(min_size(width, WIDEST_SEGMENT) / element_size, 1) * element_size);
}

static double larger(double a, double b)
{
    return a > b ? a : b;
}

static double time_of(const struct candidate *candidate, const struct shape *shape, const struct model *model,
                      const struct choice *choice)
{
    size_t extent = extent_of(shape);
    size_t segments = choice->segment_bytes ? max_size(divide_up(extent, choice->segment_bytes), 1) : 1;
    struct workload load = {shape->traits.size, choice->radix ? choice->radix : 2, (double)extent / (double)segments};
    const struct reduction *reduction = shape->reduction;
    load.kind = shape->kind;
    load.partial = load.bytes;
    if (reduction && reduction->wide && !scans_narrow(shape->kind, load.size))
        load.partial *= (double)reduction->wide->element_size / (double)reduction->element_size;

    struct cost cost = candidate->cost(&load);
    double messages = larger(cost.messages, cost.bytes / (double)model->segment_size);
    double crowding = candidate->flags & ALL_PAIRS && load.size > 2 ? ALL_PAIRS_PENALTY : 1;
    double work = crowding * (messages * model->overhead + cost.bytes / (double)model->bandwidth) +
                  cost.local / (double)model->local_bandwidth;
    double relays = coll_has_root(shape->kind) ? larger(cost.rounds - 1, 0) : 0;
    double rounds = cost.rounds + relays * (RELAY_PENALTY - 1);
    /* Later segments hide their latency behind the earlier ones. */
    double time = rounds * model->latency + work * ((double)(segments - 1) + larger(cost.stages, 1));
    return time < DBL_MAX ? time : DBL_MAX; /* a figure may be set to inf */
}

/* Each level costs a rank up to 2 (k - 1) connections. Past two levels of 8, that outweighs the rounds saved. */
static uint32_t widest_radix(rank_t size)
{
    enum { WIDE = MAX_RADIX / 2 };
    return size <= WIDE * WIDE ? (uint32_t)min_size(max_size(size, 2), WIDE) : WIDE / 2;
}

/* Two ranks have only one order. */
static bool keeps_tree_order(const struct candidate *candidate, rank_t size, rank_t radix)
{
    if (size <= 2 || candidate->flags & NO_PARTIALS)
        return true;
    if (candidate->flags & HAS_RADIX && radix & (radix - 1))
        return false;
    rank_t power = 1;
    while (candidate->flags & IN_TREE_ORDER_IF_EVEN && power <= size / radix)
        power *= radix;
    return candidate->flags & (IN_TREE_ORDER | IN_TREE_ORDER_IF_EVEN) && size % power == 0;
}

double candidate_time(const struct candidate *candidate, const struct shape *shape, const struct model *model,
                      struct choice *choice)
{
    double best = INFINITY;
    if (shape->reduction && shape->reduction->element_size > WIDEST_SEGMENT)
        return best;
    if (!(candidate->flags & IN_RANK_ORDER) && exec_needs_rank_order(shape->reduction))
        return best;
    /* It concludes other ranks' results, and cannot know that they are to stay partial. */
    if (candidate->flags & NO_PARTIALS && coll_is_prefix(shape->kind) && shape->is_subtask)
        return best;
    if (candidate->most_ranks && shape->traits.size > candidate->most_ranks)
        return best;

    uint32_t least_radix = 0, most_radix = 0;
    if (candidate->flags & HAS_RADIX) {
        bool automatic = model->radix == SETTING_AUTO;
        least_radix = automatic ? 2 : (uint32_t)model->radix;
        most_radix = automatic ? widest_radix(shape->traits.size) : least_radix;
    }
    bool is_ordered = exec_order(shape->reduction) == ORDER_TREE;
    if (is_ordered && least_radix)
        least_radix = tree_left_size(least_radix + 1);
    if (candidate->flags & HAS_BLOCKS) {
        least_radix = 2;
        most_radix = MOST_BLOCKS;
    }
    bool may_narrow = candidate->cut == CUT_PIPELINE && shape->bytes > model->segment_size >> NARROWEST_PIPELINE_SHIFT;
    unsigned most_shift = may_narrow ? NARROWEST_PIPELINE_SHIFT : 0;
    for (unsigned shift = 0; shift <= most_shift; shift++) {
        struct choice tried = {&candidate->algorithm, segment_width(candidate, shape, model->segment_size >> shift),
                               (uint16_t)least_radix, candidate->cut == CUT_NEVER ? 0 : FLAT_WINDOW};
        for (; tried.radix <= most_radix; tried.radix += candidate->flags & HAS_BLOCKS ? tried.radix : 1) {
            if (is_ordered && !keeps_tree_order(candidate, shape->traits.size, tried.radix))
                continue;
            double time = time_of(candidate, shape, model, &tried);
            if (time < best) {
                best = time;
                *choice = tried;
            }
        }
    }
    return best;
}
