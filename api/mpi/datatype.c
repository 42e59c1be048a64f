/* The predefined datatypes and their operations, and what is remembered of the derived ones. */
#include "datatype.h"

#include <stdlib.h>

enum family { SIGNED, UNSIGNED, REAL, QUAD, COMPLEX, COMPLEX_QUAD, BOOLEAN, LOGICAL, BITS, TEXT, PAIR };

#define OPS(first, last) (UCC_MASK((last) + 1) & ~UCC_MASK(first))

/* The operations that MPI defines on each family, and Tutti's types of 1, 2, 4 ... 32 bytes. Where it has none, the
 * MPI applies the operation. Fortran's real of 16 bytes is no long double. */
enum { SIZES = 6 };
static const struct {
    uint64_t ops;
    ucc_datatype_t by_size[SIZES];
} families[] = {
    [SIGNED] = {OPS(UCC_OP_SUM, UCC_OP_BXOR),
                {UCC_DT_INT8, UCC_DT_INT16, UCC_DT_INT32, UCC_DT_INT64, UCC_DT_INT128, NO_TYPE}},
    [UNSIGNED] = {OPS(UCC_OP_SUM, UCC_OP_BXOR),
                  {UCC_DT_UINT8, UCC_DT_UINT16, UCC_DT_UINT32, UCC_DT_UINT64, NO_TYPE, NO_TYPE}},
    [REAL] = {OPS(UCC_OP_SUM, UCC_OP_MIN),
              {NO_TYPE, UCC_DT_FLOAT16, UCC_DT_FLOAT32, UCC_DT_FLOAT64, UCC_DT_FLOAT128, NO_TYPE}},
    [QUAD] = {OPS(UCC_OP_SUM, UCC_OP_MIN), {NO_TYPE, NO_TYPE, UCC_DT_FLOAT32, UCC_DT_FLOAT64, NO_TYPE, NO_TYPE}},
    [COMPLEX] = {OPS(UCC_OP_SUM, UCC_OP_PROD),
                 {NO_TYPE, NO_TYPE, NO_TYPE, UCC_DT_FLOAT32_COMPLEX, UCC_DT_FLOAT64_COMPLEX, UCC_DT_FLOAT128_COMPLEX}},
    [COMPLEX_QUAD] = {OPS(UCC_OP_SUM, UCC_OP_PROD),
                      {NO_TYPE, NO_TYPE, NO_TYPE, UCC_DT_FLOAT32_COMPLEX, UCC_DT_FLOAT64_COMPLEX, NO_TYPE}},
    [BOOLEAN] = {OPS(UCC_OP_LAND, UCC_OP_LXOR), {UCC_DT_UINT8, NO_TYPE, NO_TYPE, NO_TYPE, NO_TYPE, NO_TYPE}},
    [LOGICAL] = {OPS(UCC_OP_LAND, UCC_OP_LXOR),
                 {UCC_DT_UINT8, UCC_DT_UINT16, UCC_DT_UINT32, UCC_DT_UINT64, UCC_DT_UINT128, NO_TYPE}},
    [BITS] = {OPS(UCC_OP_BAND, UCC_OP_BXOR), {UCC_DT_UINT8, NO_TYPE, NO_TYPE, NO_TYPE, NO_TYPE, NO_TYPE}},
    [TEXT] = {0, {NO_TYPE, NO_TYPE, NO_TYPE, NO_TYPE, NO_TYPE, NO_TYPE}},
    [PAIR] = {OPS(UCC_OP_MAXLOC, UCC_OP_MINLOC), {NO_TYPE, NO_TYPE, NO_TYPE, NO_TYPE, NO_TYPE, NO_TYPE}},
};

struct basic_type {
    MPI_Datatype type;
    enum family family;
    enum family value, index; /* of a pair */
    int index_size;           /* 0 where both halves are alike */
    ucc_datatype_t element;
    struct type_layout layout;
    bool is_padded; /* a reduction takes the padding along, and to all else it is like a derived type */
};

/* The commonest come first. Sizes are filled in at the start, since Fortran's depend on the MPI's build. MPI defines no
 * operation on a char, but every MPI has them. */
