/* Decodes a datatype into nested repetitions, so that any range of its bytes can be copied with no call to the MPI. The
 * map is as large as the arguments that made the type. */
#include "datatype.h"

#include <stdlib.h>
#include <string.h>

/* NOLINTBEGIN(misc-no-recursion): datatypes nest */

struct repetition_list {
    struct repetition_list *next_allocation;
    size_t count;
    struct listed {
        struct repetition items;
        size_t end; /* of its packed bytes among those of the list */
    } entries[];
};

/* The arguments of a type's constructor. From MPI 4 on, only the large forms may be asked about every type. */
struct contents {
#if MPI_VERSION >= 4
    MPI_Count integer_count, address_count, large_count, type_count;
#else
    int integer_count, address_count, large_count, type_count;
#endif
    int combiner;
    MPI_Aint *addresses;
    MPI_Count *larges;
    MPI_Datatype *types;
    int *integers;
};

static struct contents envelope_of(MPI_Datatype type)
{
    struct contents is = {.combiner = MPI_COMBINER_NAMED};
#if MPI_VERSION >= 4
    PMPI_Type_get_envelope_c(type, &is.integer_count, &is.address_count, &is.large_count, &is.type_count, &is.combiner);
#else
    PMPI_Type_get_envelope(type, &is.integer_count, &is.address_count, &is.type_count, &is.combiner);
#endif
    return is;
}

static int read_contents(MPI_Datatype type, struct contents *is)
{
    size_t words = (size_t)is->type_count + is->address_count + is->large_count + is->integer_count;
    if (!(is->addresses = malloc((words + 1) * sizeof *is->addresses)))
        return MPI_ERR_NO_MEM;
    is->larges = (MPI_Count *)(is->addresses + is->address_count);
    is->types = (MPI_Datatype *)(is->larges + is->large_count);
    is->integers = (int *)(is->types + is->type_count);
#if MPI_VERSION >= 4
    int error = PMPI_Type_get_contents_c(type, is->integer_count, is->address_count, is->large_count, is->type_count,
                                         is->integers, is->addresses, is->larges, is->types);
#else
    int error = PMPI_Type_get_contents(type, is->integer_count, is->address_count, is->type_count, is->integers,
                                       is->addresses, is->types);
#endif
    if (error)
        free(is->addresses);
    return error;
}

static void free_contents(struct contents *is)
{
    for (MPI_Count i = 0; i < is->type_count; i++) {
        if (envelope_of(is->types[i]).type_count) /* we got a new handle to each derived one */
            PMPI_Type_free(&is->types[i]);
    }
    free(is->addresses);
}

int type_visit_parts(MPI_Datatype type, int (*visit)(MPI_Datatype, void *), void *state)
{
    struct contents is = envelope_of(type);
    int outcome = is.type_count ? read_contents(type, &is) : PASS_DATATYPE;
    if (outcome)
        return outcome;
    for (MPI_Count i = 0; !outcome && i < is.type_count; i++)
        outcome = visit(is.types[i], state);
    free_contents(&is);
    return outcome;
}

/* In a large form, counts and addresses are in one array. */
static MPI_Count count_of(const struct contents *is, size_t index)
{
    return is->large_count ? is->larges[index] : is->integers[index];
}

/* The place is that among all arguments, and then that among the addresses. */
static MPI_Aint address_of(const struct contents *is, size_t among_all, size_t among_addresses)
{
    return is->large_count ? is->larges[among_all] : is->addresses[among_addresses];
}

struct decoder {
    struct typemap *map;
    int outcome; /* once it is set, results are empty */
};

static const struct repetition nothing = {.count = 1};

static struct repetition run_of(MPI_Aint offset, size_t bytes)
{
    return (struct repetition){offset, .count = 1, bytes};
}

static struct repetition moved(struct repetition items, MPI_Aint by)
{
    items.offset += by;
    return items;
}

static struct repetition_list *list_new(struct decoder *decoder, size_t room)
{
    struct repetition_list *list = malloc(sizeof *list + room * sizeof *list->entries);
    if (!list) {
        decoder->outcome = MPI_ERR_NO_MEM;
        return NULL;
    }
    *list = (struct repetition_list){decoder->map->allocations};
    return decoder->map->allocations = list;
}

