#include "collective/describe.h"

#include "util/log.h"

#include <inttypes.h>

#define append(phrase, ...) text_append((phrase)->text, sizeof(phrase)->text, __VA_ARGS__)

static const char *datatype_name(uint16_t what)
{
    unsigned id = what_datatype_id(what);
    return id < UCC_DT_PREDEFINED_LAST ? exec_datatype_names[id] : "generic";
}

static const char *op_name(uint16_t what)
{
    unsigned op = what % (1U << WHAT_REPRODUCIBLE_SHIFT) >> WHAT_OP_SHIFT;
    return op < UCC_OP_LAST ? exec_op_names[op] : "callback";
}

static const char *reproducible_name(uint16_t what)
{
    return exec_reproducible_names[min_size(what >> WHAT_REPRODUCIBLE_SHIFT, TUTTI_REPRODUCIBLE_EXACT)];
}

/* NO_RANK unless it is a message from one rank to another. */
static rank_t receiver_of(const struct envelope *envelope)
{
    struct active_range set = envelope_unpack_set(envelope->set);
    if (set.size == 1 && set.stride != 1)
        return set.start;
    if (what_kind(envelope->what) != COLL_BCAST || set.size != 2)
        return NO_RANK;
    return envelope->root == set.start ? set.start + (rank_t)set.stride : set.start;
}

struct phrase describe_post(const struct envelope *envelope, rank_t rank)
{
    struct phrase phrase = {""};
    rank_t receiver = receiver_of(envelope);
    const char *name = coll_name(what_kind(envelope->what));
    struct active_range set = envelope_unpack_set(envelope->set);
    bool receives = set.size == 1 ? set.stride != STRIDE_OF_OWN_SEND : rank == receiver;
    if (receiver != NO_RANK)
        name = receives ? "receive" : rank == envelope->root ? "send" : "message";
    append(&phrase, envelope->set & ENVELOPE_TAGGED ? "%s tag 0x%" PRIx64 : "%s number %" PRIu64, name, envelope->tag);
    if (receiver != NO_RANK && envelope->root == NO_RANK)
        append(&phrase, " from any rank to rank %u", receiver);
    else if (receiver != NO_RANK)
        append(&phrase, " from rank %u to rank %u", envelope->root, receiver);
    else if (set.size)
        append(&phrase, " on the active set (start %u, stride %d, size %u)", set.start, set.stride, set.size);
    return phrase;
}

struct phrase describe_key(const struct envelope *envelope)
{
    return describe_post(envelope, NO_RANK);
}

struct phrase describe_arguments(const struct envelope *envelope)
{
    struct phrase phrase = {""};
    enum coll_kind kind = what_kind(envelope->what);
    append(&phrase, "%" PRIu64 " bytes", envelope_bytes(envelope));
    if (coll_reduces(kind))
        append(&phrase, ", %s %s", datatype_name(envelope->what), op_name(envelope->what));
    if (coll_has_root(kind) && receiver_of(envelope) == NO_RANK)
        append(&phrase, ", root %u", envelope->root);
    return phrase;
}

struct phrase describe_difference(const struct envelope *a, const struct envelope *b)
{
    struct phrase phrase = {""};
    if (envelope_uses_differ(a, b))
        append(&phrase, "the arguments of an earlier use of the tag");
    else if (what_kind(a->what) != what_kind(b->what))
        append(&phrase, "the collective: %s and %s", coll_name(what_kind(a->what)), coll_name(what_kind(b->what)));
    else if (datatype_name(a->what) != datatype_name(b->what))
        append(&phrase, "the datatype: %s and %s", datatype_name(a->what), datatype_name(b->what));
    else if (reproducible_name(a->what) != reproducible_name(b->what))
        append(&phrase, "the value of REPRODUCIBLE: %s and %s", reproducible_name(a->what), reproducible_name(b->what));
    else if (a->what != b->what)
        append(&phrase, "the operation: %s and %s", op_name(a->what), op_name(b->what));
    else if (envelope_bytes(a) != envelope_bytes(b))
        append(&phrase, "the size: %" PRIu64 " and %" PRIu64 " bytes", envelope_bytes(a), envelope_bytes(b));
    else if (coll_has_root(what_kind(a->what)))
        append(&phrase, "the root: %u and %u", a->root, b->root);
    else
        append(&phrase, "the counts, which give the blocks their size");
    return phrase;
}