/* clang-format off */
static struct basic_type basic_types[] = {
    {MPI_DOUBLE, REAL}, {MPI_FLOAT, REAL}, {MPI_INT, SIGNED}, {MPI_BYTE, BITS},
    {MPI_CHAR, (char)-1 < 0 ? SIGNED : UNSIGNED},
    {MPI_DOUBLE_PRECISION, QUAD}, {MPI_INTEGER, SIGNED}, {MPI_DOUBLE_COMPLEX, COMPLEX_QUAD}, {MPI_LOGICAL, LOGICAL},
    {MPI_LONG, SIGNED}, {MPI_UNSIGNED_LONG, UNSIGNED}, {MPI_LONG_LONG, SIGNED}, {MPI_UNSIGNED_LONG_LONG, UNSIGNED},
    {MPI_DOUBLE_INT, PAIR, REAL, SIGNED, sizeof(int)}, {MPI_2INT, PAIR, SIGNED, SIGNED},
    {MPI_FLOAT_INT, PAIR, REAL, SIGNED, sizeof(int)},
    {MPI_UNSIGNED, UNSIGNED}, {MPI_INT64_T, SIGNED}, {MPI_UINT64_T, UNSIGNED}, {MPI_INT32_T, SIGNED},
    {MPI_UINT32_T, UNSIGNED}, {MPI_INT16_T, SIGNED}, {MPI_UINT16_T, UNSIGNED}, {MPI_INT8_T, SIGNED},
    {MPI_UINT8_T, UNSIGNED}, {MPI_SHORT, SIGNED}, {MPI_UNSIGNED_SHORT, UNSIGNED}, {MPI_SIGNED_CHAR, SIGNED},
    {MPI_UNSIGNED_CHAR, UNSIGNED}, {MPI_AINT, SIGNED}, {MPI_OFFSET, SIGNED}, {MPI_COUNT, SIGNED},
    {MPI_LONG_DOUBLE, REAL}, {MPI_C_BOOL, BOOLEAN}, {MPI_CXX_BOOL, BOOLEAN},
    {MPI_C_FLOAT_COMPLEX, COMPLEX}, {MPI_C_DOUBLE_COMPLEX, COMPLEX}, {MPI_C_LONG_DOUBLE_COMPLEX, COMPLEX},
    {MPI_CXX_FLOAT_COMPLEX, COMPLEX}, {MPI_CXX_DOUBLE_COMPLEX, COMPLEX}, {MPI_CXX_LONG_DOUBLE_COMPLEX, COMPLEX},
    {MPI_REAL, QUAD}, {MPI_COMPLEX, COMPLEX_QUAD}, {MPI_CHARACTER, TEXT}, {MPI_WCHAR, TEXT}, {MPI_PACKED, TEXT},
    {MPI_LONG_INT, PAIR, SIGNED, SIGNED, sizeof(int)}, {MPI_SHORT_INT, PAIR, SIGNED, SIGNED, sizeof(int)},
    {MPI_LONG_DOUBLE_INT, PAIR, REAL, SIGNED, sizeof(int)},
    {MPI_2REAL, PAIR, QUAD, QUAD}, {MPI_2DOUBLE_PRECISION, PAIR, QUAD, QUAD}, {MPI_2INTEGER, PAIR, SIGNED, SIGNED},
#ifdef MPI_INTEGER8
    {MPI_INTEGER1, SIGNED}, {MPI_INTEGER2, SIGNED}, {MPI_INTEGER4, SIGNED}, {MPI_INTEGER8, SIGNED},
    {MPI_REAL4, QUAD}, {MPI_REAL8, QUAD}, {MPI_COMPLEX8, COMPLEX_QUAD}, {MPI_COMPLEX16, COMPLEX_QUAD},
#endif
#ifdef MPI_LOGICAL8
    {MPI_LOGICAL1, LOGICAL}, {MPI_LOGICAL2, LOGICAL}, {MPI_LOGICAL4, LOGICAL}, {MPI_LOGICAL8, LOGICAL},
#endif
#ifdef MPI_INTEGER16
    {MPI_INTEGER16, SIGNED},
#endif
#ifdef MPI_REAL2
    {MPI_REAL2, REAL},
#endif
#ifdef MPI_REAL16
    {MPI_REAL16, QUAD},
#endif
#ifdef MPI_COMPLEX32
    {MPI_COMPLEX32, COMPLEX_QUAD},
#endif
};
/* clang-format on */

static const MPI_Op ops[] = {
    [UCC_OP_SUM] = MPI_SUM,   [UCC_OP_PROD] = MPI_PROD, [UCC_OP_MAX] = MPI_MAX,       [UCC_OP_MIN] = MPI_MIN,
    [UCC_OP_LAND] = MPI_LAND, [UCC_OP_LOR] = MPI_LOR,   [UCC_OP_LXOR] = MPI_LXOR,     [UCC_OP_BAND] = MPI_BAND,
    [UCC_OP_BOR] = MPI_BOR,   [UCC_OP_BXOR] = MPI_BXOR, [UCC_OP_MAXLOC] = MPI_MAXLOC, [UCC_OP_MINLOC] = MPI_MINLOC};