static bool is_run(struct repetition items)
{
    return items.count == 1 && !items.list;
}

static void list_add(struct repetition_list *list, struct repetition items)
{
    if (!list || !items.bytes)
        return;
    struct listed *last = list->count ? &list->entries[list->count - 1] : NULL;
    size_t end = (last ? last->end : 0) + items.count * items.bytes;
    if (last && is_run(last->items) && is_run(items) &&
        last->items.offset + (MPI_Aint)last->items.bytes == items.offset)
        *last = (struct listed){run_of(last->items.offset, last->items.bytes + items.bytes), end};
    else
        list->entries[list->count++] = (struct listed){items, end};
}

static struct repetition as_one_item(const struct repetition_list *list)
{
    return list && list->count ? (struct repetition){.count = 1, list->entries[list->count - 1].end, list} : nothing;
}

static struct repetition list_end(const struct repetition_list *list)
{
    return list && list->count == 1 ? list->entries[0].items : as_one_item(list);
}

static struct repetition wrapped(struct decoder *decoder, struct repetition items)
{
    if (items.count == 1)
        return items;
    struct repetition_list *list = list_new(decoder, 1);
    list_add(list, items);
    return as_one_item(list);
}

static struct repetition repeated(struct decoder *decoder, struct repetition items, MPI_Count count, MPI_Aint stride)
{
    if (count <= 1 || !items.bytes)
        return count == 1 ? items : nothing;
    if (is_run(items) && stride == (MPI_Aint)items.bytes)
        return run_of(items.offset, items.bytes * (size_t)count);
    if (items.count > 1 && stride == items.stride * (MPI_Aint)items.count) {
        items.count *= (size_t)count;
        return items;
    }
    items = wrapped(decoder, items);
    return (struct repetition){items.offset, stride, (size_t)count, items.bytes, items.list};
}

struct decoded {
    struct repetition items;
    MPI_Aint extent;
};

static struct decoded decode(struct decoder *decoder, MPI_Datatype type);

static struct repetition block_of(struct decoder *decoder, struct decoded part, MPI_Count length)
{
    return repeated(decoder, part.items, length, part.extent);
}

/* The indexed forms and a structure. Their arguments are a count, one length or all, and then the displacements. */
static struct repetition decode_blocks(struct decoder *decoder, const struct contents *is, struct decoded part)
{
    size_t count = (size_t)count_of(is, 0);
    bool has_one_length = is->combiner == MPI_COMBINER_INDEXED_BLOCK || is->combiner == MPI_COMBINER_HINDEXED_BLOCK;
    bool counts_extents = is->combiner == MPI_COMBINER_INDEXED_BLOCK || is->combiner == MPI_COMBINER_INDEXED;
    size_t displacements = 1 + (has_one_length ? 1 : count);
    struct repetition_list *list = list_new(decoder, count);
    for (size_t i = 0; list && i < count; i++) {
        if (is->combiner == MPI_COMBINER_STRUCT && i && is->types[i] != is->types[i - 1])
            part = decode(decoder, is->types[i]);
        MPI_Aint offset =
            counts_extents ? count_of(is, displacements + i) * part.extent : address_of(is, displacements + i, i);
        list_add(list, moved(block_of(decoder, part, count_of(is, 1 + (has_one_length ? 0 : i))), offset));
    }
    return list_end(list);
}

static struct repetition decode_subarray(struct decoder *decoder, struct contents is, struct decoded part)
{
    size_t dimensions = (size_t)*is.integers++;
    bool is_row_major = is.integers[is.large_count ? 0 : 3 * dimensions] == MPI_ORDER_C;
    for (size_t i = 0; i < dimensions; i++) {
        size_t axis = is_row_major ? dimensions - 1 - i : i;
        part.items = moved(block_of(decoder, part, count_of(&is, dimensions + axis)),
                           count_of(&is, 2 * dimensions + axis) * part.extent);
        part.extent *= count_of(&is, axis);
    }
    return part.items;
}

