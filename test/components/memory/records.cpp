#include "components/memory/records.h"

#include <algorithm>

using namespace harness;

namespace
{

struct State {
    Records *records;
    uint32_t *buffer;
    size_t bytes;
};

void *start(void *context, const void *buffer, size_t count)
{
    auto *records = static_cast<Records *>(context);
    records->open_states++;
    return new State{records, static_cast<uint32_t *>(const_cast<void *>(buffer)), count * records->words * 4};
}

// Gives `move` each byte of a packed range.
template <class Move> void for_bytes(const State &state, size_t offset, size_t bytes, const Move &move)
{
    size_t size = state.records->words * 4;
    if (offset + bytes > state.bytes || (size <= 4096 && (offset % size || bytes % size)))
        state.records->problem = format("a callback got %zu bytes at %zu of %zu", bytes, offset, state.bytes);
    else
        for (size_t i = offset; i < offset + bytes; i++)
            move(i - offset, reinterpret_cast<char *>(state.buffer + i / 4 * 2)[i % 4]);
}

size_t pack(void *opaque, size_t offset, void *to, size_t room)
{
    const State &state = *static_cast<State *>(opaque);
    size_t bytes = std::min(room, state.records->words * 4 * 100); // less than was asked for
    for_bytes(state, offset, bytes, [&](size_t i, const char &byte) { static_cast<char *>(to)[i] = byte; });
    return state.records->pack_status == UCC_OK ? bytes : static_cast<size_t>(state.records->pack_status);
}

ucc_status_t unpack(void *opaque, size_t offset, const void *from, size_t bytes)
{
    const State &state = *static_cast<State *>(opaque);
    for_bytes(state, offset, bytes, [&](size_t i, char &byte) { byte = static_cast<const char *>(from)[i]; });
    return state.records->unpack_status;
}

ucc_status_t reduce(const ucc_reduce_cb_params_t *params)
{
    auto *records = static_cast<Records *>(params->cb_ctx);
    auto *out = static_cast<uint32_t *>(params->dst);
    const auto *a = static_cast<uint32_t *>(params->src1), *b = static_cast<uint32_t *>(params->src2);
    if (out == b || params->n_vectors != 1 || (uintptr_t(out) | uintptr_t(a) | uintptr_t(b)) % 4)
        records->problem = "the reduce callback got unfit operands";
    for (size_t i = 0; i < params->count * records->words; i++)
        out[i] = records->join_digits ? std::stoul(std::to_string(a[i]) + std::to_string(b[i])) : a[i] + b[i];
    return records->reduce_status;
}

} // namespace

Records::Records(size_t element_words, bool contiguous) : words(element_words)
{
    ops.mask = UCC_GENERIC_DT_OPS_FIELD_FLAGS;
    ops.flags = UCC_GENERIC_DT_OPS_FLAG_REDUCE | (contiguous ? UCC_GENERIC_DT_OPS_FLAG_CONTIG : 0);
    ops.reduce = {reduce, this};
    ops.contig_size = contiguous || words == 7 ? words * 4 : 0;
    if (!contiguous) {
        ops.start_pack = start;
        ops.start_unpack = [](void *context, void *buffer, size_t count) { return start(context, buffer, count); };
        ops.packed_size = [](void *state) {
            return static_cast<State *>(state)->bytes + static_cast<State *>(state)->records->size_error;
        };
        ops.pack = pack;
        ops.unpack = unpack;
        ops.finish = [](void *state) {
            static_cast<State *>(state)->records->open_states--;
            delete static_cast<State *>(state);
        };
    }
    require(ucc_dt_create_generic(&ops, this, &type), "ucc_dt_create_generic");
}

Records::~Records()
{
    ucc_dt_destroy(type);
}
