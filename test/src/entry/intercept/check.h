#ifndef TUTTI_TEST_INTERCEPT_CHECK_H
#define TUTTI_TEST_INTERCEPT_CHECK_H

#include <stdlib.h>
#include <ucc/api/tutti.h>

static inline void check_at(int holds, const char *text, int line)
{
    if (holds)
        return;
    printf("line %d: not true: %s\n", line, text);
    exit(1);
}

#define CHECK(condition) check_at(condition, #condition, __LINE__)

static inline ucc_coll_args_t sum_in_place(int32_t *numbers, size_t count)
{
    return (ucc_coll_args_t){.mask = UCC_COLL_ARGS_FIELD_FLAGS,
                             .flags = UCC_COLL_ARGS_FLAG_IN_PLACE,
                             .coll_type = UCC_COLL_TYPE_ALLREDUCE,
                             .dst.info = {numbers, count, UCC_DT_INT32, UCC_MEMORY_TYPE_HOST}};
}

#endif