/* One process's blocks along an axis: whole ones, and perhaps a shorter last. */
static struct repetition deal_axis(struct decoder *decoder, struct decoded part, MPI_Count length, MPI_Count block,
                                   MPI_Count processes, MPI_Count coordinate)
{
    MPI_Count round = block * processes, first = block * coordinate;
    MPI_Count whole = length >= first + block ? (length - first - block) / round + 1 : 0, last = first + whole * round;
    struct repetition_list *list = list_new(decoder, 2);
    list_add(list,
             moved(repeated(decoder, block_of(decoder, part, block), whole, round * part.extent), first * part.extent));
    list_add(list, moved(block_of(decoder, part, length - last), last * part.extent));
    return list_end(list);
}

static struct repetition decode_darray(struct decoder *decoder, struct contents is, struct decoded part)
{
    int rank = is.integers[1];
    size_t dimensions = (size_t)is.integers[2];
    is.integers += 3;
    const int *distributions = is.integers + (is.large_count ? 0 : dimensions), *blocks = distributions + dimensions;
    const int *processes = blocks + dimensions;
    for (size_t i = 0; i < dimensions; i++) {
        size_t axis = processes[dimensions] == MPI_ORDER_C ? dimensions - 1 - i : i;
        int coordinate = rank;
        for (size_t later = axis + 1; later < dimensions; later++)
            coordinate /= processes[later];
        MPI_Count length = count_of(&is, axis), block = blocks[axis];
        if (distributions[axis] == MPI_DISTRIBUTE_NONE || block == MPI_DISTRIBUTE_DFLT_DARG)
            block = distributions[axis] == MPI_DISTRIBUTE_CYCLIC ? 1 : (length + processes[axis] - 1) / processes[axis];
        part.items = deal_axis(decoder, part, length, block, processes[axis], coordinate % processes[axis]);
        part.extent *= length;
    }
    return part.items;
}

static struct repetition decode_contents(struct decoder *decoder, struct contents is)
{
    struct decoded part = decode(decoder, is.types[0]);
    if (is.combiner == MPI_COMBINER_DUP || is.combiner == MPI_COMBINER_RESIZED)
        return part.items;
    if (is.combiner == MPI_COMBINER_CONTIGUOUS)
        return block_of(decoder, part, count_of(&is, 0));
    if (is.combiner == MPI_COMBINER_VECTOR || is.combiner == MPI_COMBINER_HVECTOR)
        return repeated(decoder, block_of(decoder, part, count_of(&is, 1)), count_of(&is, 0),
                        is.combiner == MPI_COMBINER_VECTOR ? count_of(&is, 2) * part.extent : address_of(&is, 2, 0));
    if (is.combiner == MPI_COMBINER_INDEXED || is.combiner == MPI_COMBINER_HINDEXED ||
        is.combiner == MPI_COMBINER_INDEXED_BLOCK || is.combiner == MPI_COMBINER_HINDEXED_BLOCK ||
        is.combiner == MPI_COMBINER_STRUCT)
        return decode_blocks(decoder, &is, part);
    if (is.combiner == MPI_COMBINER_SUBARRAY)
        return decode_subarray(decoder, is, part);
    if (is.combiner == MPI_COMBINER_DARRAY)
        return decode_darray(decoder, is, part);
    decoder->outcome = PASS_DATATYPE;
    return nothing;
}

/* Of the predefined types, only a short and an int have a gap between them. */
static struct repetition decode_predefined(struct decoder *decoder, MPI_Datatype type)
{
    struct repetition_list *list = list_new(decoder, 2);
    list_add(list, run_of(0, sizeof(short)));
    list_add(list, run_of(sizeof(int), sizeof(int)));
    if (type != MPI_SHORT_INT)
        decoder->outcome = PASS_DATATYPE;
    return list_end(list);
}

static struct decoded decode(struct decoder *decoder, MPI_Datatype type)
{
    MPI_Count size = 0, bound = 0, extent = 0, first_byte = 0, reach = 0;
    PMPI_Type_size_x(type, &size);
    PMPI_Type_get_extent_x(type, &bound, &extent);
    PMPI_Type_get_true_extent_x(type, &first_byte, &reach);
    struct decoded part = {nothing, extent};
    struct contents is = envelope_of(type);
    if (decoder->outcome || !size)
        return part;
    if (!is.type_count) {
        part.items = size == reach ? run_of(first_byte, (size_t)size) : decode_predefined(decoder, type);
    } else if (!(decoder->outcome = read_contents(type, &is))) {
        part.items = decode_contents(decoder, is);
        free_contents(&is);
    }
    if (!decoder->outcome && part.items.count * part.items.bytes != (size_t)size)
        decoder->outcome = PASS_DATATYPE;
    return part;
}

