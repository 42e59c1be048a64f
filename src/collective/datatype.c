#include "collective/datatype.h"

#include "exec/copy.h"
#include "memory/indirect.h"
#include "memory/packer.h"
#include "memory/strided.h"
#include "util/log.h"

#include <inttypes.h>
#include <stdlib.h>

enum { DATATYPE_MAGIC = 0x64747970, LOWEST_ADDRESS = 4096 };

/* What a callback may expect of its operands, whatever its elements hold. */
enum { LARGEST_ALIGNMENT = 16, OPERAND_BYTES = 4 * KIB };

enum datatype_kind { DATATYPE_CONTIGUOUS, DATATYPE_PACKED, DATATYPE_VIEW, DATATYPE_COMPUTED };

struct ucc_dt_generic {
    unsigned magic;
    enum datatype_kind kind;
    unsigned predefined_id; /* of a view's elements */
    struct layout layout;
    struct packing packing;     /* its element_size serves every kind */
    struct reduction reduction; /* the user's callback, if `fold` is set */

    struct reduction ordered[2];     /* the reproducible forms of that, or of a pair's two */
    const struct reduction *located; /* of a pair: MAXLOC and then MINLOC */
    ucc_datatype_t element;          /* of a computed view, whose context is that of `packing` */
    tutti_copy_t copy;
};

union binding {
    struct accessor accessor;
    struct strided strided;
    struct packer packer;
    struct computed computed;
};

/* NULL, after a message, for what is no live datatype. */
static ucc_dt_generic_t *datatype_of(ucc_datatype_t dt)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the interface keeps the pointer in an integer
    ucc_dt_generic_t *type = (ucc_dt_generic_t *)(uintptr_t)(dt - UCC_DATATYPE_GENERIC);
    if ((dt & UCC_DATATYPE_CLASS_MASK) == UCC_DATATYPE_GENERIC && (int64_t)dt >= LOWEST_ADDRESS &&
        type->magic == DATATYPE_MAGIC)
        return type;
    log_message(LOG_ERROR, "unknown datatype 0x%" PRIx64, dt);
    return NULL;
}

static ucc_status_t publish(const ucc_dt_generic_t *prototype, ucc_datatype_t *dt)
{
    ucc_dt_generic_t *type = malloc(sizeof *type);
    if (!type)
        return log_failure(UCC_ERR_NO_MEMORY, "no memory for a datatype");
    *type = *prototype;
    type->magic = DATATYPE_MAGIC;
    for (size_t i = 0; i < ARRAY_LENGTH(type->ordered); i++)
        type->ordered[i] = exec_ordered_reduction(type->located ? &type->located[i] : &type->reduction);
    *dt = (uintptr_t)type | UCC_DATATYPE_GENERIC;
    return UCC_OK; // NOLINT(clang-analyzer-unix.Malloc): *dt holds the pointer
}

/* ---- The reduce callback ---- */

static ucc_status_t combine(ucc_dt_generic_t *type, void *out, const void *a, const void *b, size_t count)
{
    ucc_reduce_cb_params_t params = {.src1 = (void *)a,
                                     .src2 = (void *)b,
                                     .dst = out,
                                     .n_vectors = 1,
                                     .count = count,
                                     .stride = count * type->packing.element_size,
                                     .dt = type,
                                     .cb_ctx = type->packing.ops.reduce.cb_ctx};
    return callback_outcome("reduce", type->packing.ops.reduce.cb(&params));
}

/* For operands that the callback must not see: misaligned ones, or an output that a later input shares. */
static ucc_status_t fold_through_copies(ucc_dt_generic_t *type, char *out, const void *const *in, unsigned inputs,
                                        size_t bytes)
{
    _Alignas(LARGEST_ALIGNMENT) char small[2 * OPERAND_BYTES];
    size_t size = type->packing.element_size, room = round_up(max_size(size, OPERAND_BYTES), LARGEST_ALIGNMENT);
    char *large = room > OPERAND_BYTES ? malloc(2 * room) : NULL, *sum = room > OPERAND_BYTES ? large : small;
    if (!sum)
        return log_failure(UCC_ERR_NO_MEMORY, "no memory to reduce elements of %zu bytes", size);

    ucc_status_t status = UCC_OK;
    for (size_t done = 0, step = 0; done < bytes && status == UCC_OK; done += step) {
        step = min_size(room - room % size, bytes - done);
        copy_bytes(sum, (const char *)in[0] + done, step);
        for (unsigned k = 1; k < inputs && status == UCC_OK; k++) {
            copy_bytes(sum + room, (const char *)in[k] + done, step);
            status = combine(type, sum, sum, sum + room, step / size);
        }
        copy_bytes(out + done, sum, step);
    }
    free(large);
    return status;
}

