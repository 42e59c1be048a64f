// A packet queues at its sender's port, travels for the latency, and queues at its receiver's port. Its head goes on
// at once, so with no queue it takes the latency and once the time of its bytes. Between the ports nothing is shared.
#include "simulator/world.h"

using namespace simulator;

namespace
{

bool crosses_hosts(uint32_t from, uint32_t to)
{
    return world->host_of(from) != world->host_of(to);
}

double time_here()
{
    return world->running ? world->running->now : world->now;
}

// Returns when the packet begins to pass. One with no bytes does not queue.
double occupy(double &free_at, double duration)
{
    if (duration == 0)
        return world->now;
    double start = std::max(free_at, world->now);
    free_at = start + duration;
    return start;
}

double keep_order(const packet *packet, double &last, double time)
{
    return packet->may_overtake ? time : last = std::max(last, time);
}

} // namespace

void simulator::move_packet(EventKind kind, packet *packet)
{
    Process &from = world->processes[packet->from], &to = world->processes[packet->to];
    if (to.state == State::ENDED)
        return link_discard(packet);
    if (kind == EventKind::LAND)
        return link_land(packet);
    bool crosses = crosses_hosts(packet->from, packet->to);
    const LinkSpeed &speed = crosses ? world->options.network : world->options.host;
    double duration = static_cast<double>(packet->bytes) / speed.bandwidth;
    Connection &connection = from.connections[packet->to];
    if (kind == EventKind::DEPART) {
        Port &port = crosses ? world->host_ports[world->host_of(packet->from)] : from.port;
        double delay = speed.latency + world->options.jitter * std::generate_canonical<double, 53>(world->random);
        world->schedule(keep_order(packet, connection.arrival, occupy(port.out, duration) + delay), EventKind::ARRIVE,
                        packet);
    } else {
        Port &port = crosses ? world->host_ports[world->host_of(packet->to)] : to.port;
        world->schedule(keep_order(packet, connection.landing, occupy(port.in, duration) + duration), EventKind::LAND,
                        packet);
    }
}

void simulator::disconnect(Process &process)
{
    for (const auto &[peer, connection] : process.connections)
        link_say_goodbye(process.rank.rank, peer);
    while (packet *unread = network_receive(process.rank.rank))
        link_discard(unread);
}

void network_connect(uint32_t rank, uint32_t peer)
{
    Process &self = world->processes[rank], &other = world->processes[peer];
    if (!self.connections.try_emplace(peer).second)
        return;
    other.connections.try_emplace(rank);
    auto count = crosses_hosts(rank, peer) ? &Counts::connections : &Counts::host_connections;
    self.counts.*count += 1;
    other.counts.*count += 1;
    if (other.state == State::ENDED)
        link_say_goodbye(peer, rank);
}

bool network_is_connected(uint32_t rank, uint32_t peer)
{
    return world && world->processes[rank].connections.count(peer);
}

void network_send(packet *packet)
{
    if (!world) // the library's exit handler may still speak for a dead rank
        return link_discard(packet);
    network_connect(packet->from, packet->to);
    // A goodbye must not leave before what its rank has sent while it was ahead.
    double time = time_here();
    if (world->processes[packet->from].state == State::ENDED)
        time = std::max(time, world->processes[packet->from].now);
    world->schedule(time, EventKind::DEPART, packet);
}

void network_deliver(packet *packet)
{
    Process &process = world->processes[packet->to];
    if (process.state == State::ENDED)
        return link_discard(packet);
    packet->next = nullptr;
    (process.first_packet ? process.last_packet->next : process.first_packet) = packet;
    process.last_packet = packet;
    wake(process);
}

packet *network_receive(uint32_t rank)
{
    packet *first = world->processes[rank].first_packet;
    if (first)
        world->processes[rank].first_packet = first->next;
    return first;
}

void count_message(uint32_t peer, size_t bytes)
{
    Process &self = *world->running;
    self.now += crosses_hosts(self.rank.rank, peer) ? world->options.overhead : 0;
    self.counts.messages++;
    self.counts.bytes += bytes;
    self.counts.network_bytes += crosses_hosts(self.rank.rank, peer) ? bytes : 0;
}

void count_notice()
{
    if (world->running)
        world->running->counts.notices++;
}

void count_memory(int64_t bytes)
{
    if (!world || !world->running)
        return;
    Counts &counts = world->running->counts;
    counts.memory += bytes;
    counts.peak_memory = std::max(counts.peak_memory, counts.memory);
}

void spend_local_bytes(size_t bytes)
{
    if (world && world->running)
        world->running->now += static_cast<double>(bytes) / world->options.local_bandwidth;
}
