// Runs events in the order of their times, and each rank on its own stack until it has to wait.
#include "simulator/world.h"

#include <stdexcept>
#include <sys/mman.h>
#include <ucc/api/tutti/progress.h>

namespace simulator
{

World *world;

namespace
{

constexpr size_t STACK_BYTES = 512 << 10;
constexpr double TICK_SECONDS = 0.0501; // just over the watchdog's interval

const std::function<void(Process &)> *process_main;

Process &process_of(const Rank &rank)
{
    return world->processes[rank.rank];
}

void suspend(Process &process, State state)
{
    process.state = state;
    swapcontext(&process.registers, &world->registers);
}

void end_meeting_if_full()
{
    if (!world->meeting || world->meeting < world->living)
        return;
    world->meeting = 0;
    for (Process &process : world->processes) {
        if (process.state == State::MEETING) {
            process.state = State::SUSPENDED;
            world->schedule(std::max(world->meeting_time, world->now), EventKind::RESUME, &process);
        }
    }
}

void end(Process &process)
{
    world->meeting -= process.state == State::MEETING;
    world->living--;
    process.state = State::ENDED;
    disconnect(process);
    end_meeting_if_full();
}

void enter()
{
    (*process_main)(*world->running);
    world->running->rank.die();
}

// Returns whether the wait is over.
bool poll(Process &process)
{
    for (bool moved = true; moved;) {
        moved = tutti_context_advance(process.rank.context);
        if ((*process.done)())
            return true;
    }
    if (!process.has_tick)
        world->schedule(process.now + TICK_SECONDS, EventKind::TICK, &process);
    process.has_tick = true;
    return false;
}

void handle(EventKind kind, Process &process)
{
    process.has_poll &= kind != EventKind::POLL;
    process.has_tick &= kind != EventKind::TICK;
    if (process.state == State::ENDED)
        return;
    if (kind == EventKind::KILL)
        return end(process);
    if (kind != EventKind::RESUME && process.state != State::WAITING)
        return;
    if (kind != EventKind::RESUME && process.now > world->now)
        return wake(process);
    process.now = world->now;
    world->running = &process;
    if (kind == EventKind::RESUME || poll(process)) {
        process.state = State::SUSPENDED;
        swapcontext(&world->registers, &process.registers);
    }
    world->running = nullptr;
}

void prepare(Process &process, char *stack)
{
    getcontext(&process.registers);
    process.registers.uc_stack = {stack, 0, STACK_BYTES};
    makecontext(&process.registers, enter, 0);
    world->schedule(0, EventKind::RESUME, &process);
}

} // namespace

void wake(Process &process)
{
    if (process.state != State::WAITING || process.has_poll)
        return;
    process.has_poll = true;
    world->schedule(std::max(process.now, world->now), EventKind::POLL, &process);
}

void run_processes(const std::function<void(Process &)> &main)
{
    size_t bytes = STACK_BYTES * world->processes.size();
    void *stacks = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (stacks == MAP_FAILED)
        throw std::runtime_error("no room for the stacks of the simulated ranks");
    madvise(stacks, bytes, MADV_NOHUGEPAGE);
    process_main = &main;
    world->living = world->options.ranks;
    for (Process &process : world->processes)
        prepare(process, static_cast<char *>(stacks) + process.rank.rank * STACK_BYTES);
    while (!world->events.empty() && world->events.top().time <= world->options.time_limit) {
        Event event = world->events.top();
        world->events.pop();
        world->now = event.time;
        if (event.kind >= EventKind::DEPART)
            move_packet(event.kind, static_cast<packet *>(event.subject));
        else
            handle(event.kind, *static_cast<Process *>(event.subject));
    }
    munmap(stacks, bytes);
}

double Rank::now() const
{
    return process_of(*this).now;
}

Counts &Rank::counts() const
{
    return process_of(*this).counts;
}

void Rank::until(const std::function<bool()> &done) const
{
    Process &process = process_of(*this);
    process.done = &done;
    if (!done() && !poll(process))
        suspend(process, State::WAITING);
}

void Rank::compute(double seconds) const
{
    simulator::world->schedule(now() + seconds, EventKind::RESUME, &process_of(*this));
    suspend(process_of(*this), State::SUSPENDED);
}

void Rank::meet() const
{
    Process &process = process_of(*this);
    process.state = State::MEETING;
    simulator::world->meeting++;
    simulator::world->meeting_time = std::max(simulator::world->meeting_time, process.now);
    end_meeting_if_full();
    suspend(process, process.state);
}

void Rank::die() const
{
    end(process_of(*this));
    setcontext(&simulator::world->registers);
    abort();
}

void Rank::die_after(double seconds) const
{
    simulator::world->schedule(now() + seconds, EventKind::KILL, &process_of(*this));
}

} // namespace simulator
