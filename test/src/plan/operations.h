// Reductions whose results tell how they were computed.
#ifndef TUTTI_TEST_PLAN_OPERATIONS_H
#define TUTTI_TEST_PLAN_OPERATIONS_H

#include "scenario.h"

// An operation with its own inputs and reference.
struct Operation {
    const reduction *kernels;
    void (*draw)(uint8_t *element, uint64_t number);
    void (*reference)(uint8_t *result, const std::vector<const uint8_t *> &operands);
};

template <typename T> T load(const void *from)
{
    T value;
    memcpy(&value, from, sizeof value);
    return value;
}

template <typename T> void store(void *to, T value)
{
    memcpy(to, &value, sizeof value);
}

template <typename T, typename Sum, bool average> Operation summing(ucc_datatype_t type)
{
    return {exec_reductions[type >> 3][average ? UCC_OP_AVG : UCC_OP_SUM],
            [](uint8_t *element, uint64_t number) { store(element, static_cast<T>(number % 128)); },
            [](uint8_t *result, const std::vector<const uint8_t *> &operands) {
                Sum sum = 0;
                for (const uint8_t *operand : operands)
                    sum += load<T>(operand);
                store(result, static_cast<T>(average ? sum / static_cast<Sum>(operands.size()) : sum));
            }};
}

// Sums of these integers are exact in float32 and not in bfloat16, so a second rounding shows.
inline Operation bfloat16_sum()
{
    static auto narrow = [](float value) {
        auto bits = load<uint32_t>(&value);
        return static_cast<uint16_t>((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
    };
    return {exec_reductions[UCC_DT_BFLOAT16 >> 3][UCC_OP_SUM],
            [](uint8_t *element, uint64_t number) { store(element, narrow(static_cast<float>(number % 256))); },
            [](uint8_t *result, const std::vector<const uint8_t *> &operands) {
                float sum = 0;
                for (const uint8_t *operand : operands) {
                    uint32_t bits = static_cast<uint32_t>(load<uint16_t>(operand)) << 16;
                    sum += load<float>(&bits);
                }
                store(result, narrow(sum));
            }};
}

// Like a user's callback: composes maps x -> ax + b, which does not commute, in elements of three bytes.
inline Operation composition()
{
    static auto compose = [](uint8_t *result, const std::vector<const uint8_t *> &maps) {
        uint8_t a = 1, b = 0, sum = 0;
        for (const uint8_t *map : maps) {
            a *= map[0];
            b = b * map[0] + map[1];
            sum += map[2];
        }
        result[0] = a, result[1] = b, result[2] = sum;
    };
    static const reduction kernels = {
        3, nullptr, [](const reduction *, void *out, const void *const *in, unsigned inputs, size_t count, rank_t) {
            for (size_t at = 0; at < 3 * count; at += 3) {
                std::vector<const uint8_t *> maps(inputs);
                for (unsigned i = 0; i < inputs; i++)
                    maps[i] = static_cast<const uint8_t *>(in[i]) + at;
                compose(static_cast<uint8_t *>(out) + at, maps);
            }
            return UCC_OK;
        }};
    return {&kernels, [](uint8_t *element, uint64_t number) { number |= 1, memcpy(element, &number, 3); }, compose};
}

// The last one does not commute.
inline const std::vector<Operation> &all_operations()
{
    static const std::vector<Operation> all = {
        summing<int32_t, int64_t, false>(UCC_DT_INT32), summing<int8_t, int64_t, true>(UCC_DT_INT8),
        summing<double, double, true>(UCC_DT_FLOAT64), bfloat16_sum(), composition()};
    return all;
}

#endif