enum { BASIC_TYPES = sizeof basic_types / sizeof *basic_types, OP_COUNT = sizeof ops / sizeof *ops };

/* Those of MPI_Type_create_f90_real and its like, by family and size. */
static struct basic_type by_precision[3][SIZES];
static int key = MPI_KEYVAL_INVALID;

static ucc_datatype_t element_of(enum family family, MPI_Count size)
{
    for (int power = 0; power < SIZES; power++) {
        if (size == 1 << power)
            return families[family].by_size[power];
    }
    return NO_TYPE;
}

static void measure_basic(struct basic_type *basic)
{
    int size = 0;
    MPI_Aint bound = 0, extent = 0;
    if (basic->type != MPI_DATATYPE_NULL && PMPI_Type_size(basic->type, &size) == MPI_SUCCESS && size)
        PMPI_Type_get_extent(basic->type, &bound, &extent);
    basic->layout = (struct type_layout){extent, extent, 0, extent, true, .element = basic};
    basic->element = element_of(basic->family, size);
    int index_size = basic->index_size ? basic->index_size : size / 2;
    ucc_datatype_t value = element_of(basic->value, size - index_size), index = element_of(basic->index, index_size);
    if (basic->family == PAIR && value != NO_TYPE && index != NO_TYPE)
        tutti_dt_create_pair(value, index, &basic->element);
    basic->is_padded = size != extent;
}

void layout_hold(struct type_layout *layout)
{
    if (layout->is_derived)
        layout->holders++;
}

void layout_release(struct type_layout *layout)
{
    if (!layout->is_derived || --layout->holders)
        return;
    if (layout->of_bytes != NO_TYPE)
        ucc_dt_destroy(layout->of_bytes);
    if (layout->of_elements != NO_TYPE)
        ucc_dt_destroy(layout->of_elements);
    typemap_free(&layout->map);
    free(layout);
}

static int forget(MPI_Datatype type, int keyval, void *layout, void *unused)
{
    (void)type, (void)keyval, (void)unused;
    layout_release(layout);
    return MPI_SUCCESS;
}

int datatypes_begin(void)
{
    static const enum family precise[] = {SIGNED, QUAD, COMPLEX_QUAD};
    static bool is_measured;
    for (struct basic_type *basic = basic_types; !is_measured && basic < basic_types + BASIC_TYPES; basic++)
        measure_basic(basic);
    for (size_t i = 0; !is_measured && i < sizeof by_precision / sizeof **by_precision; i++) {
        struct basic_type *basic = &by_precision[i / SIZES][i % SIZES];
        *basic = (struct basic_type){.family = precise[i / SIZES], .layout.size = 1 << i % SIZES};
        basic->element = element_of(basic->family, basic->layout.size);
    }
    is_measured = true;
    return PMPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, forget, &key, NULL);
}

void datatypes_end(void)
{
    if (key != MPI_KEYVAL_INVALID)
        PMPI_Type_free_keyval(&key);
}

static struct basic_type *find_basic(MPI_Datatype type)
{
    for (struct basic_type *basic = basic_types; basic < basic_types + BASIC_TYPES; basic++)
        if (basic->type == type)
            return basic->layout.size ? basic : NULL;
    return NULL;
}

static const struct basic_type *find_by_precision(MPI_Datatype type)
{
    int integers, addresses, types, combiner, size;
    PMPI_Type_get_envelope(type, &integers, &addresses, &types, &combiner);
    PMPI_Type_size(type, &size);
    int row = combiner == MPI_COMBINER_F90_INTEGER ? 0 : combiner == MPI_COMBINER_F90_REAL ? 1 : 2;
    for (int power = 0; power < SIZES && (row < 2 || combiner == MPI_COMBINER_F90_COMPLEX); power++) {
        if (size == 1 << power)
            return &by_precision[row][power];
    }
    return NULL;
}

struct element_search {
    const struct basic_type *found;
    bool has_parts;
};

