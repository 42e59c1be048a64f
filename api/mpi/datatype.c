#include "offload.h"

#include <limits.h>
#include <stdlib.h>

enum family { SIGNED, UNSIGNED, REAL, COMPLEX, LOGICAL, BITS, TEXT };

#define OPS(first, last) (UCC_MASK((last) + 1) & ~UCC_MASK(first))

/* The operations that MPI defines on each family, and Tutti's types of 1, 2, 4 ... 32 bytes. */
#define NO_TYPE UINT64_MAX
static const struct {
    uint64_t ops;
    ucc_datatype_t by_size[6];
} families[] = {
    [SIGNED] = {OPS(UCC_OP_SUM, UCC_OP_BXOR),
                {UCC_DT_INT8, UCC_DT_INT16, UCC_DT_INT32, UCC_DT_INT64, NO_TYPE, NO_TYPE}},
    [UNSIGNED] = {OPS(UCC_OP_SUM, UCC_OP_BXOR),
                  {UCC_DT_UINT8, UCC_DT_UINT16, UCC_DT_UINT32, UCC_DT_UINT64, NO_TYPE, NO_TYPE}},
    [REAL] = {OPS(UCC_OP_SUM, UCC_OP_MIN),
              {NO_TYPE, NO_TYPE, UCC_DT_FLOAT32, UCC_DT_FLOAT64, UCC_DT_FLOAT128, NO_TYPE}},
    [COMPLEX] = {OPS(UCC_OP_SUM, UCC_OP_PROD),
                 {NO_TYPE, NO_TYPE, NO_TYPE, UCC_DT_FLOAT32_COMPLEX, UCC_DT_FLOAT64_COMPLEX, UCC_DT_FLOAT128_COMPLEX}},
    [LOGICAL] = {OPS(UCC_OP_LAND, UCC_OP_LXOR), {UCC_DT_UINT8, NO_TYPE, NO_TYPE, NO_TYPE, NO_TYPE, NO_TYPE}},
    [BITS] = {OPS(UCC_OP_BAND, UCC_OP_BXOR), {UCC_DT_UINT8, NO_TYPE, NO_TYPE, NO_TYPE, NO_TYPE, NO_TYPE}},
    [TEXT] = {0},
};

/* The commonest come first. The sizes are filled in at the start, since Fortran's depend on the MPI's build. */
static struct basic_type {
    MPI_Datatype type;
    enum family family;
    int size;
    ucc_datatype_t element;
} basic_types[] = {
    {MPI_DOUBLE, REAL},
    {MPI_FLOAT, REAL},
    {MPI_INT, SIGNED},
    {MPI_BYTE, BITS},
    {MPI_CHAR, TEXT},
    {MPI_LONG, SIGNED},
    {MPI_UNSIGNED_LONG, UNSIGNED},
    {MPI_LONG_LONG, SIGNED},
    {MPI_UNSIGNED_LONG_LONG, UNSIGNED},
    {MPI_UNSIGNED, UNSIGNED},
    {MPI_INT64_T, SIGNED},
    {MPI_UINT64_T, UNSIGNED},
    {MPI_INT32_T, SIGNED},
    {MPI_UINT32_T, UNSIGNED},
    {MPI_INT16_T, SIGNED},
    {MPI_UINT16_T, UNSIGNED},
    {MPI_INT8_T, SIGNED},
    {MPI_UINT8_T, UNSIGNED},
    {MPI_SHORT, SIGNED},
    {MPI_UNSIGNED_SHORT, UNSIGNED},
    {MPI_SIGNED_CHAR, SIGNED},
    {MPI_UNSIGNED_CHAR, UNSIGNED},
    {MPI_AINT, SIGNED},
    {MPI_OFFSET, SIGNED},
    {MPI_COUNT, SIGNED},
    {MPI_LONG_DOUBLE, REAL},
    {MPI_C_BOOL, LOGICAL},
    {MPI_CXX_BOOL, LOGICAL},
    {MPI_C_FLOAT_COMPLEX, COMPLEX},
    {MPI_C_DOUBLE_COMPLEX, COMPLEX},
    {MPI_C_LONG_DOUBLE_COMPLEX, COMPLEX},
    {MPI_CXX_FLOAT_COMPLEX, COMPLEX},
    {MPI_CXX_DOUBLE_COMPLEX, COMPLEX},
    {MPI_INTEGER, SIGNED},
    {MPI_REAL, REAL},
    {MPI_DOUBLE_PRECISION, REAL},
    {MPI_COMPLEX, COMPLEX},
    {MPI_DOUBLE_COMPLEX, COMPLEX},
};

