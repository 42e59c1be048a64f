/* What the two files that read a collective's arguments share. */
#ifndef TUTTI_REQUEST_ARGUMENTS_H
#define TUTTI_REQUEST_ARGUMENTS_H

#include "collective/datatype.h"
#include "request/request.h"
#include "util/log.h"

#define REFUSE(status, format, ...)                                                                                    \
    log_failure(status, "%s: " format, coll_name(request->post.task.coll.kind), __VA_ARGS__)

#define MAX_BYTES (UINT64_C(1) << 62)

static inline const char *side_name(enum side side)
{
    return side == SIDE_SRC ? "src" : "dst";
}

static inline ucc_status_t element_size(ucc_datatype_t datatype, size_t *bytes)
{
    if (unlikely(!is_predefined(datatype)))
        return datatype_packed_size(datatype, bytes);
    *bytes = exec_element_sizes[datatype / 8];
    return UCC_OK;
}

static inline uint64_t array_item(const void *array, bool wide, rank_t index)
{
    return wide ? ((const uint64_t *)array)[index] : ((const uint32_t *)array)[index];
}

static inline rank_t request_blocks(const struct request *request, enum side side)
{
    return group_blocks(request->post.task.group, request->post.task.coll.kind, side);
}

/* arguments.c. Sets *total to the sum of the blocks. */
ucc_status_t read_v_side(struct request *request, ucc_coll_buffer_info_v_t *info, uint64_t flags, enum side side,
                         struct block **blocks, struct buffer *buffer, size_t *total);

/* exchange.c */
ucc_status_t read_exchange(struct request *request, ucc_coll_args_t *args, uint64_t flags);

#endif
