// What the backend needs to know of the Python process that it lives in: signals, and how to wait.
#pragma once

#include "../../python/common/owners.hpp"

#include <pybind11/pybind11.h>

#include <algorithm>
#include <chrono>
#include <thread>
#include <unistd.h>

namespace tutti
{

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

// Runs Python's signal handlers, and throws what they raise. Python runs them on the main thread only.
inline void answer_signals()
{
    if (gettid() != getpid() || !Py_IsInitialized())
        return;
    pybind11::gil_scoped_acquire gil;
    if (PyErr_CheckSignals())
        throw pybind11::error_already_set();
}

// Calls wait(seconds), which says whether the wait is over, and answers signals in between. Returns false at the
// timeout; zero means none.
template <typename Wait> bool wait_until(Wait wait, Clock::duration timeout)
{
    constexpr Clock::duration signal_interval = 50ms;
    const bool is_limited = timeout > Clock::duration{};
    Clock::time_point end = is_limited ? Clock::now() + timeout : Clock::time_point::max();
    for (Clock::duration left = is_limited ? timeout : signal_interval;;) {
        if (wait(std::chrono::duration<double>(std::min(left, signal_interval))))
            return true;
        if ((left = end - Clock::now()) <= Clock::duration{})
            return false;
        answer_signals();
    }
}

// The same for what cannot wake us: naps are a small part of the time since look() last said that something moved.
template <typename Done, typename Look> bool nap_until(Done done, Look look, Clock::duration timeout)
{
    Clock::time_point moved_at = Clock::now();
    auto wait = [&](auto) {
        if (!done() && look())
            moved_at = Clock::now();
        if (!done())
            std::this_thread::sleep_for(std::min<Clock::duration>((Clock::now() - moved_at) / 32, 2ms));
        return done();
    };
    return wait_until(wait, timeout);
}

// The same for one call of the library that asks whether to give up.
template <typename Call> ucc_status_t call_with_patience(Clock::duration timeout, Call call)
{
    std::exception_ptr raised;
    auto gives_up = [](void *exception) -> int {
        try {
            answer_signals();
            return false;
        } catch (...) {
            *static_cast<std::exception_ptr *>(exception) = std::current_exception();
            return true;
        }
    };
    ucc_status_t status = call(tutti_patience_t{std::chrono::duration<double>(timeout).count(), gives_up, &raised});
    if (raised)
        std::rethrow_exception(raised);
    return status;
}

// Never zero, which would mean for ever.
inline std::chrono::milliseconds time_until(Clock::time_point end)
{
    return std::max(std::chrono::ceil<std::chrono::milliseconds>(end - Clock::now()), 1ms);
}

// Users write timedelta.max for "never", which nanoseconds cannot hold.
inline Clock::duration clamped(std::chrono::duration<double> timeout)
{
    return std::chrono::duration_cast<Clock::duration>(std::min<std::chrono::duration<double>>(timeout, 24h * 36500));
}

} // namespace tutti