/* Finds the one basic type that a type consists of. */
static int find_element(MPI_Datatype type, void *argument)
{
    struct element_search *search = argument;
    const struct basic_type *basic = find_basic(type);
    search->has_parts = false;
    int outcome = basic ? MPI_SUCCESS : type_visit_parts(type, find_element, search);
    bool is_leaf = !search->has_parts;
    search->has_parts = true;
    if (!is_leaf || outcome > 0)
        return outcome;
    basic = basic ? basic : find_by_precision(type);
    if (!basic || (search->found && search->found != basic))
        return PASS_DATATYPE;
    search->found = basic;
    return MPI_SUCCESS;
}

static int measure_derived(MPI_Datatype type, struct type_layout *layout)
{
    MPI_Count bound;
    if (PMPI_Type_size_x(type, &layout->size) || PMPI_Type_get_extent_x(type, &bound, &layout->extent) ||
        PMPI_Type_get_true_extent_x(type, &layout->first_byte, &layout->reach))
        return PASS_INVALID;
    struct element_search search = {0};
    int mapping = typemap_make(type, &layout->map), searching = find_element(type, &search);
    if (mapping > 0 || searching > 0)
        return mapping > 0 ? mapping : searching;
    const struct basic_type *element = layout->element = searching ? NULL : search.found;
    layout->is_mapped = !mapping;
    layout->contiguous = !layout->size || (!mapping && !layout->map.items.list && layout->size == layout->extent);
    if (mapping || layout->contiguous)
        return MPI_SUCCESS;
    ucc_status_t status = tutti_dt_create_computed_view(UCC_DT_UINT8, typemap_copy, &layout->map, &layout->of_bytes);
    if (status == UCC_OK && element && element->element != NO_TYPE)
        status = tutti_dt_create_computed_view(element->element, typemap_copy, &layout->map, &layout->of_elements);
    return error_of(status);
}

static int remember(MPI_Datatype type, struct type_layout **result)
{
    struct type_layout *layout = *result = malloc(sizeof *layout);
    if (!layout)
        return MPI_ERR_NO_MEM;
    *layout = (struct type_layout){.is_derived = true, .of_bytes = NO_TYPE, .of_elements = NO_TYPE, .holders = 1};
    int outcome = measure_derived(type, layout);
    if (outcome || (outcome = PMPI_Type_set_attr(type, key, layout)))
        layout_release(layout);
    return outcome;
}

static __attribute__((noinline)) int derived_layout(MPI_Datatype type, struct type_layout **layout)
{
    int found = false;
    if (type == MPI_DATATYPE_NULL || !type)
        return PASS_INVALID;
    lock_tables();
    int outcome = PMPI_Type_get_attr(type, key, layout, &found) ? PASS_INVALID
                  : found                                       ? MPI_SUCCESS
                                                                : remember(type, layout);
    unlock_tables();
    return outcome;
}

int datatype_layout(MPI_Datatype type, struct type_layout **layout)
{
    struct basic_type *basic = find_basic(type);
    if (!basic || basic->is_padded)
        return derived_layout(type, layout);
    *layout = &basic->layout;
    return MPI_SUCCESS;
}

int datatype_reduction(MPI_Datatype type, MPI_Op op, struct mpi_reduction *reduction)
{
    unsigned index = 0;
    while (index < OP_COUNT && ops[index] != op)
        index++;
    if (index == OP_COUNT && (op == MPI_OP_NULL || op == MPI_REPLACE || op == MPI_NO_OP || !op))
        return PASS_INVALID;
    struct basic_type *own = index < OP_COUNT ? find_basic(type) : NULL;
    struct type_layout *layout = own ? &own->layout : NULL;
    int outcome = own ? MPI_SUCCESS : datatype_layout(type, &layout);
    if (outcome)
        return outcome;
    *reduction = (struct mpi_reduction){.layout = layout, .calls_mpi = true};
    if (index == OP_COUNT)
        return MPI_SUCCESS;
    const struct basic_type *basic = layout->element;
    if (!basic || !(families[basic->family].ops & UCC_BIT(index)) || (!own && basic->is_padded))
        return PASS_DATATYPE;
    if (basic->element == NO_TYPE)
        return layout->contiguous && layout->size == basic->layout.size ? MPI_SUCCESS : PASS_DATATYPE;
    /* On bits, the result is the compiler's own .true., which is not 1 in every Fortran. */
    index += basic->family == LOGICAL ? UCC_OP_BAND - UCC_OP_LAND : 0;
    *reduction = (struct mpi_reduction){(ucc_reduction_op_t)index, basic->element, layout->of_elements,
                                        basic->layout.size, layout};
    return MPI_SUCCESS;
}
