/* The copy kernels of a variant. vector_kernels.h includes this. */
#ifndef TUTTI_EXEC_VECTOR_COPIES_H
#define TUTTI_EXEC_VECTOR_COPIES_H

/* A core first compares only the low 12 bits of addresses. So a load waits for a recent store to the same offset in
 * another 4 KiB, which a loop meets all the time if its stores are a little ahead of its loads. */
enum { COPY_STEP = 2 * CACHE_LINE, ALIAS_PERIOD = 4 * KIB };

static ALWAYS_INLINE void copy_step(char *to, const char *from)
{
    lanes_UINT8 values[COPY_STEP / VECTOR_BYTES];
    _Pragma("GCC unroll 8") for (size_t v = 0; v < ARRAY_LENGTH(values); v++) values[v] =
        load_UINT8(from, v * VECTOR_BYTES);
    _Pragma("GCC unroll 8") for (size_t v = 0; v < ARRAY_LENGTH(values); v++)
        store_UINT8(to, v * VECTOR_BYTES, values[v]);
}

/* Both loops store whole lines. A step at each end, which overlaps them, does the rest. */
static ALWAYS_INLINE void copy_upwards(char *to, const char *from, size_t bytes, bool prefetches)
{
    size_t done = -(uintptr_t)to % CACHE_LINE;
    if (done)
        copy_step(to, from);
    for (; done + COPY_STEP < bytes; done += COPY_STEP) {
        if (prefetches) {
            fetch_to_read(from + done, COPY_STEP);
            fetch_to_write(to + done, COPY_STEP);
        }
        copy_step(to + done, from + done);
    }
    copy_step(to + bytes - COPY_STEP, from + bytes - COPY_STEP);
}

static ALWAYS_INLINE void copy_downwards(char *to, const char *from, size_t bytes)
{
    size_t left = bytes - (uintptr_t)(to + bytes) % CACHE_LINE;
    if (left < bytes)
        copy_step(to + bytes - COPY_STEP, from + bytes - COPY_STEP);
    for (; left > COPY_STEP; left -= COPY_STEP)
        copy_step(to + left - COPY_STEP, from + left - COPY_STEP);
    copy_step(to, from);
}

static void copy_vector(void *to, const void *from, size_t bytes)
{
    size_t lead = ((uintptr_t)to - (uintptr_t)from) % ALIAS_PERIOD;
    if (bytes < COPY_STEP)
        copy_bytes(to, from, bytes);
    else if (lead && lead < ALIAS_PERIOD / 8)
        copy_downwards(to, from, bytes);
    else
        copy_upwards(to, from, bytes, false);
}

/* It waits for lines far longer than for any store. */
static void copy_prefetching(void *to, const void *from, size_t bytes)
{
    if (bytes < COPY_STEP)
        copy_bytes(to, from, bytes);
    else
        copy_upwards(to, from, bytes, true);
}

static void copy_string(void *to, const void *from, size_t bytes)
{
#ifdef __x86_64__
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(bytes) : : "memory");
#else
    if (bytes)
        memcpy(to, from, bytes);
#endif
}

static void copy_streaming(void *to, const void *from, size_t bytes)
{
    size_t done = min_size(bytes, -(uintptr_t)to % CACHE_LINE);
    copy_bytes(to, from, done);
    for (; done + CACHE_LINE <= bytes; done += CACHE_LINE) {
        fetch_to_read((const char *)from + done, CACHE_LINE);
        stream_line((char *)to + done, (const char *)from + done);
    }
    copy_bytes((char *)to + done, (const char *)from + done, bytes - done);
    stream_fence();
}

#endif
