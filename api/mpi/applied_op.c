/* A user's operation, or a predefined one on a type that Tutti lacks, is applied by MPI_Reduce_local. So the function
 * is called as its language needs, and sees the datatype that it was given. Tutti hands it packed items. */
#include "datatype.h"

#include <stdlib.h>
#include <string.h>

/* Few enough to stay in the cache. */
enum { BYTES_PER_STEP = 16 << 10 };

/* A communicator runs one blocking collective at a time, and keeps this for the next. */
struct applied_op {
    MPI_Datatype type;
    MPI_Op op;
    int commutes;
    struct type_layout *layout;
    ucc_datatype_t element, view;
    size_t items_per_step;
    char *operands[2]; /* each has room for one step in the datatype's own layout */
};

static int reduce_local(const struct applied_op *self, const void *first_in, void *first_inout, size_t items)
{
    uintptr_t before = (uintptr_t)self->layout->first_byte;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the datatype may hold absolute addresses
    return PMPI_Reduce_local((void *)((uintptr_t)first_in - before), (void *)((uintptr_t)first_inout - before),
                             (int)items, self->type, self->op);
}

static int reduce_spread(const struct applied_op *self, char *left, char *right, char *result, size_t items)
{
    const struct typemap *map = &self->layout->map;
    size_t bytes = items * (size_t)self->layout->size;
    /* Each first byte lies where it would after an aligned buffer address. */
    size_t skew = (size_t)self->layout->first_byte % _Alignof(max_align_t);
    typemap_copy(map, self->operands[0] + skew, 0, left, bytes, false);
    typemap_copy(map, self->operands[1] + skew, 0, right, bytes, false);
    int error = reduce_local(self, self->operands[0] + skew, self->operands[1] + skew, items);
    typemap_copy(map, self->operands[1] + skew, 0, result, bytes, true);
    return error;
}

/* Past a few KiB the C library copies by `rep movsb`, which on some processors crawls through lines of another core. */
static char *copy(char *to, const char *from, size_t bytes)
{
    enum { PIECE = 2048 };
    for (size_t at = 0; at < bytes; at += PIECE)
        memmove(to + at, from + at, bytes - at < PIECE ? bytes - at : PIECE);
    return to;
}

/* MPI leaves the result in the right operand, and Tutti's may be in place of the left. */
static int reduce_plain(const struct applied_op *self, char *left, char *right, char *result, size_t items)
{
    size_t bytes = items * (size_t)self->layout->size;
    if (result == left && self->commutes)
        return reduce_local(self, right, result, items);
    if (result != left)
        return reduce_local(self, left, copy(result, right, bytes), items);
    int error = reduce_local(self, left, copy(self->operands[0], right, bytes), items);
    copy(result, self->operands[0], bytes);
    return error;
}

static ucc_status_t reduce(const ucc_reduce_cb_params_t *params)
{
    const struct applied_op *self = params->cb_ctx;
    for (size_t done = 0; done < params->count; done += self->items_per_step) {
        size_t at = done * (size_t)self->layout->size, left = params->count - done;
        if ((self->layout->contiguous ? reduce_plain : reduce_spread)(
                self, (char *)params->src1 + at, (char *)params->src2 + at, (char *)params->dst + at,
                left < self->items_per_step ? left : self->items_per_step))
            return UCC_ERR_INVALID_PARAM;
    }
    return UCC_OK;
}

void applied_op_free(struct applied_op *applied)
{
    if (!applied)
        return;
    if (applied->view != NO_TYPE)
        ucc_dt_destroy(applied->view);
    if (applied->element != NO_TYPE)
        ucc_dt_destroy(applied->element);
    layout_release(applied->layout);
    free(applied->operands[0]);
    free(applied);
}

static struct applied_op *applied_op_new(struct type_layout *layout)
{
    struct applied_op *self = malloc(sizeof *self);
    if (!self)
        return NULL;
    size_t items =
        layout->extent >= layout->reach && layout->extent < BYTES_PER_STEP ? BYTES_PER_STEP / layout->extent : 1;
    /* A function may assign whole structures, with their padding. */
    size_t room = items * (size_t)(layout->extent > layout->reach ? layout->extent : layout->reach);
    room = (room / _Alignof(max_align_t) + 2) * _Alignof(max_align_t);
    *self = (struct applied_op){.layout = layout, NO_TYPE, NO_TYPE, items, {calloc(2, room)}};
    layout_hold(layout);
    ucc_generic_dt_ops_t ops = {.mask = UCC_GENERIC_DT_OPS_FIELD_FLAGS,
                                .flags = UCC_GENERIC_DT_OPS_FLAG_CONTIG | UCC_GENERIC_DT_OPS_FLAG_REDUCE,
                                .contig_size = (size_t)layout->size,
                                .reduce = {reduce, self}};
    if (!self->operands[0] || ucc_dt_create_generic(&ops, NULL, &self->element) != UCC_OK ||
        (!layout->contiguous &&
         tutti_dt_create_computed_view(self->element, typemap_copy, &layout->map, &self->view) != UCC_OK)) {
        applied_op_free(self);
        return NULL;
    }
    self->operands[1] = self->operands[0] + room;
    return self;
}

int applied_op_prepare(struct communicator *communicator, MPI_Datatype type, MPI_Op op, struct mpi_reduction *reduction)
{
    struct type_layout *layout = reduction->layout;
    if (!layout->size || !(layout->contiguous || layout->is_mapped))
        return PASS_DATATYPE;
    struct applied_op *self = communicator->applied_op;
    if (!self || self->layout != layout) {
        applied_op_free(self);
        if (!(self = communicator->applied_op = applied_op_new(layout)))
            return MPI_ERR_NO_MEM;
    }
    self->type = type;
    self->op = op;
    *reduction = (struct mpi_reduction){UCC_OP_SUM, self->element, self->view, layout->size, layout, true};
    return PMPI_Op_commutative(op, &self->commutes) ? PASS_INVALID : MPI_SUCCESS;
}
