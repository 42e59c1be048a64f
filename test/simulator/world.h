// The simulator's own state: the ranks' stacks and clocks, the queue of events, and the ports.
#ifndef TUTTI_TEST_SIMULATOR_WORLD_H
#define TUTTI_TEST_SIMULATOR_WORLD_H

#include "simulator/packet.h"
#include "simulator/simulator.h"

#include <deque>
#include <queue>
#include <random>
#include <ucontext.h>
#include <unordered_map>

namespace simulator
{

// When each direction is free again.
struct Port {
    double out = 0, in = 0;
};

// When the last packet to a peer reached its port, and had passed it. The next must not be earlier.
struct Connection {
    double arrival = 0, landing = 0;
};

enum class State { SUSPENDED, WAITING, MEETING, ENDED };

struct Process {
    Rank rank;
    State state = State::SUSPENDED;
    double now = 0; // ahead of the world's while it is busy
    ucontext_t registers{};
    const std::function<bool()> *done = nullptr; // while it waits
    bool has_poll = false, has_tick = false;     // in the queue
    packet *first_packet = nullptr, *last_packet = nullptr;
    std::unordered_map<uint32_t, Connection> connections;
    std::map<void *, std::pair<size_t, unsigned>> tables; // the shared ones: their bytes, and its uses
    Port port;
    Counts counts;

    Process(uint32_t own, uint32_t all) : rank(own, all)
    {
    }
};

enum class EventKind { RESUME, POLL, TICK, KILL, DEPART, ARRIVE, LAND };

struct Event {
    double time;
    uint64_t number;
    EventKind kind;
    void *subject; // a process, or from DEPART on a packet

    bool operator<(const Event &other) const
    {
        return time != other.time ? time > other.time : number > other.number;
    }
};

struct World {
    Options options;
    std::deque<Process> processes;
    std::vector<Port> host_ports;
    std::mt19937_64 random;
    std::priority_queue<Event> events;
    uint64_t event_count = 0;
    double now = 0;
    Process *running = nullptr;
    ucontext_t registers{};
    uint32_t living = 0, meeting = 0;
    double meeting_time = 0;

    void schedule(double time, EventKind kind, void *subject)
    {
        events.push({time, event_count++, kind, subject});
    }
    uint32_t host_of(uint32_t rank) const
    {
        return rank / options.ranks_per_host;
    }
};

extern World *world;

// In scheduler.cpp.
void run_processes(const std::function<void(Process &)> &main);
void wake(Process &process);

// In network.cpp.
void move_packet(EventKind kind, packet *packet);
void disconnect(Process &process);

} // namespace simulator

#endif
