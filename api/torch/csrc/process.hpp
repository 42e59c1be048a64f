// What the backend needs to know of the Python process that it lives in: forks, signals, and how to wait.
#pragma once

#include <pybind11/pybind11.h>

#include <algorithm>
#include <chrono>
#include <pthread.h>
#include <thread>
#include <unistd.h>

namespace tutti
{

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

// Tells an object that it is a copy in a forked child, which has neither the threads nor the shared memory.
class Origin
{
public:
    Origin()
    {
        [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { forks++; });
    }

    bool inherited() const
    {
        return forks_at_birth_ != forks;
    }

private:
    static inline unsigned forks = 0;
    unsigned forks_at_birth_ = forks;
};

// Runs Python's signal handlers, and throws what they raise. Python runs them on the main thread only.
inline void answer_signals()
{
    if (gettid() != getpid() || !Py_IsInitialized())
        return;
    pybind11::gil_scoped_acquire gil;
    if (PyErr_CheckSignals())
        throw pybind11::error_already_set();
}

// Spins while things move, and then naps for a small part of the time that they have not.
class Pace
{
public:
    explicit Pace(Clock::duration spin) : spin_(spin)
    {
    }

    Clock::duration nap(bool moved, Clock::time_point now)
    {
        if (moved || idle_since_ == Clock::time_point{})
            idle_since_ = now;
        return idle(now) <= spin_ ? Clock::duration{} : std::min<Clock::duration>(idle(now) / 32, 2ms);
    }

    Clock::duration idle(Clock::time_point now) const
    {
        return now - idle_since_;
    }

private:
    Clock::duration spin_;
    Clock::time_point idle_since_;
};

// Calls step(), which says whether anything moved, until done(). Returns false at the timeout; zero means none.
template <typename Done, typename Step>
bool wait_until(Done done, Step step, Clock::duration timeout, Clock::duration spin = 2ms)
{
    constexpr auto signal_interval = 50ms;
    if (done())
        return true;
    Pace pace(spin);
    for (Clock::time_point start = Clock::now(), answered = start;;) {
        bool moved = step();
        if (done())
            return true;
        Clock::time_point now = Clock::now();
        if (timeout > Clock::duration{} && now - start >= timeout)
            return false;
        if (now - answered >= signal_interval) {
            answer_signals();
            answered = now;
        }
        // Ranks are seldom bound to cores, so the peer may be waiting for this very one.
        if (Clock::duration nap = pace.nap(moved, now); nap > Clock::duration{})
            std::this_thread::sleep_for(nap);
        else if (pace.idle(now) > 5us)
            std::this_thread::yield();
    }
}

// Users write timedelta.max for "never", which nanoseconds cannot hold.
inline Clock::duration clamped(std::chrono::duration<double> timeout)
{
    return std::chrono::duration_cast<Clock::duration>(std::min<std::chrono::duration<double>>(timeout, 24h * 36500));
}

} // namespace tutti
