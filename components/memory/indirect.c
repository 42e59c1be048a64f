#include "memory/indirect.h"

static ucc_status_t computed_read(struct accessor *accessor, size_t offset, void *to, size_t bytes)
{
    const struct computed *self = container_of(accessor, struct computed, accessor);
    self->copy(self->context, self->address, offset, to, bytes, true);
    return UCC_OK;
}

static ucc_status_t computed_write(struct accessor *accessor, size_t offset, const void *from, size_t bytes)
{
    const struct computed *self = container_of(accessor, struct computed, accessor);
    self->copy(self->context, self->address, offset, (void *)from, bytes, false);
    return UCC_OK;
}

void computed_init(struct computed *computed, tutti_copy_t copy, const void *context, void *address)
{
    *computed = (struct computed){{computed_read, computed_write}, copy, context, address};
}

static ucc_status_t copy_parts(struct accessor *accessor, size_t offset, char *packed, size_t bytes, bool writes)
{
    const struct concatenation *self = container_of(accessor, struct concatenation, accessor);
    size_t index = 0;
    for (size_t span = self->count; span > 1; span -= span / 2)
        index += self->parts[index + span / 2 - 1].end <= offset ? span / 2 : 0;
    for (size_t step = 0; bytes; index++, offset += step, packed += step, bytes -= step) {
        struct buffer part = buffer_at(self->parts[index].buffer, offset - (index ? self->parts[index - 1].end : 0));
        step = min_size(bytes, self->parts[index].end - offset);
        TRY(writes ? buffer_write(part, packed, step) : buffer_read(part, packed, step));
    }
    return UCC_OK;
}

static ucc_status_t concatenation_read(struct accessor *accessor, size_t offset, void *to, size_t bytes)
{
    return copy_parts(accessor, offset, to, bytes, false);
}

static ucc_status_t concatenation_write(struct accessor *accessor, size_t offset, const void *from, size_t bytes)
{
    return copy_parts(accessor, offset, (char *)from, bytes, true);
}

void concatenation_init(struct concatenation *concatenation, size_t allocated)
{
    *concatenation = (struct concatenation){{concatenation_read, concatenation_write}, 0, allocated};
}

struct concatenation *concatenation_of(struct accessor *accessor)
{
    return accessor && accessor->read == concatenation_read ? container_of(accessor, struct concatenation, accessor)
                                                            : NULL;
}
