#include "perftest.h"

#include <stdlib.h>
#include <string.h>

/* Handles may differ in size, and an exchange takes one length. */
static size_t longest_handle(const tutti_world_t *world, size_t own)
{
    size_t *sizes = gather_from_all(world, &own, sizeof own), longest = 0;
    for (uint32_t rank = 0; rank < world->size; rank++)
        longest = sizes[rank] > longest ? sizes[rank] : longest;
    free(sizes);
    return (longest + 15) / 16 * 16;
}

static void map_buffer(const struct bench *bench, struct buffer *buffer)
{
    const tutti_world_t *world = bench->world;
    ucc_mem_map_params_t params = {&(ucc_mem_map_t){buffer->address, buffer->bytes}, 1};
    size_t size;
    require(ucc_mem_map(world->context, UCC_MEM_MAP_MODE_EXPORT, &params, &size, &buffer->own_handle), "ucc_mem_map");
    if (bench->options.mapping != MAP_GLOBAL)
        return;
    size_t stride = longest_handle(world, size);
    char *padded = memcpy(allocate_zeroed(stride, 1), buffer->own_handle, size);
    char *all = gather_from_all(world, padded, stride);
    buffer->handles = allocate_zeroed(world->size, sizeof *buffer->handles);
    for (uint32_t rank = 0; rank < world->size; rank++) {
        /* Unmapping frees a handle, so each needs its own allocation. */
        buffer->handles[rank] = memcpy(allocate_zeroed(stride, 1), all + rank * stride, stride);
        size = stride;
        require(ucc_mem_map(world->context, UCC_MEM_MAP_MODE_IMPORT, &params, &size, &buffer->handles[rank]),
                "importing with ucc_mem_map");
    }
    free(all);
    free(padded);
}

void map_buffers(struct test_case *test)
{
    ucc_coll_args_t *args = &test->args;
    if (test->bench->options.mapping == MAP_NONE)
        return;
    map_buffer(test->bench, &test->source);
    map_buffer(test->bench, &test->destination);
    args->mask |= UCC_COLL_ARGS_FIELD_MEM_MAP_SRC_MEMH | UCC_COLL_ARGS_FIELD_MEM_MAP_DST_MEMH;
    args->src_memh.local_memh = test->source.own_handle;
    args->dst_memh.local_memh = test->destination.own_handle;
    if (test->bench->options.mapping == MAP_GLOBAL) {
        args->flags |= UCC_COLL_ARGS_FLAG_SRC_MEMH_GLOBAL | UCC_COLL_ARGS_FLAG_DST_MEMH_GLOBAL;
        args->src_memh.global_memh = test->source.handles;
        args->dst_memh.global_memh = test->destination.handles;
    }
}

static void unmap_buffer(const tutti_world_t *world, struct buffer *buffer)
{
    for (uint32_t rank = 0; buffer->handles && rank < world->size; rank++)
        require(ucc_mem_unmap(&buffer->handles[rank]), "ucc_mem_unmap");
    free(buffer->handles);
    if (buffer->own_handle)
        require(ucc_mem_unmap(&buffer->own_handle), "ucc_mem_unmap");
}

void unmap_buffers(struct test_case *test)
{
    unmap_buffer(test->bench->world, &test->source);
    unmap_buffer(test->bench->world, &test->destination);
}
