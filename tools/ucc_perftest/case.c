#include "perftest.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

/* The count of the block that goes from one rank to another. In place, alltoallv needs it to be symmetric. */
static uint64_t block_count(const struct test_case *test, uint32_t from, uint32_t to)
{
    const struct options *options = &test->bench->options;
    if (test->matrix)
        return test->matrix[(size_t)from * test->bench->world->size + to];
    if (!options->uneven)
        return test->count;
    uint32_t a = options->collective->receives == BLOCK_PER_RANK ? from : to;
    uint32_t b = options->collective->sends == BLOCK_PER_RANK ? to : from;
    return scramble(options->seed, a < b ? a : b, a < b ? b : a) % (2 * test->count + 1);
}

/* Where in the reference that block starts. */
static size_t block_position(const struct test_case *test, uint32_t from, uint32_t to, uint64_t round)
{
    const struct collective *collective = test->bench->options.collective;
    return (size_t)scramble(round, collective->traits & REDUCES ? 0 : from,
                            collective->sends == BLOCK_PER_RANK ? to : 0) >>
           1;
}

static void lay_out(const struct test_case *test, struct side *side, enum blocks blocks)
{
    const tutti_world_t *world = test->bench->world;
    side->blocks = blocks == BLOCK_PER_RANK ? world->size : blocks == ONE_BLOCK;
    side->counts = allocate_zeroed(side->blocks, sizeof *side->counts);
    side->displacements = allocate_zeroed(side->blocks, sizeof *side->displacements);
    for (uint32_t peer = 0; peer < side->blocks; peer++) {
        side->counts[peer] =
            side == &test->sent ? block_count(test, world->rank, peer) : block_count(test, peer, world->rank);
        side->displacements[peer] = side->total;
        side->total += side->counts[peer];
    }
}

static void allocate_buffer(struct buffer *buffer, const struct options *options, uint64_t count)
{
    buffer->bytes = (count ? count : 1) * options->datatype->size;
    buffer->address = options->memory->allocate(buffer->bytes);
    buffer->host = options->memory->upload ? allocate_zeroed(buffer->bytes, 1) : buffer->address;
    memset(buffer->host, 0, buffer->bytes);
}

static void describe_buffers(struct test_case *test, bool in_place)
{
    const struct options *options = &test->bench->options;
    const struct collective *collective = options->collective;
    ucc_datatype_t type = options->datatype->type;
    ucc_memory_type_t memory = options->memory->type;
    const struct side *sent = &test->sent, *received = &test->received;
    bool varies = collective->traits & VARIES;
    bool scatters_sum = collective->traits & REDUCES && collective->sends == BLOCK_PER_RANK;

    if (varies && collective->sends == BLOCK_PER_RANK && !scatters_sum)
        test->args.src.info_v =
            (ucc_coll_buffer_info_v_t){test->source.address, sent->counts, sent->displacements, type, memory};
    else
        test->args.src.info = (ucc_coll_buffer_info_t){test->source.address, sent->total, type, memory};

    char *destination = test->destination.address;
    if (varies && scatters_sum)
        test->args.dst.info_v = (ucc_coll_buffer_info_v_t){destination, sent->counts, NULL, type, memory};
    else if (varies && collective->receives == BLOCK_PER_RANK)
        test->args.dst.info_v =
            (ucc_coll_buffer_info_v_t){destination, received->counts, received->displacements, type, memory};
    else
        test->args.dst.info =
            (ucc_coll_buffer_info_t){destination, (scatters_sum && in_place ? sent : received)->total, type, memory};
}

