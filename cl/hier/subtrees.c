#include "cl/hier/subtrees.h"

/* As the carry of a binary sum. */
void subtrees_append(struct builder *b, struct subtrees *self, struct place sum, rank_t ranks)
{
    size_t end = subtrees_bytes(self);
    if (!(self->ranks & ranks))
        plan_copy(b, place_at(b, self->row, end), sum, self->bytes);
    for (rank_t size = ranks; self->ranks & size; size *= 2) {
        end -= self->bytes;
        struct place sibling = place_at(b, self->row, end);
        plan_combine(b, sibling, sibling, sum, self->bytes);
        sum = sibling;
    }
    self->ranks += ranks;
}

void subtrees_conclude(struct builder *b, const struct subtrees *self, struct place to, struct place last,
                       bool has_last)
{
    size_t index = (size_t)__builtin_popcount(self->ranks);
    if (!has_last && !index)
        return;
    struct place right = has_last ? last : place_at(b, self->row, --index * self->bytes);
    if (!index)
        plan_conclude(b, to, right, self->bytes);
    for (; index--; right = last)
        plan_combine(b, index ? last : to, place_at(b, self->row, index * self->bytes), right, self->bytes);
}
