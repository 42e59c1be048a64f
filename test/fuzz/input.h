/* A fuzzer's bytes as a sequence of numbers. */
#ifndef TUTTI_TEST_FUZZ_INPUT_H
#define TUTTI_TEST_FUZZ_INPUT_H

#include "util/base.h"

struct input {
    const uint8_t *at, *end;
};

/* Mostly one byte, so that keys and lengths often match. 255 is followed by a whole word, 254 is the top bit, and 253
 * is all bits. */
static inline uint64_t next_number(struct input *input)
{
    uint64_t number = input->at < input->end ? *input->at++ : 0;
    if (number == UINT8_MAX && input->end - input->at >= (ptrdiff_t)sizeof number) {
        memcpy(&number, input->at, sizeof number);
        input->at += sizeof number;
        return number;
    }
    return number == UINT8_MAX - 1 ? UINT64_C(1) << 63 : number == UINT8_MAX - 2 ? UINT64_MAX : number;
}

/* Mostly below the limit, so that a message is often nearly right. */
static inline uint64_t next_below(struct input *input, uint64_t limit)
{
    uint64_t number = next_number(input);
    return number < 224 ? number % limit : next_number(input);
}

#endif
