#include "plan/operands.h"

#include "core/group.h"

/* The most elements of an operand that are staged at a time, in bytes of the accumulator type. */
enum { WIDENED_BYTES = 16 * KIB, FETCHED_BYTES = 256 * KIB };

/* A reduction some of whose operands must first be fetched through an accessor, or widened. */
struct staging {
    const struct step *step;
    const struct buffer *spaces;
    const struct reduction *plain, *folding;
    rank_t divisor;
    const void **inputs;
    char *rooms; /* one for fetching, one for the result, and one for each operand that needs it */
    size_t room_bytes;
};

static bool must_convert(const struct step *reduce, const struct step *operand)
{
    return reduce->kind == STEP_WIDE && operand->space != SPACE_PARTIAL;
}

static struct buffer elements_from(const struct staging *staging, const struct step *operand, size_t first)
{
    const struct reduction *type = operand->space == SPACE_PARTIAL ? staging->folding : staging->plain;
    return buffer_at(step_buffer(operand, staging->spaces), first * type->element_size);
}

static ucc_status_t stage_inputs(const struct staging *staging, size_t first, size_t count)
{
    char *room = staging->rooms + 2 * staging->room_bytes;
    for (uint32_t i = 0; i < staging->step->count; i++) {
        const struct step *operand = staging->step + 1 + i;
        struct buffer from = elements_from(staging, operand, first);
        bool widen = must_convert(staging->step, operand);
        char *input = buffer_address(from);
        if (from.accessor) {
            input = widen ? staging->rooms : room;
            ucc_status_t status = buffer_read(from, input, count * staging->plain->element_size);
            if (status != UCC_OK)
                return status;
        }
        if (widen) {
            staging->plain->widen(room, input, count);
            input = room;
        }
        staging->inputs[i] = input;
        if (input == room)
            room += staging->room_bytes;
    }
    return UCC_OK;
}

static ucc_status_t reduce_piece(const struct staging *staging, size_t first, size_t count)
{
    const struct step *step = staging->step;
    struct buffer to = elements_from(staging, step, first);
    char *result = to.accessor ? staging->rooms : buffer_address(to);
    bool narrow = must_convert(step, step);
    char *folded = narrow ? staging->rooms + staging->room_bytes : result;

    ucc_status_t status = stage_inputs(staging, first, count);
    if (status == UCC_OK)
        status = staging->folding->fold(staging->folding, folded, staging->inputs, step->count, count,
                                        narrow ? 1 : staging->divisor);
    if (status != UCC_OK)
        return status;
    if (narrow)
        staging->plain->narrow(result, folded, count, staging->divisor);
    return to.accessor ? buffer_write(to, result, count * staging->plain->element_size) : UCC_OK;
}

static ucc_status_t reduce(struct task *task, const struct step *step, const struct buffer *spaces)
{
    const struct reduction *plain = task->coll.reduction;
    struct staging staging = {step, spaces, plain, step->kind == STEP_WIDE ? plain->wide : plain,
                              step->space == SPACE_PARTIAL ? 1 : task->coll.divisor};
    bool fetched = spaces[step->space].accessor;
    size_t rooms = 2;
    for (const struct step *operand = step + 1; operand <= step + step->count; operand++) {
        fetched |= spaces[operand->space].accessor != NULL;
        rooms += spaces[operand->space].accessor || must_convert(step, operand);
    }

    size_t piece = step->length;
    if (fetched || step->kind == STEP_WIDE) {
        size_t element_size = staging.folding->element_size;
        piece = min_size(piece, divide_up(fetched ? FETCHED_BYTES : WIDENED_BYTES, element_size));
        staging.room_bytes = round_up(piece * element_size, CACHE_LINE);
    }
    size_t allocated = rooms * staging.room_bytes + step->count * sizeof *staging.inputs;
    staging.rooms = pool_get(task->group->pool, allocated);
    if (!staging.rooms)
        return UCC_ERR_NO_MEMORY;
    staging.inputs = (const void **)(void *)(staging.rooms + rooms * staging.room_bytes);

    ucc_status_t status = UCC_OK;
    for (size_t first = 0; first < step->length && status == UCC_OK; first += piece)
        status = reduce_piece(&staging, first, min_size(piece, step->length - first));
    pool_put(task->group->pool, staging.rooms, allocated);
    return status;
}

const struct step *step_run_local(struct task *task, const struct step *step, const struct buffer spaces[SPACES])
{
    struct buffer to = step_buffer(step, spaces);
    uint64_t stamp = step->length;
    if (step->kind == STEP_STAMP) {
        memset(buffer_address(to), 0, step->count);
        memcpy(buffer_address(to), &stamp, sizeof stamp);
        return step + 1;
    }
    if (step->kind == STEP_CHECK) {
        memcpy(&stamp, buffer_address(to), sizeof stamp);
        if (stamp == step->length)
            return step + 1;
        task_fail_length(task, task->group->members[step->peer].peer, step->length, stamp);
        return NULL;
    }

    bool copying = step->kind == STEP_COPY;
    ucc_status_t status =
        copying ? buffer_copy(to, step_buffer(step + 1, spaces), step->length) : reduce(task, step, spaces);
    if (likely(status == UCC_OK))
        return step + 1 + step->count;
    task_fail(task, status, "cannot %s the data: %s", copying ? "copy" : "reduce", pucc_status_string(status));
    return NULL;
}