static ucc_status_t fold_by_callback(const struct reduction *self, void *out, const void *const *in, unsigned inputs,
                                     size_t count, rank_t divisor)
{
    (void)divisor;
    ucc_dt_generic_t *type = container_of(self, ucc_dt_generic_t, reduction);
    size_t alignment = min_size(self->element_size & -self->element_size, LARGEST_ALIGNMENT);
    bool direct = inputs > 1 && count > 0 && (uintptr_t)out % alignment == 0;
    for (unsigned k = 0; k < inputs; k++)
        direct = direct && (uintptr_t)in[k] % alignment == 0 && (k == 0 || in[k] != out);
    if (!direct)
        return fold_through_copies(type, out, in, inputs, count * self->element_size);

    ucc_status_t status = UCC_OK;
    for (unsigned k = 1; k < inputs && status == UCC_OK; k++)
        status = combine(type, out, k == 1 ? in[0] : out, in[k], count);
    return status;
}

/* ---- Making and releasing ---- */

static const char *missing_callback(const ucc_generic_dt_ops_t *ops, uint64_t flags)
{
    if ((flags & UCC_GENERIC_DT_OPS_FLAG_REDUCE) && !ops->reduce.cb)
        return "reduce.cb";
    if (flags & UCC_GENERIC_DT_OPS_FLAG_CONTIG)
        return NULL;
    const char *for_packing = !ops->start_pack ? "start_pack" : !ops->pack ? "pack" : NULL;
    const char *for_unpacking = !ops->start_unpack ? "start_unpack" : !ops->unpack ? "unpack" : NULL;
    return !ops->packed_size ? "packed_size" : for_packing ? for_packing : for_unpacking;
}

/* Ranks choose their algorithm by size at init, before any buffer may be read. */
static size_t ask_packed_size(const ucc_generic_dt_ops_t *ops, void *context)
{
    void *state = ops->start_pack(context, NULL, 1);
    size_t size = ops->packed_size(state);
    if (ops->finish)
        ops->finish(state);
    return size;
}

ucc_status_t pucc_dt_create_generic(const ucc_generic_dt_ops_t *ops, void *context, ucc_datatype_t *datatype)
{
    if (!ops || !datatype)
        return log_failure(UCC_ERR_INVALID_PARAM, "ucc_dt_create_generic: %s is NULL", ops ? "datatype" : "ops");
    uint64_t flags = ops->mask & UCC_GENERIC_DT_OPS_FIELD_FLAGS ? ops->flags : 0;
    const char *missing = missing_callback(ops, flags);
    if (missing)
        return log_failure(UCC_ERR_INVALID_PARAM, "ucc_dt_create_generic: the callback %s is NULL", missing);

    bool contiguous = flags & UCC_GENERIC_DT_OPS_FLAG_CONTIG;
    size_t size = contiguous || ops->contig_size ? ops->contig_size : ask_packed_size(ops, context);
    if (size == 0 || size > PTRDIFF_MAX / 4)
        return log_failure(UCC_ERR_INVALID_PARAM, "ucc_dt_create_generic: %s gives %zu bytes for one element",
                           contiguous || ops->contig_size ? "contig_size" : "packed_size", size);
    ucc_dt_generic_t type = {.kind = contiguous ? DATATYPE_CONTIGUOUS : DATATYPE_PACKED,
                             .predefined_id = UCC_DT_PREDEFINED_LAST,
                             .packing = {*ops, context, size}};
    if (flags & UCC_GENERIC_DT_OPS_FLAG_REDUCE)
        type.reduction = (struct reduction){.element_size = size, .fold = fold_by_callback};
    return publish(&type, datatype);
}

