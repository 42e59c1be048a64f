// The choice of an algorithm: by cost, and by TUNE.
#include "operations.h"

#include <algorithm>
#include <gtest/gtest.h>

extern "C" {
#include "cl/basic/tune.h"
#include "util/config_store.h"
}

namespace
{

const reduction *const float_sum = exec_reductions[UCC_DT_FLOAT32 >> 3][UCC_OP_SUM];

struct Offer {
    int score;
    std::string name;
    uint32_t radix;
};

Offer offer(const std::string &tune, coll_kind kind, size_t bytes, rank_t size, const reduction *operation = float_sum)
{
    config *settings = nullptr;
    EXPECT_EQ(config_create(nullptr, &settings), UCC_OK);
    assignment line = {"", "UCC_TL_UCP_TUNE", "TL_UCP_TUNE", tune.c_str(), SOURCE_MODIFY};
    EXPECT_EQ(config_assign(settings, &line), UCC_OK);
    bool reduces = coll_reduces(kind);
    shape wanted = {kind, bytes, reduces ? operation : nullptr, {size, size, 1, 1}};
    choice chosen = {};
    int score = cl_basic.offer(&wanted, settings, SCORE_NONE, &chosen);
    config_release(settings);
    return {score, chosen.algorithm ? chosen.algorithm->name : "", chosen.radix};
}

std::string messages_of(const std::string &tune)
{
    testing::internal::CaptureStdout();
    EXPECT_EQ(offer(tune, COLL_BCAST, 8, 4).score, SCORE_FLAT) << tune;
    return testing::internal::GetCapturedStdout();
}

TEST(Choice, TakesFewRoundsForSmallMessagesAndFewBytesForLargeOnes)
{
    EXPECT_EQ(offer("", COLL_ALLREDUCE, 8, 1024).name, "knomial");
    EXPECT_EQ(offer("", COLL_ALLREDUCE, MIB, 1000).name, "circulant");
    EXPECT_NE(offer("", COLL_ALLREDUCE, size_t{1} << 30, 8).name, "knomial");
    EXPECT_EQ(offer("", COLL_BCAST, 8, 1000).name, "knomial");
    EXPECT_EQ(offer("", COLL_BCAST, size_t{64} * MIB, 1000).name, "dbt");
    for (size_t bytes : {256 * KIB, 4 * MIB})
        EXPECT_EQ(offer("", COLL_REDUCE, bytes, 2).name, "knomial");
    EXPECT_EQ(offer("", COLL_ALLTOALL, 8, 1000).name, "bruck");
    EXPECT_EQ(offer("", COLL_ALLTOALL, MIB, 1000).name, "pairwise");
    EXPECT_EQ(offer("", COLL_GATHER, 8, 1000).name, "knomial");
}

TEST(Choice, TakesItsFiguresFromTheLinkUnlessTheyAreSet)
{
    config *settings = nullptr;
    ASSERT_EQ(config_create(nullptr, &settings), UCC_OK);
    auto chosen_on = [&](link_cost link) {
        shape wanted = {COLL_ALLREDUCE, 16 * KIB, float_sum, {64, 64, 1, 1}};
        wanted.cost = link;
        choice chosen = {};
        cl_basic.offer(&wanted, settings, SCORE_NONE, &chosen);
        return std::string(chosen.algorithm->name);
    };
    const link_cost distant = {1e-3, 1e-7, uint64_t{1} << 34}, narrow = {1e-7, 1e-7, MIB};
    EXPECT_EQ(chosen_on(distant), "knomial");
    EXPECT_NE(chosen_on(narrow), "knomial");
    assignment line = {"", "UCC_TL_UCP_LATENCY", "TL_UCP_LATENCY", "10s", SOURCE_MODIFY};
    ASSERT_EQ(config_assign(settings, &line), UCC_OK);
    EXPECT_EQ(chosen_on(narrow), "knomial");
    config_release(settings);
}

// A larger radix would double the memory of each waiting request.
TEST(Choice, KeepsRadixTwoForASmallAllreduceOnFourRanks)
{
    EXPECT_EQ(offer("", COLL_ALLREDUCE, 8, 4).radix, 2U);
}

TEST(Choice, SendsLargeHalfPrecisionOperandsStraightToTheirOwner)
{
    const reduction *half_sum = bfloat16_sum().kernels;
    EXPECT_EQ(offer("", COLL_ALLREDUCE, 8, 64, half_sum).name, "knomial");
    for (coll_kind kind : {COLL_ALLREDUCE, COLL_REDUCE_SCATTER})
        EXPECT_EQ(offer("", kind, size_t{64} * MIB, 64, half_sum).name, "direct");
}

TEST(Choice, KeepsAUsersCallbackInRankOrderWhateverIsForced)
{
    const reduction *callback = composition().kernels, *average = exec_reductions[UCC_DT_FLOAT32 >> 3][UCC_OP_AVG];
    EXPECT_EQ(offer("@ring", COLL_ALLREDUCE, size_t{3} * MIB, 8, callback).name, "direct");
    EXPECT_EQ(offer("@ring", COLL_REDUCE_SCATTER, 24, 8, callback).name, "direct");
    EXPECT_EQ(offer("@dbt", COLL_REDUCE, 3, 8, callback).name, "knomial");
    EXPECT_EQ(offer("@ring", COLL_ALLREDUCE, 4, 8, average).name, "ring");
}

TEST(Tune, ForcesEveryAlgorithmAtEverySize)
{
    for (const candidate *algorithm : all_candidates()) {
        std::string name = algorithm->algorithm.name;
        for (size_t bytes : {size_t{4}, size_t{1} << 36}) {
            for (rank_t size : {2U, 5U, algorithm->most_ranks ? algorithm->most_ranks : MAX_RANKS}) {
                Offer forced = offer(coll_name(algorithm->kind) + (":inf:@" + name), algorithm->kind, bytes, size);
                EXPECT_EQ(forced.name, name);
                EXPECT_EQ(forced.score, SCORE_FORCED);
            }
        }
    }
}

TEST(Tune, TakesUccsNamesAndIndices)
{
    for (const alias *known = aliases; known->theirs; known++)
        EXPECT_EQ(offer(coll_name(known->kind) + (":@" + std::string(known->theirs)), known->kind, 64, 4).name,
                  known->ours);
    EXPECT_EQ(offer("allreduce:@1", COLL_ALLREDUCE, 8, 4).name, "circulant");
    EXPECT_EQ(offer("allreduce:@4", COLL_ALLREDUCE, 8, 4).name, "ring");
    EXPECT_EQ(offer("bcast:@2", COLL_BCAST, 8, 4).name, "dbt");
}

TEST(Tune, SaysOnceWhenANameStandsForAnother)
{
    EXPECT_NE(messages_of("allgather:1-2:@sparbit").find("sparbit here; using the nearest, circulant"),
              std::string::npos);
    EXPECT_EQ(messages_of("allgather:1-2:@sparbit"), "");
    EXPECT_EQ(messages_of("allgather:1-2:@ring"), "");
}

TEST(Tune, AppliesARuleOnlyWhereAllItsPartsMatch)
{
    const char *tune =
        " [2, 8-INF] : 77:@Ring:0-4K,1mb-2m: Host,cuda :reduce_scatter, ALLREDUCE,allgather # bcast:0#\r";
    for (size_t bytes : {4, 4096, 1 << 20, 2 << 20})
        EXPECT_EQ(offer(tune, COLL_ALLREDUCE, bytes, 9).score, 77) << bytes;
    EXPECT_EQ(offer(tune, COLL_ALLREDUCE, 4, 2).name, "ring");
    EXPECT_EQ(offer(tune, COLL_ALLREDUCE, 4100, 9).score, SCORE_FLAT);
    EXPECT_EQ(offer(tune, COLL_ALLREDUCE, 4, 7).score, SCORE_FLAT);
    EXPECT_EQ(offer(tune, COLL_REDUCE, 4, 9).score, SCORE_FLAT);
    EXPECT_EQ(offer(tune, COLL_BCAST, 4, 9).score, SCORE_NONE);
    EXPECT_EQ(offer(tune, COLL_ALLGATHER, 512, 8).score, 77) << "all blocks count";
    EXPECT_EQ(offer(tune, COLL_ALLGATHER, 513, 8).score, SCORE_FLAT);
    EXPECT_EQ(offer("cuda:0", COLL_BCAST, 4, 9).score, SCORE_FLAT);
}

TEST(Tune, LetsALaterRuleOverrideAnEarlierOne)
{
    Offer both = offer("50:@ring#allreduce:@direct#bcast:60", COLL_ALLREDUCE, 8, 4);
    EXPECT_EQ(both.score, 50);
    EXPECT_EQ(both.name, "direct");
}

TEST(Tune, IgnoresABadSettingAsAWholeAndNamesTheFault)
{
    const std::pair<const char *, const char *> faults[] = {
        {"alreduce:5", "\"alreduce\" is no list of collectives"},
        {"allreduce:0-4k", "neither a score nor"},
        {"allreduce:4k:5", "\"4k\" is no list of byte ranges"},
        {"8k-4k:5", "ends before it begins"},
        {"0-99999999999999999999:5", "byte ranges"},
        {"0-99999999999t:5", "byte ranges"},
        {"[2-4:5", "lacks its ]"},
        {"[:5", "lacks its ]"},
        {"[]:5", "team sizes"},
        {"[1k]:5", "team sizes"},
        {"[1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17]:5", "more than 16"},
        {"5:6", "second part of its kind"},
        {"@", "names no algorithm"},
        {"bcast:@pairwise", "\"@pairwise\" is no algorithm"},
        {"bcast:@3", "\"@3\" is no algorithm"},
    };
    for (auto [rule, message] : faults) {
        std::string logged = messages_of(std::string("bcast:99#") + rule);
        EXPECT_NE(logged.find(message), std::string::npos) << rule << ": " << logged;
        EXPECT_EQ(std::count(logged.begin(), logged.end(), '\n'), 1) << logged;
    }
}

} // namespace
