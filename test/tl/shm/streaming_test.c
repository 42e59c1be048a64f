/* A rank follows whichever way of writing a cold chunk is faster, also when that changes. */
#include "tl/shm/streaming.h"
#include "util/clock.h"

#include <stdio.h>

enum { BYTES = 32 * KIB + 5, COPIES = 400, CACHED = 0, STREAMED = 1 };

static char from[BYTES], to[BYTES];
static size_t copied[2];
static int slow_one;
static unsigned wrong_copies;

static void copy_as(int way, void *target, const void *source, size_t bytes)
{
    memcpy(target, source, bytes);
    copied[way] += bytes;
    for (double end = clock_now() + 2e-9 * (double)bytes; way == slow_one && clock_now() < end;)
        continue;
}

static void cached(void *target, const void *source, size_t bytes)
{
    copy_as(CACHED, target, source, bytes);
}

static void streamed(void *target, const void *source, size_t bytes)
{
    copy_as(STREAMED, target, source, bytes);
}

static double share_streamed(struct streaming *streaming, int slow)
{
    slow_one = slow;
    copied[CACHED] = copied[STREAMED] = 0;
    for (int i = 0; i < COPIES; i++) {
        memset(to, 0, BYTES);
        streaming_copy(streaming, cached, streamed, to, from, BYTES);
        wrong_copies += memcmp(to, from, BYTES) != 0;
    }
    double share = (double)copied[STREAMED] / (COPIES * BYTES);
    printf("mode %d, way %d is slow: %.3f streamed\n", streaming->mode, slow, share);
    return share;
}

int main(void)
{
    for (size_t i = 0; i < BYTES; i++)
        from[i] = (char)hash_word(1, i);
    struct streaming streaming = {STREAMING_AUTO};
    bool fine = true;
    for (int turn = 0; turn < 2; turn++)
        fine &= share_streamed(&streaming, STREAMED) < 0.2 && share_streamed(&streaming, CACHED) > 0.8;
    fine &= share_streamed(&(struct streaming){STREAMING_ALWAYS}, STREAMED) == 1;
    fine &= share_streamed(&(struct streaming){STREAMING_NEVER}, CACHED) == 0;
    return !fine || wrong_copies;
}
