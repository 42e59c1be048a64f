// Every reproducible reduction, with the kernels of each instruction set that this processor has.
#include "reference.h"

extern "C" {
#include "exec/exec.h"
}

#include <cfenv>
#include <cstring>
#include <gtest/gtest.h>
#include <optional>

using namespace reproducible;

namespace
{

std::vector<const void *> addresses(const std::vector<Bytes> &vectors)
{
    std::vector<const void *> all(vectors.size());
    std::transform(vectors.begin(), vectors.end(), all.begin(), [](const Bytes &each) { return each.data(); });
    return all;
}

// In place of one of the operands.
Bytes fold_at_once(const reduction *form, std::vector<Bytes> operands, size_t out, rank_t divisor)
{
    size_t count = operands[0].size() / form->element_size;
    EXPECT_EQ(form->fold(form, operands[out].data(), addresses(operands).data(), operands.size(), count, divisor),
              UCC_OK);
    return operands[out];
}

Bytes fold_widened(const reduction *form, std::vector<Bytes> operands)
{
    size_t count = operands[0].size() / form->element_size;
    for (Bytes &each : operands) {
        each.resize(count * form->wide->element_size);
        form->widen(each.data(), each.data(), count);
    }
    Bytes result = fold_at_once(form->wide, operands, 0, 1);
    form->narrow(result.data(), result.data(), count, operands.size());
    return result;
}

void check(const Type &type, ucc_reduction_op_t op, tutti_reproducible_t level, size_t ranks, size_t count,
           std::mt19937_64 &random)
{
    SCOPED_TRACE(testing::Message() << exec_op_names[op] << ", " << exec_reproducible_names[level] << ", " << ranks);
    std::vector<Bytes> operands = hard_operands(type, ranks, count, random);
    Bytes wanted = expected(type, op, level, operands, ranks);
    const reduction *form = exec_reduction(type.datatype / 8, op, level);
    if (form->order == ORDER_EXACT)
        std::shuffle(operands.begin(), operands.end(), random);
    for (const char *variant : {"generic", "neon", "avx2", "avx512"}) {
        if (!exec_select_variant(variant))
            continue;
        for (int direction : {-1, std::array{FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO}[random() % 4]}) {
            std::optional<OddFloatMode> mode;
            if (direction >= 0)
                mode.emplace(direction);
            Bytes at_once = fold_at_once(form, operands, random() % ranks, ranks);
            Bytes widened = form->wide ? fold_widened(form, operands) : at_once;
            ASSERT_TRUE(!mode || mode->still_holds());
            mode.reset();
            ASSERT_EQ(difference(type, wanted, 0, at_once.data(), count), "") << variant << ", mode " << direction;
            ASSERT_EQ(difference(type, wanted, 0, widened.data(), count), "") << variant << ", widened";
        }
    }
}

} // namespace

TEST(ReproducibleKernels, GiveWhatMpfrGivesInEveryVariantAndFloatingPointMode)
{
    std::mt19937_64 random(testing::UnitTest::GetInstance()->random_seed());
    for (const Type &type : types()) {
        for (ucc_reduction_op_t op : operations(type)) {
            for (size_t ranks : {1, 2, 3, 4, 5, 7, 8, 13, 22, 67}) {
                bool is_sum = op == UCC_OP_SUM || op == UCC_OP_AVG;
                size_t count = 1 + random() % 40 + (is_sum && ranks < 8 && type.size() <= 8 ? 1100 : 0);
                ASSERT_NO_FATAL_FAILURE(check(type, op, TUTTI_REPRODUCIBLE_ORDERED, ranks, count, random));
                ASSERT_NO_FATAL_FAILURE(check(type, op, TUTTI_REPRODUCIBLE_EXACT, ranks, count, random));
            }
        }
    }
}

TEST(ReproducibleKernels, HoldTheSumOfTheLargestValuesOfTheMostRanks)
{
    const double largest = std::numeric_limits<double>::max();
    const reduction *form = exec_reduction(UCC_DT_FLOAT64 / 8, UCC_OP_AVG, TUTTI_REPRODUCIBLE_EXACT);
    for (double value : {largest, -largest}) {
        double mean = 0;
        form->fold(form, &mean, std::vector<const void *>(MAX_RANKS, &value).data(), MAX_RANKS, 1, MAX_RANKS);
        EXPECT_EQ(mean, value);
    }
}

template <typename T> static uint64_t count_slow(ucc_datatype_t datatype, ucc_reduction_op_t op, double spread)
{
    std::mt19937_64 random(1); // NOLINT(cert-msc32-c,cert-msc51-cpp): the same in every run
    std::vector<Bytes> operands(7, Bytes(10000 * sizeof(T)));
    for (Bytes &each : operands) {
        for (size_t at = 0; at < each.size(); at += sizeof(T)) {
            T value = static_cast<T>(std::normal_distribution()(random) * std::pow(spread, random() % 3));
            std::memcpy(&each[at], &value, sizeof value);
        }
    }
    uint64_t before = tutti_exact_slow_count();
    fold_at_once(exec_reduction(datatype / 8, op, TUTTI_REPRODUCIBLE_EXACT), operands, 0, operands.size());
    return tutti_exact_slow_count() - before;
}

TEST(ReproducibleKernels, SumOrdinaryNumbersExactlyWithoutLongAccumulatorsAndCountTheOthers)
{
    for (ucc_reduction_op_t op : {UCC_OP_SUM, UCC_OP_AVG}) {
        EXPECT_EQ(count_slow<float>(UCC_DT_FLOAT32, op, 1), 0U);
        EXPECT_EQ(count_slow<double>(UCC_DT_FLOAT64, op, 1), 0U);
        EXPECT_LT(count_slow<double>(UCC_DT_FLOAT64, op, 1e6), 100U);
        EXPECT_EQ(count_slow<long double>(UCC_DT_FLOAT128, op, 1), 10000U);
    }
}
