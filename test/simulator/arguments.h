// The arguments of a collective on 32-bit integers.
#ifndef TUTTI_TEST_SIMULATOR_ARGUMENTS_H
#define TUTTI_TEST_SIMULATOR_ARGUMENTS_H

#include <cstddef>
#include <ucc/api/ucc.h>

namespace simulator
{

// A reduction sums, and rank 0 is the root. A bcast has only `src`.
inline ucc_coll_args_t arguments(ucc_coll_type_t type, void *src = nullptr, size_t src_count = 0, void *dst = nullptr,
                                 size_t dst_count = 0)
{
    ucc_coll_args_t args{};
    args.coll_type = type;
    args.op = UCC_OP_SUM;
    args.src.info = {src, src_count, UCC_DT_UINT32, UCC_MEMORY_TYPE_HOST};
    args.dst.info = {dst, dst_count, UCC_DT_UINT32, UCC_MEMORY_TYPE_HOST};
    return args;
}

} // namespace simulator

#endif