static const MPI_Op ops[] = {
    [UCC_OP_SUM] = MPI_SUM,   [UCC_OP_PROD] = MPI_PROD, [UCC_OP_MAX] = MPI_MAX,   [UCC_OP_MIN] = MPI_MIN,
    [UCC_OP_LAND] = MPI_LAND, [UCC_OP_LOR] = MPI_LOR,   [UCC_OP_LXOR] = MPI_LXOR, [UCC_OP_BAND] = MPI_BAND,
    [UCC_OP_BOR] = MPI_BOR,   [UCC_OP_BXOR] = MPI_BXOR};

enum { BASIC_TYPES = sizeof basic_types / sizeof *basic_types, OP_COUNT = sizeof ops / sizeof *ops };

void datatypes_start(void)
{
    for (struct basic_type *basic = basic_types; basic < basic_types + BASIC_TYPES; basic++) {
        basic->element = NO_TYPE;
        if (basic->type != MPI_DATATYPE_NULL)
            PMPI_Type_size(basic->type, &basic->size);
        for (int power = 0; power < 6; power++)
            if (basic->size == 1 << power)
                basic->element = families[basic->family].by_size[power];
    }
}

static const struct basic_type *find_basic(MPI_Datatype type)
{
    for (const struct basic_type *basic = basic_types; basic < basic_types + BASIC_TYPES; basic++)
        if (basic->type == type)
            return basic->size ? basic : NULL;
    return NULL;
}

/* How a type was made. From MPI 4 on, only the large forms may be asked about every type. */
struct type_envelope {
#if MPI_VERSION >= 4
    MPI_Count integers, addresses, large_counts, types;
#else
    int integers, addresses, large_counts, types;
#endif
    int combiner;
};

static struct type_envelope envelope_of(MPI_Datatype type)
{
    struct type_envelope envelope = {.combiner = MPI_COMBINER_NAMED};
#if MPI_VERSION >= 4
    PMPI_Type_get_envelope_c(type, &envelope.integers, &envelope.addresses, &envelope.large_counts, &envelope.types,
                             &envelope.combiner);
#else
    PMPI_Type_get_envelope(type, &envelope.integers, &envelope.addresses, &envelope.types, &envelope.combiner);
#endif
    return envelope;
}

/* Calls `visit` for each type that this one was made from, until one fails. */
static int visit_parts(MPI_Datatype type, struct type_envelope envelope, int (*visit)(MPI_Datatype, void *),
                       void *state)
{
    size_t words = (size_t)envelope.types + envelope.addresses + envelope.large_counts + envelope.integers;
    MPI_Aint *addresses = malloc((words + 1) * sizeof *addresses);
    if (!addresses)
        return MPI_ERR_NO_MEM;
    MPI_Count *large_counts = (MPI_Count *)(addresses + envelope.addresses);
    MPI_Datatype *parts = (MPI_Datatype *)(large_counts + envelope.large_counts);
    int *integers = (int *)(parts + envelope.types);
#if MPI_VERSION >= 4
    int error = PMPI_Type_get_contents_c(type, envelope.integers, envelope.addresses, envelope.large_counts,
                                         envelope.types, integers, addresses, large_counts, parts);
#else
    int error =
        PMPI_Type_get_contents(type, envelope.integers, envelope.addresses, envelope.types, integers, addresses, parts);
#endif
    for (MPI_Count i = 0, count = error ? 0 : envelope.types; i < count; i++) {
        error = error ? error : visit(parts[i], state);
        if (envelope_of(parts[i]).types) /* we got a new handle to each derived one */
            PMPI_Type_free(&parts[i]);
    }
    free(addresses);
    return error;
}

/* A type without gaps may still list its elements out of order, so only repetitions are known to be plain. */
static int check_contiguous(MPI_Datatype type, void *contiguous)
{
    struct type_envelope envelope = envelope_of(type);
    if (envelope.combiner == MPI_COMBINER_DUP || envelope.combiner == MPI_COMBINER_CONTIGUOUS)
        return visit_parts(type, envelope, check_contiguous, contiguous);
    *(bool *)contiguous = envelope.combiner == MPI_COMBINER_NAMED;
    return MPI_SUCCESS;
}

