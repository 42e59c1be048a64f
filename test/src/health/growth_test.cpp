// Teams that take in processes which started later.
#include "ranks.h"

#include <ucc/api/tutti.h>

#include <cstring>
#include <sys/mman.h>

namespace
{

enum { published = Processes::first_free, grown };
constexpr tutti_patience_t patient{30};
constexpr size_t address_bytes = 256;

struct Place {
    uint32_t rank, size;
};

Place place_in(ucc_team_h team)
{
    ucc_team_attr_t attr{UCC_TEAM_ATTR_FIELD_EP | UCC_TEAM_ATTR_FIELD_SIZE};
    require(ucc_team_get_attr(team, &attr), "ucc_team_get_attr");
    return {static_cast<uint32_t>(attr.ep), attr.size};
}

// What each member of the team calls itself.
std::vector<int32_t> names_in(ucc_context_h context, ucc_team_h team, int32_t name)
{
    std::vector<int32_t> names(place_in(team).size);
    ucc_coll_args_t args = vector_args(UCC_COLL_TYPE_ALLGATHER, &name, names.data(), 1, UCC_DT_INT32);
    args.dst.info.count = names.size();
    require(tutti_collective_run(context, team, &args), "allgather");
    return names;
}

// Each process begins as a job of its own, and so knows nothing of the others but an address.
class Growth : public testing::Test
{
protected:
    Growth()
        : address(static_cast<char *>(
              mmap(nullptr, address_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)))
    {
    }

    ~Growth() override
    {
        munmap(address, address_bytes);
    }

    // Process 0 has a team of one and a port.
    void run(Processes &ranks, const std::function<void(int, ucc_context_h, ucc_team_h, tutti_port_h)> &body) const
    {
        start(ranks, [&](int process) {
            Job job(1, config().options);
            Team alone(job, 1);
            tutti_port_h port = nullptr;
            if (!process) {
                require(tutti_port_open(job.context(0), "127.0.0.1", &port), "tutti_port_open");
                (void)snprintf(address, address_bytes, "%s", tutti_port_address(port));
                ranks.mark(published);
            }
            ranks.await(published);
            body(process, job.context(0), alone.handle(0), port);
            tutti_port_close(port);
        });
        EXPECT_EQ(ranks.join(), "");
    }

    ucc_team_h grow(ucc_team_h team, tutti_port_h port, uint32_t count) const
    {
        require(tutti_team_grow(team, port, count, patient, &team), "tutti_team_grow");
        return team;
    }

    ucc_team_h join(ucc_context_h context, uint64_t order = 0) const
    {
        ucc_team_h team = nullptr;
        require(tutti_team_join(context, address, order, patient, &team), "tutti_team_join");
        return team;
    }

    char *address;
};

} // namespace

TEST_F(Growth, MembersKeepTheirRanksAndTheirOldTeam)
{
    Processes ranks(5);
    run(ranks, [&](int process, ucc_context_h context, ucc_team_h alone, tutti_port_h port) {
        ucc_team_h first = !process ? grow(alone, port, 2) : process < 3 ? join(context, 10 - process) : nullptr;
        if (!process)
            ranks.mark(grown);
        ranks.await(grown);
        ucc_team_h second = first ? grow(first, port, 2) : join(context, process);
        EXPECT_EQ(names_in(context, second, process), std::vector<int32_t>({0, 2, 1, 3, 4}));
        require(ucc_team_destroy(second), "ucc_team_destroy");
        if (!first)
            return;
        EXPECT_EQ(names_in(context, first, process), std::vector<int32_t>({0, 2, 1}));
        require(ucc_team_destroy(first), "ucc_team_destroy");
    });
}

