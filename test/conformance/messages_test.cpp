// Sends and receives by flag, whose receiver need not know the sender or the length.
#include "suite.h"

#include <ucc/api/tutti.h>

#include <map>
#include <numeric>

namespace
{

constexpr int32_t untouched = -1;

class Message
{
public:
    // A send holds first, first + 1 and so on.
    Message(const Team &team, int rank, uint64_t flag, uint64_t peer, size_t count, int32_t first = untouched,
            uint64_t tag = 7)
        : data(count, untouched), team_(team)
    {
        if (flag == TUTTI_COLL_ARGS_FLAG_SEND)
            std::iota(data.begin(), data.end(), first);
        ucc_coll_args_t args{UCC_COLL_ARGS_FIELD_FLAGS | UCC_COLL_ARGS_FIELD_TAG, UCC_COLL_TYPE_BCAST};
        args.src.info = {data.data(), count, UCC_DT_INT32, UCC_MEMORY_TYPE_HOST};
        args.flags = flag;
        args.root = peer;
        args.tag = tag;
        require(ucc_collective_init_and_post(&args, &request_, team.handle(rank)), "a message");
    }
    Message(const Message &) = delete;

    ~Message()
    {
        wait();
        ucc_collective_finalize(request_);
    }

    bool is_pending() const
    {
        return ucc_collective_test(request_) == UCC_INPROGRESS;
    }

    ucc_status_t wait() const
    {
        if (!team_.progress_until([&] { return !is_pending(); }))
            fatal("a message hangs");
        return ucc_collective_test(request_);
    }

    uint32_t source() const
    {
        uint32_t rank = 0;
        require(wait(), "a receive");
        require(tutti_collective_received(request_, &rank, nullptr), "tutti_collective_received");
        return rank;
    }

    bool got(uint32_t from, size_t count, int32_t first) const
    {
        std::vector<int32_t> expected(data.size(), untouched);
        std::iota(expected.begin(), expected.begin() + static_cast<ptrdiff_t>(count), first);
        size_t bytes = 0;
        return source() == from && tutti_collective_received(request_, nullptr, &bytes) == UCC_OK &&
               bytes == count * sizeof(int32_t) && data == expected;
    }

    std::vector<int32_t> data;

private:
    const Team &team_;
    ucc_coll_req_h request_ = nullptr;
};

constexpr uint64_t sends = TUTTI_COLL_ARGS_FLAG_SEND, receives = TUTTI_COLL_ARGS_FLAG_RECEIVE;
constexpr size_t room = 4 * large_count;
const std::vector<size_t> counts = {large_count, 0, small_count, room, medium_count, 1};

} // namespace

TEST(Messages, ArriveInOrderIntoLargerBuffersWhoeverPostsFirst)
{
    NEEDS_ONE_PROCESS();
    Team team(job(), 9);
    for (int sender : {1, 2, 8}) {
        for (int form = 0; form < 4; form++) {
            std::vector<std::unique_ptr<Message>> sent, received;
            for (bool is_send : {form < 2, form >= 2}) {
                for (size_t i = 0; i < counts.size(); i++)
                    (is_send ? sent : received)
                        .push_back(is_send ? std::make_unique<Message>(team, sender, sends, 2, counts[i], 100 * i)
                                           : std::make_unique<Message>(team, 2, receives,
                                                                       form % 2 ? TUTTI_ANY_SOURCE : sender, room));
                team.progress(20);
            }
            for (size_t i = 0; i < counts.size(); i++)
                EXPECT_TRUE(received[i]->got(sender, counts[i], 100 * i)) << sender << ' ' << form << ' ' << i;
        }
    }
}

TEST(Messages, AnySourceServesTheSendersInTurn)
{
    NEEDS_ONE_PROCESS();
    Team team(job(), 9);
    std::vector<std::unique_ptr<Message>> sent;
    sent.reserve(16);
    for (int i = 0; i < 16; i++)
        sent.push_back(std::make_unique<Message>(team, 1 + i / 2, sends, 0, small_count, 10 * i));
    // Both of each rank lie ready only where sends are eager; elsewhere the turns show all the same.
    team.progress_until([] { return false; }, 0.2);
    std::map<uint32_t, int> served;
    for (int i = 0; i < 16; i++) {
        Message receive(team, 0, receives, TUTTI_ANY_SOURCE, medium_count);
        uint32_t source = receive.source();
        EXPECT_TRUE(receive.got(source, small_count, 10 * (2 * (source - 1) + served[source]++)));
        if (i == 7) {
            EXPECT_GE(served.size(), 7U);
        }
    }
}

TEST(Messages, ThoseForOtherSourcesAndTagsPassOneThatWaits)
{
    NEEDS_ONE_PROCESS();
    Team team(job(), 3);
    Message from_one(team, 0, receives, 1, room), other_tag(team, 0, receives, TUTTI_ANY_SOURCE, room, untouched, 8);
    Message from_two(team, 0, receives, 2, room), sent(team, 2, sends, 0, large_count, 5);
    EXPECT_TRUE(from_two.got(2, large_count, 5));
    EXPECT_EQ(run(team, tagged({UCC_COLL_TYPE_BCAST, medium_count}, 7)), "");
    EXPECT_TRUE(from_one.is_pending() && other_tag.is_pending());
    Message second(team, 1, sends, 0, 2, 6, 8), first(team, 1, sends, 0, 1, 7);
    EXPECT_TRUE(from_one.got(1, 1, 7) && other_tag.got(1, 2, 6));
}

TEST(Messages, OneThatIsTooLongFailsTheTeamAndTouchesNothing)
{
    NEEDS_ONE_PROCESS();
    for (int sender : {0, 1}) {
        Team team(job(), 2);
        Message send(team, sender, sends, 0, medium_count, 0), receive(team, 0, receives, sender, small_count);
        EXPECT_EQ(receive.wait(), UCC_ERR_INVALID_PARAM);
        EXPECT_EQ(receive.data, std::vector<int32_t>(small_count, untouched));
        EXPECT_EQ(occurrences(tutti_team_failure(team.handle(0)), "sent 6000 bytes, and the receive has room for 12"),
                  1);
    }
}

TEST(Refusals, MessagesThatAreNone)
{
    NEEDS_ONE_PROCESS();
    Team team(job(), 2);
    auto is_refused = [&](ucc_coll_type_t kind, uint64_t flags, uint64_t peer, const char *cause) {
        ucc_coll_args_t args{UCC_COLL_ARGS_FIELD_FLAGS, kind};
        args.flags = flags;
        args.root = peer;
        ucc_coll_req_h request = nullptr;
        return refused([&] { return ucc_collective_init(&args, &request, team.handle(0)); }, UCC_ERR_INVALID_PARAM,
                       cause);
    };
    EXPECT_TRUE(is_refused(UCC_COLL_TYPE_GATHER, sends, 1, "is a bcast"));
    EXPECT_TRUE(is_refused(UCC_COLL_TYPE_BCAST, sends | receives, 1, "one of the two flags"));
    EXPECT_TRUE(is_refused(UCC_COLL_TYPE_BCAST, receives | UCC_COLL_ARGS_FLAG_PERSISTENT, 1, "not persistent"));
    EXPECT_TRUE(is_refused(UCC_COLL_TYPE_BCAST, sends, TUTTI_ANY_SOURCE, "there is no rank"));
    EXPECT_EQ(occurrences(tutti_last_error(), "in a team of 2"), 1);
}
