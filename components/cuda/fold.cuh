// Folding a few elements, with the bits of the host's kernels. The operation is chosen at run time: memory bounds the
// kernels, and one for each type is quick to compile.
#pragma once

#include "cuda/module.h"

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <type_traits>

constexpr unsigned vector_bytes = 16;

template <typename T> using Sum = std::conditional_t<sizeof(T) == 2 && !std::is_integral_v<T>, float, T>;

// As on the host, only one NaN is ever stored.
template <typename T> __device__ T stored(Sum<T> sum)
{
    if constexpr (std::is_integral_v<T>)
        return sum;
    else if (!isnan(sum))
        return T(sum);
    else if constexpr (std::is_same_v<T, __half>)
        return __ushort_as_half(0x7e00);
    else if constexpr (std::is_same_v<T, __nv_bfloat16>)
        return __ushort_as_bfloat16(0x7fc0);
    else if constexpr (std::is_same_v<T, float>)
        return __uint_as_float(0x7fc00000);
    else
        return __longlong_as_double(0x7ff8000000000000);
}

template <typename S, unsigned n> __device__ void combine(ucc_reduction_op_t op, S (&sums)[n], const S (&next)[n])
{
    auto each = [&](auto operation) {
#pragma unroll
        for (unsigned i = 0; i < n; i++)
            sums[i] = S(operation(sums[i], next[i]));
    };
    if constexpr (std::is_integral_v<S>) {
        using Wrapping = std::conditional_t<sizeof(S) == 8, uint64_t, uint32_t>;
        switch (op) {
        case UCC_OP_SUM: return each([](Wrapping a, Wrapping b) { return a + b; });
        case UCC_OP_PROD: return each([](Wrapping a, Wrapping b) { return a * b; });
        case UCC_OP_MAX: return each([](S a, S b) { return a > b ? a : b; });
        case UCC_OP_MIN: return each([](S a, S b) { return a < b ? a : b; });
        case UCC_OP_LAND: return each([](S a, S b) { return a && b; });
        case UCC_OP_LOR: return each([](S a, S b) { return a || b; });
        case UCC_OP_LXOR: return each([](S a, S b) { return !a != !b; });
        case UCC_OP_BAND: return each([](S a, S b) { return a & b; });
        case UCC_OP_BOR: return each([](S a, S b) { return a | b; });
        default: return each([](S a, S b) { return a ^ b; });
        }
    } else {
        // A NaN wins, and -0 is below +0.
        switch (op) {
        case UCC_OP_PROD: return each([](S a, S b) { return a * b; });
        case UCC_OP_MAX: return each([](S a, S b) { return isnan(a) || a > b || (a == b && signbit(b)) ? a : b; });
        case UCC_OP_MIN: return each([](S a, S b) { return isnan(a) || a < b || (a == b && signbit(a)) ? a : b; });
        default: return each([](S a, S b) { return a + b; });
        }
    }
}

template <typename T, unsigned n, unsigned alignment> struct alignas(alignment) Bytes {
    char bytes[n * sizeof(T)];
};

template <typename T, unsigned n, unsigned alignment> __device__ void load(Sum<T> (&to)[n], const char *from)
{
    using Unit = std::conditional_t<alignment == vector_bytes, uint4, Bytes<T, n, alignment>>;
    Unit unit = *reinterpret_cast<const Unit *>(from);
    T values[n];
    memcpy(values, &unit, sizeof unit);
#pragma unroll
    for (unsigned i = 0; i < n; i++)
        to[i] = Sum<T>(values[i]);
}

// `lefts` has the subtrees that still await their right siblings. Its indices are constant, so it stays in registers.
template <typename T, unsigned n, unsigned alignment>
__device__ void fold_up_tree(Sum<T> (&sums)[n], const device_fold &fold, size_t offset)
{
    constexpr unsigned levels = 4;
    static_assert(DEVICE_MOST_RANKS <= 1 << levels);
    Sum<T> lefts[levels][n] = {};
#pragma unroll 1
    for (unsigned k = 0; k < fold.inputs; k++) {
        load<T, n, alignment>(sums, fold.in[k] + offset);
        bool rises = true;
#pragma unroll
        for (unsigned level = 0; level < levels; level++) {
            bool joins = rises && k >> level & 1, stays = rises && !joins && k + 1 < fold.inputs;
#pragma unroll
            for (unsigned i = 0; i < n; i++) {
                Sum<T> joined = fold.op == UCC_OP_PROD ? lefts[level][i] * sums[i] : lefts[level][i] + sums[i];
                sums[i] = joins ? joined : sums[i];
                lefts[level][i] = stays ? sums[i] : lefts[level][i];
            }
            rises &= !stays;
        }
    }
}

// Folds the n elements from `index` on.
template <typename T, unsigned n, unsigned alignment> __device__ void fold_at(const device_fold &fold, size_t index)
{
    size_t offset = index * sizeof(T);
    Sum<T> sums[n], next[n];
    if (!std::is_integral_v<T> && fold.goes_up_tree) {
        fold_up_tree<T, n, alignment>(sums, fold, offset);
    } else {
        load<T, n, alignment>(sums, fold.in[0] + offset);
#pragma unroll 1
        for (unsigned k = 1; k < fold.inputs; k++) {
            load<T, n, alignment>(next, fold.in[k] + offset);
            combine(fold.op, sums, next);
        }
    }
    if constexpr (!std::is_integral_v<T>) {
        for (unsigned i = 0; fold.op == UCC_OP_AVG && i < n; i++)
            sums[i] /= Sum<T>(fold.divisor);
    }
    T values[n];
#pragma unroll
    for (unsigned i = 0; i < n; i++)
        values[i] = stored<T>(sums[i]);
    std::conditional_t<alignment == vector_bytes, uint4, Bytes<T, n, alignment>> unit;
    memcpy(&unit, values, sizeof unit);
#pragma unroll 1
    for (unsigned k = 0; k < fold.outputs; k++)
        *reinterpret_cast<decltype(unit) *>(fold.out[k] + offset) = unit;
}
