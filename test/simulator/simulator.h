// Runs the real library for many ranks in one process, on simulated links, in virtual time. See
// docs/internals/simulator.md.
#ifndef TUTTI_TEST_SIMULATOR_SIMULATOR_H
#define TUTTI_TEST_SIMULATOR_SIMULATOR_H

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <ucc/api/tutti.h>
#include <vector>

namespace simulator
{

struct LinkSpeed {
    double latency;   // seconds
    double bandwidth; // bytes a second through one port, in each direction at once
};

struct Options {
    uint32_t ranks = 2;
    uint32_t ranks_per_host = 64;    // consecutive ones
    LinkSpeed network{1.5e-6, 25e9}; // the ranks of a host share one port
    LinkSpeed host{0.2e-6, 50e9};    // each rank has its own
    double local_bandwidth = 50e9;   // bytes that a rank copies, or reduces into a result, in a second
    double overhead = 0;             // seconds that a rank spends on starting a send to another host
    size_t eager_bytes = 256 << 10;  // a longer message waits for its receive, and then for a round trip
    size_t held_bytes = SIZE_MAX;    // longer messages, copies and reductions take their time but touch no memory
    double jitter = 0;               // each message is later by up to this many seconds, at random
    uint64_t seed = 1;
    double time_limit = 600;                     // virtual seconds
    std::map<std::string, std::string> settings; // by names without UCC_
};

// Of one rank.
struct Counts {
    uint64_t connections = 0;      // ranks of other hosts that it is in touch with, whichever side began
    uint64_t host_connections = 0; // those of its own host
    uint64_t messages = 0;         // of collectives, that it has sent
    uint64_t notices = 0;          // that it has sent, and inquiries
    uint64_t bytes = 0;            // of its messages
    uint64_t network_bytes = 0;    // of those to other hosts
    uint64_t allgathers = 0;       // out of band
    int64_t memory = 0;            // bytes that the library holds for it, as if it had a process of its own
    int64_t peak_memory = 0;
};

// Each rank runs the program on a stack of its own. Only the calls below let time pass and other ranks run, so a
// program must not spin. Any ucc_* or tutti_* call that returns at once may be mixed with them.
class Rank
{
public:
    const uint32_t rank, size;
    ucc_context_h context = nullptr;
    ucc_team_h world = nullptr; // of all ranks

    Rank(uint32_t own, uint32_t all) : rank(own), size(all)
    {
    }

    double now() const; // virtual seconds since the start
    Counts &counts() const;

    // Calls progress whenever something arrives, and as often as the watchdog needs, until `done` says yes.
    void until(const std::function<bool()> &done) const;
    // These two make no progress. All ranks that have not ended leave `meet` at one instant, and it sends nothing.
    void compute(double seconds) const;
    void meet() const;

    // The rank ends without a word, as by SIGKILL. One that returns from its program exits in good order.
    [[noreturn]] void die() const;
    void die_after(double seconds) const; // wherever it then is

    // Init, post, wait and finalize; on `world` unless a team is given.
    ucc_status_t run(ucc_coll_args_t args, ucc_team_h team = nullptr) const;

    // Null for a rank that is left out, or on failure. The teams are destroyed when the program returns.
    ucc_team_h split(ucc_team_h parent, bool included);
    ucc_team_h shrink(ucc_team_h parent);

    std::vector<ucc_team_h> teams; // to be destroyed

private:
    ucc_team_h await_team(ucc_team_h team);
};

struct Result {
    std::vector<uint32_t> unfinished; // ranks that the time limit found neither returned nor dead
    std::vector<Counts> counts;       // by rank, as each program ended
    std::string log;                  // all that the library has written
};

// Gives every rank a context and `world`, and then runs the program. The same options give the same run.
// What a dead or unfinished rank holds is never freed.
Result simulate(const Options &options, const std::function<void(Rank &)> &program);

// A buffer for collectives that are longer than `held_bytes`. All ranks may use it at once, and it takes no memory.
// A source and a destination need different numbers, from 0 and 1.
void *unheld_buffer(unsigned number);

} // namespace simulator

#endif
