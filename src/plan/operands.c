#include "plan/operands.h"

#include "memory/staging.h"
#include "plan/group.h"
#include "util/log.h"

/* The most elements of an operand that are staged at a time, in bytes of the accumulator type. */
enum { WIDENED_BYTES = 16 * KIB, FETCHED_BYTES = 256 * KIB };

/* A reduction some of whose operands must first be fetched through an accessor, or widened. */
struct staged_reduction {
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

static struct buffer elements_from(const struct staged_reduction *work, const struct step *operand, size_t first)
{
    const struct reduction *type = operand->space == SPACE_PARTIAL ? work->folding : work->plain;
    return buffer_at(step_buffer(operand, work->spaces), first * type->element_size);
}

static ucc_status_t stage_inputs(const struct staged_reduction *work, size_t first, size_t count)
{
    char *room = work->rooms + 2 * work->room_bytes;
    for (uint32_t i = 0; i < work->step->count; i++) {
        const struct step *operand = work->step + 1 + i;
        struct buffer from = elements_from(work, operand, first);
        bool widen = must_convert(work->step, operand);
        char *input = buffer_address(from);
        if (from.accessor) {
            input = widen ? work->rooms : room;
            TRY(buffer_read(from, input, count * work->plain->element_size));
        }
        if (widen) {
            work->plain->widen(room, input, count);
            input = room;
        }
        work->inputs[i] = input;
        if (input == room)
            room += work->room_bytes;
    }
    return UCC_OK;
}

static ucc_status_t reduce_piece(const struct staged_reduction *work, size_t first, size_t count)
{
    const struct step *step = work->step;
    struct buffer to = elements_from(work, step, first);
    char *result = to.accessor ? work->rooms : buffer_address(to);
    bool narrow = must_convert(step, step);
    char *folded = narrow ? work->rooms + work->room_bytes : result;

    TRY(stage_inputs(work, first, count));
    TRY(work->folding->fold(work->folding, folded, work->inputs, step->count, count, narrow ? 1 : work->divisor));
    if (narrow)
        work->plain->narrow(result, folded, count, work->divisor);
    return to.accessor ? buffer_write(to, result, count * work->plain->element_size) : UCC_OK;
}

bool step_runs_on_device(const struct task *task, const struct step *step)
{
    struct device_fold fold;
    if (step->kind == STEP_REDUCE)
        return step->count <= DEVICE_MOST_RANKS && device_find_kernel(task->coll.reduction, &fold);
    return step->kind == STEP_WAIT || step->kind == STEP_COPY || step->kind == STEP_OPERAND;
}

static rank_t divisor_of(const struct task *task, const struct step *step)
{
    /* What a scan concludes in scratch is another rank's result. */
    if (step->space == SPACE_SCRATCH && coll_is_prefix(task->coll.kind))
        return step->count;
    return step->space == SPACE_PARTIAL ? 1 : task->coll.divisor;
}

static ucc_status_t reduce_on_device(const struct task *task, const struct step *step, const struct buffer *spaces)
{
    struct device_fold fold = {.inputs = step->count, .outputs = 1, divisor_of(task, step), .count = step->length};
    device_find_kernel(task->coll.reduction, &fold);
    for (uint32_t i = 0; i < step->count; i++)
        fold.in[i] = buffer_address(step_buffer(step + 1 + i, spaces));
    fold.out[0] = buffer_address(step_buffer(step, spaces));
    return staging_fold(staging_of(spaces[SPACE_SCRATCH]), &fold, step->length * task->coll.reduction->element_size);
}

static ucc_status_t reduce(struct task *task, const struct step *step, const struct buffer *spaces)
{
    if (spaces[SPACE_SCRATCH].accessor)
        return reduce_on_device(task, step, spaces);
    const struct reduction *plain = task->coll.reduction;
    struct staged_reduction work = {step, spaces, plain, step->kind == STEP_WIDE ? plain->wide : plain,
                                    divisor_of(task, step)};
    bool fetched = spaces[step->space].accessor;
    size_t rooms = 2;
    for (const struct step *operand = step + 1; operand <= step + step->count; operand++) {
        fetched |= spaces[operand->space].accessor != NULL;
        rooms += spaces[operand->space].accessor || must_convert(step, operand);
    }

    size_t piece = step->length;
    if (fetched || step->kind == STEP_WIDE) {
        size_t element_size = work.folding->element_size;
        piece = min_size(piece, divide_up(fetched ? FETCHED_BYTES : WIDENED_BYTES, element_size));
        work.room_bytes = round_up(piece * element_size, CACHE_LINE);
    }
    size_t allocated = rooms * work.room_bytes + step->count * sizeof *work.inputs;
    work.rooms = pool_get(task->group->pool, allocated);
    if (!work.rooms)
        return UCC_ERR_NO_MEMORY;
    work.inputs = (const void **)(void *)(work.rooms + rooms * work.room_bytes);

    ucc_status_t status = UCC_OK;
    for (size_t first = 0; first < step->length && status == UCC_OK; first += piece)
        status = reduce_piece(&work, first, min_size(piece, step->length - first));
    pool_put(task->group->pool, work.rooms, allocated);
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

    if (step->kind == STEP_GATHER) {
        const char *from = buffer_address(step_buffer(step + 1, spaces));
        for (size_t i = 0; i < step->count; i++)
            copy_bytes(buffer_address(to) + i * step->length, from + i * step[1].length, step->length);
        return step + 2;
    }

    bool copying = step->kind == STEP_COPY;
    ucc_status_t status =
        copying ? buffer_copy(to, step_buffer(step + 1, spaces), step->length) : reduce(task, step, spaces);
    if (likely(status == UCC_OK))
        return step + 1 + step->count;
    task_fail(task, status, "cannot %s the data: %s", copying ? "copy" : "reduce", status_text(status));
    return NULL;
}