void case_set_root(struct test_case *test, uint32_t root)
{
    const struct options *options = &test->bench->options;
    const struct collective *collective = options->collective;
    uint32_t rank = test->bench->world->rank;
    bool sends = rank == root || !(collective->traits & ROOT_SENDS);
    bool receives = rank == root || !(collective->traits & ROOT_RECEIVES);
    bool bcast = collective->type == UCC_COLL_TYPE_BCAST, in_place = options->in_place && sends && receives && !bcast;
    bool only_source = bcast || (in_place && collective->traits & ROOT_SENDS);

    test->args.root = test->root = root;
    test->args.flags &= ~(uint64_t)UCC_COLL_ARGS_FLAG_IN_PLACE;
    test->args.flags |= in_place ? UCC_COLL_ARGS_FLAG_IN_PLACE : 0;
    test->sent.buffer = !sends ? NULL : in_place && !only_source ? &test->destination : &test->source;
    test->received.buffer = !receives ? NULL : only_source ? &test->source : &test->destination;
    /* In place, the one block is this rank's among the many. */
    if (collective->sends == ONE_BLOCK && collective->receives == BLOCK_PER_RANK)
        test->sent.displacements[0] = in_place ? test->received.displacements[rank] : 0;
    if (collective->sends == BLOCK_PER_RANK && collective->receives == ONE_BLOCK)
        test->received.displacements[0] = in_place ? test->sent.displacements[rank] : 0;
    describe_buffers(test, in_place);
}

void case_init(struct test_case *test, const struct bench *bench, uint64_t count, const uint64_t *matrix)
{
    const struct options *options = &bench->options;
    *test = (struct test_case){.bench = bench, .count = count, .matrix = matrix};
    test->args = (ucc_coll_args_t){.mask = UCC_COLL_ARGS_FIELD_FLAGS,
                                   .coll_type = options->collective->type,
                                   .op = options->op,
                                   .flags = UCC_COLL_ARGS_FLAG_COUNT_64BIT | UCC_COLL_ARGS_FLAG_DISPLACEMENTS_64BIT |
                                            (options->persistent ? UCC_COLL_ARGS_FLAG_PERSISTENT : 0)};
    lay_out(test, &test->sent, options->collective->sends);
    lay_out(test, &test->received, options->collective->receives);
    bool holds_input = options->in_place && test->sent.total > test->received.total;
    allocate_buffer(&test->source, options, test->sent.total);
    allocate_buffer(&test->destination, options, holds_input ? test->sent.total : test->received.total);
    case_set_root(test, (uint32_t)options->root);
}

void case_fill(const struct test_case *test, uint64_t round)
{
    const struct bench *bench = test->bench;
    const struct side *side = &test->sent;
    if (!side->buffer)
        return;
    for (uint32_t peer = 0; peer < side->blocks; peer++)
        reference_fill(bench->reference, side->buffer->host + side->displacements[peer] * bench->options.datatype->size,
                       side->counts[peer], block_position(test, bench->world->rank, peer, round));
    if (bench->options.memory->upload)
        bench->options.memory->upload(side->buffer->address, side->buffer->host, side->buffer->bytes);
}

bool case_check(const struct test_case *test, uint64_t round)
{
    const struct bench *bench = test->bench;
    const struct collective *collective = bench->options.collective;
    const struct side *side = &test->received;
    if (!side->buffer || (collective->type == TUTTI_COLL_TYPE_EXSCAN && bench->world->rank == 0))
        return true;
    if (bench->options.memory->download)
        bench->options.memory->download(side->buffer->host, side->buffer->address, side->buffer->bytes);
    for (uint32_t block = 0; block < side->blocks; block++) {
        uint32_t from = collective->traits & ROOT_SENDS ? test->root : block;
        const char *elements = side->buffer->host + side->displacements[block] * bench->options.datatype->size;
        size_t wrong = reference_compare(bench->reference, elements, side->counts[block],
                                         block_position(test, from, bench->world->rank, round));
        if (wrong < side->counts[block]) {
            warnx("rank %u: wrong result in call %ju of %s with count %ju, at element %zu of block %u",
                  bench->world->rank, (uintmax_t)round, collective->name, (uintmax_t)test->count, wrong, block);
            return false;
        }
    }
    return true;
}

static void release(const struct memory *memory, struct buffer *buffer, struct side *side)
{
    if (buffer->host != buffer->address)
        free(buffer->host);
    memory->release(buffer->address);
    free(side->counts);
    free(side->displacements);
}

void case_cleanup(struct test_case *test)
{
    release(test->bench->options.memory, &test->source, &test->sent);
    release(test->bench->options.memory, &test->destination, &test->received);
}