int typemap_make(MPI_Datatype type, struct typemap *map)
{
    MPI_Count first_byte = 0, reach = 0;
    PMPI_Type_get_true_extent_x(type, &first_byte, &reach);
    *map = (struct typemap){nothing};
    struct decoder decoder = {map};
    struct decoded part = decode(&decoder, type);
    map->items = moved(wrapped(&decoder, part.items), -first_byte);
    map->items.stride = part.extent;
    return decoder.outcome;
}

void typemap_free(struct typemap *map)
{
    for (struct repetition_list *next; map->allocations; map->allocations = next) {
        next = map->allocations->next_allocation;
        free(map->allocations);
    }
}

/* Addresses are integers, since offsets may be absolute. */
static inline __attribute__((always_inline)) void copy_runs(uintptr_t user, MPI_Aint stride, char *packed, size_t each,
                                                            size_t count, bool packs)
{
    for (; count; count--, user += (uintptr_t)stride, packed += each) {
        char *spread = (char *)user; // NOLINT(performance-no-int-to-ptr)
        memcpy(packs ? packed : spread, packs ? spread : packed, each);
    }
}

static void copy_whole_runs(uintptr_t user, MPI_Aint stride, char *packed, size_t each, size_t count, bool packs)
{
    /* With a constant length, a copy is one instruction. */
    if (each == 4)
        copy_runs(user, stride, packed, 4, count, packs);
    else if (each == 8)
        copy_runs(user, stride, packed, 8, count, packs);
    else if (each == 16)
        copy_runs(user, stride, packed, 16, count, packs);
    else
        copy_runs(user, stride, packed, each, count, packs);
}

static void copy_items(const struct repetition *items, uintptr_t base, size_t offset, char *packed, size_t bytes,
                       bool packs);

static void copy_from_list(const struct repetition_list *list, uintptr_t base, size_t offset, char *packed,
                           size_t bytes, bool packs)
{
    size_t index = 0;
    for (size_t span = offset ? list->count : 0; span > 1; span -= span / 2)
        index += list->entries[index + span / 2 - 1].end <= offset ? span / 2 : 0;
    for (size_t step = 0; bytes; index++, offset += step, packed += step, bytes -= step) {
        const struct listed *entry = &list->entries[index];
        size_t within = offset - (index ? entry[-1].end : 0);
        step = entry->end - offset < bytes ? entry->end - offset : bytes;
        if (is_run(entry->items))
            copy_whole_runs(base + (uintptr_t)entry->items.offset + within, 0, packed, step, 1, packs);
        else
            copy_items(&entry->items, base, within, packed, step, packs);
    }
}

static void copy_items(const struct repetition *items, uintptr_t base, size_t offset, char *packed, size_t bytes,
                       bool packs)
{
    size_t each = items->bytes, within = offset ? offset % each : 0;
    uintptr_t item = base + (uintptr_t)items->offset + (offset ? offset / each : 0) * (uintptr_t)items->stride;
    for (size_t step = 0; bytes; within = 0, packed += step, bytes -= step) {
        size_t count = items->list || within || bytes < each ? 1 : bytes / each;
        size_t length = each - within < bytes ? each - within : bytes;
        if (items->list)
            copy_from_list(items->list, item, within, packed, length, packs);
        else
            copy_whole_runs(item + within, items->stride, packed, length, count, packs);
        item += count * (uintptr_t)items->stride;
        step = count * length;
    }
}

/* NOLINTEND(misc-no-recursion) */

void typemap_copy(const void *map, void *first_byte, size_t offset, void *packed, size_t bytes, int packs)
{
    copy_items(&((const struct typemap *)map)->items, (uintptr_t)first_byte, offset, packed, bytes, packs);
}
