#include "memory/scratch.h"

#include "util/list.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    LEAST_PINNED = 4 * KIB,
    LEAST_ON_DEVICE = 64 * KIB,
    MOST_ON_DEVICE = 1024 * MIB,
    SLAB_BYTES = 4 * MIB,
    MOST_BLOCKS = 64,
};

/* One allocation, cut into blocks of one size: a power of two. */
struct slab {
    struct list link; /* those with a free block come first */
    struct list *shelf;
    struct device *device;
    bool pinned;
    char *address;
    size_t block_bytes, bytes;
    uint64_t free, all; /* a bit for each block */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct list shelves[2][64]; /* by `pinned` and block size; all zero until first used */
static size_t on_devices;

static struct slab *slab_new(struct list *shelf, struct device *device, bool pinned, size_t block_bytes)
{
    size_t blocks = min_size(divide_up(SLAB_BYTES, block_bytes), MOST_BLOCKS), bytes = blocks * block_bytes;
    struct slab *slab = pinned || bytes <= MOST_ON_DEVICE - on_devices ? malloc(sizeof *slab) : NULL;
    char *address = slab ? device_module()->allocate(device, pinned, bytes) : NULL;
    if (!address) {
        free(slab);
        return NULL;
    }
    uint64_t all = UINT64_MAX >> (MOST_BLOCKS - blocks);
    *slab = (struct slab){{0}, shelf, device, pinned, address, block_bytes, bytes, all, all};
    list_init(&slab->link);
    on_devices += pinned ? 0 : bytes;
    return slab;
}

static void shelve(struct slab *slab)
{
    list_remove(&slab->link);
    list_append(slab->free ? slab->shelf->next : slab->shelf, &slab->link);
}

static struct slab *find_free(struct list *shelf, const struct device *device)
{
    list_for_each_item (struct slab, slab, shelf, link) {
        if (!slab->free || slab->pinned || slab->device == device)
            return slab->free ? slab : NULL;
    }
    return NULL;
}

static struct scratch take(struct device *device, bool pinned, size_t bytes)
{
    unsigned shift = 64 - (unsigned)__builtin_clzl(bytes - 1);
    struct list *shelf = &shelves[pinned][shift];
    pthread_mutex_lock(&lock);
    if (!shelf->next)
        list_init(shelf);
    struct scratch scratch = {.slab = find_free(shelf, device)};
    struct slab *slab = scratch.slab = scratch.slab ? scratch.slab : slab_new(shelf, device, pinned, 1UL << shift);
    /* Idle slabs cannot be freed while a stream is held, and a larger one serves as well. */
    for (struct list *larger = shelf + 1; !slab && larger < shelves[pinned] + ARRAY_LENGTH(*shelves); larger++)
        slab = scratch.slab = larger->next ? find_free(larger, device) : NULL;
    if (slab) {
        scratch.address = slab->address + (size_t)__builtin_ctzl(slab->free) * slab->block_bytes;
        slab->free &= slab->free - 1;
        shelve(slab);
    }
    pthread_mutex_unlock(&lock);
    return scratch;
}

struct scratch scratch_on_device(struct device *device, size_t bytes)
{
    return bytes > MOST_ON_DEVICE ? (struct scratch){0} : take(device, false, max_size(bytes, LEAST_ON_DEVICE));
}

struct scratch scratch_pinned(struct device *device, size_t bytes)
{
    return take(device, true, max_size(bytes, LEAST_PINNED));
}

void scratch_put(struct scratch *scratch)
{
    struct slab *slab = scratch->slab;
    if (!slab)
        return;
    pthread_mutex_lock(&lock);
    slab->free |= UINT64_C(1) << (size_t)(scratch->address - slab->address) / slab->block_bytes;
    shelve(slab);
    pthread_mutex_unlock(&lock);
    *scratch = (struct scratch){0};
}

static void trim_shelf(struct list *shelf)
{
    list_for_each_item (struct slab, slab, shelf, link) {
        if (slab->free == slab->all && device_module()->release(slab->device, slab->pinned, slab->address)) {
            on_devices -= slab->pinned ? 0 : slab->bytes;
            list_remove(&slab->link);
            free(slab);
        }
    }
}

void scratch_trim(void)
{
    pthread_mutex_lock(&lock);
    for (size_t pinned = 0; pinned < ARRAY_LENGTH(shelves); pinned++) {
        for (size_t shift = 0; shift < ARRAY_LENGTH(*shelves); shift++) {
            if (shelves[pinned][shift].next)
                trim_shelf(&shelves[pinned][shift]);
        }
    }
    pthread_mutex_unlock(&lock);
}