int datatype_layout(MPI_Datatype type, struct type_layout *layout)
{
    const struct basic_type *basic = find_basic(type);
    if (basic) {
        *layout = (struct type_layout){basic->size, basic->size, true};
        return MPI_SUCCESS;
    }
    MPI_Count lower_bound;
    if (type == MPI_DATATYPE_NULL || !type || PMPI_Type_size_x(type, &layout->size) != MPI_SUCCESS ||
        PMPI_Type_get_extent_x(type, &lower_bound, &layout->extent) != MPI_SUCCESS)
        return PASS_INVALID;
    layout->contiguous = false;
    return layout->size == layout->extent ? check_contiguous(type, &layout->contiguous) : MPI_SUCCESS;
}

/* Finds the one basic type that a type consists of. */
static int find_element(MPI_Datatype type, void *result)
{
    const struct basic_type *basic = find_basic(type), **found = result;
    if (!basic) {
        struct type_envelope envelope = envelope_of(type);
        return envelope.types ? visit_parts(type, envelope, find_element, result) : PASS_DATATYPE;
    }
    if (*found && *found != basic)
        return PASS_DATATYPE;
    *found = basic;
    return MPI_SUCCESS;
}

int datatype_reduction(MPI_Datatype type, MPI_Op op, struct mpi_reduction *reduction)
{
    unsigned index = 0;
    while (index < OP_COUNT && ops[index] != op)
        index++;
    if (index == OP_COUNT)
        return PASS_OPERATION;
    const struct basic_type *basic = NULL;
    int outcome = type == MPI_DATATYPE_NULL || !type ? PASS_INVALID : find_element(type, &basic);
    if (outcome)
        return outcome;
    if (!basic || !(families[basic->family].ops & UCC_BIT(index)) || basic->element == NO_TYPE)
        return PASS_DATATYPE;
    *reduction = (struct mpi_reduction){(ucc_reduction_op_t)index, basic->element, basic->size};
    return MPI_SUCCESS;
}

/* MPI_Pack counts bytes in an int, and some MPIs refuse it MPI_BOTTOM. A message to oneself has neither limit. */
static int transfer_by_message(bool pack, void *user, MPI_Count count, MPI_Datatype type, char *packed, MPI_Count bytes)
{
    enum { PIECE = 1 << 30, LEAST_TAG_BOUND = 32767 };
    static atomic_uint messages;
    int self, tag = 1 + (int)(messages++ % LEAST_TAG_BOUND); /* threads must not take each other's */
    MPI_Datatype piece, types[2];
    void *buffers[2] = {packed, user};
    PMPI_Comm_rank(offload.own_world, &self);
    int error = PMPI_Type_contiguous(PIECE, MPI_PACKED, &piece);
    if (error)
        return error;
    error = PMPI_Type_create_struct(2, (int[]){(int)(bytes / PIECE), (int)(bytes % PIECE)},
                                    (MPI_Aint[]){0, bytes - bytes % PIECE}, (MPI_Datatype[]){piece, MPI_PACKED}, types);
    PMPI_Type_free(&piece);
    if (error)
        return error;
    types[1] = type;
#if MPI_VERSION >= 4
#define SENDRECV PMPI_Sendrecv_c
    MPI_Count counts[2] = {1, count};
#else
#define SENDRECV PMPI_Sendrecv
    int counts[2] = {1, (int)count};
#endif
    if (!(error = PMPI_Type_commit(types)))
        error = SENDRECV(buffers[pack], counts[pack], types[pack], self, tag, buffers[!pack], counts[!pack],
                         types[!pack], self, tag, offload.own_world, MPI_STATUS_IGNORE);
    PMPI_Type_free(types);
    return error;
}

/* Between hosts of one kind, every MPI packs the elements' bytes in order and nothing else. */
int datatype_transfer(bool pack, void *user, MPI_Count count, MPI_Datatype type, const struct type_layout *layout,
                      char *packed)
{
    MPI_Count bytes = count * layout->size;
    int position = 0;
    if (!bytes)
        return MPI_SUCCESS;
    if (bytes > INT_MAX || user == MPI_BOTTOM)
        return transfer_by_message(pack, user, count, type, packed, bytes);
    return pack ? PMPI_Pack(user, (int)count, type, packed, (int)bytes, &position, offload.own_world)
                : PMPI_Unpack(packed, (int)bytes, &position, user, (int)count, type, offload.own_world);
}
