#include "memory/packer.h"

#include "util/log.h"

struct partial {
    struct partial *next;
    size_t offset, missing;
    char bytes[]; /* the element, and then for each of its bytes whether that has arrived */
};

static size_t partial_size(const struct packer *self)
{
    return sizeof(struct partial) + 2 * self->packing->element_size;
}

ucc_status_t callback_outcome(const char *name, ucc_status_t status)
{
    if (likely(status == UCC_OK))
        return UCC_OK;
    return log_failure(status < 0 ? status : UCC_ERR_INVALID_PARAM,
                       "the %s callback of a generic datatype returned status %d", name, status);
}

static ucc_status_t start(struct packer *self, enum direction direction)
{
    if (self->started[direction] || self->status != UCC_OK)
        return self->status;
    const struct packing *packing = self->packing;
    void *state = direction == PACK ? packing->ops.start_pack(packing->context, self->address, self->elements)
                                    : packing->ops.start_unpack(packing->context, self->address, self->elements);
    self->states[direction] = state;
    self->started[direction] = true;

    /* As in UCX, a state for unpacking may not be able to tell its size. */
    size_t expected = self->elements * packing->element_size;
    size_t bytes = direction == PACK ? packing->ops.packed_size(state) : expected;
    if (bytes != expected)
        self->status = log_failure(UCC_ERR_INVALID_PARAM,
                                   "packed_size gives %zu bytes for %zu elements, but every element of this generic "
                                   "datatype must pack to %zu",
                                   bytes, self->elements, packing->element_size);
    return self->status;
}

static ucc_status_t pack(struct packer *self, size_t offset, char *to, size_t bytes)
{
    ucc_status_t status = start(self, PACK);
    for (size_t done = 0, step = 0; done < bytes && status == UCC_OK; done += step) {
        step = self->packing->ops.pack(self->states[PACK], offset + done, to + done, bytes - done);
        /* A size_t is all that the callback can return, so a negative status in it is taken as one. */
        if ((ptrdiff_t)step < 0 && (ptrdiff_t)step > UCC_ERR_LAST)
            status = callback_outcome("pack", (ucc_status_t)(ptrdiff_t)step);
        else if (step == 0 || step > bytes - done)
            status = log_failure(UCC_ERR_INVALID_PARAM, "the pack callback gave %zu bytes of %zu at offset %zu", step,
                                 bytes - done, offset + done);
    }
    return status;
}

static ucc_status_t unpack(struct packer *self, size_t offset, char *from, size_t bytes)
{
    ucc_status_t status = start(self, UNPACK);
    if (status != UCC_OK)
        return status;
    return callback_outcome("unpack", self->packing->ops.unpack(self->states[UNPACK], offset, from, bytes));
}

/* The link to the partial element at `offset`, or the end of the list. */
static struct partial **find_partial(struct packer *self, size_t offset)
{
    struct partial **link = &self->partials;
    while (*link && (*link)->offset != offset)
        link = &(*link)->next;
    return link;
}

static void drop_partial(struct packer *self, struct partial **link)
{
    struct partial *partial = *link;
    *link = partial->next;
    pool_put(self->pool, partial, partial_size(self));
}

/* Bytes that have arrived are newer than the user's element, which may hold nothing fit to pack yet. */
static ucc_status_t read_part(struct packer *self, size_t offset, char *to, size_t bytes)
{
    size_t size = self->packing->element_size, within = offset % size;
    const struct partial *partial = *find_partial(self, offset - within);
    if (!partial || memchr(partial->bytes + size + within, false, bytes)) {
        char element[LARGEST_WHOLE_ELEMENT];
        ucc_status_t status = pack(self, offset - within, element, size);
        if (status != UCC_OK)
            return status;
        copy_bytes(to, element + within, bytes);
    }
    for (size_t i = 0; partial && i < bytes; i++)
        if (partial->bytes[size + within + i])
            to[i] = partial->bytes[within + i];
    return UCC_OK;
}

static ucc_status_t write_part(struct packer *self, size_t offset, char *from, size_t bytes)
{
    size_t size = self->packing->element_size, within = offset % size;
    struct partial **link = find_partial(self, offset - within);
    if (!*link) {
        *link = pool_get(self->pool, partial_size(self));
        if (!*link)
            return log_failure(UCC_ERR_NO_MEMORY, "no memory to assemble an element of a generic datatype");
        **link = (struct partial){NULL, offset - within, size};
        memset((*link)->bytes + size, false, size);
    }
    struct partial *partial = *link;
    char *arrived = partial->bytes + size + within;
    for (size_t i = 0; i < bytes; i++)
        partial->missing -= !arrived[i];
    memset(arrived, true, bytes);
    copy_bytes(partial->bytes + within, from, bytes);
    if (partial->missing)
        return UCC_OK;
    ucc_status_t status = unpack(self, partial->offset, partial->bytes, size);
    drop_partial(self, link);
    return status;
}

typedef ucc_status_t mover(struct packer *self, size_t offset, char *packed, size_t bytes);

static ucc_status_t split_at_elements(struct accessor *accessor, size_t offset, char *packed, size_t bytes,
                                      mover *move_whole, mover *move_part)
{
    struct packer *self = container_of(accessor, struct packer, accessor);
    size_t unit = self->packing->element_size <= LARGEST_WHOLE_ELEMENT ? self->packing->element_size : 1;
    ucc_status_t status = UCC_OK;
    for (size_t done = 0, step = 0; done < bytes && status == UCC_OK; done += step) {
        size_t within = (offset + done) % unit, left = bytes - done;
        bool whole = !within && left >= unit;
        step = whole ? left - left % unit : min_size(left, unit - within);
        status = (whole ? move_whole : move_part)(self, offset + done, packed + done, step);
    }
    return status;
}

static ucc_status_t packer_read(struct accessor *accessor, size_t offset, void *to, size_t bytes)
{
    return split_at_elements(accessor, offset, to, bytes, pack, read_part);
}

static ucc_status_t packer_write(struct accessor *accessor, size_t offset, const void *from, size_t bytes)
{
    return split_at_elements(accessor, offset, (char *)from, bytes, unpack, write_part);
}

void packer_init(struct packer *packer, const struct packing *packing, struct pool *pool, void *address,
                 size_t elements, bool written)
{
    *packer = (struct packer){.accessor = {.read = packer_read, .write = packer_write},
                              .packing = packing,
                              .pool = pool,
                              .address = address,
                              .elements = elements,
                              .main_direction = written ? UNPACK : PACK};
}

struct packer *packer_of(struct accessor *accessor)
{
    return accessor && accessor->read == packer_read ? container_of(accessor, struct packer, accessor) : NULL;
}

void packer_begin(struct packer *packer)
{
    start(packer, packer->main_direction);
}

void packer_end(struct packer *packer)
{
    while (packer->partials)
        drop_partial(packer, &packer->partials);
    for (enum direction direction = PACK; direction < DIRECTIONS; direction++) {
        if (packer->started[direction] && packer->packing->ops.finish)
            packer->packing->ops.finish(packer->states[direction]);
        packer->started[direction] = false;
    }
    packer->status = UCC_OK;
}
