/* An algorithm from outside: allreduce by recursive doubling, for any number of ranks and any reduction.
 *     cc -shared -fPIC doubling.c -o libdoubling.so $(pkg-config --cflags --libs tutti-component)
 *     UCC_COMPONENTS=./libdoubling.so UCC_TL_UCP_TUNE=allreduce:@doubling:inf tutti_run -n 5 ./app */
#include <ucc/api/tutti/component.h>

/* Lists this rank's steps for one segment. It moves no data: the library keeps the plan, and runs it for each call. */
static void build(struct builder *b)
{
    /* A power of two of ranks exchange. To get there the first ranks form pairs, whose even one acts for both. */
    rank_t active = 1;
    while (2 * active <= b->size)
        active *= 2;
    rank_t pairs = b->size - active;
    bool is_paired = b->rank < 2 * pairs;

    /* Partial results may be wider than the elements: a sum of float16 travels as float32. */
    struct place sum = plan_as_partial(b, SRC, b->bytes);
    if (is_paired && b->rank % 2) {
        plan_send(b, b->rank - 1, sum, b->bytes);
        plan_wait(b); /* DST may be SRC */
        plan_receive(b, b->rank - 1, DST, b->bytes);
        return;
    }

    struct place arrived = plan_partials(b, b->bytes), partial = plan_partials(b, b->bytes);
    if (is_paired) {
        plan_receive(b, b->rank + 1, arrived, b->bytes);
        plan_wait(b);
        plan_combine(b, partial, sum, arrived, b->bytes);
        sum = partial;
    }
    rank_t me = is_paired ? b->rank / 2 : b->rank - pairs;
    for (rank_t distance = 1; distance < active; distance *= 2) {
        rank_t other = me ^ distance, peer = other < pairs ? 2 * other : other + pairs;
        plan_send(b, peer, sum, b->bytes);
        plan_receive(b, peer, arrived, b->bytes);
        plan_wait(b);
        /* The lower rank's operand is on the left: so both get the same bits, and the operation need not commute.
         * A result in DST is final, and so is divided for an average and rounded. */
        struct place result = 2 * distance == active ? DST : partial;
        plan_combine(b, result, me < other ? sum : arrived, me < other ? arrived : sum, b->bytes);
        sum = result;
    }
    if (is_paired)
        plan_send(b, b->rank + 1, DST, b->bytes);
}

static const struct algorithm doubling = PLAN("cl/example", "doubling", build);

/* For ucc_info -A, and for @doubling in a TUNE rule. */
static const struct algorithm *algorithm_at(enum coll_kind kind, unsigned index)
{
    return kind == COLL_ALLREDUCE && index == 0 ? &doubling : NULL;
}

/* Every rank must give the same answer, so it depends on nothing but the shape. */
static int offer(const struct shape *shape, const struct config *config, int to_beat, struct choice *choice)
{
    (void)config, (void)to_beat;
    if (shape->kind != COLL_ALLREDUCE || shape->traits.size < 2)
        return SCORE_NONE;
    /* Segments of whole elements bound the scratch memory, and with two in flight one travels while one is reduced. */
    size_t segment_bytes = round_up((size_t)256 * KIB, shape->reduction->element_size);
    *choice = (struct choice){&doubling, (uint32_t)segment_bytes, .window = 2};
    /* Below all built-in ones, so it runs where TUNE asks for it. Return more for the shapes where yours is faster. */
    return SCORE_FLAT - 1;
}

struct component tutti_component = {"cl/example", "allreduce by recursive doubling", .algorithm_at = algorithm_at,
                                    .offer = offer};
