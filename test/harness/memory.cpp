#include "harness/memory.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <new>

namespace harness
{

const Memory host_memory = {UCC_MEMORY_TYPE_HOST, malloc, free,
                            [](void *to, const void *from, size_t bytes) { memcpy(to, from, bytes); }};

Buffer::Buffer(const Memory &memory, size_t bytes, size_t misalignment)
    : memory_(memory), front_(guard + misalignment), total_(front_ + bytes + guard),
      allocation_(static_cast<char *>(memory.allocate(total_)))
{
    if (!allocation_)
        throw std::bad_alloc();
    write(blank_image());
}

Buffer::~Buffer()
{
    memory_.release(allocation_);
}

static char *at_least(std::vector<char> &storage, size_t bytes)
{
    if (storage.size() < bytes)
        storage.resize(bytes);
    return storage.data();
}

char *Buffer::blank_image() const
{
    static thread_local std::vector<char> image;
    return static_cast<char *>(memset(at_least(image, total_), poison, total_)) + front_;
}

void Buffer::write(const char *image)
{
    memory_.copy(allocation_, image - front_, total_);
}

const char *Buffer::read() const
{
    static thread_local std::vector<char> image;
    if (memory_.type == UCC_MEMORY_TYPE_HOST)
        return data();
    memory_.copy(at_least(image, total_), allocation_, total_);
    return image.data() + front_;
}

ptrdiff_t Buffer::mismatch(const char *a, const char *b, ptrdiff_t from) const
{
    if (from == begin() && memcmp(a + from, b + from, total_) == 0)
        return end();
    return std::mismatch(a + from, a + end(), b + from).first - a;
}

} // namespace harness
