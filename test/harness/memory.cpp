#include "harness/memory.h"

#include <ucc/api/tutti/memory.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <new>

namespace harness
{

static void copy_on_host(void *to, const void *from, size_t bytes)
{
    memcpy(to, from, bytes);
}

static void *allocate_in_heap(size_t bytes)
{
    void *address;
    require(tutti_memory_alloc(bytes, &address), "tutti_memory_alloc");
    return address;
}

static void *allocate_anywhere(size_t bytes)
{
    static std::atomic<uint64_t> calls;
    return mix(bytes, calls++) % 2 ? allocate_in_heap(bytes) : malloc(bytes);
}

static void release_anywhere(void *address)
{
    tutti_memory_contains(address) ? require(tutti_memory_free(address), "tutti_memory_free") : free(address);
}

const Memory host_memory = {UCC_MEMORY_TYPE_HOST, malloc, free, copy_on_host};
const Memory heap_memory = {UCC_MEMORY_TYPE_HOST, allocate_in_heap, release_anywhere, copy_on_host};
const Memory mixed_memory = {UCC_MEMORY_TYPE_HOST, allocate_anywhere, release_anywhere, copy_on_host};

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