ucc_status_t tutti_dt_create_view(ucc_datatype_t element, unsigned dimensions, const size_t *extents,
                                  const ptrdiff_t *strides, ucc_datatype_t *view)
{
    if (!view || (dimensions && (!extents || !strides)))
        return log_failure(UCC_ERR_INVALID_PARAM, "tutti_dt_create_view: %s is NULL",
                           !view      ? "view"
                           : !extents ? "extents"
                                      : "strides");
    uint64_t id = element >> UCC_DATATYPE_SHIFT;
    if (!is_predefined(element))
        return log_failure(UCC_ERR_INVALID_PARAM,
                           "tutti_dt_create_view: the element type 0x%" PRIx64 " is not a predefined one", element);
    if (dimensions > TUTTI_VIEW_MAX_DIMENSIONS)
        return log_failure(UCC_ERR_INVALID_PARAM, "tutti_dt_create_view: %u dimensions are more than %d", dimensions,
                           TUTTI_VIEW_MAX_DIMENSIONS);

    ucc_dt_generic_t type = {
        .kind = DATATYPE_VIEW, .predefined_id = (unsigned)id, .packing.element_size = exec_element_sizes[id]};
    if (!layout_init(&type.layout, type.packing.element_size, dimensions, extents, strides))
        return log_failure(UCC_ERR_INVALID_PARAM, "tutti_dt_create_view: the extents and strides overflow");
    return publish(&type, view);
}

ucc_status_t tutti_dt_create_computed_view(ucc_datatype_t element, tutti_copy_t copy, const void *context,
                                           ucc_datatype_t *view)
{
    if (!view || !copy)
        return log_failure(UCC_ERR_INVALID_PARAM, "tutti_dt_create_computed_view: %s is NULL", view ? "copy" : "view");
    ucc_dt_generic_t type = {
        .kind = DATATYPE_COMPUTED, .packing.context = (void *)context, .element = element, .copy = copy};
    uint64_t id = element >> UCC_DATATYPE_SHIFT;
    const ucc_dt_generic_t *inner = is_predefined(element) ? NULL : datatype_of(element);
    if (!is_predefined(element) && !inner)
        return UCC_ERR_INVALID_PARAM;
    if (inner && inner->kind != DATATYPE_CONTIGUOUS)
        return log_failure(UCC_ERR_INVALID_PARAM, "tutti_dt_create_computed_view: the element is not contiguous");
    type.predefined_id = inner ? UCC_DT_PREDEFINED_LAST : (unsigned)id;
    type.packing.element_size = inner ? inner->packing.element_size : exec_element_sizes[id];
    return publish(&type, view);
}

ucc_status_t tutti_dt_create_pair(ucc_datatype_t value, ucc_datatype_t index, ucc_datatype_t *pair)
{
    if (!pair)
        return log_failure(UCC_ERR_INVALID_PARAM, "tutti_dt_create_pair: pair is NULL");
    const struct reduction *located = exec_pair_reductions(value, index);
    if (!located)
        return log_failure(UCC_ERR_NOT_SUPPORTED,
                           "tutti_dt_create_pair: there is no pair of the types 0x%" PRIx64 " and 0x%" PRIx64, value,
                           index);
    return publish(&(ucc_dt_generic_t){.kind = DATATYPE_CONTIGUOUS,
                                       .predefined_id = UCC_DT_PREDEFINED_LAST,
                                       .packing.element_size = located->element_size,
                                       .located = located},
                   pair);
}

atomic_ulong datatypes_destroyed;

void pucc_dt_destroy(ucc_datatype_t datatype)
{
    if ((datatype & UCC_DATATYPE_CLASS_MASK) == UCC_DATATYPE_PREDEFINED)
        return;
    ucc_dt_generic_t *type = datatype_of(datatype);
    if (type)
        explicit_bzero(&type->magic, sizeof type->magic);
    datatypes_destroyed++;
    free(type);
}

/* ---- Use in a collective ---- */

ucc_status_t datatype_packed_size(ucc_datatype_t dt, size_t *bytes)
{
    const ucc_dt_generic_t *type = datatype_of(dt);
    if (!type)
        return UCC_ERR_INVALID_PARAM;
    *bytes = type->packing.element_size;
    return UCC_OK;
}

bool datatype_is_contiguous(ucc_datatype_t dt)
{
    return datatype_of(dt)->kind == DATATYPE_CONTIGUOUS;
}

static ucc_status_t check_view(const struct layout *layout, uintptr_t address, size_t elements, bool written)
{
    if (elements > layout->elements)
        return log_failure(UCC_ERR_INVALID_PARAM, "the collective needs %zu elements of a view that has %zu", elements,
                           layout->elements);
    if (address <= layout->below || address > UINTPTR_MAX - layout->above)
        return log_failure(UCC_ERR_INVALID_PARAM, "a view at address 0x%" PRIxPTR " overflows the address space",
                           address);
    if (written && layout->overlap != OVERLAP_NONE)
        return log_failure(UCC_ERR_INVALID_PARAM, "the elements of a destination view %s",
                           layout->overlap == OVERLAP_FOUND ? "overlap" : "are too entangled to rule out an overlap");
    return UCC_OK;
}