TEST_F(Growth, ANewcomerThatDiesOrNeverComesHarmsNobody)
{
    Processes ranks(3);
    run(ranks, [&](int process, ucc_context_h context, ucc_team_h alone, tutti_port_h port) {
        if (process == 2) {
            // It is first asked while it waits for its welcome, and stays until rank 0 has taken it in.
            auto dies = [](void *all) -> int {
                static_cast<Processes *>(all)->await(grown, 2);
                sleep_for(0.2);
                static_cast<Processes *>(all)->die();
            };
            ucc_team_h never = nullptr;
            ranks.await(grown);
            tutti_team_join(context, address, 0, {30, dies, &ranks}, &never);
        }
        ucc_team_h team = process ? join(context) : grow(alone, port, 1), larger = nullptr;
        EXPECT_EQ(tutti_team_grow(team, port, 1, {0.05}, &larger), UCC_ERR_TIMED_OUT);
        if (!process) {
            ranks.mark(grown);
            while (!tutti_port_waiting(port))
                sleep_for(0.001);
            ranks.mark(grown);
        }
        EXPECT_LT(tutti_team_grow(team, port, 1, {2}, &larger), UCC_OK);
        EXPECT_EQ(names_in(context, team, process), std::vector<int32_t>({0, 1}));
        require(ucc_team_destroy(team), "ucc_team_destroy");
    });
}

TEST_F(Growth, OnlyTheRightAddressGetsIn)
{
    Processes ranks(2);
    run(ranks, [&](int process, ucc_context_h context, ucc_team_h alone, tutti_port_h port) {
        std::string other_key = address;
        other_key.back() ^= 1;
        ucc_team_h team = nullptr;
        if (process) {
            auto joins = [&](const char *at) {
                return [&, at] { return tutti_team_join(context, at, 0, patient, &team); };
            };
            EXPECT_TRUE(refused(joins("127.0.0.1:1"), UCC_ERR_INVALID_PARAM, "not the address of a port"));
            EXPECT_TRUE(refused(joins(other_key.c_str()), UCC_ERR_IO_ERROR, "lost the connection"));
        }
        team = process ? join(context) : grow(alone, port, 1);
        EXPECT_EQ(names_in(context, team, process), std::vector<int32_t>({0, 1}));
        require(ucc_team_destroy(team), "ucc_team_destroy");
    });
}

TEST_F(Growth, GrowingAgainAndAgainKeepsNothingOfOldTeams)
{
    Processes ranks(2);
    run(ranks, [&](int process, ucc_context_h context, ucc_team_h alone, tutti_port_h port) {
        long descriptors = 0;
        for (int round = 0; round < 5; round++) {
            ucc_team_h team = process ? join(context) : grow(alone, port, 1);
            EXPECT_EQ(names_in(context, team, process).back(), 1);
            require(ucc_team_destroy(team), "ucc_team_destroy");
            descriptors = round == 1 ? footprint().descriptors : descriptors;
        }
        EXPECT_LE(footprint().descriptors, descriptors + 1); // the next newcomer may be at the port
    });
}

TEST(Death, AReceiveFromAnySourceFailsOnlyWithTheLastRank)
{
    Processes ranks(3);
    start_job(ranks, [&](int rank, Job &job, const Team &team) {
        int32_t word = rank;
        ucc_coll_args_t args = vector_args(UCC_COLL_TYPE_BCAST, &word, nullptr, 1, UCC_DT_INT32);
        args.mask |= UCC_COLL_ARGS_FIELD_FLAGS;
        args.flags = rank ? TUTTI_COLL_ARGS_FLAG_SEND : TUTTI_COLL_ARGS_FLAG_RECEIVE;
        args.root = rank ? 0 : TUTTI_ANY_SOURCE;
        ranks.meet();
        if (rank == 1)
            ranks.die();
        sleep_for(rank ? 0.5 : 0);
        EXPECT_EQ(tutti_collective_run(job.context(rank), team.handle(rank), &args), UCC_OK);
        EXPECT_EQ(word, 2);
        if (rank)
            ranks.die();
        EXPECT_EQ(tutti_collective_run(job.context(rank), team.handle(rank), &args), UCC_ERR_IO_ERROR);
        EXPECT_EQ(occurrences(tutti_team_failure(team.handle(rank)), "from any rank to rank 0"), 1);
    });
    EXPECT_EQ(ranks.join(), "");
}
