/* The generic datatype by which UCX reaches the bytes of an op. Its buffer and its state are both the op. */
#include "tl/ucp/module/worker.h"

static void *start_pack(void *context, const void *op, size_t count)
{
    (void)context, (void)count;
    return (void *)op;
}

static void *start_unpack(void *context, void *op, size_t count)
{
    return start_pack(context, op, count);
}

static size_t packed_size(void *state)
{
    return ((struct wire_op *)state)->bytes;
}

static size_t pack(void *state, size_t offset, void *to, size_t room)
{
    const struct wire_op *op = state;
    size_t bytes = min_size(room, op->bytes - offset);
    op->worker->needs.copy(to, op->data + offset, bytes);
    return bytes;
}

static ucs_status_t unpack(void *state, size_t offset, const void *from, size_t bytes)
{
    const struct wire_op *op = state;
    if (offset > op->bytes || bytes > op->bytes - offset)
        return UCS_ERR_MESSAGE_TRUNCATED;
    if (op->data)
        op->worker->needs.copy(op->data + offset, from, bytes);
    return UCS_OK;
}

static void finish(void *state)
{
    (void)state;
}

ucs_status_t datatype_through_op(ucp_datatype_t *datatype)
{
    static const ucp_generic_dt_ops_t through_op = {start_pack, start_unpack, packed_size, pack, unpack, finish};
    return ucp_dt_create_generic(&through_op, NULL, datatype);
}