ucc_status_t datatype_bind(struct pool *pool, ucc_datatype_t dt, void *address, size_t elements, bool written,
                           struct buffer *buffer)
{
    const ucc_dt_generic_t *type = datatype_of(dt);
    size_t bytes = 0;
    if (!type)
        return UCC_ERR_INVALID_PARAM;
    if (__builtin_mul_overflow(elements, type->packing.element_size, &bytes) || bytes > PTRDIFF_MAX)
        return log_failure(UCC_ERR_INVALID_PARAM, "%zu elements of %zu bytes overflow", elements,
                           type->packing.element_size);
    bool view = type->kind == DATATYPE_VIEW;
    ucc_status_t status = view && bytes ? check_view(&type->layout, (uintptr_t)address, elements, written) : UCC_OK;
    *buffer = buffer_plain(address);
    if (status != UCC_OK || type->kind == DATATYPE_CONTIGUOUS || bytes <= type->layout.run)
        return status;

    union binding *binding = pool_get(pool, sizeof *binding);
    if (!binding)
        return log_failure(UCC_ERR_NO_MEMORY, "no memory to describe a buffer");
    if (view)
        strided_init(&binding->strided, &type->layout, address);
    else if (type->kind == DATATYPE_COMPUTED)
        computed_init(&binding->computed, type->copy, type->packing.context, address);
    else
        packer_init(&binding->packer, &type->packing, pool, address, elements, written);
    *buffer = (struct buffer){0, &binding->accessor};
    return UCC_OK;
}

static void for_each_packer(struct buffer buffer, void (*call)(struct packer *))
{
    const struct concatenation *whole = concatenation_of(buffer.accessor);
    for (size_t i = 0; i < (whole ? whole->count : 1); i++) {
        struct packer *packer = packer_of(whole ? whole->parts[i].buffer.accessor : buffer.accessor);
        if (packer)
            call(packer);
    }
}

void datatype_unbind(struct pool *pool, struct buffer buffer)
{
    datatype_end(buffer);
    const struct concatenation *whole = concatenation_of(buffer.accessor);
    for (size_t i = 0; whole && i < whole->count; i++) {
        if (whole->parts[i].buffer.accessor)
            pool_put(pool, whole->parts[i].buffer.accessor, sizeof(union binding));
    }
    if (buffer.accessor)
        pool_put(pool, buffer.accessor, whole ? whole->allocated : sizeof(union binding));
}

void datatype_begin(struct buffer buffer)
{
    for_each_packer(buffer, packer_begin);
}

void datatype_end(struct buffer buffer)
{
    for_each_packer(buffer, packer_end);
}

static ucc_status_t generic_reduction(const ucc_dt_generic_t *type, ucc_reduction_op_t op,
                                      tutti_reproducible_t reproducible, const struct reduction **reduction)
{
    if (!type->located) {
        *reduction = reproducible ? type->ordered : &type->reduction;
        return type->reduction.fold
                   ? UCC_OK
                   : log_failure(UCC_ERR_NOT_SUPPORTED, "this generic datatype has no reduce callback");
    }
    if (op != UCC_OP_MAXLOC && op != UCC_OP_MINLOC)
        return log_failure(UCC_ERR_NOT_SUPPORTED, "the only operations on a pair are maxloc and minloc");
    *reduction = &(reproducible ? type->ordered : type->located)[op == UCC_OP_MINLOC];
    return UCC_OK;
}

ucc_status_t datatype_reduction(ucc_datatype_t dt, ucc_reduction_op_t op, tutti_reproducible_t reproducible,
                                const struct reduction **reduction, unsigned *predefined_id)
{
    const ucc_dt_generic_t *type = datatype_of(dt);
    if (type && type->kind == DATATYPE_COMPUTED && type->predefined_id == UCC_DT_PREDEFINED_LAST)
        type = datatype_of(type->element);
    if (!type)
        return UCC_ERR_INVALID_PARAM;
    *predefined_id = type->predefined_id;
    if (type->predefined_id == UCC_DT_PREDEFINED_LAST)
        return generic_reduction(type, op, reproducible, reduction);
    if ((unsigned)op >= UCC_OP_LAST)
        return log_failure(UCC_ERR_INVALID_PARAM, "unknown reduction operation %d", op);
    *reduction = exec_reduction(type->predefined_id, op, reproducible);
    return *reduction ? UCC_OK
                      : log_failure(UCC_ERR_NOT_SUPPORTED, "the operation %s has no meaning for a view of %s",
                                    exec_op_names[op], exec_datatype_names[type->predefined_id]);
}
