// Where a test's buffers live. A device supplies its own Memory.
#ifndef TUTTI_HARNESS_MEMORY_H
#define TUTTI_HARNESS_MEMORY_H

#include "harness/support.h"

namespace harness
{

struct Memory {
    ucc_memory_type_t type;
    void *(*allocate)(size_t bytes);
    void (*release)(void *address);
    // Between this memory and the host's, either way, and finished on return.
    void (*copy)(void *to, const void *from, size_t bytes);
};

// From malloc, from tutti_memory_alloc, and from either at random.
extern const Memory host_memory, heap_memory, mixed_memory;

// What a Spec takes unless it names another.
inline const Memory *usual_memory = &host_memory;

// A buffer between guard bytes. Its image is all of that, on the host.
class Buffer
{
public:
    static constexpr size_t guard = 64;
    static constexpr char poison = '\xcd';

    Buffer(const Memory &memory, size_t bytes, size_t misalignment);
    ~Buffer();
    Buffer(const Buffer &) = delete;

    char *data() const
    {
        return allocation_ + front_;
    }

    // An image that is all poison, valid until this thread asks for the next. Returns where the data begins in it.
    char *blank_image() const;
    void write(const char *image);

    // The buffer as it is now, like blank_image.
    const char *read() const;

    // The first offset from `from` on, which may be in a guard, where two images differ; or end().
    ptrdiff_t mismatch(const char *a, const char *b, ptrdiff_t from) const;
    ptrdiff_t begin() const
    {
        return -static_cast<ptrdiff_t>(front_);
    }
    ptrdiff_t end() const
    {
        return static_cast<ptrdiff_t>(total_ - front_);
    }

private:
    const Memory &memory_;
    size_t front_, total_;
    char *allocation_;
};

} // namespace harness

#endif
