#ifndef TUTTI_TEST_VIEWS_RECORDS_H
#define TUTTI_TEST_VIEWS_RECORDS_H

#include "harness/support.h"

// A generic datatype whose elements are `words` of uint32_t, which its reduce callback adds. Unless it is
// contiguous, a gap follows each word. The callbacks check what the library promises them.
struct Records {
    Records(size_t words, bool contiguous);
    ~Records();
    Records(const Records &) = delete;

    size_t words;
    ucc_generic_dt_ops_t ops{};
    ucc_datatype_t type = 0;
    int open_states = 0;
    std::string problem;

    // For tests of their own.
    bool join_digits = false; // the reduction makes 123 of 1 and 23
    ucc_status_t pack_status = UCC_OK, unpack_status = UCC_OK, reduce_status = UCC_OK;
    size_t size_error = 0;
};

#endif
